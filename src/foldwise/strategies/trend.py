"""Rules that follow a trend: a cross of averages, a channel's break, and momentum."""

from collections.abc import Callable, Sequence
from types import MappingProxyType

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.backtest.recipe import Table
from foldwise.compiled import kernel
from foldwise.strategies.base import ROUNDING, Bars, Switch, Timing, running_totals


class MovingAverageCross(Timing):
    """Long while the mean of the last ``fast`` closes is above that of the last ``slow``.

    Short while it is below, and flat while the two are equal.

    Parameters
    ----------
    prices
        Closes with a column for each asset, or fields such as "open" and "close".
    fast
        The bars in the fast mean, fewer than ``slow``.
    slow
        The bars in the slow mean.
    long_only
        Be flat instead of short.

    Returns
    -------
    Series, DataFrame or array
        The position decided on each bar: 1, 0 or -1, and NaN until there is enough history. Several
        assets share the capital equally.

    Examples
    --------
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


class Breakout(Timing):
    """Go long on a close above each of the previous ``entry`` closes, and short on one below.

    A long ends on a close below each of the previous ``exit`` closes, and a short on one above.

    Parameters
    ----------
    prices
        Closes with a column for each asset, or fields such as "open" and "close".
    entry
        How many closes must be passed to open a position.
    exit
        How many must be passed to close it, no more than ``entry``.
    long_only
        Be flat instead of short.

    Returns
    -------
    Series, DataFrame or array
        The position decided on each bar: 1, 0 or -1, and NaN until there is enough history. Several
        assets share the capital equally.

    Examples
    --------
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


class Momentum(Timing):
    """Long if the close ``skip`` bars ago is above the close ``lookback`` bars ago.

    Short if it is below, and flat if the two are equal.

    Parameters
    ----------
    prices
        Closes with a column for each asset, or fields such as "open" and "close".
    lookback
        How many bars ago the return starts.
    skip
        The latest bars to leave out, fewer than ``lookback``.
    long_only
        Be flat instead of short.

    Returns
    -------
    Series, DataFrame or array
        The position decided on each bar: 1, 0 or -1, and NaN until there is enough history. Several
        assets share the capital equally.

    Examples
    --------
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
