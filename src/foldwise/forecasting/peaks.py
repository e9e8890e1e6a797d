"""Models in which the Sharpe ratio is a floor plus one peak, which may fade or move.

Given a peak's shape and course, the returns are linear in its height and the floor. Both have
normal priors, so they integrate out in closed form, and the courses are summed over.
"""

import numpy as np

from foldwise.arrays import Floats
from foldwise.forecasting import prior
from foldwise.forecasting.history import History
from foldwise.forecasting.layout import Bumps
from foldwise.forecasting.mixture import Mixture
from foldwise.forecasting.paths import Paths


def roaming(history: History, bumps: Bumps, horizon: float) -> Mixture:
    """One of the bumps, which stays, fades, jumps or drifts."""
    paths = Paths.roaming(bumps.apart, _moments(history, horizon))
    return _fitted(history, bumps.heights, bumps.whitened, bumps.chances, paths)


def in_place(history: History, heights: Floats, horizon: float) -> Mixture:
    """One of the rows of ``heights``, which stays or fades."""
    paths = Paths.in_place(np.ones(len(heights)), _moments(history, horizon))
    return _fitted(history, heights[None], history.noise.whiten(heights)[None], np.ones(1), paths)


def _moments(history: History, horizon: float) -> Floats:
    """The middle of each block, and then of the horizon."""
    return np.append(history.times, 1 + horizon / (2 * history.years))


def _fitted(
    history: History, heights: Floats, whitened: Floats, chances: Floats, paths: Paths
) -> Mixture:
    """One model for each prior on height and floor, shape, and whether the peak changes.

    Arrays run by height, floor, shape and path.
    """
    n_shapes, n_centres, n_columns = heights.shape
    n_blocks = len(history.lengths)
    centres, strengths = paths.centres[:, :-1], paths.strengths[:, :-1]
    seen = (whitened @ history.whitened.T).reshape(n_shapes, -1)
    seen = np.einsum("spb,pb->sp", seen[:, centres * n_blocks + np.arange(n_blocks)], strengths)
    exposure = strengths * history.lengths
    size = np.einsum("spb,pb->sp", (whitened**2).sum(axis=2)[:, centres], exposure * strengths)
    overlap = np.einsum("spb,pb->sp", (whitened @ history.level)[:, centres], exposure)

    floor_mean, floor_deviation, floor_chance = np.array(prior.FLOORS).T[:, :, None, None]
    floor_precision = history.level @ history.level * history.years + 1 / floor_deviation**2
    floor_pull = history.level @ history.whitened.sum(axis=0) + floor_mean / floor_deviation**2
    lift = overlap / floor_precision  # How far the floor falls for each unit of height.
    mean, deviation, chance = np.array(prior.HEIGHTS).T[:, :, None, None, None]
    pull = seen - lift * floor_pull + mean / deviation**2
    doubt = 1 / (size - lift * overlap + 1 / deviation**2)
    height = pull * doubt
    floor = floor_pull / floor_precision - lift * height

    logs = pull * height / 2
    top = logs.max(axis=3, keepdims=True)
    weights = np.exp(np.maximum(logs - top, -200)) * np.sqrt(doubt) * paths.chances
    kinds = np.column_stack([~paths.moving, paths.moving]).astype(np.float64)
    totals = weights @ kinds
    evidence = (
        top
        + np.log(
            totals * chance * floor_chance * chances[:, None] / paths.chances.sum() / deviation
        )
        - (mean / deviation) ** 2 / 2
        + (floor_pull**2 / floor_precision - (floor_mean / floor_deviation) ** 2) / 2
        - np.log(floor_precision * floor_deviation**2) / 2
    )

    ends = paths.moving * n_centres + paths.centres[:, -1]
    slots = (np.arange(top.size)[:, None] * 2 * n_centres + ends).ravel()

    def spread(amounts: Floats, profile: Floats) -> Floats:
        """The sum over paths of an amount times the profile around the path's last centre."""
        by_end = np.bincount(slots, amounts.ravel(), minlength=top.size * 2 * n_centres)
        return by_end.reshape(*totals.shape, n_centres) @ profile

    reach, total = weights * paths.strengths[:, -1], totals[..., None]
    means = (((weights * floor) @ kinds)[..., None] + spread(reach * height, heights)) / total
    squares = (
        ((weights * (floor**2 + lift**2 * doubt + 1 / floor_precision)) @ kinds)[..., None]
        + spread(2 * reach * (floor * height - lift * doubt), heights)
        + spread(reach * paths.strengths[:, -1] * (height**2 + doubt), heights**2)
    ) / total
    return Mixture(
        evidence.ravel(),
        np.broadcast_to([False, True], evidence.shape).ravel(),
        means.reshape(-1, n_columns),
        (squares - means**2).clip(min=0).reshape(-1, n_columns),
    )
