"""The two experiments: every procedure on the same histories, and a sweep of train lengths."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.engine.rules import Rule
from foldwise.engine.schemes import PurgedKFold, Scheme, check_scheme
from foldwise.errors import InputError, check_choice, check_count
from foldwise.parallel import Workers, core_count
from foldwise.results import nullable
from foldwise.selection import Select, as_rule
from foldwise.study.histories import (
    HISTORY_LENGTHS,
    SHORTEST_TEST,
    History,
    WindowShares,
    World,
    generator,
    pick,
)
from foldwise.study.procedures import (
    PAPER,
    ROLLING,
    FoldWindows,
    Lengths,
    Procedure,
    SharedWindows,
    purging_procedures,
)
from foldwise.study.scoring import COUNTS, DIAGNOSTICS, MEASURES, Scorer
from foldwise.study.worlds import as_world

SWEEP_HISTORY = 756
SWEEP_TRAINS = (63, 126, 189, 252, 378, 504)
_RESERVED = frozenset(
    {"run", "regime", "procedure", *Lengths._fields, *WindowShares._fields, *MEASURES}
)

SEED = 101
RUNS = 8_000
SWEEP_RUNS = 1_500
MOST_RUNS = 200_000
CUSTOM = "custom"
"""The name of the procedure that a user's own scheme makes."""
_SWEEP_SEED_OFFSET = 202
"""The paper's sweep has seed 303."""
_BATCH, _SLOW_RULE_BATCH = 500, 20
_MOST_THREADS = 2
"""Nearly half of a run holds the GIL, so more cores than this need processes."""


class Batch(NamedTuple):
    """Some runs of the main experiment, or of one cell of the window sweep."""

    runs: range
    cell: int | None = None


class Outcome(NamedTuple):
    settings: pd.DataFrame
    """A row a run: its regime, its windows and whatever its world sampled."""
    measures: Floats
    """By run, procedure and measure."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """What a worker needs to turn any batch into results. A run depends on its number alone."""

    world: World
    regimes: tuple[str, ...]
    procedures: tuple[Procedure, ...]
    rule: Rule
    seed: int
    _layouts: dict[Hashable, FoldWindows] = field(default_factory=dict, repr=False)
    _shared: dict[Hashable, SharedWindows] = field(default_factory=dict, repr=False)

    @property
    def by_sharpe(self) -> bool:
        """Whether the rule needs nothing but moments, and so not even the order of the bars."""
        return type(self.rule) is Rule

    def run(self, batch: Batch) -> Outcome:
        """Draw and score the batch's runs."""
        rule = None if self.by_sharpe else self.rule
        settings, scorer = [], Scorer(len(batch.runs) * len(self.procedures), rule)
        cell = () if batch.cell is None else (batch.cell,)
        for run in batch.runs:
            rng, regime = generator(self.seed, *cell, run), self.regimes[run % len(self.regimes)]
            history, design, lengths = self._draw(rng, regime, batch.cell)
            drawn = {} if cell else design._asdict()
            settings.append(
                {"run": run, "regime": regime, **lengths._asdict(), **drawn, **history.constants}
            )
            for layout, mean, squares in self._moments(history, lengths, rng):
                scorer.add(history, layout, mean, squares)
        measures = scorer.table().reshape(len(batch.runs), len(self.procedures), -1)
        return Outcome(pd.DataFrame(settings), measures)

    def _draw(
        self, rng: np.random.Generator, regime: str, cell: int | None
    ) -> tuple[History, WindowShares, Lengths]:
        n_bars = pick(rng, HISTORY_LENGTHS) if cell is None else SWEEP_HISTORY
        history = self.world.draw(rng, regime, n_bars)
        if not isinstance(history, History) or len(history.returns) != n_bars:
            raise InputError(
                f"{type(self.world).__name__}.draw must return a History with n_bars ({n_bars}) "
                "rows of returns."
            )
        if taken := _RESERVED.intersection(history.constants):
            raise InputError(f"The study has its own column {min(taken)!r}. Rename that constant.")
        design = history.design or WindowShares.draw(rng)
        if cell is None:
            train, test = design.walk(n_bars)
        else:
            train, test = SWEEP_TRAINS[cell], max(SHORTEST_TEST, SWEEP_TRAINS[cell] // 3)
        return history, design, Lengths(n_bars, train, test, round(design.holdout_share * n_bars))

    def _moments(
        self, history: History, lengths: Lengths, rng: np.random.Generator
    ) -> Iterator[tuple[FoldWindows, Floats, Floats]]:
        """Each procedure's layout, with the means and squared deviations of its windows."""
        key = (lengths, history.periods_per_year)
        if key not in self._shared:
            self._shared[key] = SharedWindows.of(
                [self._layout(each, *key) for each in self.procedures]
            )
        together = self._shared[key]
        shared = together.windows.moments(history.returns)
        for procedure, (layout, own) in zip(self.procedures, together.parts, strict=True):
            if not procedure.reshuffled:
                yield layout, shared.mean[own], shared.squares[own]
                continue
            values = history.returns
            if self.by_sharpe:
                values = values.take(rng.permutation(len(values)), axis=0)
            else:
                layout = FoldWindows.of(procedure.scheme_with(rng=rng), len(values), key[1])
            dealt = layout.windows.moments(values)
            yield layout, dealt.mean, dealt.squares

    def _layout(
        self, procedure: Procedure, lengths: Lengths, periods_per_year: float
    ) -> FoldWindows:
        options = procedure.options(lengths)
        key = (procedure.name, lengths.history, periods_per_year, *options.values())
        if key not in self._layouts:
            scheme = procedure.scheme_with(**options)
            if procedure.reshuffled:
                # A shuffled k-fold is a consecutive one on shuffled rows.
                scheme = PurgedKFold(k=scheme.get_n_splits())
            self._layouts[key] = FoldWindows.of(scheme, lengths.history, periods_per_year)
        return self._layouts[key]


def main_runs(
    world: str | World = "paper",
    *,
    runs: int = RUNS,
    seed: int = SEED,
    regimes: str | Sequence[str] | None = None,
    scheme: Scheme | None = None,
    select: Select = "sharpe",
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> pd.DataFrame:
    """A row for each run and procedure, on the histories that ``world.histories`` gives."""
    world = as_world(world)
    own = () if scheme is None else (Procedure(CUSTOM, check_scheme(scheme)),)
    procedures = (*PAPER, *purging_procedures(world.label_horizon), *own)
    seed = check_count("seed", seed, least=0)
    experiment = Experiment(world, regimes_of(world, regimes), procedures, as_rule(select), seed)
    batches = _batches(experiment, check_count("runs", runs, most=MOST_RUNS), None)
    return _table(experiment, batches, "Main runs", Workers(n_jobs, scheduler))


def window_runs(
    world: str | World = "paper",
    *,
    runs: int = SWEEP_RUNS,
    seed: int = SEED,
    regimes: str | Sequence[str] | None = None,
    select: Select = "sharpe",
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> pd.DataFrame:
    """A row for each of ``runs`` rolling walk-forwards at each train length."""
    world, seed = as_world(world), check_count("seed", seed, least=0) + _SWEEP_SEED_OFFSET
    experiment = Experiment(world, regimes_of(world, regimes), (ROLLING,), as_rule(select), seed)
    runs = check_count("sweep_runs", runs, most=MOST_RUNS)
    cells = range(len(SWEEP_TRAINS))
    batches = [batch for cell in cells for batch in _batches(experiment, runs, cell)]
    table = _table(experiment, batches, "Window sweep", Workers(n_jobs, scheduler))
    return table.drop(columns="holdout")


def regimes_of(world: World, regimes: str | Sequence[str] | None) -> tuple[str, ...]:
    """The regimes that the runs take in turn: those asked for, or all of the world's.

    One that is named twice takes two turns, as it does in :meth:`World.histories`.
    """
    asked = world.regimes if regimes is None else [regimes] if isinstance(regimes, str) else regimes
    if not asked:
        raise InputError("There are no regimes to run. Name at least one.")
    return tuple(check_choice("regime", regime, world.regimes) for regime in asked)


def _batches(experiment: Experiment, runs: int, cell: int | None) -> list[Batch]:
    size = _BATCH if experiment.by_sharpe else _SLOW_RULE_BATCH
    return [Batch(range(start, min(start + size, runs)), cell) for start in range(0, runs, size)]


def _table(
    experiment: Experiment, batches: Sequence[Batch], task: str, workers: Workers
) -> pd.DataFrame:
    if workers.n_jobs is None and experiment.by_sharpe:
        workers = replace(workers, n_jobs=min(core_count(), _MOST_THREADS))
    threaded = experiment.by_sharpe and workers.n_jobs == _MOST_THREADS
    outcomes = list(workers.map(Experiment.run, experiment, batches, label=task, threaded=threaded))
    settings = pd.concat([outcome.settings for outcome in outcomes], ignore_index=True)
    names = [procedure.name for procedure in experiment.procedures]
    table = settings.take(settings.index.repeat(len(names))).reset_index(drop=True)
    table.insert(2, "procedure", pd.Index(names).take(np.arange(len(table)) % len(names)))
    measures = np.concatenate([outcome.measures for outcome in outcomes]).reshape(len(table), -1)
    for name, values in zip(MEASURES, measures.T, strict=True):
        table[name] = nullable(values) if name in DIAGNOSTICS else values
    return table.astype(dict.fromkeys(COUNTS, np.int64))
