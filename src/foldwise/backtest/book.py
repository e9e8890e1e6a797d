"""Trade a sequence of picks from a sweep, with the costs of switching between them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.backtest.lean import Lean
from foldwise.backtest.runners import Runner
from foldwise.data.trials import Followed

_MOST_CELLS_REMEMBERED = 8_000_000


@dataclass(frozen=True, eq=False)
class SweptBook(Lean):
    """The positions behind a sweep whose table begins at bar ``start`` of the prices."""

    runner: Runner
    start: int

    def follow(self, picks: Ints) -> Followed:
        """The pick for bar t places the order on bar t - 1, so a delay holds up a switch too."""
        broker = self.runner.broker
        orders = np.zeros(broker.market.close.shape)
        edges = np.flatnonzero(np.diff(picks, prepend=-2, append=-2))
        runs = sorted(zip(picks[edges[:-1]].tolist(), edges[:-1], edges[1:], strict=True))
        for column, first, stop in runs:
            if column >= 0:
                bars = slice(self.start - 1 + first, self.start - 1 + stop)
                orders[:, bars] = self._positions(column)[:, bars]
        return broker.follow(orders, self.start)

    @cached_property
    def _positions(self) -> Callable[[int], Floats]:
        """Every path and window design asks for much the same picks, and a strategy may be slow."""
        room = max(_MOST_CELLS_REMEMBERED // self.runner.broker.market.close.size, 1)
        return lru_cache(room)(self.runner.output)
