"""The courses that one peak can take: it stays, fades, jumps or drifts."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.forecasting import prior
from foldwise.forecasting.mixture import normalised

_GOLDEN = (np.sqrt(5) - 1) / 2
"""Its multiples spread evenly over the unit interval, in any number."""
_JUMP_TIMES = (0.15, 0.95)
_FARTHEST_DRIFT = 1.5
"""A drift is carried on for at most half as long again as the history."""
_JUMPS, _DRIFTS = 20, 12
"""How many of each end at every centre."""


@dataclass(frozen=True, eq=False)
class Paths:
    """A row for each course, and a column for each moment. Those that stay come first."""

    centres: Ints
    strengths: Floats
    """The share of its height that the peak has."""
    chances: Floats
    moving: Bools

    @classmethod
    def roaming(cls, apart: Floats, times: Floats, *, fading: bool = True) -> "Paths":
        """For each centre: staying, fading, and the jumps and drifts that have now reached it."""
        places = normalised(-apart.mean(axis=1) / (2 * prior.OFF_CENTRE**2))
        lives, life_chances = (part[: None if fading else 1] for part in lifetimes(times))
        still = np.tile(np.arange(len(apart)), len(lives))
        jumps, drifts = _starts(apart, _JUMPS), _starts(apart, _DRIFTS)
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
            *[prior.JUMPS / _JUMPS] * _JUMPS,
            *[prior.DRIFTS / _DRIFTS] * _DRIFTS,
        ]
        moving = np.arange(len(centres)) >= len(apart)
        return cls(centres, strengths, np.outer(chances, places).ravel(), moving)


def lifetimes(times: Floats) -> tuple[Floats, Floats]:
    """A peak's strength at each time if it stays (first row), fades or ends, and their chances."""
    faded = (1 - times / np.array(prior.FADED_BY)[:, None]).clip(min=0)
    dying = np.concatenate([faded, times < np.array(prior.ENDED_AT)[:, None]])
    chances = np.append(prior.STAYS, np.full(len(dying), prior.FADES / len(dying)))
    return np.vstack([np.ones(len(times)), dying]), chances


def _starts(apart: Floats, count: int) -> Ints:
    """For each centre (columns), ``count`` others at even quantiles of the prior on distance."""
    order = np.argsort(apart, axis=1, kind="stable")
    squared = np.sort(apart, axis=1)
    reach = np.cumsum(np.sqrt(squared) * np.exp(-squared / (2 * prior.MOVE**2)) + 1e-9, axis=1)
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
