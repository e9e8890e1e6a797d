"""Catch a function of returns whose position earns the very bar that decided it.

Its returns use nothing from later bars, so no other future exposes it. But an honest position is
the same whichever way the bar then goes, and this one is not.
"""

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.leakage.search import Probe

_BARS_TRIED, _BARS_NEEDED = 4, 2
# Of a full position. A stop or an order filled inside the bar earns a fraction, and is no proof.
_TOLERANCE = 0.02


def earns_its_own_bar(probe: Probe) -> int | None:
    """The first bar shown to be earned by a position that its own close chose, if there is one.

    Only returns of one asset, held long, flat or short in one size, give their positions away.
    """
    moves = probe.evidence.futures.moves
    if moves.shape[1] > 1:
        return None
    bars = np.flatnonzero(moves[:, 0])
    held = probe.positions[bars, 0] / np.expm1(moves[bars, 0])
    if not held.any():
        return None
    size = float(np.median(np.abs(held[held != 0])))
    if np.mean(_is_whole(held[held != 0] / size)) < 0.5:
        return None
    shown = [bar for bar in _trades(held / size, bars) if _follows_the_move(probe, bar, size)]
    return shown[0] if len(shown) >= _BARS_NEEDED else None


def _trades(held: Floats, bars: Ints) -> list[int]:
    """Some of the bars on which the side changes, spread over the history."""
    changes = bars[1:][np.diff(np.clip(held, -1, 1).round()) != 0]
    parts = np.array_split(changes, _BARS_TRIED)
    return [int(part[len(part) // 2]) for part in parts if len(part)]


def _follows_the_move(probe: Probe, bar: int, size: float) -> bool:
    """Whether a large rise on ``bar`` is earned in full by one side, and a fall by another."""
    futures, sides = probe.evidence.futures, np.empty(2)
    for way, against in enumerate((True, False)):
        change = futures.after(bar - 1, against=against)
        move = np.expm1(futures.moves[bar, 0] + change.offset[bar, 0])
        sides[way] = probe.answer(probe.evidence.under(change))[bar, 0] / move / size
    return bool(_is_whole(sides).all() and np.ptp(sides) > 0.5)


def _is_whole(sides: Floats) -> Bools:
    return np.asarray(np.abs(sides - np.clip(sides, -1, 1).round()) < _TOLERANCE)
