"""How often each luck test finds an edge where there is none, and where there is one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from foldwise.arrays import Seed
from foldwise.errors import check_count
from foldwise.overfit.bootstrap import LEVEL
from foldwise.overfit.deflation import deflated_sharpe
from foldwise.overfit.luck_tests import luck_tests
from foldwise.progress import track
from foldwise.results import Result
from foldwise.robustness import window_matrix
from foldwise.study.histories import NULL, History, World
from foldwise.study.worlds import WORLDS, as_world

RUNS = 1_000
SEED = 505


class ErrorRates(Result):
    """Shares of runs, with a row per world and a column per test."""

    false_positives: pd.DataFrame
    """Runs with no edge in which the test finds one at 5%."""
    power: pd.DataFrame
    """Runs with an edge in which it does."""


def error_rates(
    worlds: Sequence[str] = tuple(WORLDS), *, runs: int = RUNS, seed: int = SEED
) -> ErrorRates:
    """Measure each world on ``runs`` histories with no edge and a quarter as many with one."""
    check_count("runs", runs, least=4)
    tables = []
    for histories, count in ((_break_even_histories, runs), (_histories_with_an_edge, runs // 4)):
        rows = {}
        for name in worlds:
            world = as_world(name)
            drawn = enumerate(track(histories(world, count, seed), name, count))
            findings = [_findings(history, world.label_horizon, run) for run, history in drawn]
            rows[name] = pd.DataFrame(findings).mean()
        tables.append(pd.DataFrame(rows).T.rename_axis("world"))
    return ErrorRates(false_positives=tables[0], power=tables[1])


def _break_even_histories(world: World, runs: int, seed: int) -> Iterator[History]:
    """The null regime, with every true Sharpe ratio raised to zero: the hardest case for a test."""
    for _, history in world.histories(runs, seed=seed, regime=NULL):
        shortfall = (
            history.forward / np.sqrt(history.periods_per_year) * history.returns.std(axis=0)
        )
        yield replace(
            history, returns=history.returns - shortfall, forward=np.zeros_like(history.forward)
        )


def _histories_with_an_edge(world: World, runs: int, seed: int) -> Iterator[History]:
    regimes = [regime for regime in world.regimes if regime != NULL]
    for run in range(runs):
        ((_, history),) = world.histories(
            1, seed=seed, regime=regimes[run % len(regimes)], start=run
        )
        yield history


def _findings(history: History, gap: int, rng: Seed) -> dict[str, bool]:
    """Whether each test finds an edge. PSR ignores the search, so it gets the truly best column."""
    trials = history.trials
    tests = luck_tests(trials, rng=rng)
    alone = deflated_sharpe(trials.take(np.array([history.forward.argmax()])))
    corrected = getattr(tests.haircuts, "table", None)
    pvalues = {
        "psr_textbook": 1 - _figure(alone, "psr_textbook"),
        "psr": 1 - _figure(alone, "psr"),
        "dsr_textbook": 1 - _figure(tests.deflated_sharpe, "textbook"),
        "dsr": 1 - _figure(tests.deflated_sharpe, "value"),
        "holm": np.nan if corrected is None else corrected.at["holm", "pvalue"],
        "bhy": np.nan if corrected is None else corrected.at["bhy", "pvalue"],
        "reality_check": _figure(tests.reality_check, "pvalue"),
        "spa": _figure(tests.spa, "pvalue"),
        "matrix": _figure(window_matrix(trials, gap=gap, rng=rng), "luck_rate"),
    }
    in_set = getattr(tests.confidence_set, "selected", trials.grid.labels)
    return {
        **{name: pvalue <= LEVEL for name, pvalue in pvalues.items()},
        "stepm": bool(getattr(tests.stepm, "selected", ())),
        "confidence_set": len(in_set) < trials.n_configurations,
    }


def _figure(result: Result | None, name: str) -> float:
    """NaN where a test is undefined, which finds nothing."""
    value = getattr(result, name, None)
    return np.nan if value is None else value
