"""Many models' forecasts, averaged by how well each explains the history."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from foldwise.arrays import Bools, Floats

_KEPT_FOR_QUANTILES = 64
_MOST_STEPS = 40
_CLOSE_ENOUGH = 1e-4


@dataclass(frozen=True, eq=False)
class Mixture:
    """Normal forecasts of every column's Sharpe ratio, one row for each model."""

    evidence: Floats
    """The log of each model's prior chance times its likelihood, over that of pure noise."""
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
        """The models' posterior probabilities."""
        return normalised(self.evidence)

    @cached_property
    def mean(self) -> Floats:
        return self.weights @ self.means

    @property
    def variance(self) -> Floats:
        return self.weights @ (self.variances + (self.means - self.mean) ** 2)

    def below(self, value: float) -> Floats:
        """The chance that each column's Sharpe ratio is below ``value``."""
        return (self.weights @ ndtr((value - self.means) / np.sqrt(self.variances))).clip(0, 1)

    def interval(self, cover: float, noise: Floats | float = 0.0) -> Floats:
        """The central interval (two rows) of the Sharpe ratio plus noise of this variance."""
        # Models are kept in proportion to their weight, as systematic resampling does.
        marks = (np.arange(_KEPT_FOR_QUANTILES) + 0.5) / _KEPT_FOR_QUANTILES
        kept, copies = np.unique(np.searchsorted(self.weights.cumsum(), marks), return_counts=True)
        weights, means = copies / _KEPT_FOR_QUANTILES, self.means[kept]
        deviations = np.sqrt(self.variances[kept] + noise)
        levels = np.array([[1 - cover], [1 + cover]]) / 2
        each = means + ndtri(levels)[:, None] * deviations
        low, high, ends = each.min(axis=1), each.max(axis=1), weights @ each
        for _ in range(_MOST_STEPS):  # Newton's method, which bisects where it would overshoot.
            scores = (ends[:, None] - means) / deviations
            excess = weights @ ndtr(scores) - levels
            if np.abs(excess).max() < _CLOSE_ENOUGH:
                break
            slope = weights @ (np.exp(-(scores**2) / 2) / deviations) / np.sqrt(2 * np.pi)
            low, high = np.where(excess < 0, ends, low), np.where(excess < 0, high, ends)
            step = ends - excess / np.maximum(slope, 1e-12)
            ends = np.where((step >= low) & (step <= high), step, (low + high) / 2)
        return ends


def normalised(logs: Floats) -> Floats:
    """Probabilities in proportion to ``exp(logs)``."""
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()
