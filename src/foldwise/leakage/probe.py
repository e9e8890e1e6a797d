"""Run one configuration on changed data, and see which of its positions move."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.leakage.futures import Change, Futures

# Sums taken in another order, even in float32, move a large position by less than this share.
_ROUNDING = 2e-5
# A strategy that tosses one coin a run passes as repeatable once in 4 ** _REPEATS times.
_REPEATS = 4


class Evidence(Protocol):
    """The data that a strategy decides on."""

    @property
    def index(self) -> pd.Index: ...

    @property
    def futures(self) -> Futures: ...

    @property
    def blanks(self) -> Bools:
        """Whether each asset has no price on each bar."""

    def real(self) -> Any:
        """The data as they are."""

    def under(self, change: Change) -> Any:
        """The data with some bars changed."""

    def relabelled(self, index: pd.Index) -> Any:
        """The first ``len(index)`` bars, under the dates in ``index``."""


class NotRepeatable(Exception):
    """The strategy gave two answers for the same data."""

    def __init__(self, bar: int) -> None:
        self.bar = bar


@dataclass(frozen=True)
class Leak:
    """Proof of look-ahead: the position on ``bar`` moved when only bars after ``cut`` changed."""

    bar: int
    cut: int
    outside: bool = False
    """Whether the future came through data that the strategy looks up for itself."""


class Probe:
    """One configuration. ``decide`` takes the data, and gives a position for each bar and asset."""

    def __init__(self, evidence: Evidence, decide: Callable[[Any], Floats]) -> None:
        self.evidence, self._decide = evidence, decide
        self.runs, self.failures = 1, 0
        self.responds = False
        """Whether any change to the data has moved any position."""
        self.positions = _flat_until_ready(decide(evidence.real()))
        self.n_bars = len(self.positions)
        sizes = np.abs(self.positions[self.positions != 0])
        self._tolerance = _ROUNDING * (np.quantile(sizes, 0.9) if len(sizes) else 1.0)

    @cached_property
    def first_position(self) -> int:
        """The first bar on which anything is held, or 0 if nothing ever is."""
        return int(self.positions.any(axis=1).argmax())

    @cached_property
    def trades(self) -> Ints:
        """The bars, short of the last, on which the position changes."""
        return np.flatnonzero(np.diff(self.positions[:-1], axis=0, prepend=0).any(axis=1))

    def answer(self, data: Any) -> Floats:
        """The positions on other ``data``. The real ones, if the strategy fails on them."""
        self.runs += 1
        try:
            with np.errstate(all="ignore"):
                return _flat_until_ready(self._decide(data))
        except Exception:  # Made-up data may break what real data do not, and that is no leak.
            self.failures += 1
            return self.positions

    def distance(self, data: Any) -> Floats:
        """How far each position moves on other ``data``."""
        positions = self.answer(data)
        distance = np.abs(positions - self.positions[: len(positions)])
        distance[distance <= self._tolerance] = 0.0
        return distance

    def effect(self, change: Change) -> Floats:
        """How far each position moves under ``change``."""
        distance = self.distance(self.evidence.under(change))
        self.responds = self.responds or bool(distance.any())
        return distance

    def leak_under(self, change: Change) -> Leak | None:
        """The leak, if any position moves before ``change`` begins."""
        moved = moved_bars(self.effect(change)[: change.start])
        return Leak(int(moved[0]), change.start - 1) if len(moved) else None

    def confirm(self, make_data: Callable[[], Any]) -> None:
        """Raise :class:`NotRepeatable` unless the real data and these give one answer each."""
        first = self.distance(make_data())
        for _ in range(_REPEATS):
            again = np.abs(self.distance(make_data()) - first) > self._tolerance
            moved = moved_bars(again | (self.distance(self.evidence.real()) > 0))
            if len(moved):
                raise NotRepeatable(int(moved[0]))


def moved_bars(distance: Floats | Bools) -> Ints:
    return np.flatnonzero(distance.any(axis=1))


def _flat_until_ready(positions: Floats) -> Floats:
    return np.where(np.isnan(positions), 0.0, positions).reshape(len(positions), -1)
