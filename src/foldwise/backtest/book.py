"""Trade a sequence of picks from a sweep, with the costs of switching between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from foldwise.arrays import Floats
from foldwise.backtest.lean import Lean
from foldwise.backtest.runners import Runner
from foldwise.backtest.sources import remade
from foldwise.data.holdings import Schedule
from foldwise.data.trials import Followed, Source

_MOST_CELLS_REMEMBERED = 8_000_000


@dataclass(frozen=True, eq=False)
class SweptBook(Lean):
    """The positions behind a sweep whose table begins at bar ``start`` of the prices."""

    runner: Runner
    start: int

    @property
    def terms(self) -> dict[str, Any]:
        return self.runner.broker.terms

    def follow(self, schedule: Schedule) -> Followed:
        """The holding for bar t places the order on bar t - 1, so a delay holds up a switch too."""
        broker = self.runner.broker
        orders = np.zeros(broker.market.close.shape)
        for column, weight, first, stop in sorted(schedule.stretches()):
            bars = slice(self.start - 1 + first, self.start - 1 + stop)
            orders[:, bars] += weight * np.nan_to_num(self._positions(column)[:, bars])
        return broker.follow(orders, self.start)

    def unpaid_spreads(self) -> Floats | None:
        return self.runner.broker.unpaid_spreads()

    def over_cash(self, source: Source, rate: float) -> "tuple[SweptBook, Source]":
        runner = replace(self.runner, broker=replace(self.runner.broker, cash=rate))
        return replace(self, runner=runner), remade(source, runner, self.start)

    @cached_property
    def _positions(self) -> Callable[[int], Floats]:
        """Every path and window design asks for much the same picks, and a strategy may be slow."""
        room = max(_MOST_CELLS_REMEMBERED // self.runner.broker.market.close.size, 1)
        return lru_cache(room)(self.runner.output)
