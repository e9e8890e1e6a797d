"""The level that all columns share, which every model fits to what its shape leaves over."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats
from foldwise.forecasting.history import History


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
        history: History,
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
        pull = history.level @ history.whitened.sum(axis=0) - explained[0] + centre / deviation**2
        precision = history.level @ history.level * history.years - explained[1] + 1 / deviation**2
        fit = pull**2 / precision - (centre / deviation) ** 2 - np.log(precision * deviation**2)
        return cls(pull / precision, precision, fit / 2 + np.log(chance))
