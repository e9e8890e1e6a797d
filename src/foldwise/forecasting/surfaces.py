"""Models in which the Sharpe ratio is a floor plus a random surface that may change with time.

Each is a Gaussian process whose kernel is a product of one across the columns and one across time
(Rasmussen and Williams, 2006, chapter 2). In the eigenvectors of the two, after whitening, every
coordinate is independent, so each further scale costs only arithmetic.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats
from foldwise.forecasting import prior
from foldwise.forecasting.history import History
from foldwise.forecasting.layout import Bumps
from foldwise.forecasting.mixture import Mixture

_MOMENTS_AHEAD = 4


@dataclass(frozen=True, eq=False)
class _Basis:
    """Patterns over the columns that are independent both in the prior and in the noise."""

    patterns: Floats
    precisions: Floats
    """What one year of returns says about each pattern's coefficient."""
    seen: Floats
    """Each pattern's product with each block's whitened gains."""
    level: Floats
    """Each pattern's product with the whitened level."""


@dataclass(frozen=True, eq=False)
class _Clock:
    """The kernels across time (first axis), in their eigenvectors."""

    modes: Floats
    """From blocks' gains to coordinates with unit noise."""
    strengths: Floats
    steady: Floats
    """The coordinates of a constant Sharpe ratio of one."""
    ahead: Floats
    """Each coordinate's covariance with the mean over the horizon."""
    spread: Floats
    """The variance of the mean over the horizon."""

    @classmethod
    def of(cls, history: History, horizon: float) -> "_Clock":
        lasting, memory, _ = np.array(prior.MEMORIES).T[:, :, None, None]
        ahead = (np.arange(_MOMENTS_AHEAD) + 0.5) / _MOMENTS_AHEAD * horizon / history.years
        times, past = np.concatenate([history.times, 1 + ahead]), len(history.times)
        kernel = lasting + (1 - lasting) * np.exp(-np.abs(times[:, None] - times) / memory)
        root = np.sqrt(history.lengths)
        strengths, vectors = np.linalg.eigh(kernel[:, :past, :past] * np.outer(root, root))
        return cls(
            modes=vectors / root[:, None],
            strengths=strengths.clip(min=0),
            steady=root @ vectors,
            ahead=np.einsum("tb,tbm->tm", kernel[:, past:, :past].mean(axis=1) * root, vectors),
            spread=kernel[:, past:, past:].mean(axis=(1, 2)),
        )


def on_parameters(history: History, bumps: Bumps, horizon: float) -> Mixture:
    """Surfaces that are a sum of bumps of one shape, with random heights."""
    clock, families = _Clock.of(history, horizon), []
    for chance, heights in zip(
        bumps.chances[bumps.rounded], bumps.heights[bumps.rounded], strict=True
    ):
        features = heights / np.linalg.norm(heights, axis=0)
        whitened = history.noise.whiten(features)
        precisions, turn = np.linalg.eigh(whitened @ whitened.T)
        kept = precisions > 1e-5 * min(precisions[-1], 10.0)
        turn, precisions = turn[:, kept].T, precisions[kept]
        whitened = turn @ whitened
        basis = _Basis(
            turn @ features, precisions, whitened @ history.whitened.T, whitened @ history.level
        )
        families.append((chance, _fitted(history, basis, clock)))
    return Mixture.of(families)


def on_likeness(history: History, horizon: float) -> Mixture:
    """Surfaces on which columns with alike returns have alike Sharpe ratios.

    The kernel is the noise's covariance, or its square (Kozak, Nagel and Santosh, 2020), or the
    covariance with its market-wide component cut down to the size of the next.
    """
    clock, families, noise = _Clock.of(history, horizon), [], history.noise
    variances = noise.variances
    for spectrum in (variances, variances**2, variances.clip(max=variances[-2:][0])):
        sizes = np.sqrt(spectrum / spectrum.mean())
        gain = sizes / np.sqrt(variances)
        patterns = (noise.components * sizes).T
        basis = _Basis(patterns, gain**2, (history.whitened * gain).T, history.level * gain)
        families.append((1.0, _fitted(history, basis, clock)))
    return Mixture.of(families)


def _fitted(history: History, basis: _Basis, clock: _Clock) -> Mixture:
    """Every floor, scale and kernel across time. Arrays run by scale, kernel, pattern and mode."""
    prior_variance = np.array(list(prior.SCALES))[:, None, None] ** 2
    seen = basis.seen @ clock.modes
    steady = basis.level[:, None] * clock.steady[:, None]
    strengths, ahead = clock.strengths[:, None], clock.ahead[:, :, None]
    total = 1 + prior_variance[..., None] * (basis.precisions[:, None] * strengths)
    gain = prior_variance[..., None] / total

    def explained(first: Floats, second: Floats) -> Floats:
        return np.einsum("stpm,tpm->st", gain, first * second * strengths)

    def projected(coordinates: Floats) -> Floats:
        return ((gain * coordinates) @ ahead)[..., 0] @ basis.patterns

    evidence = (explained(seen, seen) - np.log(total).sum(axis=(2, 3))) / 2
    learnt = basis.precisions * (gain @ ahead**2)[..., 0]
    doubt = (prior_variance * (clock.spread[:, None] - learnt)).clip(min=0) @ basis.patterns**2

    # The floor is one more coefficient, fitted to what the surface leaves unexplained.
    centre, deviation, chance = np.array(prior.FLOORS).T[:, :, None, None]
    pull = history.level @ history.whitened.sum(axis=0) - explained(seen, steady)
    precision = history.level @ history.level * history.years - explained(steady, steady)
    pull, precision = pull + centre / deviation**2, precision + 1 / deviation**2
    evidence = (
        evidence
        + (pull**2 / precision - (centre / deviation) ** 2 - np.log(precision * deviation**2)) / 2
    )
    exposed = 1 - projected(steady)
    means = projected(seen) + (pull / precision)[..., None] * exposed
    variances = doubt + exposed**2 / precision[..., None]

    lasting, _, memory_chances = np.array(prior.MEMORIES).T
    chances = chance * np.outer(list(prior.SCALES.values()), memory_chances)
    return Mixture(
        (evidence + np.log(chances / chances.sum())).ravel(),
        np.broadcast_to(lasting < 1, evidence.shape).ravel(),
        means.reshape(-1, history.n_columns),
        variances.reshape(-1, history.n_columns),
    )
