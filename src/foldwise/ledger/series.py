"""Recognise a series from a small sample of its moves.

A hash of the data changes with every new bar. Moves in log price do not, and neither a later
start nor a dividend's rescaling of earlier prices alters them. So a look stores log prices at a
few bars, and a later look compares the moves between those bars with its own.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.ledger.file import Entry
from foldwise.results import to_plain

_STORED_COLUMNS = 12
_SPREAD_PAIRS = 80
_END_BARS = 12
# Moves this close agree. Most do after rounding to cents; few do for assets correlated at 0.99.
_TOLERANCE = 0.05
_FEWEST_AGREEING = 5
_DAY = 86_400_000


@dataclass(frozen=True, eq=False)
class LogPrices:
    """Log prices, or the log equity of strategies: a row per bar, with NaN where there is none."""

    index: pd.Index
    levels: Floats
    names: list[str]

    @classmethod
    def of_prices(cls, closes: pd.DataFrame) -> "LogPrices":
        prices = closes.to_numpy(dtype=np.float64, na_value=np.nan)
        levels = np.log(prices, out=np.full(prices.shape, np.nan), where=prices > 0)
        return cls(closes.index, levels, [str(name) for name in closes.columns])

    @classmethod
    def of_returns(cls, index: pd.Index, returns: Floats, names: list[str]) -> "LogPrices":
        growth = np.log1p(returns, out=np.zeros(returns.shape), where=returns > -1)
        return cls(index, np.where(np.isnan(returns), np.nan, growth.cumsum(axis=0)), names)

    @classmethod
    def of_sample(cls, sample: Entry) -> "LogPrices":
        levels = np.array(sample["levels"], dtype=np.float64).T
        return cls(pd.Index(sample["times"]), levels, sample["names"])

    @cached_property
    def times(self) -> Ints:
        """Milliseconds since 1970, or row numbers. Daily bars are their day in any time zone."""
        if not isinstance(self.index, pd.DatetimeIndex):
            numbered = self.index.dtype.kind in "iu" and self.index.is_monotonic_increasing
            return np.asarray(self.index if numbered else range(len(self.index)), dtype=np.int64)
        days = self.index.tz_localize(None).as_unit("ms").asi8 // _DAY * _DAY
        return days if (np.diff(days) > 0).all() else self.index.as_unit("ms").asi8

    @cached_property
    def sample(self) -> Entry:
        """What the ledger keeps of the data."""
        n_bars, stored = len(self.index), lowest_hashes(self.names, _STORED_COLUMNS)
        spread = np.linspace(0, n_bars - 1, _SPREAD_PAIRS).astype(np.int64)
        ends = np.arange(_END_BARS)
        bars = np.unique(np.clip([*spread, *spread + 1, *ends, *n_bars - 1 - ends], 0, n_bars - 1))
        digest = hashlib.sha256(self.times.tobytes())
        digest.update(np.ascontiguousarray(self.levels).data)
        return {
            "sha256": digest.hexdigest(),
            "first": to_plain(self.index[0]),
            "last": to_plain(self.index[-1]),
            "bars": bars.tolist(),
            "times": self.times[bars].tolist(),
            "names": [self.names[column] for column in stored],
            "levels": to_plain(self.levels[np.ix_(bars, stored)].T.round(7)),
        }

    def overlaps(self, sample: Entry) -> bool:
        """Whether any sampled series is one of these, over bars that both have.

        Sizes are compared, not signs, so that strategies on one asset are known by that asset.
        """
        theirs, ours, single = self._moves(sample)
        theirs, ours = np.abs(theirs), np.abs(ours)
        # Rounding blurs one-bar moves and dividends shift longer ones, so either kind will do.
        return any(
            _mostly_agree(column[kind, None], ours[kind])
            for column in theirs.T
            for kind in (single, ~single)
        )

    def repeats(self, sample: Entry) -> bool:
        """Whether the sampled columns are here under the same names, with the same returns."""
        theirs, ours, _ = self._moves(sample)
        place = {name: column for column, name in enumerate(self.names)}
        shared = [column for column, name in enumerate(sample["names"]) if name in place]
        theirs = theirs[:, shared]
        ours = ours[:, [place[sample["names"][column]] for column in shared]]
        moved = (theirs != 0) | (ours != 0)
        return bool(moved.any() and _agree(theirs, ours)[moved].mean() > 0.8)

    def _moves(self, sample: Entry) -> tuple[Floats, Floats, Bools]:
        """The sample's moves and ours between the times that both have, and which span one bar."""
        times = np.array(sample["times"], dtype=np.int64)
        rows = np.minimum(np.searchsorted(self.times, times), len(self.times) - 1)
        shared = self.times[rows] == times
        theirs = np.array(sample["levels"], dtype=np.float64).T[shared]
        single = np.diff(np.array(sample["bars"])[shared]) == 1
        return np.diff(theirs, axis=0), np.diff(self.levels[rows[shared]], axis=0), single


def are_dates(times: Any) -> bool:
    """Whether ``times`` are milliseconds since 1970, and not row numbers."""
    return bool(max(abs(times[0]), abs(times[-1])) >= _DAY)


def lowest_hashes(names: Any, count: int) -> Ints:
    """A sample of names that two tables mostly share, whatever their order and extent."""
    return np.argsort(pd.util.hash_array(np.array(names, dtype=object)), kind="stable")[:count]


def _agree(theirs: Floats, ours: Floats) -> Bools:
    return np.abs(theirs - ours) <= _TOLERANCE * np.maximum(np.abs(theirs), np.abs(ours))


def _mostly_agree(theirs: Floats, ours: Floats) -> bool:
    both_moved = (theirs > 0) & (ours > 0)
    agreeing = (both_moved & _agree(theirs, ours)).sum(axis=0)
    return bool(((agreeing >= _FEWEST_AGREEING) & (2 * agreeing > both_moved.sum(axis=0))).any())
