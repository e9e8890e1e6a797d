"""How near the configurations are to each other, and the bumps that can be drawn on them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data.grid import Axis, Grid
from foldwise.forecasting import prior
from foldwise.forecasting.history import History

_CATEGORY_DISTANCE = 0.35
_STEEPNESS = 8
_MOST_CENTRES_ON_A_LINE = 48
_MOST_CENTRES = 150
_MOST_RIDGE_AXES = 5


class _Shape(NamedTuple):
    """A Gaussian bump, or with a ``power`` above one, a plateau with steep sides."""

    squared: Floats
    width: float
    chance: float
    power: int = 1

    def heights(self) -> Floats:
        # The cap keeps the far tails clear of denormal numbers, which are slow.
        return np.exp(-np.minimum((self.squared / (2 * self.width**2)) ** self.power, 20))


@dataclass(frozen=True, eq=False)
class Bumps:
    """Bumps of height one, in several shapes, around each of some columns."""

    heights: Floats
    """By shape, centre and column."""
    whitened: Floats
    chances: Floats
    """The prior probability of each shape."""
    rounded: Bools
    """Whether each shape is Gaussian."""
    apart: Floats
    """Squared distances between the centres. The space is about one unit across."""

    @classmethod
    def on_parameters(cls, history: History) -> "Bumps | None":
        """Bumps on the parameters' ranks, with ridges along parameters that do not matter."""
        axes = telling_axes(history.grid)
        if not axes:
            return None
        parts = [_squared_distances(axis) for axis in axes]
        squared = np.sum(parts, axis=0)
        centres = _spread(squared, _MOST_CENTRES if len(axes) > 1 else _MOST_CENTRES_ON_A_LINE)
        shapes = [_Shape(squared[centres], *size) for size in prior.WIDTHS.items()]
        shapes += [
            _Shape(squared[centres], *size, power=_STEEPNESS) for size in prior.PLATEAUS.items()
        ]
        if 1 < len(axes) <= _MOST_RIDGE_AXES:
            ridges = [part[centres] for part in parts]
            if len(axes) > 2:
                ridges += [squared[centres] - part for part in ridges]
            chance = prior.RIDGES / len(ridges)
            shapes += [_Shape(ridge, prior.RIDGE_WIDTH, chance) for ridge in ridges]
        return cls._drawn(history, shapes, squared[np.ix_(centres, centres)])

    @classmethod
    def on_likeness(cls, history: History) -> "Bumps | None":
        """Bumps that need no coordinates: columns are near where their returns are alike."""
        unlike = (1 - history.noise.correlation).clip(min=0)
        if history.n_columns < 3 or unlike.max() == 0:
            return None
        squared = (unlike / unlike.max()) ** 2
        centres = _spread(squared, _MOST_CENTRES_ON_A_LINE)
        shapes = [_Shape(squared[centres], prior.LIKENESS_WIDTH, 1.0)]
        return cls._drawn(history, shapes, squared[np.ix_(centres, centres)])

    @classmethod
    def _drawn(cls, history: History, shapes: list[_Shape], apart: Floats) -> "Bumps":
        heights = np.array([shape.heights() for shape in shapes])
        chances = np.array([shape.chance for shape in shapes])
        rounded = np.array([shape.power == 1 for shape in shapes])
        return cls(heights, history.noise.whiten(heights), chances / chances.sum(), rounded, apart)


def telling_axes(grid: Grid) -> list[Axis]:
    """The parameters that say which columns are neighbours, as a list of tickers does not."""
    return [axis for axis in grid.varying_axes if axis.ordered or len(axis.values) < len(grid)]


def places(axis: Axis) -> Floats:
    """Each column's coordinate. Ordered values share the unit interval equally."""
    step = 1 / len(axis.values) if axis.ordered else _CATEGORY_DISTANCE
    return axis.ranks.astype(np.float64) * step


def _squared_distances(axis: Axis) -> Floats:
    squared = (places(axis)[:, None] - places(axis)) ** 2
    return squared if axis.ordered else np.minimum(squared, _CATEGORY_DISTANCE**2)


def _spread(squared: Floats, most: int) -> Ints:
    """The middle column, then again and again the one farthest from those already taken."""
    if len(squared) <= most:
        return np.arange(len(squared))
    taken = [int(squared.sum(axis=1).argmin())]
    gaps = squared[taken[0]]
    while len(taken) < most:
        taken.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, squared[taken[-1]])
    return np.sort(taken)
