"""Run some of a recipe's configurations: a user's function one by one, a built-in in batches."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.backtest.broker import Broker
from foldwise.backtest.builtin import BuiltIn, Signals, Table
from foldwise.backtest.configurations import describe
from foldwise.backtest.positions import largest
from foldwise.backtest.recipe import Recipe
from foldwise.data.frames import counted
from foldwise.data.trials import CHUNK_CELLS
from foldwise.errors import InputError

_BATCH_CELLS = 100_000
"""Positions made at a time. They are still in the processor's cache when they are traded."""
_FEWEST_BARS = 2


@dataclass(frozen=True)
class Survey:
    """What running some configurations showed about them."""

    start: int = 0
    """The first bar that all of them can earn."""
    lapsed: int = 0
    """How many go missing again after they are ready."""
    largest: float = 0.0
    """The largest position."""

    def __or__(self, other: "Survey") -> "Survey":
        start, size = max(self.start, other.start), max(self.largest, other.largest)
        return Survey(start, self.lapsed + other.lapsed, size)


@dataclass(frozen=True, eq=False)
class Runner(ABC):
    """Makes columns of returns. Each is computed over the whole history, whatever the others."""

    recipe: Recipe
    broker: Broker

    threaded: ClassVar[bool] = False
    most_cells_kept: ClassVar[int] = 100_000_000
    """A larger table is not held in memory, but made again whenever it is read."""

    @staticmethod
    def of(recipe: Recipe, periods_per_year: float) -> "Runner":
        broker = Broker(recipe.prices.market, recipe.execution, periods_per_year)
        if recipe.output == "returns":
            return ReturnsRunner(recipe, broker)
        return (BuiltInRunner if isinstance(recipe.strategy, BuiltIn) else FunctionRunner)(
            recipe, broker
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # What is derived from the prices is quicker to work out again than to send.
        return Runner.of, (self.recipe, self.broker.periods_per_year)

    @abstractmethod
    def fill(self, out: Floats, columns: Ints, start: int) -> Survey:
        """Write each column's returns from bar ``start`` on into a row of ``out``."""

    def positions(self, column: int) -> Floats:
        """What the strategy gives for one configuration, by asset and bar."""
        return self.recipe.call(self.recipe.configurations[column])

    def foresee(self) -> Survey | None:
        """The survey of the whole grid, if that can be had without running it."""
        return None

    def chunks(self) -> list[range]:
        """The columns, cut into tasks. The cut is the same however many workers there are."""
        count, width = len(self.recipe.configurations), max(self._chunk_width(), 1)
        return [range(first, min(first + width, count)) for first in range(0, count, width)]

    def _chunk_width(self) -> int:
        # A user's function may be slow, so even a small grid is shared out and shows progress.
        return min(CHUNK_CELLS // self.broker.market.n_bars, len(self.recipe.configurations) // 64)

    def _survey(self, output: Floats, column: int, size: float = 0.0) -> Survey:
        market = self.broker.market
        known = ~np.isnan(output).all(axis=0)
        ready = int(known.argmax()) if known.any() else market.n_bars
        start = self._first_bar(ready)
        if start > market.n_bars - _FEWEST_BARS:
            state = "is never ready" if ready == market.n_bars else "is ready too late to be judged"
            raise InputError(
                f"With {describe(self.recipe.configurations[column])}, {self.recipe.name} {state} "
                f"in {counted(market.n_bars, 'bar')}. Give more history, or use shorter windows."
            )
        return Survey(start, int(not known[ready:].all()), size)

    def _first_bar(self, ready: int) -> int:
        return self.broker.first_earning_bar(ready)


class FunctionRunner(Runner):
    """A user's function that gives positions."""

    def fill(self, out: Floats, columns: Ints, start: int) -> Survey:
        survey = Survey()
        for row, column in enumerate(columns):
            positions = self.positions(column)
            survey |= self._survey(positions, column, largest(positions))
            self.broker.earn(positions[None], start, out[row : row + 1])
        return survey


class ReturnsRunner(Runner):
    """A user's function that gives its own returns."""

    def fill(self, out: Floats, columns: Ints, start: int) -> Survey:
        survey = Survey()
        for row, column in enumerate(columns):
            returns = self.positions(column)
            survey |= self._survey(returns, column)
            out[row] = np.nan_to_num(returns[0, start:], copy=False)
        return survey

    def _first_bar(self, ready: int) -> int:
        return ready


class BuiltInRunner(Runner):
    """A built-in strategy, which is nearly as quick to run again as its returns are to read."""

    threaded = True
    most_cells_kept = 25_000_000

    def fill(self, out: Floats, columns: Ints, start: int) -> Survey:
        width = max(_BATCH_CELLS // self.broker.market.close.size, 1)
        for first in range(0, len(columns), width):
            batch = slice(first, first + width)
            self.broker.earn(self._stack(columns[batch]), start, out[batch])
        return Survey()

    def positions(self, column: int) -> Floats:
        return self._stack(np.array([column]))[0]

    def foresee(self) -> Survey:
        slowest = self._strategy.slowest(self._table)
        return Survey(max(self._survey(self.positions(at), at).start for at in slowest))

    def _chunk_width(self) -> int:
        market = self.broker.market
        return min(CHUNK_CELLS // market.n_bars, 8 * CHUNK_CELLS // market.close.size)

    def _stack(self, columns: Ints) -> Floats:
        return self._signals({name: values[columns] for name, values in self._table.items()})

    @property
    def _strategy(self) -> BuiltIn:
        assert isinstance(self.recipe.strategy, BuiltIn)
        return self.recipe.strategy

    @cached_property
    def _table(self) -> Table:
        return self._strategy.table(self.recipe.configurations)

    @cached_property
    def _signals(self) -> Signals:
        return self._strategy.prepare(self.broker.market)
