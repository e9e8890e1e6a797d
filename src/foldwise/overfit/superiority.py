"""Does any configuration beat cash, or a benchmark, once the search is allowed for? Which?"""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from foldwise.arrays import DEFAULT_SEED, Floats, Seed
from foldwise.data.tables import as_trials
from foldwise.engine.ranking import best_columns
from foldwise.errors import InputError
from foldwise.overfit.excess import FEWEST_ACTIVE
from foldwise.overfit.parts import LEVEL, Undefined, answer, check_level, pvalues
from foldwise.overfit.resampling import REPS, Resamples, Settings
from foldwise.overfit.survey import survey
from foldwise.results import Result
from foldwise.wording import counted

UNTESTABLE = f"no configuration varies against the benchmark on {FEWEST_ACTIVE} bars or more"


class RealityCheck(Result):
    """White's test that no configuration's mean return beats the benchmark's."""

    pvalue: float | None
    best: Any
    """The label of the configuration with the highest mean return."""
    excess_return: float | None
    """Its mean return over the benchmark's, times the bars in a year."""
    reps: int | None
    block_length: float | None
    notes: tuple[str, ...]
    undefined: Mapping[str, str]


class SPA(Result):
    """Hansen's test that no configuration's mean return beats the benchmark's."""

    pvalue: float | None
    """The consistent p-value, for which clear losers are set aside."""
    lower: float | None
    upper: float | None
    """Its bounds, with every loser set aside and with none."""
    best: Any
    """The label of the configuration with the highest t-statistic."""
    tstat: float | None
    reps: int | None
    block_length: float | None
    notes: tuple[str, ...]
    undefined: Mapping[str, str]


class StepM(Result):
    """The configurations that beat the benchmark."""

    selected: list[Hashable] | None
    """Their labels, strongest first. The chance that even one is there by luck is ``alpha``."""
    alpha: float | None
    reps: int | None
    block_length: float | None
    notes: tuple[str, ...]
    undefined: Mapping[str, str]


def reality_check(
    trials: Any,
    *,
    benchmark: Any = None,
    reps: int = REPS,
    block_length: float | None = None,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> RealityCheck:
    """How often luck alone gives a mean return as high as the best configuration's.

    ``benchmark`` is a series of returns, and by default cash at zero. ``block_length`` is the
    stationary bootstrap's mean, in bars, and by default automatic. Volatile or poor configurations
    blunt this test, which :func:`spa` corrects. Source: White (2000).
    """
    table = as_trials(trials, periods_per_year=periods_per_year)
    settings = Settings.of(table, benchmark, reps, block_length, rng)
    return answer(RealityCheck, lambda: white(Resamples(survey(table), settings)))


def spa(
    trials: Any,
    *,
    benchmark: Any = None,
    reps: int = REPS,
    block_length: float | None = None,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> SPA:
    """How often luck alone gives a t-statistic as high as the best configuration's.

    This is the test for superior predictive ability of Hansen (2005), with each resample
    studentised by its own standard error. The options are those of :func:`reality_check`.

    >>> returns = np.random.default_rng(1).normal([0.0, 0.0, 0.003], 0.01, (500, 3))
    >>> result = spa(returns, periods_per_year=252)
    >>> result.best, result.pvalue < 0.01
    (2, True)
    """
    table = as_trials(trials, periods_per_year=periods_per_year)
    settings = Settings.of(table, benchmark, reps, block_length, rng)
    return answer(SPA, lambda: hansen(Resamples(survey(table), settings)))


def stepm(
    trials: Any,
    *,
    benchmark: Any = None,
    alpha: float = LEVEL,
    reps: int = REPS,
    block_length: float | None = None,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> StepM:
    """Every configuration that beats the benchmark, with a chance ``alpha`` of any false find.

    It applies :func:`spa`, sets aside what passes, and repeats on the rest until nothing does.
    The options are those of :func:`reality_check`. Source: Romano and Wolf (2005).
    """
    table = as_trials(trials, periods_per_year=periods_per_year)
    settings = Settings.of(table, benchmark, reps, block_length, rng)
    level = reachable_level(alpha, settings.reps)
    return answer(StepM, lambda: romano_wolf(Resamples(survey(table), settings), level))


def reachable_level(alpha: float, reps: int) -> float:
    """Return ``alpha`` if ``reps`` resamples can give a p-value that small, or refuse it."""
    if check_level(alpha) * (reps + 1) < 1:
        raise InputError(f"{reps:,} resamples cannot show alpha={alpha:g}. Raise reps= or alpha=.")
    return float(alpha)


def white(resamples: Resamples) -> RealityCheck:
    """The Reality Check on a shared bootstrap."""
    best = _best(resamples, np.where(np.isnan(resamples.tstat), np.nan, resamples.mean))
    return RealityCheck(
        pvalue=float(pvalues(resamples.mean[best], resamples.highest_mean)),
        best=resamples.trials.grid.label(best),
        excess_return=float(resamples.mean[best] * resamples.trials.periods_per_year),
        **_common_fields(resamples),
    )


def hansen(resamples: Resamples) -> SPA:
    """The SPA test on a shared bootstrap."""
    best = _best(resamples, resamples.tstat)
    tstat = float(resamples.tstat[best])
    consistent = np.maximum(resamples.kept_tstats.max(axis=1), resamples.unkept_tstat)
    # Hansen's statistic stops at zero, which every resample reaches.
    pvalue, lower, upper = (
        float(pvalues(tstat, highest)) if tstat > 0 else 1.0
        for highest in (consistent, resamples.lower_tstat, resamples.upper_tstat)
    )
    return SPA(
        pvalue=pvalue,
        lower=lower,
        upper=upper,
        best=resamples.trials.grid.label(best),
        tstat=tstat,
        **_common_fields(resamples),
    )


def romano_wolf(resamples: Resamples, alpha: float) -> StepM:
    """StepM on a shared bootstrap. Columns that were not kept stay in every round's maximum."""
    _best(resamples, resamples.tstat)
    tstat, grid = np.nan_to_num(resamples.tstat), resamples.trials.grid
    superior = np.zeros(len(tstat), dtype=bool)
    while True:
        rivals = np.compress(~superior[resamples.kept], resamples.kept_tstats, axis=1)
        highest = np.maximum(rivals.max(axis=1, initial=-np.inf), resamples.unkept_tstat)
        passing = (tstat > 0) & ~superior & (pvalues(tstat, highest) <= alpha)
        if not passing.any():
            break
        superior |= passing
    order = np.lexsort([grid.precedence, -tstat])
    selected = grid.labels_of(order[superior[order]])
    return StepM(selected=selected, alpha=alpha, **_common_fields(resamples))


def _best(resamples: Resamples, scores: Floats) -> int:
    if np.isnan(scores).all():
        raise Undefined(UNTESTABLE)
    return int(best_columns(scores[None], resamples.trials.grid.precedence)[0])


def _common_fields(resamples: Resamples) -> dict[str, Any]:
    notes = resamples.notes
    if idle := int(np.isnan(resamples.tstat).sum()):
        notes += (
            f"The Reality Check, SPA and StepM leave out {counted(idle, 'configuration')} whose "
            f"return over the benchmark is constant, or non-zero on under {FEWEST_ACTIVE} bars.",
        )
    return {
        "reps": resamples.reps,
        "block_length": resamples.block_length,
        "notes": notes,
        "undefined": {},
    }
