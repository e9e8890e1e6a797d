"""Models in which the Sharpe ratio is a floor plus one peak, which may fade or move.

Given a peak's shape and course, the returns are linear in its height and the floor. Both have
normal priors, so they integrate out in closed form, and the courses are summed over.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.forecasting.models import prior
from foldwise.forecasting.models.mixture import Floor, Mixture
from foldwise.forecasting.panel import Panel
from foldwise.forecasting.shapes import Bumps, Paths, lifetimes


def roaming(panel: Panel, bumps: Bumps, horizon: float) -> Mixture:
    """One of the bumps, which stays, fades, jumps or drifts."""
    paths = Paths.roaming(bumps.apart, _times(panel, horizon), prior.PEAKS)
    centres, strengths = paths.centres[:, :-1], paths.strengths[:, :-1]
    exposure, blocks = strengths * panel.lengths, np.arange(len(panel.lengths))

    def along(amounts: Floats, places: Ints, weights: Floats) -> Floats:
        return np.einsum("spb,pb->sp", amounts.reshape(len(amounts), -1).take(places, 1), weights)

    whitened = bumps.whitened
    posterior = _Posterior.of(
        panel,
        seen=along(whitened @ panel.whitened.T, centres * len(blocks) + blocks, strengths),
        size=along((whitened**2).sum(axis=2), centres, exposure * strengths),
        overlap=along(whitened @ panel.level, centres, exposure),
        chances=np.outer(bumps.chances, paths.chances / paths.chances.sum()),
    )
    kinds = np.column_stack([~paths.moving, paths.moving]).astype(np.float64)
    n_centres = len(bumps.apart)
    ends = np.eye(n_centres)[paths.centres[n_centres:, -1]]

    def spread(amounts: Floats, power: int) -> Floats:
        rows = amounts.reshape(-1, len(kinds))
        moved = (rows[:, n_centres:] * paths.strengths[n_centres:, -1] ** power) @ ends
        by_end = np.hstack([rows[:, :n_centres], moved]).reshape(*amounts.shape[:3], 2, n_centres)
        return by_end @ bumps.heights**power

    return posterior.mixture(kinds, spread)


def in_place(panel: Panel, heights: Floats, whitened: Floats, horizon: float) -> Mixture:
    """One of the rows of ``heights``, which stays or fades."""
    lives, chances = lifetimes(_times(panel, horizon), prior.PEAKS)
    past = lives[:, :-1]
    posterior = _Posterior.of(
        panel,
        seen=(past @ panel.whitened @ whitened.T).reshape(1, -1),
        size=np.outer(past**2 @ panel.lengths, (whitened**2).sum(axis=1)).reshape(1, -1),
        overlap=np.outer(past @ panel.lengths, whitened @ panel.level).reshape(1, -1),
        chances=np.repeat(chances / chances.sum() / len(heights), len(heights)),
    )
    kinds = np.eye(2)[np.minimum(np.arange(len(lives)), 1)]

    def spread(amounts: Floats, power: int) -> Floats:
        by_life = amounts.reshape(*amounts.shape[:3], len(lives), -1)
        return kinds.T * lives[:, -1] ** power @ by_life @ heights**power

    return posterior.mixture(np.repeat(kinds, len(heights), axis=0), spread)


def _times(panel: Panel, horizon: float) -> Floats:
    """The middle of each block, and then of the horizon."""
    return np.append(panel.times, 1 + horizon / (2 * panel.years))


@dataclass(frozen=True, eq=False)
class _Posterior:
    """Every peak's posterior. Arrays run by prior on height, prior on floor, shape and course."""

    floor: Floor
    """As it would be with no peak."""
    lift: Floats
    """How far the floor falls for each unit of height."""
    height: Floats
    doubt: Floats
    """The variance of the height."""
    weights: Floats
    scale: Floats
    """``log(weights) + scale`` is the evidence."""

    @classmethod
    def of(
        cls, panel: Panel, *, seen: Floats, size: Floats, overlap: Floats, chances: Floats
    ) -> "_Posterior":
        """From each whitened peak's product with the gains, with itself and with the level."""
        floor = Floor.of(panel, prior.FLOORS, axes=2)
        lift = overlap / floor.precision
        mean, deviation, chance = np.array(prior.HEIGHTS).T[:, :, None, None, None]
        pull = seen - overlap * floor.mean + mean / deviation**2
        doubt = 1 / (size - lift * overlap + 1 / deviation**2)
        height = pull * doubt
        logs = pull * height
        top = logs.max(axis=3, keepdims=True)
        # The least weight keeps every kind of course possible, and clear of denormal numbers.
        weights = np.exp(np.maximum(logs - top, -400) / 2) * np.sqrt(doubt) * chances
        scale = floor.evidence + (top - (mean / deviation) ** 2) / 2 + np.log(chance / deviation)
        return cls(floor, lift, height, doubt, weights, scale)

    def mixture(self, kinds: Floats, spread: Callable[[Floats, int], Floats]) -> Mixture:
        """A model for each pair of priors, shape and kind of course: lasting, and then changing.

        ``kinds`` marks each course's kind. ``spread`` sums an amount over the courses of each kind,
        times a power of what their peaks will add to each column for a unit of height.
        """

        def summed(amounts: Floats) -> Floats:
            return (amounts @ kinds)[..., None]

        first = self.weights * self.height
        second = first * self.height + self.weights * self.doubt
        lifted, totals = second * self.lift, summed(self.weights)
        # The first two moments of the Sharpe ratio's distance from the floor that has no peak.
        rise = (spread(first, 1) - summed(first * self.lift)) / totals
        square = (spread(second, 2) - 2 * spread(lifted, 1) + summed(lifted * self.lift)) / totals
        means = self.floor.mean[..., None] + rise
        variances = 1 / self.floor.precision[..., None] + (square - rise**2).clip(min=0)
        evidence = self.scale + np.log(totals[..., 0])
        return Mixture.flattened(evidence, np.array([False, True]), means, variances)
