"""A sweep's table: made at once where it fits in memory, and otherwise whenever it is read."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.backtest.cache import ChunkCache
from foldwise.backtest.runners import Runner, Survey
from foldwise.data.trials import InMemory, Source
from foldwise.errors import InputError
from foldwise.jobs import Workers
from foldwise.parallel import thread_map

Outcome = TypeVar("Outcome")

_MOST_CELLS_LOADED = 1_000_000_000
_FEW_COLUMNS = 32
"""Starting processes, or reaching a cluster, does not pay for so few."""


@dataclass(frozen=True, eq=False)
class _Job:
    """What every task of a pass shares. A task is only the numbers of its columns."""

    runner: Runner
    start: int

    def returns(self, columns: range | Ints) -> tuple[Floats, Survey]:
        rows = np.empty((len(columns), self.runner.broker.market.n_bars - self.start))
        return rows, self.runner.fill(rows, np.asarray(columns), self.start)

    def survey(self, columns: range) -> Survey:
        return self.returns(columns)[1]

    def summary(self, columns: range, summarise: Callable[[Floats], Outcome]) -> Outcome:
        return summarise(self.returns(columns)[0].T)


@dataclass(frozen=True, eq=False)
class Swept:
    """A source that runs the strategy for the columns asked of it, from bar ``start`` on."""

    runner: Runner
    start: int
    workers: Workers
    cache: ChunkCache | None

    @property
    def n_bars(self) -> int:
        return self.runner.broker.market.n_bars - self.start

    def columns(self, which: Ints) -> Floats:
        if len(which) * self.n_bars > _MOST_CELLS_LOADED:
            raise InputError(
                f"{len(which):,} columns of {self.n_bars:,} bars would take "
                f"{8e-9 * len(which) * self.n_bars:,.0f} GB, and the limit is 8. Pass the trials "
                "themselves, which stream, or load some columns with trials.take(positions)."
            )
        rows, runner = np.empty((len(which), self.n_bars)), self.runner
        parts = [slice(part.start, part.stop) for part in runner.chunks(len(which))]
        if runner.threaded or len(which) <= _FEW_COLUMNS:
            threads = self.workers.cores(threaded=True) if runner.threaded else 1
            fill = lambda part: runner.fill(rows[part], which[part], self.start)  # noqa: E731
            list(thread_map(fill, parts, threads=threads))
        else:
            made = self._run(_Job.returns, [which[part] for part in parts])
            for part, (returns, _) in zip(parts, made, strict=True):
                rows[part] = returns
        return rows.T

    def map_chunks(self, summarise: Callable[[Floats], Outcome]) -> Iterator[Outcome]:
        return self.map(partial(_Job.summary, summarise=summarise))

    def map(self, work: Callable[[_Job, range], Outcome]) -> Iterator[Outcome]:
        """``work`` for each chunk of the grid in turn, from the cache where it has been done."""
        chunks = self.runner.chunks()
        if self.cache is None:
            return self._run(work, chunks)
        # One real output catches most changes that no code shows, as in a file that it reads.
        probe = self.runner.positions(len(self.runner.recipe.configurations) // 2)
        inputs = (probe, self.runner, self.start, work)
        return self.cache.resume(inputs, chunks, partial(self._run, work))

    def _run(
        self, work: Callable[[_Job, Any], Outcome], tasks: Sequence[Any]
    ) -> Generator[Outcome, None, None]:
        job, threaded = _Job(self.runner, self.start), self.runner.threaded
        return self.workers.map(work, job, tasks, label="Sweep", threaded=threaded)


def make_source(
    runner: Runner, workers: Workers, cache: ChunkCache | None
) -> tuple[Source, Survey]:
    """The table of a sweep, from the first bar that every configuration can earn."""
    foreseen = runner.foresee()
    survey = foreseen or Survey()
    swept, count = Swept(runner, survey.start, workers, cache), len(runner.recipe.configurations)
    if count * swept.n_bars > runner.most_cells_kept:
        for found in () if foreseen else swept.map(_Job.survey):
            survey.add(found)
        return replace(swept, start=survey.start), survey
    rows = np.empty((count, swept.n_bars))
    for chunk, (returns, found) in zip(runner.chunks(), swept.map(_Job.returns), strict=True):
        rows[chunk.start : chunk.stop] = returns
        survey.add(found)
    return InMemory(_without_first(rows, survey.start - swept.start).T), survey


def _without_first(rows: Floats, count: int) -> Floats:
    """Drop the first ``count`` entries of each row, closing the gaps in place to save memory."""
    width = rows.shape[1] - count
    packed = rows.reshape(-1)[: len(rows) * width].reshape(len(rows), width)
    for row in range(len(rows) if count else 0):
        packed[row] = rows[row, count:]
    return packed
