"""Time-series momentum."""

from collections.abc import Callable, Sequence
from types import MappingProxyType

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.backtest.builtin import Table
from foldwise.compiled import kernel
from foldwise.strategies.base import Bars, Switch, Timing


class Momentum(Timing):
    """Long if the close ``skip`` bars ago is above the close ``lookback`` bars ago.

    Short if it is below, and flat if the two are equal.

    >>> momentum(np.array([1.0, 3.0, 2.0, 2.0, 2.0]), lookback=2).tolist()
    [nan, nan, 1.0, -1.0, 0.0]
    """

    parameters = MappingProxyType(
        {"lookback": Bars(), "skip": Bars(least=0, default=0), "long_only": Switch()}
    )
    requirement = "skip below lookback"

    def makes_sense(self, table: Table) -> Bools:
        return table["skip"] < table["lookback"]

    def slowest(self, table: Table) -> Sequence[int]:
        return [int(table["lookback"].argmax())]

    def prepare_asset(self, closes: Floats) -> Callable[[Table], Floats]:
        return lambda table: _compare(closes, table["lookback"], table["skip"], table["long_only"])


@kernel
def _compare(closes: Floats, lookback: Ints, skip: Ints, long_only: Bools) -> Floats:
    signals = np.empty((len(lookback), len(closes)))
    for row in range(len(lookback)):
        signals[row, : lookback[row]] = np.nan
        ready, later = signals[row, lookback[row] :], closes[lookback[row] - skip[row] :]
        below = 0.0 if long_only[row] else -1.0
        for bar in range(len(ready)):
            change = later[bar] - closes[bar]
            ready[bar] = 1.0 if change > 0 else (below if change < 0 else 0.0)
    return signals


momentum = Momentum("momentum", lookback=(21, 42, 63, 84, 126, 168, 210, 252), skip=(0, 5, 10))
