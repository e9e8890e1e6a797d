"""Fewer points for a chart, without losing what the eye would look for."""

from collections.abc import Sequence

import numpy as np

from foldwise.arrays import Floats, Ints, evenly_spread


def extremes(series: Sequence[Floats], most: int) -> Ints:
    """At most ``most`` positions: both ends, and each series' low and high in every stretch.

    >>> extremes([np.array([0, 1, 9, 2, 3, -4, 1, 0.0])], 4).tolist()
    [0, 2, 5, 7]
    """
    length = len(series[0])
    if length <= most:
        return np.arange(length)
    stretches = max((most - 2) // (2 * len(series)), 1)
    width = -(-length // stretches)
    starts = np.arange(0, length, width)
    kept = [np.array([0, length - 1])]
    for values in series:
        # Padding repeats the last value, and ties go to the first, so no padding is chosen.
        rows = np.pad(values, (0, -length % width), mode="edge").reshape(-1, width)
        kept += [starts + rows.argmin(axis=1), starts + rows.argmax(axis=1)]
    return np.unique(np.concatenate(kept))


def evenly(length: int, most: int, keep: int = 0) -> Ints:
    """At most ``most`` evenly spread positions, of which ``keep`` is one.

    >>> evenly(101, 5, keep=30).tolist()
    [0, 30, 50, 75, 100]
    """
    chosen = evenly_spread(length, most)
    chosen[np.abs(chosen - keep).argmin()] = keep
    return chosen
