"""Running totals from which any window's sum comes exact to rounding, however long the history."""

import numpy as np

from foldwise.arrays import Floats
from foldwise.compiled import kernel

ROUNDING = 8 * float(np.finfo(np.float64).eps)
"""Window means that differ by this share of their size, or less, are equal."""


@kernel
def running_totals(values: Floats) -> tuple[Floats, Floats]:
    """The total of the first t values, in two parts: a float, and what its rounding lost.

    A window's sum is the difference of the first parts plus the difference of the second. The
    loss in each addition is found by Knuth's two-sum.
    """
    high, low = np.zeros(len(values) + 1), np.zeros(len(values) + 1)
    for bar in range(len(values)):
        total = high[bar] + values[bar]
        taken = total - high[bar]
        high[bar + 1] = total
        low[bar + 1] = low[bar] + ((high[bar] - (total - taken)) + (values[bar] - taken))
    return high, low
