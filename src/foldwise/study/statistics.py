"""The statistics in the study's tables. Each is NaN where the sample cannot give it.

``scipy.stats`` is slow to import, so it is reached through ``scipy``, which loads it on first use.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy

from foldwise.arrays import Bools, Floats


def summary(statistic: Callable[[Floats], float], values: Floats, least: int = 1) -> float:
    """``statistic`` of the values that are defined, if there are at least ``least``."""
    defined = values[~np.isnan(values)]
    return float(statistic(defined)) if len(defined) >= least else math.nan


def mean(values: Floats | Bools) -> float:
    """The mean, or for flags the share that are true."""
    return summary(np.mean, values.astype(np.float64))


def median(values: Floats) -> float:
    return summary(np.median, values)


def standard_error(values: Floats) -> float:
    """Of the mean."""
    return summary(scipy.stats.sem, values, least=2)


def interquartile_range(values: Floats) -> float:
    return summary(scipy.stats.iqr, values, least=2)


def rank_test(first: Floats, second: Floats) -> tuple[float, float]:
    """Spearman's correlation over the pairs that are defined, and its two-sided p-value."""
    pairs = np.array([first, second])[:, ~np.isnan(first + second)]
    if pairs.shape[1] < 3 or not np.ptp(pairs, axis=1).all():
        return math.nan, math.nan
    correlation, pvalue = scipy.stats.spearmanr(*pairs)
    return float(correlation), float(pvalue)


def spearman(first: Floats, second: Floats) -> float:
    """That correlation alone."""
    return rank_test(first, second)[0]


def auc(scores: Floats, good: Bools) -> float:
    """The chance that a good run outscores a bad one, with ties as half."""
    goods, bads = (scores[side & ~np.isnan(scores)] for side in (good, ~good))
    if not len(goods) or not len(bads):
        return math.nan
    wins = scipy.stats.mannwhitneyu(goods, bads, method="asymptotic").statistic
    return float(wins / (len(goods) * len(bads)))


def wilcoxon_pvalue(differences: Floats) -> float:
    """The two-sided signed-rank test, without the zeros, by the normal approximation."""
    if not differences.any():
        return math.nan
    return float(scipy.stats.wilcoxon(differences, method="asymptotic").pvalue)


def fisher_pvalue(first: Bools, second: Bools) -> float:
    """Fisher's exact two-sided test that two samples of flags have the same rate."""
    if not len(first) or not len(second):
        return math.nan
    counts = [[flags.sum(), (~flags).sum()] for flags in (first, second)]
    return float(scipy.stats.fisher_exact(counts).pvalue)
