"""The moving-average cross."""

from collections.abc import Callable, Sequence
from types import MappingProxyType

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.backtest.builtin import Table
from foldwise.compiled import kernel
from foldwise.strategies.base import Bars, Switch, Timing
from foldwise.strategies.sums import ROUNDING, running_totals


class MovingAverageCross(Timing):
    """Long while the mean of the last ``fast`` closes is above that of the last ``slow``.

    Short while it is below, and flat while the two are equal.

    >>> ma_cross(np.array([1.0, 2.0, 3.0, 2.0, 2.0]), fast=1, slow=2).tolist()
    [nan, 1.0, 1.0, -1.0, 0.0]
    """

    parameters = MappingProxyType({"fast": Bars(), "slow": Bars(), "long_only": Switch()})
    requirement = "fast below slow"

    def makes_sense(self, table: Table) -> Bools:
        return table["fast"] < table["slow"]

    def slowest(self, table: Table) -> Sequence[int]:
        return [int(table["slow"].argmax())]

    def prepare_asset(self, closes: Floats) -> Callable[[Table], Floats]:
        high, low = running_totals(closes)
        return lambda table: _cross(high, low, table["fast"], table["slow"], table["long_only"])


@kernel
def _cross(high: Floats, low: Floats, fast: Ints, slow: Ints, long_only: Bools) -> Floats:
    signals = np.empty((len(fast), len(high) - 1))
    for row in range(len(fast)):
        near, far, below = fast[row], slow[row], 0.0 if long_only[row] else -1.0
        signals[row, : far - 1] = np.nan
        # Slices that start at zero let the loop use vector instructions.
        ready, high_now, low_now = signals[row, far - 1 :], high[far:], low[far:]
        high_near, low_near, ratio = high[far - near :], low[far - near :], far / near
        for bar in range(len(ready)):
            quick = (high_now[bar] - high_near[bar]) + (low_now[bar] - low_near[bar])
            steady = (high_now[bar] - high[bar]) + (low_now[bar] - low[bar])
            lead, tie = quick * ratio - steady, ROUNDING * steady
            ready[bar] = 1.0 if lead > tie else (below if lead < -tie else 0.0)
    return signals


ma_cross = MovingAverageCross(
    "ma_cross", fast=(5, 10, 15, 20, 30, 40), slow=(50, 75, 100, 125, 150, 175, 200, 250)
)
