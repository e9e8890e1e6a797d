"""What running some configurations shows about them, besides their returns."""

from typing import NamedTuple

import numpy as np

from foldwise.arrays import Bools, Floats
from foldwise.compiled import kernel

OUTSIZED = 10
"""Positions that sum to more than this many times capital are unlikely to be fractions."""


class Survey(NamedTuple):
    """Findings on some configurations. ``|`` joins those of two groups."""

    start: int = 0
    """The first bar that all of them can earn."""
    lapsed: int = 0
    """How many go missing again, on a bar with a price, after they are ready."""
    outsized: int = 0
    """How many take an outsized position."""

    def __or__(self, other: "Survey") -> "Survey":
        start = max(self.start, other.start)
        return Survey(start, self.lapsed + other.lapsed, self.outsized + other.outsized)


@kernel
def readiness(output: Floats, priced: Bools) -> tuple[int, int, int]:
    """One configuration's first bar with a value, and 1 or 0 for a lapse and an outsized value."""
    n_bars = output.shape[1]
    ready, lapses, gross = n_bars, 0, np.zeros(n_bars)
    for asset in range(len(output)):
        first = 0
        while first < n_bars and output[asset, first] != output[asset, first]:
            first += 1
        ready, values, expected = min(ready, first), output[asset, first:], priced[asset, first:]
        sizes = gross[first:]
        for bar in range(len(values)):
            missing = values[bar] != values[bar]
            lapses += missing & expected[bar]
            sizes[bar] += 0.0 if missing else abs(values[bar])
    outsized = 0
    for bar in range(n_bars):
        outsized += gross[bar] > OUTSIZED
    return ready, min(lapses, 1), min(outsized, 1)
