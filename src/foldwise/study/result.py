"""The whole study in one call, and its result."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any

import pandas as pd

from foldwise.engine.schemes import Scheme
from foldwise.errors import InputError, check_count, named, phrase
from foldwise.results import INTERNAL, Result, to_plain, versioned
from foldwise.selection import Select, as_rule
from foldwise.study import tables
from foldwise.study.experiments import (
    CUSTOM,
    MOST_RUNS,
    RUNS,
    SEED,
    SWEEP_RUNS,
    main_runs,
    regimes_of,
    window_runs,
)
from foldwise.study.histories import World
from foldwise.study.tables import Sample
from foldwise.study.worlds import as_world

TITLES = {
    "diagnostics": "Diagnostics against the true forward Sharpe ratio",
    "bins": "The efficiency ratio's folk grades",
    "top_grades": "Excellent against acceptable",
    "decisions": "Thresholds as decision rules",
    "weak_denominators": "The ratio where in-sample profit is within k standard errors of zero",
    "weak_folds": "The largest ratio of one fold, where some fold's profit is that near zero",
    "anchored_vs_rolling": "Anchored against rolling, paired",
    "window_sweep": "Rolling by train length",
    "procedures": "Procedures: what they deploy, and how well they estimate it",
}
"""The study's tables, by field."""


class Study(Result):
    """Every run of a study, and the tables drawn from them.

    In the tables, ``forward`` is the true Sharpe ratio of what was deployed, ``rho`` is a rank
    correlation with it, and a loser is a run in which it is negative. A cell is missing where too
    few runs fall in it, or where they do not differ.
    """

    world: str
    regimes: tuple[str, ...]
    seed: int
    select: str
    n_runs: int
    graded: str
    """The procedure behind ``bins``, ``top_grades``, ``decisions`` and the two ``weak`` tables."""
    diagnostics: pd.DataFrame
    bins: pd.DataFrame
    top_grades: pd.DataFrame
    decisions: pd.DataFrame
    weak_denominators: pd.DataFrame
    weak_folds: pd.DataFrame
    anchored_vs_rolling: pd.DataFrame
    window_sweep: pd.DataFrame | None
    procedures: pd.DataFrame
    runs: pd.DataFrame = field(metadata=INTERNAL)
    """A row for each run and procedure."""
    sweep: pd.DataFrame | None = field(metadata=INTERNAL)
    """A row for each run of the window sweep."""
    source: World = field(metadata=INTERNAL)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that were computed, by name."""
        return {name: table for name in TITLES if (table := getattr(self, name)) is not None}

    def to_dict(self) -> dict[str, Any]:
        """The settings, and each table as a list of rows."""
        rows = {name: table.reset_index().to_dict("records") for name, table in self.tables.items()}
        return versioned(super().to_dict() | to_plain(rows))


def run(
    world: str | World = "paper",
    *,
    runs: int = RUNS,
    sweep_runs: int = SWEEP_RUNS,
    seed: int = SEED,
    regimes: str | Sequence[str] | None = None,
    scheme: Scheme | None = None,
    select: Select = "sharpe",
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> Study:
    """Score validation procedures and their diagnostics in a world where the truth is known.

    The defaults give the paper's numbers.

    Parameters
    ----------
    world
        A name in ``WORLDS``, or a :class:`World` of your own.
    runs
        The number of main runs.
    sweep_runs
        The runs for each train length in the window sweep. 0 skips it.
    seed
        Of the main runs. The sweep's is 202 more.
    regimes
        The regimes that the runs take in turn. By default, all of the world's.
    scheme
        It joins the five procedures as ``"custom"``, and takes rolling's place in the tables about
        the efficiency ratio.
    select
        The rule by which every procedure picks, as in :func:`foldwise.cross_validate`.
    n_jobs
        Local cores, or -1 for all. The results are the same.
    scheduler
        A Dask scheduler's address or client.

    Returns
    -------
    Study
        The tables as frames, and a row for each run and procedure in ``runs``.

    References
    ----------
    Soloviov (2026), "Does Walk-Forward Validation Predict Out-of-Sample Performance?".

    Examples
    --------
    >>> study = run("sharp", runs=40, sweep_runs=0)
    >>> study.procedures.index.tolist()
    ['holdout', 'anchored', 'rolling', 'kfold', 'cpcv']
    """
    source, rule = as_world(world), as_rule(select)
    turns = regimes_of(source, regimes)
    _check_enough("runs", runs, 3, turns, "rank correlation")
    if sweep_runs != 0:
        _check_enough("sweep_runs", sweep_runs, 2, turns, "standard error")
    options: dict[str, Any] = {"seed": seed, "regimes": turns, "select": rule}
    options |= {"n_jobs": n_jobs, "scheduler": scheduler}
    main = main_runs(source, runs=runs, scheme=scheme, **options)
    sweep = window_runs(source, runs=sweep_runs, **options) if sweep_runs else None
    samples, graded = Sample.split(main, "procedure"), "rolling" if scheme is None else CUSTOM
    return Study(
        world=world if isinstance(world, str) else type(world).__name__,
        regimes=tuple(dict.fromkeys(turns)),
        seed=seed,
        select=rule.name,
        n_runs=runs,
        graded=graded,
        diagnostics=tables.diagnostic_quality(
            {name: samples[name] for name in (graded, "rolling", "anchored")}
        ),
        bins=tables.folk_bins(samples[graded]),
        top_grades=tables.top_grades(samples[graded]),
        decisions=tables.decision_rules(samples[graded]),
        weak_denominators=tables.weak_denominators(samples[graded]),
        weak_folds=tables.weak_folds(samples[graded]),
        anchored_vs_rolling=tables.anchored_against_rolling(
            samples["anchored"], samples["rolling"]
        ),
        window_sweep=None if sweep is None else tables.window_sweep(sweep),
        procedures=tables.procedure_ranking(samples),
        runs=main,
        sweep=sweep,
        source=source,
    )


def _check_enough(name: str, runs: int, each: int, regimes: Sequence[str], what: str) -> None:
    least = each * len(regimes)
    if check_count(name, runs, least=0, most=MOST_RUNS) < least:
        raise InputError(
            f"Too few runs for the tables: each regime's {what} needs {each}, and there are "
            f"{runs} in all. " + phrase("Set {} to at least {}.", named(name), least),
            name,
        )
