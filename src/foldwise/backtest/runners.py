"""Run some of a recipe's configurations: a user's function one by one, a built-in in batches."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.backtest.broker import Broker
from foldwise.backtest.builtin import BuiltIn, Signals, Table
from foldwise.backtest.configurations import describe
from foldwise.backtest.lean import Lean
from foldwise.backtest.recipe import Recipe
from foldwise.backtest.survey import Survey, readiness
from foldwise.data.tables import refuse_prices
from foldwise.data.trials import CHUNK_CELLS
from foldwise.errors import InputError
from foldwise.wording import counted

_BATCH_CELLS = 100_000
"""Positions made at a time. They are still in the processor's cache when they are traded."""
_FEWEST_BARS = 2


@dataclass(frozen=True, eq=False)
class Runner(Lean, ABC):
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
        kind = BuiltInRunner if isinstance(recipe.strategy, BuiltIn) else FunctionRunner
        return kind(recipe, broker)

    @abstractmethod
    def fill(self, out: Floats, columns: Ints, start: int) -> Survey:
        """Write each column's returns from bar ``start`` on into a row of ``out``."""

    def output(self, column: int) -> Floats:
        """What the strategy gives for one configuration, by asset and bar."""
        return self.recipe.call(self.recipe.configurations[column])

    def foresee(self) -> Survey | None:
        """The survey of the whole grid, if that can be had without running it."""
        return None

    def chunks(self, count: int | None = None) -> list[range]:
        """All the columns, or ``count`` of them, cut into tasks whatever the number of workers."""
        count = len(self.recipe.configurations) if count is None else count
        width = max(self._chunk_width(count), 1)
        return [range(first, min(first + width, count)) for first in range(0, count, width)]

    def _chunk_width(self, count: int) -> int:
        # A user's function may be slow, so even a small grid is shared out and shows progress.
        return min(CHUNK_CELLS // self.broker.market.n_bars, count // 64)

    def _survey(self, output: Floats, column: int) -> Survey:
        ready, lapsed, outsized = readiness(output, self.broker.market.priced)
        start, n_bars = self._first_bar(ready), output.shape[1]
        if start > n_bars - _FEWEST_BARS:
            state = "is never ready" if ready == n_bars else "is ready too late to be judged"
            raise InputError(
                f"With {describe(self.recipe.configurations[column])}, {self.recipe.name} {state} "
                f"in {counted(n_bars, 'bar')}. Give more history, or use shorter windows."
            )
        return Survey(start, lapsed, outsized)

    def _first_bar(self, ready: int) -> int:
        return self.broker.first_earning_bar(ready)


class FunctionRunner(Runner):
    """A user's function that gives positions."""

    def fill(self, out: Floats, columns: Ints, start: int) -> Survey:
        survey = Survey()
        for row, column in enumerate(columns.tolist()):
            positions = self.output(column)
            survey |= self._survey(positions, column)
            self.broker.earn(positions[None], start, out[row : row + 1])
        return survey

    def record(self, columns: range) -> tuple[list[Floats], Survey]:
        """The positions of some columns, not yet traded."""
        stack, survey = [], Survey()
        for column in columns:
            stack.append(self.output(column))
            survey |= self._survey(stack[-1], column)
        return stack, survey


class ReturnsRunner(Runner):
    """A user's function that gives its own returns."""

    def fill(self, out: Floats, columns: Ints, start: int) -> Survey:
        survey = Survey()
        for row, column in enumerate(columns.tolist()):
            returns = self.output(column)
            survey |= self._survey(returns, column)
            missing = np.isnan(returns)
            label = pd.Index([describe(self.recipe.configurations[column])])
            refuse_prices(returns[~missing][:, None], label, self.broker.periods_per_year)
            out[row] = np.where(missing, 0.0, returns)[0, start:]
        return survey

    def _first_bar(self, ready: int) -> int:
        return ready


class BatchRunner(Runner):
    """Positions that come many at a time, with no Python for each."""

    threaded = True

    @abstractmethod
    def _stack(self, columns: Ints) -> Floats:
        """Positions by column, asset and bar."""

    def fill(self, out: Floats, columns: Ints, start: int) -> Survey:
        width = max(_BATCH_CELLS // self.broker.market.close.size, 1)
        for first in range(0, len(columns), width):
            batch = slice(first, first + width)
            self.broker.earn(self._stack(columns[batch]), start, out[batch])
        return Survey()

    def output(self, column: int) -> Floats:
        return self._stack(np.array([column]))[0]

    def _chunk_width(self, count: int) -> int:
        market = self.broker.market
        return min(CHUNK_CELLS // market.n_bars, 8 * CHUNK_CELLS // market.close.size)


@dataclass(frozen=True, eq=False)
class RecordedRunner(BatchRunner):
    """The positions that a user's function gave, kept so that it need not run again.

    It may be slow, or random, or read a variable that changes before its picks are followed.
    """

    positions: Floats

    def _stack(self, columns: Ints) -> Floats:
        in_a_row = (np.diff(columns) == 1).all()
        return self.positions[slice(columns[0], columns[-1] + 1) if in_a_row else columns]


class BuiltInRunner(BatchRunner):
    """A built-in strategy, which is nearly as quick to run again as its returns are to read."""

    most_cells_kept = 25_000_000

    def foresee(self) -> Survey:
        slowest = self._strategy.slowest(self._table)
        return Survey(max(self._survey(self.output(column), column).start for column in slowest))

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
