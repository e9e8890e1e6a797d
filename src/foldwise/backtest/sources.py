"""A sweep's table: made at once where it fits in memory, and otherwise whenever it is read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any, TypeVar

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.backtest.runners import Runner, Survey
from foldwise.data.trials import InMemory, Source
from foldwise.jobs import Workers

Outcome = TypeVar("Outcome")


@dataclass(frozen=True, eq=False)
class Swept:
    """A source that runs the strategy for the columns asked of it, from bar ``start`` on."""

    runner: Runner
    start: int
    workers: Workers
    cache: Any = None

    def columns(self, which: Ints) -> Floats:
        rows = np.empty((len(which), self.n_bars))
        self.runner.fill(rows, which, self.start)
        return rows.T

    def map_chunks(self, summarise: Callable[[Floats], Outcome]) -> Iterator[Outcome]:
        return self.map(_summary, summarise)

    @property
    def n_bars(self) -> int:
        return self.runner.broker.market.n_bars - self.start

    def map(self, job: Callable[[Any, range], Outcome], extra: Any = None) -> Iterator[Outcome]:
        shared, chunks = (self.runner, self.start, extra), self.runner.chunks()
        return self.workers.map(job, shared, chunks, label="Sweep", threaded=self.runner.threaded)


def make_source(runner: Runner, workers: Workers, cache: Any) -> tuple[Source, Survey]:
    """The table of a sweep, from the first bar that every configuration can earn."""
    survey = runner.foresee()
    swept = Swept(runner, survey.start if survey else 0, workers, cache)
    count = len(runner.recipe.configurations)
    if count * swept.n_bars > runner.most_cells_kept:
        survey = survey or reduce(or_, swept.map(_survey))
        return replace(swept, start=survey.start), survey
    rows, survey = np.empty((count, swept.n_bars)), survey or Survey()
    for chunk, (returns, found) in zip(runner.chunks(), swept.map(_returns), strict=True):
        rows[chunk.start : chunk.stop] = returns
        survey |= found
    return InMemory(_without_first(rows, survey.start - swept.start).T), survey


def _returns(shared: Any, chunk: range) -> tuple[Floats, Survey]:
    runner, start, _ = shared
    rows = np.empty((len(chunk), runner.broker.market.n_bars - start))
    return rows, runner.fill(rows, np.arange(chunk.start, chunk.stop), start)


def _survey(shared: Any, chunk: range) -> Survey:
    return _returns(shared, chunk)[1]


def _summary(shared: Any, chunk: range) -> Any:
    return shared[2](_returns(shared, chunk)[0].T)


def _without_first(rows: Floats, count: int) -> Floats:
    """Drop the first ``count`` entries of each row, closing the gaps in place to save memory."""
    width = rows.shape[1] - count
    packed = rows.reshape(-1)[: len(rows) * width].reshape(len(rows), width)
    for row in range(len(rows) if count else 0):
        packed[row] = rows[row, count:]
    return packed
