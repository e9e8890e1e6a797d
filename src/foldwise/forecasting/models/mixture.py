"""Many models' forecasts, averaged by how well each explains the history, and their floor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from foldwise.arrays import Bools, Floats, normalised
from foldwise.forecasting.panel import Panel

_KEPT_FOR_QUANTILES = 64
_MOST_STEPS = 40
_CLOSE_ENOUGH = 1e-4


@dataclass(frozen=True, eq=False)
class Mixture:
    """Normal forecasts of every column's Sharpe ratio, one row for each model."""

    evidence: Floats
    """The log of each model's prior chance times its likelihood, over that of pure noise.

    It has a column for each column where they are judged alone, and is otherwise one for them all.
    """
    moving: Bools
    means: Floats
    variances: Floats

    @classmethod
    def of(cls, families: Sequence[tuple[float, "Mixture"]]) -> "Mixture":
        """Join families of models, each with its prior chance."""
        return cls(
            np.concatenate([part.evidence + np.log(chance) for chance, part in families]),
            np.concatenate([part.moving for _, part in families]),
            np.concatenate([part.means for _, part in families]),
            np.concatenate([part.variances for _, part in families]),
        )

    @classmethod
    def flattened(
        cls, evidence: Floats, moving: Bools, means: Floats, variances: Floats
    ) -> "Mixture":
        """From models that are laid out along several axes, to which ``moving`` broadcasts."""
        rows = (evidence.size, -1)
        moves = np.broadcast_to(moving, evidence.shape).ravel()
        return cls(evidence.ravel(), moves, means.reshape(rows), variances.reshape(rows))

    def __getitem__(self, models: slice) -> "Mixture":
        return Mixture(
            self.evidence[models], self.moving[models], self.means[models], self.variances[models]
        )

    @cached_property
    def weights(self) -> Floats:
        """The models' posterior probabilities, in a shape that broadcasts with ``means``."""
        return normalised(self.evidence.reshape(len(self.means), -1))

    @cached_property
    def mean(self) -> Floats:
        return _average(self.weights, self.means)

    @property
    def variance(self) -> Floats:
        return _average(self.weights, self.variances + (self.means - self.mean) ** 2)

    def below(self, value: float) -> Floats:
        """The chance that each column's Sharpe ratio is below ``value``."""
        scores = (value - self.means) / np.sqrt(self.variances)
        return _average(self.weights, ndtr(scores)).clip(0, 1)

    def regimes(self, column: int) -> dict[str, float]:
        """The chances of no edge, which is the first model, a stable one, and one that moves."""
        alone = self.evidence.ndim > 1
        edge = (self.means[:, column] if alone else self.means.max(axis=1)) > 0
        edge[0] = False
        kinds = np.bincount(edge * (1 + self.moving), self.weights[:, column * alone], minlength=3)
        return dict(zip(("no_edge", "stable", "moving"), kinds.clip(0, 1).tolist(), strict=True))

    def interval(self, cover: float, noise: Floats | float = 0.0) -> Floats:
        """The central interval (two rows) of the Sharpe ratio plus noise of this variance."""
        kept, weights = np.arange(len(self.means)), self.weights
        if len(kept) > _KEPT_FOR_QUANTILES:
            # Models are kept in proportion to their weight, as systematic resampling does.
            marks = (np.arange(_KEPT_FOR_QUANTILES) + 0.5) / _KEPT_FOR_QUANTILES
            kept, copies = np.unique(np.searchsorted(weights.cumsum(), marks), return_counts=True)
            weights = copies[:, None] / _KEPT_FOR_QUANTILES
        means, deviations = self.means[kept], np.sqrt(self.variances[kept] + noise)
        levels = np.array([[1 - cover], [1 + cover]]) / 2
        each = means + ndtri(levels)[:, None] * deviations
        low, high, ends = each.min(axis=1), each.max(axis=1), _average(weights, each)
        for _ in range(_MOST_STEPS):  # Newton's method, which bisects where it would overshoot.
            scores = (ends[:, None] - means) / deviations
            excess = _average(weights, ndtr(scores)) - levels
            if np.abs(excess).max() < _CLOSE_ENOUGH:
                break
            slope = _average(weights, np.exp(-(scores**2) / 2) / deviations) / np.sqrt(2 * np.pi)
            low, high = np.where(excess < 0, ends, low), np.where(excess < 0, high, ends)
            step = ends - excess / np.maximum(slope, 1e-12)
            ends = np.where((step >= low) & (step <= high), step, (low + high) / 2)
        return ends


def _average(weights: Floats, values: Floats) -> Floats:
    """Over the models, which run along the last axis but one."""
    return weights[:, 0] @ values if weights.shape[1] == 1 else (weights * values).sum(axis=-2)


@dataclass(frozen=True, eq=False)
class Floor:
    """The posterior of the level, under normal priors that run along the first axis."""

    mean: Floats
    precision: Floats
    evidence: Floats
    """The log of the prior's chance times its likelihood, over that of a level of zero."""

    @classmethod
    def of(
        cls,
        panel: Panel,
        priors: tuple[tuple[float, float, float], ...],
        *,
        axes: int,
        explained: tuple[Floats | float, Floats | float] = (0.0, 0.0),
    ) -> "Floor":
        """Fit it, with ``axes`` further axes to broadcast along.

        ``priors`` give a mean, a deviation and a chance. ``explained`` is what a surface takes from
        the level's product with the gains, and from its product with itself.
        """
        centre, deviation, chance = np.reshape(np.transpose(priors), (3, -1, *[1] * axes))
        pull = panel.level @ panel.whitened.sum(axis=0) - explained[0] + centre / deviation**2
        precision = panel.level @ panel.level * panel.years - explained[1] + 1 / deviation**2
        fit = pull**2 / precision - (centre / deviation) ** 2 - np.log(precision * deviation**2)
        return cls(pull / precision, precision, fit / 2 + np.log(chance))
