"""The prices that positions are filled at, found among a user's columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.backtest.lean import Lean
from foldwise.data.calendar import show_date
from foldwise.data.frames import as_numbers
from foldwise.errors import InputError

_CLOSES = ("close", "price", "last", "settle")
_ADJUSTED = ("adjclose", "adjustedclose")
# An asset stays on the list while it has a price within either of these.
_STALE_BARS, _STALE_TIME = 5, pd.Timedelta(days=10)


@dataclass(frozen=True, eq=False)
class Market(Lean):
    """Prices with a row per asset and a column per bar. NaN means that it did not trade."""

    index: pd.Index
    assets: pd.Index
    close: Floats
    open: Floats | None = None
    members: Bools | None = None
    """Which assets may be held on each bar, where the user gave a universe."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Market":
        """The market in a frame of closes, or of fields such as "open" and "close"."""
        fields = _fields(frame)
        quoted = next((fields[name] for name in _CLOSES if name in fields), None)
        adjusted = next((fields[name] for name in _ADJUSTED if name in fields), None)
        closes = quoted if adjusted is None else adjusted
        if closes is None:
            _refuse_fields_without_close(fields)
            closes = frame
        assets = closes.columns
        if not assets.is_unique:
            raise InputError(
                f"The prices have two columns for {assets[assets.duplicated()][0]!r}. Keep one."
            )

        def rows(table: pd.DataFrame) -> Floats:
            table = table.reindex(columns=assets) if len(assets) > 1 else table.iloc[:, :1]
            return np.array(as_numbers(table, "prices").T, dtype=np.float64, order="C")

        close, opens, notes = rows(closes), None, []
        if quoted is not None and "open" in fields:
            opens = rows(fields["open"])
        if quoted is not None and adjusted is not None:
            notes.append("Returns come from the adjusted closes.")
            with np.errstate(divide="ignore", invalid="ignore"):
                opens = None if opens is None else opens * (close / rows(quoted))
        market = cls(frame.index, assets, close, opens, notes=tuple(notes))
        market.check_positive(close, "price", "If these are returns, compound them into prices.")
        return market

    @property
    def n_bars(self) -> int:
        return len(self.index)

    @property
    def n_assets(self) -> int:
        return len(self.assets)

    @cached_property
    def priced(self) -> Bools:
        """Whether each asset has a price on each bar."""
        return ~np.isnan(self.close)

    @cached_property
    def latest(self) -> Ints:
        """The bar of each asset's latest price, or -1 before it lists."""
        return np.maximum.accumulate(np.where(self.priced, np.arange(self.n_bars), -1), axis=1)

    @cached_property
    def carried(self) -> Floats:
        """Each asset's latest price, or NaN before it lists."""
        if self.priced.all():
            return self.close
        return np.take_along_axis(self.close, np.maximum(self.latest, 0), axis=1)

    @cached_property
    def returns(self) -> Floats:
        """Close-to-close returns. A move across blanks lands on the bar that ends them."""
        returns = np.zeros(self.close.shape)
        returns[:, 1:] = np.diff(self.carried) / self.carried[:, :-1]
        return np.nan_to_num(returns, copy=False)

    @cached_property
    def available(self) -> Bools:
        """The members with a recent price: all that can be known, on the bar, about delisting."""
        recent = np.arange(self.n_bars) - self.latest <= _STALE_BARS
        if isinstance(self.index, pd.DatetimeIndex) and not recent.all():
            recent |= self.latest >= self.index.searchsorted(self.index - _STALE_TIME)
        listed = recent & (self.latest >= 0)
        return listed if self.members is None else listed & self.members

    @cached_property
    def equal_weights(self) -> Floats:
        """One share of capital for each available asset."""
        return self.available / np.maximum(self.available.sum(axis=0), 1)

    def check_positive(self, prices: Floats, what: str, hint: str) -> None:
        """Refuse prices that are zero, negative or infinite."""
        bad = (prices <= 0) | np.isinf(prices)
        if bad.any():
            bar, asset = np.argwhere(bad.T)[0]
            whose = f" of {self.assets[asset]!r}" if self.n_assets > 1 else ""
            raise InputError(
                f"The {what}{whose} at {show_date(self.index[bar])} is {prices[asset, bar]:g}, and "
                f"prices must be positive and finite. Correct it or blank it. {hint}"
            )


def _fields(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The columns that hold each field of a bar, by the field's plain name."""
    known = {*_CLOSES, *_ADJUSTED, "open", "high", "low", "volume"}
    columns = frame.columns
    if not isinstance(columns, pd.MultiIndex):
        names = [_plain(label) for label in columns]
        for name in (*_CLOSES, *_ADJUSTED):
            if names.count(name) > 1:
                raise InputError(f"The prices have several {name!r} columns. Name each asset's.")
        return {name: frame.iloc[:, [at]] for at, name in enumerate(names) if name in known}
    for level in range(columns.nlevels):
        labels = {_plain(label): label for label in columns.unique(level)}
        if labels.keys() & {*_CLOSES, *_ADJUSTED}:
            return {
                name: frame.xs(label, axis=1, level=level)
                for name, label in labels.items()
                if name in known
            }
    raise InputError(
        "No level of the prices' columns has a 'close'. Label the columns (field, asset), or give "
        "one column of closes for each asset."
    )


def _plain(label: Any) -> str:
    return "".join(char for char in str(label).lower() if char.isalnum())


def _refuse_fields_without_close(fields: dict[str, pd.DataFrame]) -> None:
    if len(fields) > 2 or "volume" in fields or {"high", "low"} <= fields.keys():
        # One or two such names could be tickers: LOW and OPEN are.
        raise InputError(
            f"The prices have {', '.join(fields)} but no 'close' column. Give it that name."
        )
