"""The channel breakout."""

from collections.abc import Callable, Sequence
from types import MappingProxyType

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.backtest.builtin import Table
from foldwise.compiled import kernel
from foldwise.strategies.base import Bars, Switch, Timing


class Breakout(Timing):
    """Go long on a close above each of the previous ``entry`` closes, and short on one below.

    A long ends on a close below each of the previous ``exit`` closes, and a short on one above.

    >>> breakout(np.array([2.0, 1.0, 3.0, 4.0, 3.5, 2.0]), entry=2, exit=1).tolist()
    [nan, nan, 1.0, 1.0, 0.0, -1.0]
    """

    parameters = MappingProxyType({"entry": Bars(), "exit": Bars(), "long_only": Switch()})
    requirement = "exit no longer than entry"

    def makes_sense(self, table: Table) -> Bools:
        return table["exit"] <= table["entry"]

    def slowest(self, table: Table) -> Sequence[int]:
        return [int(table["entry"].argmax())]

    def prepare_asset(self, closes: Floats) -> Callable[[Table], Floats]:
        # No close is both above and below the one before, so one signed number holds both spans.
        spans = _spans(closes) - _spans(-closes)
        return lambda table: _trade(spans, table["entry"], table["exit"], table["long_only"])


@kernel
def _spans(closes: Floats) -> Ints:
    """How many closes in a row, counting back, each close is above. It serves every window."""
    spans = np.zeros(len(closes), dtype=np.int64)
    for bar in range(len(closes)):
        earlier = bar - 1
        while earlier >= 0 and closes[earlier] < closes[bar]:
            earlier -= spans[earlier] + 1
        spans[bar] = bar - 1 - earlier
    return spans


@kernel
def _trade(spans: Ints, entries: Ints, exits: Ints, long_only: Bools) -> Floats:
    signals = np.empty((len(entries), len(spans)))
    for row in range(len(entries)):
        enter, leave, below = entries[row], exits[row], 0.0 if long_only[row] else -1.0
        signals[row, :enter] = np.nan
        ready, ready_spans, position = signals[row, enter:], spans[enter:], 0.0
        for bar in range(len(ready)):
            span = ready_spans[bar]
            if abs(span) >= enter:
                position = 1.0 if span > 0 else below
            elif position * span <= -leave:
                position = 0.0
            ready[bar] = position
    return signals


breakout = Breakout("breakout", entry=(20, 40, 55, 80, 120, 160, 250), exit=(5, 10, 15, 20))
