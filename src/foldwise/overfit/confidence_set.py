"""The model confidence set: the configurations that cannot be told from the best."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import DEFAULT_SEED, Floats, Ints, Seed
from foldwise.compiled import kernel
from foldwise.data.tables import as_trials
from foldwise.overfit.bootstrap import Singles
from foldwise.overfit.long_run import degrees_of_freedom
from foldwise.overfit.parts import LEVEL, Undefined, answer
from foldwise.overfit.resampling import REPS, Resamples, Settings
from foldwise.overfit.superiority import UNTESTABLE, reachable_level
from foldwise.overfit.survey import survey
from foldwise.results import Result

# Gaps between resampled means are single precision. Below this share of their size, it is rounding.
_RESOLUTION = 1e-4


class ConfidenceSet(Result):
    """A set that holds the configuration with the highest true mean return."""

    selected: list[Hashable] | None
    """Its labels, highest mean first. The chance that it misses the best is ``alpha``."""
    pvalues: pd.Series | None
    """For each configuration, the level at which it leaves the set."""
    alpha: float | None
    reps: int | None
    block_length: float | None
    notes: tuple[str, ...]
    undefined: Mapping[str, str]


def model_confidence_set(
    trials: Any,
    *,
    benchmark: Any = None,
    alpha: float = LEVEL,
    reps: int = REPS,
    block_length: float | None = None,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> ConfidenceSet:
    """The configurations whose mean return is not shown to be below the best one's.

    While the largest t-statistic of any pair is significant, the worse of that pair is dropped.
    A benchmark cancels from every pair, and only guides the block length. The options are those of
    :func:`reality_check`. Source: Hansen, Lunde and Nason (2011), with the range statistic.
    """
    table = as_trials(trials, periods_per_year=periods_per_year)
    settings = Settings.of(table, benchmark, reps, block_length, rng)
    level = reachable_level(alpha, settings.reps)
    return answer(ConfidenceSet, lambda: confidence_set(Resamples(survey(table), settings), level))


def confidence_set(resamples: Resamples, alpha: float) -> ConfidenceSet:
    """The confidence set on a shared bootstrap."""
    if np.isnan(resamples.tstat).all():
        raise Undefined(UNTESTABLE)
    grid, notes = resamples.trials.grid, resamples.notes
    if len(resamples.kept) == len(grid):
        pvalues = _by_elimination(resamples)
    else:
        pvalues = _against_the_leader(resamples)
        notes += (
            f"With over {len(resamples.kept):,} configurations, the confidence set compares each "
            "with the highest mean alone, under Bonferroni's correction.",
        )
    order = np.lexsort([grid.precedence, -resamples.mean])
    return ConfidenceSet(
        selected=grid.labels_of(order[pvalues[order] > alpha]),
        pvalues=pd.Series(pvalues, grid.labels, name="pvalue"),
        alpha=alpha,
        reps=resamples.reps,
        block_length=resamples.block_length,
        notes=notes,
        undefined={},
    )


def _by_elimination(resamples: Resamples) -> Floats:
    """The order of leaving depends on the data alone, so each pair is resampled only once."""
    from scipy.special import ndtri

    mean, resampled = resamples.mean, resamples.kept_means
    precision = 1 / _gap_errors(resampled)
    order, tstats = _elimination_order((mean - mean[:, None]) * precision)
    ranges = _resampled_ranges(
        np.ascontiguousarray(resampled.T[order]), precision[np.ix_(order, order)].astype(np.float32)
    )
    scores = -ndtri(_student_tail(tstats, resamples))
    reached = (ranges >= scores[:, None] - _RESOLUTION).sum(axis=1)
    pvalues = np.empty(len(mean))
    pvalues[order] = np.maximum.accumulate((reached + 1) / (len(resampled) + 1))
    return pvalues


def _gap_errors(resampled: Singles) -> Floats:
    """The standard error of the difference of each pair's means."""
    doubles = resampled.astype(np.float64)
    variances = doubles.T @ doubles / len(doubles)
    own = variances.diagonal().copy()
    both = own + own[:, None]
    least = _RESOLUTION**2 * both + 1e-12 * _RESOLUTION**2 * own.max()
    return np.sqrt(np.maximum(both - 2 * variances, least))


def _elimination_order(behind: Floats) -> tuple[Ints, Floats]:
    """Who leaves when, and at what t-statistic. ``behind[i, j]`` is how far i trails j."""
    width = len(behind)
    order, tstats = np.empty(width, dtype=np.int64), np.empty(width)
    rival, gone = behind.argmax(axis=1), np.zeros(width)
    worst = behind[np.arange(width), rival]
    for place in range(width):
        leaver = int(worst.argmax())
        # A row's lead only shrinks as rivals leave, so it is revised when it comes to the top.
        while gone[rival[leaver]]:
            rival[leaver] = (behind[leaver] + gone).argmax()
            worst[leaver] = behind[leaver, rival[leaver]]
            leaver = int(worst.argmax())
        order[place], tstats[place] = leaver, worst[leaver]
        gone[leaver] = worst[leaver] = -np.inf
    return order, tstats


@kernel
def _resampled_ranges(means: Singles, precision: Singles) -> Singles:
    """Row i has each resample's largest t-statistic among the pairs from i on."""
    width, reps = means.shape
    ranges, largest = np.empty((width, reps), dtype=np.float32), np.zeros(reps, dtype=np.float32)
    for first in range(width - 1, -1, -1):
        for second in range(first + 1, width):
            scale = precision[first, second]
            for rep in range(reps):
                tstat = abs(means[first, rep] - means[second, rep]) * scale
                largest[rep] = tstat if tstat > largest[rep] else largest[rep]
        for rep in range(reps):
            ranges[first, rep] = largest[rep]
    return ranges


def _against_the_leader(resamples: Resamples) -> Floats:
    """The true best is dropped only if one of its N - 1 rivals beats it at ``alpha / (N - 1)``."""
    errors = np.maximum(resamples.gap_errors, _RESOLUTION * np.abs(resamples.kept_means).max())
    tstats = (resamples.mean[resamples.leader] - resamples.mean) / errors
    return np.minimum(_student_tail(tstats, resamples) * (len(errors) - 1), 1.0)


def _student_tail(tstats: Floats, resamples: Resamples) -> Floats:
    """The chance that one pair of equals differs by as many of its estimated standard errors.

    The resamples treat those errors as known. They are noisy and a little small, and the largest
    of many pairs finds the smallest: uncorrected, it splits equals far more often than ``alpha``.
    """
    from scipy.special import stdtr

    captured = min(resamples.captured[~np.isnan(resamples.tstat)].mean(), 1.0)
    # Autocorrelation that outlasts the blocks also leaves fewer independent ones.
    freedom = degrees_of_freedom(len(resamples.steps), resamples.block) * captured
    # Measuring the errors on the resamples adds noise, and thins those resamples' own tails.
    freedom = 1 / (1 / freedom + 2 / resamples.reps)
    return stdtr(freedom, -tstats * np.sqrt(captured))
