"""How near the configurations are to each other, and the bumps that can be drawn on them."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.grid import Axis, Grid
from foldwise.forecasting import prior
from foldwise.forecasting.history import History

_CATEGORY_DISTANCE = 0.35
_MOST_CENTRES_ON_A_LINE = 48
_MOST_CENTRES = 150
_MOST_RIDGE_AXES = 5


@dataclass(frozen=True, eq=False)
class Bumps:
    """Gaussian bumps of height one, in several shapes, around each of some columns."""

    heights: Floats
    """By shape, centre and column."""
    whitened: Floats
    chances: Floats
    """The prior probability of each shape."""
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
        shapes = [(squared[centres], width, chance) for width, chance in prior.WIDTHS.items()]
        if 1 < len(axes) <= _MOST_RIDGE_AXES:
            ridges = [part[centres] for part in parts]
            if len(axes) > 2:
                ridges += [squared[centres] - part for part in ridges]
            shapes += [(ridge, prior.RIDGE_WIDTH, prior.RIDGES / len(ridges)) for ridge in ridges]
        return cls._drawn(history, shapes, squared[np.ix_(centres, centres)])

    @classmethod
    def on_likeness(cls, history: History) -> "Bumps | None":
        """Bumps that need no coordinates: columns are near where their returns are alike."""
        unlike = (1 - history.noise.correlation).clip(min=0)
        if history.n_columns < 3 or unlike.max() == 0:
            return None
        squared = (unlike / unlike.max()) ** 2
        centres = _spread(squared, _MOST_CENTRES_ON_A_LINE)
        shapes = [(squared[centres], *shape) for shape in prior.LIKENESS_WIDTHS.items()]
        return cls._drawn(history, shapes, squared[np.ix_(centres, centres)])

    @classmethod
    def _drawn(
        cls, history: History, shapes: list[tuple[Floats, float, float]], apart: Floats
    ) -> "Bumps":
        # The cap keeps the far tails clear of denormal numbers, which are slow.
        heights = np.exp([-np.minimum(d / (2 * width**2), 30) for d, width, _ in shapes])
        chances = np.array([chance for *_, chance in shapes])
        return cls(heights, history.noise.whiten(heights), chances / chances.sum(), apart)


def telling_axes(grid: Grid) -> list[Axis]:
    """The parameters that say which columns are neighbours, as a list of tickers does not."""
    return [axis for axis in grid.varying_axes if axis.ordered or len(axis.values) < len(grid)]


def places(axis: Axis) -> Floats:
    """Each column's coordinate. Ordered values share the unit interval equally."""
    return axis.ranks * (1 / len(axis.values) if axis.ordered else _CATEGORY_DISTANCE)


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
