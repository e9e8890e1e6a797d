"""Find the jumps in a price that look like share splits that nobody adjusted for."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats

_RATIOS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100])
_LEAST_JUMP = np.log(1.45)
_NEAR, _VERY_NEAR = 0.08, 0.03
"""How far from a round ratio a jump may be, since the price also moves on the day of a split."""
_USUAL_MOVES = 10
"""A jump is this many times the median move, or the asset is merely wild."""


@dataclass(frozen=True)
class Jump:
    """A bar on which the price was divided by about ``ratio``."""

    bar: int
    ratio: float
    likely: bool
    """Whether a split explains it much better than a crash or a rally does."""

    @property
    def terms(self) -> str:
        return f"{self.ratio:g}-for-1" if self.ratio > 1 else f"1-for-{1 / self.ratio:g}"


def find_jumps(close: Floats, opens: Floats | None) -> list[Jump]:
    """The jumps of one asset. A split happens overnight, so opens are used where there are any."""
    bars = np.flatnonzero(~np.isnan(close))
    logs = np.log(close[bars])
    moves = np.diff(logs)
    large = np.flatnonzero(np.abs(moves) > _LEAST_JUMP)
    if not len(large) or len(moves) < 5:
        return []
    usual = np.median(np.abs(moves[moves != 0]))
    jumps = []
    for step in large[np.abs(moves[large]) > _USUAL_MOVES * usual].tolist():
        bar = int(bars[step + 1])
        known = opens is not None and opens[bar] > 0
        gap = np.log(opens[bar]) - logs[step] if opens is not None and known else moves[step]
        misses = np.abs(abs(gap) - np.log(_RATIOS))
        ratio = float(_RATIOS[misses.argmin()])
        if misses.min() < (_NEAR if ratio >= 2 else _VERY_NEAR):
            undone = np.abs(moves[max(step - 1, 0) : step + 2] + moves[step]).min() < abs(gap) / 4
            # A price that seldom changes moves in coarse steps, which often make round ratios.
            stale = (moves[max(step - 20, 0) : step + 20] == 0).mean() > 0.5
            likely = bool(misses.min() < _VERY_NEAR and ratio >= 2 and not undone and not stale)
            jumps.append(Jump(bar, ratio if gap < 0 else 1 / ratio, likely))
    return jumps
