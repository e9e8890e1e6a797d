"""End the history early, to reach data that a strategy holds itself and looks up by date.

Positions that move then prove little: the last bar also looks like a month's end, and a split at
a share of the sample moves. They are a leak only if they also move when the later dates stay, but
are a moment off and so find nothing.
"""

from functools import partial

import numpy as np
import pandas as pd

from foldwise.arrays import Ints
from foldwise.leakage.search import Leak, Probe, moved_bars

# A rule that counts down to the end of a quarter moves no more bars than this.
_CALENDAR_BARS = 70


def cut_off(probe: Probe) -> tuple[Leak | None, int | None]:
    """A leak, or else a bar long before the end that moved, or neither."""
    index, first, distant = probe.evidence.index, probe.n_bars // 2, None
    held = probe.positions[first : 3 * probe.n_bars // 4].sum(axis=1)
    for cut in sorted({first + int(held.argmax()), first + int(held.argmin())}):
        moved = moved_bars(probe.distance(probe.evidence.relabelled(index[: cut + 1])))
        if not len(moved):
            continue
        if isinstance(index, pd.DatetimeIndex) and (leak := _looked_up(probe, cut, moved)):
            return leak, None
        if moved[0] < cut - max(probe.n_bars // 10, _CALENDAR_BARS):
            distant = int(moved[0])
    return None, distant


def _looked_up(probe: Probe, cut: int, moved: Ints) -> Leak | None:
    evidence = probe.evidence
    unmatched = partial(evidence.relabelled, _off_after(evidence.index, cut))
    moved = np.intersect1d(moved, moved_bars(probe.distance(unmatched())))
    # A calendar rule is as it was when all the dates are a moment off. A look-up is not.
    if (
        not len(moved)
        or not probe.distance(evidence.relabelled(_off_after(evidence.index, -1))).any()
    ):
        return None
    if moved[0] == cut and _reads_the_gap(probe, cut):
        return None
    probe.confirm(unmatched)
    return Leak(int(moved[0]), cut, outside=True)


def _reads_the_gap(probe: Probe, cut: int) -> bool:
    """Whether the same position stays put where the next bar is another length of time away."""
    index = probe.evidence.index
    gaps, sides = np.diff(index.asi8), np.sign(probe.positions[:-1].sum(axis=1))
    others = np.flatnonzero(gaps != gaps[cut])
    alike = others[sides[others] == sides[cut]]
    if not len(alike):
        return bool(len(others))
    bar = int(alike[len(alike) // 2])
    return not probe.distance(probe.evidence.relabelled(_off_after(index, bar)))[bar].any()


def _off_after(index: pd.DatetimeIndex, bar: int) -> pd.DatetimeIndex:
    moment = pd.Timedelta(1, "s" if index.unit == "s" else "ms")
    return index[: bar + 1].append(index[bar + 1 :] + moment)
