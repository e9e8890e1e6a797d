"""The p-value for "no configuration has an edge": the larger of two.

1. *Is there a pattern?* The evidence for a good column or a peak, against the same evidence with
   the edge removed. It is powerful, but a peak can be real and lie wholly below zero.
2. *Is its top above zero?* The best long-only portfolio of the columns, against the best that
   luck would give. Where the returns clearly show one peak, a t-test of that peak's top serves too.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from foldwise.arrays import Floats
from foldwise.forecasting import prior
from foldwise.forecasting.history import History
from foldwise.forecasting.mixture import normalised
from foldwise.forecasting.model import Model
from foldwise.forecasting.outlook import Fit
from foldwise.forecasting.portfolios import Portfolios, Singles, Trackers

_BATCH = 500
_HOPELESS = -2.0
"""A portfolio that scores below this is taken to lose, and to be no rival (Hansen, 2005)."""
_PROMISING = 1.5
"""A peak counts as evidence if its top scores more than this."""
_CAUTION = 6
"""A bump fitted to a plateau overshoots its top, so the top's test favours plateaus this much."""
_SHARE_FOR_PEAKS = 0.65
_SHARE_FOR_THE_LEVEL = 0.25
"""The prior chances of a peak, and failing that, of one level and not one good column."""
_SHARE_FOR_OTHERS = 0.25
"""The part of the error rate that is spent on the columns outside a sample."""
_NEGLIGIBLE = -60
"""The log of a ratio too small to count, and still clear of single precision's limits."""
_OTHERS_READ = 50


def pvalue_of(fit: Fit, reps: int, rng: np.random.Generator) -> float:
    """The p-value for a whole table, of which the models may have seen only a sample."""
    pvalue = _of_model(fit.model, reps, rng)
    if not len(fit.others):
        return pvalue
    # Bonferroni's bound counts every column, so reading only the best cannot flatter them.
    best = fit.others[np.argsort(-fit.screened.sharpe[fit.others])[:_OTHERS_READ]]
    scores = Portfolios.of_columns(History.of(fit.trials, np.sort(best), fit.market)).scores()
    alone = len(fit.others) * float(ndtr(-scores.max()))
    return min(pvalue / (1 - _SHARE_FOR_OTHERS), alone / _SHARE_FOR_OTHERS, 1.0)


def _of_model(model: Model, reps: int, rng: np.random.Generator) -> float:
    history = model.history
    if history.n_columns == 1:
        return float(ndtr(-Portfolios.of_columns(history).scores()[0]))
    held = _LongOnly(model)
    peaks = None if model.bumps is None else _Peaks(Trackers.of(history, model.bumps))
    best, evidence = held.scores.max(), held.evidence(held.scores)
    if peaks is not None:
        evidence = _blended(evidence, peaks.observed())
    as_strong = as_high = 0
    for multipliers in _multipliers(reps, history.n_rows, rng):
        scores = held.portfolios.resampled(multipliers)
        as_high += int(((scores + held.handicaps).max(axis=1) >= best).sum())
        luck = held.evidence(scores)
        if peaks is not None:
            luck = _blended(luck, peaks.resampled(multipliers))
        as_strong += int((luck >= evidence).sum())
    # Beyond the resamples' reach, Markov's and Bonferroni's inequalities bound the two.
    pattern = _tail(as_strong, reps, bound=float(np.exp(-np.maximum(evidence, 0))))
    top = _tail(as_high, reps, bound=len(held.scores) * float(ndtr(-best)))
    if peaks is not None and top > pattern and model.favours_one_peak():
        top = min(top, peaks.top_pvalue())
    return max(pattern, top, np.finfo(np.float64).tiny)


class _LongOnly:
    """Each column, and averages of columns. None can gain unless some column does."""

    def __init__(self, model: Model) -> None:
        history, n_columns = model.history, model.history.n_columns
        weights = [np.ones((1, n_columns))]
        if model.bumps is not None:
            weights += list(model.bumps.heights[model.bumps.rounded, ::3] ** 2)
        alone = Portfolios.of_columns(history)
        pooled = Portfolios.of(history, np.concatenate(weights))
        self.portfolios = alone.beside(pooled)
        self.scores = self.portfolios.scores()
        self.handicaps = np.where(self.scores < _HOPELESS, self.scores, 0).astype(np.float32)
        # The evidence is for one good column, or for a level that all share.
        self._signals = history.years / self.portfolios.errors[: n_columns + 1]
        each = (1 - _SHARE_FOR_THE_LEVEL) / n_columns
        self._chances = np.append(np.full(n_columns, each), _SHARE_FOR_THE_LEVEL)

    def evidence(self, scores: Floats | Singles) -> Floats:
        logs = _log_bayes_factors(scores[..., : len(self._chances)], self._signals)
        return _log_mean(logs, self._chances)


class _Peaks:
    """The evidence for one peak on the parameters, and the test of its top."""

    def __init__(self, trackers: Trackers) -> None:
        self._trackers, self._tops = trackers, trackers.tops()
        self._signals = (trackers.sizes / trackers.peaks.errors).astype(np.float32)

    def observed(self) -> Floats:
        return self._evidence(self._trackers.peaks.scores(), self._tops.scores())

    def resampled(self, multipliers: Singles) -> Floats:
        peaks = self._trackers.peaks.resampled(multipliers)
        return self._evidence(peaks, self._tops.resampled(multipliers))

    def top_pvalue(self) -> float:
        """A t-test of the top. The peak is placed by contrasts, which ignore the shared level."""
        logs = _log_bayes_factors(*self._trackers.contrasts())
        chances = normalised(logs - np.log(_CAUTION) * self._trackers.rounded) / self._tops.errors
        return float(ndtr(-self._tops.mixed(chances).scores()[0]))

    def _evidence(self, peaks: Floats | Singles, tops: Floats | Singles) -> Floats:
        logs = np.where(tops > _PROMISING, _log_bayes_factors(peaks, self._signals), _NEGLIGIBLE)
        return _log_mean(logs, np.full(len(self._signals), 1 / len(self._signals)))


def _log_bayes_factors(scores: Floats | Singles, signals: Floats | Singles) -> Floats:
    """For a normal prior on an edge that adds ``signals`` to a score for each unit of its size.

    The square keeps its sign, so that a clear loss is no evidence of an edge.
    """
    mean, deviation = prior.TESTED_HEIGHT
    precision = signals**2 + 1 / deviation**2
    root = np.sqrt(precision)
    pull = scores * (signals / root) + mean / deviation**2 / root
    return (pull * np.abs(pull) - (np.log(precision * deviation**2) + (mean / deviation) ** 2)) / 2


def _blended(columns: Floats, peaks: Floats) -> Floats:
    return np.logaddexp(columns + np.log(1 - _SHARE_FOR_PEAKS), peaks + np.log(_SHARE_FOR_PEAKS))


def _log_mean(logs: Floats, chances: Floats) -> Floats:
    top = logs.max(axis=-1, keepdims=True)
    ratios = np.exp(np.maximum(logs - top, _NEGLIGIBLE))
    return top[..., 0] + np.log(ratios @ chances.astype(logs.dtype))


def _multipliers(reps: int, n_rows: int, rng: np.random.Generator) -> Iterator[Singles]:
    for start in range(0, reps, _BATCH):
        yield rng.standard_normal((min(_BATCH, reps - start), n_rows), dtype=np.float32)


def _tail(count: int, reps: int, *, bound: float) -> float:
    share = (count + 1) / (reps + 1)
    return share if count else min(share, bound)
