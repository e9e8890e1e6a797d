"""The two experiments: every procedure on the same histories, and a sweep of train lengths."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from foldwise.engine.schemes import Scheme, check_scheme
from foldwise.errors import InputError, check_choice, check_count
from foldwise.parallel import Workers, core_count
from foldwise.results import nullable
from foldwise.selection import Select, as_rule
from foldwise.study.batch import SWEEP_TRAINS, Batch, Experiment
from foldwise.study.procedures import PAPER, ROLLING, Procedure, purging_procedures
from foldwise.study.scoring import COUNTS, DIAGNOSTICS, MEASURES
from foldwise.study.worlds import World, as_world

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
