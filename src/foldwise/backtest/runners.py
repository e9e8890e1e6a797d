"""Run some of a recipe's configurations: a user's function one by one, a built-in in batches."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.backtest.broker import Broker
from foldwise.backtest.builtin import BuiltIn, Signals, Table
from foldwise.backtest.configurations import describe
from foldwise.backtest.lean import Lean
from foldwise.backtest.positions import largest
from foldwise.backtest.recipe import Recipe
from foldwise.data.frames import counted
from foldwise.data.tables import refuse_prices
from foldwise.data.trials import CHUNK_CELLS
from foldwise.errors import InputError

_BATCH_CELLS = 100_000
"""Positions made at a time. They are still in the processor's cache when they are traded."""
_MOST_POSITIONS_KEPT = 25_000_000
_FEWEST_BARS = 2


@dataclass
class Survey:
    """What running some configurations showed about them."""

    start: int = 0
    """The first bar that all of them can earn."""
    lapsed: int = 0
    """How many go missing again, on a bar with a price, after they are ready."""
    largest: float = 0.0
    """The largest position."""
    positions: dict[int, Floats] = field(default_factory=dict)
    """Each column's positions, where they are worth keeping."""

    def add(self, other: "Survey") -> None:
        self.start, self.largest = max(self.start, other.start), max(self.largest, other.largest)
        self.lapsed += other.lapsed
        self.positions.update(other.positions)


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

    def positions(self, column: int) -> Floats:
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

    def _start(self, missing: Bools, column: int) -> int:
        """The first bar that a configuration can earn, given where its output is missing."""
        n_bars, waiting = missing.shape[1], missing.all(axis=0)
        ready = n_bars if waiting.all() else int(waiting.argmin())
        start = self._first_bar(ready)
        if start > n_bars - _FEWEST_BARS:
            state = "is never ready" if ready == n_bars else "is ready too late to be judged"
            raise InputError(
                f"With {describe(self.recipe.configurations[column])}, {self.recipe.name} {state} "
                f"in {counted(n_bars, 'bar')}. Give more history, or use shorter windows."
            )
        return start

    def _first_bar(self, ready: int) -> int:
        return self.broker.first_earning_bar(ready)


class FunctionRunner(Runner):
    """A user's function that gives positions.

    They are kept where they fit, since the function may be slow, or random, or read a variable
    that has changed by the time its picks are followed.
    """

    def fill(self, out: Floats, columns: Ints, start: int) -> Survey:
        market, survey = self.broker.market, Survey()
        keep = len(self.recipe.configurations) * market.close.size <= _MOST_POSITIONS_KEPT
        for row, column in enumerate(columns.tolist()):
            positions = self.positions(column)
            missing, kept = np.isnan(positions), {column: positions} if keep else {}
            lapsed = _lapses(missing, market.priced)
            survey.add(Survey(self._start(missing, column), lapsed, largest(positions), kept))
            self.broker.earn(positions[None], start, out[row : row + 1])
        return survey


class ReturnsRunner(Runner):
    """A user's function that gives its own returns."""

    def fill(self, out: Floats, columns: Ints, start: int) -> Survey:
        survey = Survey()
        for row, column in enumerate(columns.tolist()):
            returns = self.positions(column)
            missing = np.isnan(returns)
            survey.add(Survey(self._start(missing, column), _lapses(missing, np.True_)))
            label = pd.Index([describe(self.recipe.configurations[column])])
            refuse_prices(returns[~missing][:, None], label, self.broker.periods_per_year)
            out[row] = np.where(missing, 0.0, returns)[0, start:]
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
        return Survey(max(self._start(np.isnan(self.positions(at)), at) for at in slowest))

    def _chunk_width(self, count: int) -> int:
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


def _lapses(missing: Bools, expected: Bools | np.bool_) -> bool:
    """Whether any row goes missing where a value is expected, after it has had one."""
    if not (missing[:, 1:] > missing[:, :-1]).any():
        return False
    return bool((missing & expected & ~np.logical_and.accumulate(missing, axis=1)).any())
