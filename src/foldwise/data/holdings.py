"""What is held: weights over a table's columns, and how they change from bar to bar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Floats, Ints


class Holding(NamedTuple):
    """Shares of capital in some columns. One configuration is the case of a single weight."""

    columns: tuple[int, ...]
    weights: tuple[float, ...]

    @classmethod
    def of(cls, column: int) -> "Holding":
        """All of the capital in one column."""
        return cls((int(column),), (1.0,))

    @property
    def lead(self) -> int:
        """The column with the most weight, by which the holding is placed on the grid."""
        return self.columns[self.weights.index(max(self.weights))]


@dataclass(frozen=True, eq=False)
class Schedule:
    """A holding for each bar."""

    holdings: Sequence[Holding]
    turns: Ints
    """Each bar's place in ``holdings``, or -1 where nothing is held."""

    @classmethod
    def throughout(cls, holding: Holding, n_bars: int) -> "Schedule":
        return cls([holding], np.zeros(n_bars, dtype=np.int64))

    @cached_property
    def slots(self) -> list[tuple[Ints, Floats]]:
        """Each holding's first column and weight, then its second, and so on.

        A last entry, and any slot that a holding does not fill, has column -1 and no weight.
        """
        shape = max(len(holding.columns) for holding in self.holdings), len(self.holdings) + 1
        columns, weights = np.full(shape, -1), np.zeros(shape)
        for turn, holding in enumerate(self.holdings):
            filled = slice(len(holding.columns))
            columns[filled, turn], weights[filled, turn] = holding
        return list(zip(columns, weights, strict=True))

    def stretches(self) -> Iterator[tuple[int, float, int, int]]:
        """A column, its weight, and the start and stop of a run of bars, for all that is held."""
        edges = np.flatnonzero(np.diff(self.turns, prepend=-2, append=-2)).tolist()
        for start, stop in pairwise(edges):
            if (turn := self.turns[start]) >= 0:
                for column, weight in zip(*self.holdings[turn], strict=True):
                    yield column, weight, start, stop
