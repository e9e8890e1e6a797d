"""The standard error of a mean under autocorrelation, in the data and in every resample.

The long-run variance sums the autocovariances with weights ``stay ** lag``, where
``stay = 1 - 1 / block``. That is the variance which the stationary bootstrap implies. It is a mean
of one term a step, so one product with the counts estimates it for every resample.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats
from foldwise.compiled import kernel
from foldwise.overfit.bootstrap import Singles
from foldwise.overfit.excess import Excess

_LEAST_SHARE = 0.25
_DEGENERATE = 1e-5


@dataclass(frozen=True, eq=False)
class Errors:
    """Standard errors of the means of ``Excess.standard``."""

    observed: Floats
    resampled: Singles
    """A row per resample."""
    captured: Floats
    """The share of its true variance that a column's resamples are estimated to have."""


def standard_errors(excess: Excess, counts: Singles, means: Singles, block: float) -> Errors:
    """``means`` are the resamples' means of ``excess.standard``."""
    n_steps, stay = len(excess.standard), 1 - 1 / block
    terms, variance, level, captured = _long_run(excess.standard, stay)
    resampled, squares = counts @ terms, means * means
    resampled *= (level / n_steps).astype(np.float32)
    resampled -= np.float32(_width(stay**2)) * squares
    # With no edge, k trades give a t-statistic of at most about sqrt(k). Unbounded, one column
    # that seldom trades would set the maximum of the whole table.
    idle_to_active = n_steps / np.maximum(excess.active, 1) - 1
    np.maximum(resampled, squares * idle_to_active.astype(np.float32), out=resampled)
    own = variance.astype(np.float32)
    np.copyto(resampled, own, where=resampled < _DEGENERATE * own)
    resampled /= n_steps
    return Errors(np.sqrt(variance / n_steps), np.sqrt(resampled, out=resampled), captured)


def captured_share(centred: Floats, block: float) -> float:
    """The share of their means' true variance that resamples of these columns have, on average."""
    *_, captured = _long_run(np.ascontiguousarray(centred, dtype=np.float32), 1 - 1 / block)
    return float(captured.mean())


def degrees_of_freedom(n_steps: int, block: float) -> float:
    """Those of the long-run variance: the steps over the sum of its squared weights."""
    return n_steps / _width((1 - 1 / block) ** 2)


def _long_run(centred: Singles, stay: float) -> tuple[Singles, Floats, Floats, Floats]:
    """The terms, their mean, the share of it that a resample sees, and its share of the truth."""
    terms, (variance, broken) = _variance_terms(centred, stay)
    variance, broken = np.where(variance > 0, [variance, broken], 1.0)
    # A resample keeps two steps together with chance ``stay ** lag``, so it sees less
    # autocorrelation than the data, just as the data see less than the truth. ``broken`` is what
    # it sees. Measuring about an estimated mean loses a further ``width / n_steps``.
    loss, broken_loss = _width(stay) / len(centred), _width(stay**2) / len(centred)
    level = np.maximum(broken / variance - (loss - broken_loss), _LEAST_SHARE)
    return terms, variance, level, np.maximum(level - loss, _LEAST_SHARE)


def _width(decay: float) -> float:
    """The sum of ``decay ** abs(lag)`` over all lags."""
    return (1 + decay) / (1 - decay)


@kernel
def _variance_terms(standard: Singles, stay: float) -> tuple[Singles, Floats]:
    """Each step's term at the decay ``stay``, and the mean term at ``stay`` and its square."""
    n_steps, width = standard.shape
    terms = np.empty((n_steps, width), dtype=np.float32)
    past, near_past, means = np.zeros(width), np.zeros(width), np.zeros((2, width))
    total, near_total, share = means[0], means[1], 1 / n_steps
    for step in range(n_steps):
        for column in range(width):
            value = np.float64(standard[step, column])
            term = value * (value + 2 * past[column])
            terms[step, column] = term
            total[column] += term * share
            near_total[column] += value * (value + 2 * near_past[column]) * share
            past[column] = stay * (past[column] + value)
            near_past[column] = stay * stay * (near_past[column] + value)
    return terms, means
