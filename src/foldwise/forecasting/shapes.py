"""The shapes that a peak can have on the grid, and its courses: to stay, fade, jump or drift."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from foldwise.arrays import Bools, Floats, Ints, normalised
from foldwise.data.grid import Axis, Grid
from foldwise.forecasting.panel import Panel

_CATEGORY_DISTANCE = 0.35
_STEEPNESS = 8
_MOST_CENTRES_ON_A_LINE = 48
_MOST_CENTRES = 150
_MOST_RIDGE_AXES = 5

_GOLDEN = (np.sqrt(5) - 1) / 2
"""Its multiples spread evenly over the unit interval, in any number."""
_JUMP_TIMES = (0.15, 0.95)
_FARTHEST_DRIFT = 1.5
"""A drift is carried on for at most half as long again as the history."""
_JUMPS, _DRIFTS = 20, 12
"""How many of each end at every centre."""
_DRAWN: WeakKeyDictionary[Panel, dict[str, "Bumps | None"]] = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True)
class PeakPrior:
    """What is believed of a peak. Distances are shares of the grid's side, times of the history."""

    widths: Mapping[float, float]
    plateaus: Mapping[float, float]
    """The widths of Gaussian bumps and of flat-topped ones, each with its chance."""
    ridge_width: float
    ridges: float
    """The chance of a ridge, which ignores some of the parameters."""
    off_centre: float
    """The deviation of a peak's place from the middle of the grid."""
    move: float
    """The deviation of the distance that a peak moves."""
    stays: float
    jumps: float
    drifts: float
    fades: float = 0.0
    faded_by: tuple[float, ...] = ()
    ended_at: tuple[float, ...] = ()
    """When a peak is gone, by fading steadily or all at once."""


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
    def on_parameters(cls, panel: Panel, prior: PeakPrior) -> "Bumps | None":
        """Bumps on the parameters' ranks, with ridges along parameters that do not matter."""
        # The forecast and the edge test have priors of their own, but often the same shapes.
        shapes = repr((prior.widths, prior.plateaus, prior.ridge_width, prior.ridges))
        drawn = _DRAWN.setdefault(panel, {})
        if shapes not in drawn:
            drawn[shapes] = cls._on_parameters(panel, prior)
        return drawn[shapes]

    @classmethod
    def _on_parameters(cls, panel: Panel, prior: PeakPrior) -> "Bumps | None":
        axes = telling_axes(panel.grid)
        if not axes:
            return None
        parts = [_squared_distances(axis) for axis in axes]
        squared = np.sum(parts, axis=0)
        centres = _spread(squared, _MOST_CENTRES if len(axes) > 1 else _MOST_CENTRES_ON_A_LINE)
        shapes = [_Shape(squared[centres], *size) for size in prior.widths.items()]
        shapes += [
            _Shape(squared[centres], *size, power=_STEEPNESS) for size in prior.plateaus.items()
        ]
        if 1 < len(axes) <= _MOST_RIDGE_AXES:
            ridges = [part[centres] for part in parts]
            if len(axes) > 2:
                ridges += [squared[centres] - part for part in ridges]
            chance = prior.ridges / len(ridges)
            shapes += [_Shape(ridge, prior.ridge_width, chance) for ridge in ridges]
        return cls._drawn(panel, shapes, squared[np.ix_(centres, centres)])

    @classmethod
    def on_likeness(cls, panel: Panel, width: float) -> "Bumps | None":
        """Bumps that need no coordinates: columns are near where their returns are alike."""
        unlike = (1 - panel.noise.correlation).clip(min=0)
        if panel.n_columns < 3 or unlike.max() == 0:
            return None
        squared = (unlike / unlike.max()) ** 2
        centres = _spread(squared, _MOST_CENTRES_ON_A_LINE)
        shapes = [_Shape(squared[centres], width, 1.0)]
        return cls._drawn(panel, shapes, squared[np.ix_(centres, centres)])

    @classmethod
    def _drawn(cls, panel: Panel, shapes: list[_Shape], apart: Floats) -> "Bumps":
        heights = np.array([shape.heights() for shape in shapes])
        chances = np.array([shape.chance for shape in shapes])
        rounded = np.array([shape.power == 1 for shape in shapes])
        return cls(heights, panel.noise.whiten(heights), chances / chances.sum(), rounded, apart)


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


@dataclass(frozen=True, eq=False)
class Paths:
    """A row for each course, and a column for each moment. Those that stay come first."""

    centres: Ints
    strengths: Floats
    """The share of its height that the peak has."""
    chances: Floats
    moving: Bools

    @classmethod
    def roaming(cls, apart: Floats, times: Floats, prior: PeakPrior) -> "Paths":
        """For each centre: staying, fading, and the jumps and drifts that have now reached it."""
        places = normalised(-apart.mean(axis=1) / (2 * prior.off_centre**2))
        lives, life_chances = lifetimes(times, prior)
        still = np.tile(np.arange(len(apart)), len(lives))
        jumps, drifts = _starts(apart, _JUMPS, prior.move), _starts(apart, _DRIFTS, prior.move)
        centres = np.concatenate(
            [
                np.repeat(still[:, None], len(times), axis=1),
                _jumping(jumps, times),
                _drifting(drifts, times, apart),
            ]
        )
        strengths = np.ones(centres.shape)
        strengths[: len(still)] = np.repeat(lives, len(apart), axis=0)
        chances = [
            *life_chances,
            *[prior.jumps / _JUMPS] * _JUMPS,
            *[prior.drifts / _DRIFTS] * _DRIFTS,
        ]
        moving = np.arange(len(centres)) >= len(apart)
        return cls(centres, strengths, np.outer(chances, places).ravel(), moving)


def lifetimes(times: Floats, prior: PeakPrior) -> tuple[Floats, Floats]:
    """A peak's strength at each time if it stays (first row), fades or ends, and their chances."""
    faded = (1 - times / np.array(prior.faded_by)[:, None]).clip(min=0)
    dying = np.concatenate([faded, times < np.array(prior.ended_at)[:, None]])
    chances = np.append(prior.stays, np.full(len(dying), prior.fades / max(len(dying), 1)))
    return np.vstack([np.ones(len(times)), dying]), chances


def _starts(apart: Floats, count: int, move: float) -> Ints:
    """For each centre (columns), ``count`` others at even quantiles of the prior on distance."""
    order = np.argsort(apart, axis=1, kind="stable")
    squared = np.sort(apart, axis=1)
    reach = np.cumsum(np.sqrt(squared) * np.exp(-squared / (2 * move**2)) + 1e-9, axis=1)
    # Each row runs up to one, so adding the row's number lets one search serve them all.
    rows = np.arange(len(apart))
    marks = rows + (np.arange(count)[:, None] + 0.5) / count
    return order.take(np.searchsorted((reach / reach[:, -1:] + rows[:, None]).ravel(), marks))


def _jumping(starts: Ints, times: Floats) -> Ints:
    count, n_centres = starts.shape
    turns = np.arange(count)[:, None] + count * np.arange(n_centres)
    when = np.interp(turns * _GOLDEN % 1, (0, 1), _JUMP_TIMES)
    centres = np.where(times < when[..., None], starts[..., None], np.arange(n_centres)[:, None])
    return centres.reshape(-1, len(times))


def _drifting(starts: Ints, times: Floats, apart: Floats) -> Ints:
    """The centre nearest to each point on the line from start to end, by Stewart's theorem."""
    origin = apart.astype(np.float32)[starts]
    change = apart.astype(np.float32) - origin
    shares = times.clip(max=_FARTHEST_DRIFT).tolist()
    return np.transpose([(origin + share * change).argmin(axis=2).ravel() for share in shares])
