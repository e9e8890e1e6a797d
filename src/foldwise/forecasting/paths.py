"""The courses that one peak can take: it stays, fades, jumps or drifts."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.forecasting import prior
from foldwise.forecasting.mixture import normalised

_GOLDEN = (np.sqrt(5) - 1) / 2
"""Its multiples spread evenly over the unit interval, in any number."""
_JUMP_TIMES = (0.15, 0.95)
_JUMPS, _DRIFTS = 20, 10
"""How many of each end at every centre."""


@dataclass(frozen=True, eq=False)
class Paths:
    """A row for each course, and a column for each moment."""

    centres: Ints
    strengths: Floats
    """The share of its height that the peak has."""
    chances: Floats
    moving: Bools

    @classmethod
    def in_place(cls, places: Floats, times: Floats, *, fading: bool = True) -> "Paths":
        """A peak that stays or fades at one centre. ``places`` are the centres' prior chances."""
        ends = np.array([np.inf, *prior.FADED_BY] if fading else [np.inf])
        chances = np.where(np.isinf(ends), prior.STAYS, prior.FADES / len(prior.FADED_BY))
        centres = np.tile(np.arange(len(places)), len(ends))
        return cls(
            np.repeat(centres[:, None], len(times), axis=1),
            np.repeat((1 - times / ends[:, None]).clip(min=0), len(places), axis=0),
            np.outer(chances, places).ravel(),
            np.repeat(np.isfinite(ends), len(places)),
        )

    @classmethod
    def roaming(cls, apart: Floats, times: Floats, *, fading: bool = True) -> "Paths":
        """Those, and for each centre the jumps and drifts that now reach it."""
        places = normalised(-apart.mean(axis=1) / (2 * prior.OFF_CENTRE**2))
        still = cls.in_place(places, times, fading=fading)
        start, end = _moves(apart, _JUMPS)
        when = np.interp(np.arange(len(end)) * _GOLDEN % 1, (0, 1), _JUMP_TIMES)
        jumps = np.where(times < when[:, None], start[:, None], end[:, None])
        jump_chances = places[end] * prior.JUMPS / _JUMPS
        start, end = _moves(apart, _DRIFTS)
        # The centre nearest to a point on the line from start to end, by Stewart's theorem.
        change = (apart[end] - apart[start]).astype(np.float32)
        origin = apart[start].astype(np.float32)
        drifts = [(origin + time * change).argmin(axis=1) for time in times.clip(max=1.5).tolist()]
        moved = np.concatenate([jumps, np.transpose(drifts)])
        return cls(
            np.concatenate([still.centres, moved]),
            np.concatenate([still.strengths, np.ones(moved.shape)]),
            np.concatenate([still.chances, jump_chances, places[end] * prior.DRIFTS / _DRIFTS]),
            np.concatenate([still.moving, np.ones(len(moved), dtype=bool)]),
        )


def _moves(apart: Floats, count: int) -> tuple[Ints, Ints]:
    """For each centre as the end, ``count`` starts at even quantiles of the prior on distance."""
    order = np.argsort(apart, axis=1, kind="stable")
    squared = np.take_along_axis(apart, order, axis=1)
    reach = np.cumsum(np.sqrt(squared) * np.exp(-squared / (2 * prior.MOVE**2)) + 1e-12, axis=1)
    marks = (np.arange(count) + 0.5) / count
    ranks = (reach[:, None] < marks[:, None] * reach[:, None, -1:]).sum(axis=2)
    return np.take_along_axis(order, ranks, axis=1).ravel(), np.repeat(np.arange(len(apart)), count)
