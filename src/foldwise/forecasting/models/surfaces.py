"""Models in which the Sharpe ratio is a floor plus a random surface that may change with time.

Each is a Gaussian process whose kernel is a product of one across the columns and one across time
(Rasmussen and Williams, 2006, chapter 2). In the eigenvectors of the two, after whitening, every
coordinate is independent, so each further scale costs only arithmetic.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats
from foldwise.forecasting.models import prior
from foldwise.forecasting.models.mixture import Floor, Mixture
from foldwise.forecasting.panel import Panel
from foldwise.forecasting.shapes import Bumps

_MOMENTS_AHEAD = 4


@dataclass(frozen=True, eq=False)
class _Basis:
    """Patterns over the columns that are independent both in the prior and in the noise.

    Arrays run by kernel across the columns, and then by pattern.
    """

    patterns: Floats
    precisions: Floats
    """What one year of returns says about each pattern's coefficient."""
    seen: Floats
    """Each pattern's product with each block's whitened gains."""
    level: Floats
    """Each pattern's product with the whitened level."""
    chances: Floats


@dataclass(frozen=True, eq=False)
class Clock:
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
    def of(cls, panel: Panel, horizon: float) -> "Clock":
        """For the blocks of ``panel``, and the ``horizon`` years that follow."""
        lasting, memory, _ = np.array(prior.MEMORIES).T[:, :, None, None]
        ahead = (np.arange(_MOMENTS_AHEAD) + 0.5) / _MOMENTS_AHEAD * horizon / panel.years
        times, past = np.concatenate([panel.times, 1 + ahead]), len(panel.times)
        kernel = lasting + (1 - lasting) * np.exp(-np.abs(times[:, None] - times) / memory)
        root = np.sqrt(panel.lengths)
        strengths, vectors = np.linalg.eigh(kernel[:, :past, :past] * np.outer(root, root))
        return cls(
            modes=vectors / root[:, None],
            strengths=strengths.clip(min=0),
            steady=root @ vectors,
            ahead=np.einsum("tb,tbm->tm", kernel[:, past:, :past].mean(axis=1) * root, vectors),
            spread=kernel[:, past:, past:].mean(axis=(1, 2)),
        )


def on_parameters(panel: Panel, bumps: Bumps, clock: Clock) -> Mixture:
    """Surfaces that are a sum of bumps of one shape, with random heights."""
    heights, chances = bumps.heights[bumps.rounded], bumps.chances[bumps.rounded]
    features = heights / np.linalg.norm(heights, axis=1, keepdims=True)
    whitened = panel.noise.whiten(features)
    precisions, turn = np.linalg.eigh(whitened @ whitened.mT)
    whitened = turn.mT @ whitened
    basis = _Basis(
        patterns=turn.mT @ features,
        precisions=precisions.clip(min=0),
        seen=whitened @ panel.whitened.T,
        level=whitened @ panel.level,
        chances=chances / chances.sum(),
    )
    return _fitted(panel, basis, clock)


def on_likeness(panel: Panel, clock: Clock) -> Mixture:
    """Surfaces whose kernel is the noise's covariance: alike returns, alike Sharpe ratios."""
    noise = panel.noise
    gain = 1 / np.sqrt(noise.variances.mean())
    basis = _Basis(
        patterns=gain * (noise.components * np.sqrt(noise.variances)).T[None],
        precisions=np.full((1, panel.n_columns), gain**2),
        seen=gain * panel.whitened.T[None],
        level=gain * panel.level[None],
        chances=np.ones(1),
    )
    return _fitted(panel, basis, clock)


def of_the_level(panel: Panel, clock: Clock) -> Mixture:
    """Flat surfaces: all columns rise and fall together."""
    size = np.full((1, 1), panel.level @ panel.level)
    seen = (panel.whitened @ panel.level)[None, None]
    basis = _Basis(np.ones((1, 1, panel.n_columns)), size, seen, size, chances=np.ones(1))
    return _fitted(panel, basis, clock)


def _fitted(panel: Panel, basis: _Basis, clock: Clock) -> Mixture:
    """Arrays run by scale (s), kernel across columns (k) and across time (t), pattern and mode."""
    prior_variance = np.array(list(prior.SCALES))[:, None, None, None] ** 2
    seen = basis.seen[:, None] @ clock.modes
    steady = basis.level[:, None, :, None] * clock.steady[:, None]
    strengths, ahead = clock.strengths[:, None], clock.ahead[:, None]
    precisions = basis.precisions[:, None]
    total = 1 + prior_variance[..., None] * (precisions[..., None] * strengths)
    gain = prior_variance[..., None] / total

    def explained(first: Floats, second: Floats) -> Floats:
        return np.einsum("sktpm,ktpm->skt", gain, first * second * strengths)

    def projected(coordinates: Floats) -> Floats:
        return np.einsum("sktpm,ktpm->sktp", gain, coordinates * ahead) @ basis.patterns

    learnt = precisions * np.einsum("sktpm,tm->sktp", gain, clock.ahead**2)
    doubt = (prior_variance * (clock.spread[:, None] - learnt)).clip(min=0) @ basis.patterns**2
    taken = explained(seen, steady), explained(steady, steady)
    floor = Floor.of(panel, prior.FLOORS, axes=3, explained=taken)
    exposed = 1 - projected(steady)

    lasting, _, memories = np.array(prior.MEMORIES).T
    chances = np.einsum("s,k,t->skt", list(prior.SCALES.values()), basis.chances, memories)
    fit = (explained(seen, seen) - np.log(total).sum(axis=(3, 4))) / 2
    return Mixture.flattened(
        evidence=floor.evidence + fit + np.log(chances),
        moving=lasting == 0,
        means=projected(seen) + floor.mean[..., None] * exposed,
        variances=doubt + exposed**2 / floor.precision[..., None],
    )
