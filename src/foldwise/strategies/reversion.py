"""Reversion to a moving average."""

from collections.abc import Callable, Sequence
from types import MappingProxyType

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.backtest.recipe import Table
from foldwise.compiled import kernel
from foldwise.strategies.base import ROUNDING, Bars, Level, Switch, Timing, running_totals


class Reversion(Timing):
    """Go long when the z-score is below ``-entry``, until it is back at ``-exit``. Short likewise.

    The z-score is the close less the mean of the last ``window`` closes, over their deviation
    (ddof=1). It is zero where those closes are all equal.

    Parameters
    ----------
    prices
        Closes with a column for each asset, or fields such as "open" and "close".
    window
        The closes in the mean and the deviation.
    entry
        The size of z-score that opens a position.
    exit
        The size that closes it, no higher than ``entry``.
    long_only
        Be flat instead of short.

    Returns
    -------
    Series, DataFrame or array
        The position decided on each bar: 1, 0 or -1, and NaN until there is enough history. Several
        assets share the capital equally.

    Examples
    --------
    >>> zscore_reversion(np.array([5.0, 5.0, 3.0, 3.5, 4.0]), window=3, entry=1).tolist()
    [nan, nan, 1.0, 1.0, 0.0]
    """

    parameters = MappingProxyType(
        {"window": Bars(least=2), "entry": Level(), "exit": Level(0.0), "long_only": Switch()}
    )
    requirement = "exit no higher than entry"

    def makes_sense(self, table: Table) -> Bools:
        return table["exit"] <= table["entry"]

    def slowest(self, table: Table) -> Sequence[int]:
        return [int(table["window"].argmax())]

    def prepare_asset(self, closes: Floats) -> Callable[[Table], Floats]:
        totals = np.array([*running_totals(closes), *running_totals(closes**2)])
        return lambda table: _revert(
            closes, totals, table["window"], table["entry"], table["exit"], table["long_only"]
        )


@kernel
def _revert(
    closes: Floats, totals: Floats, windows: Ints, entries: Floats, exits: Floats, long_only: Bools
) -> Floats:
    signals, scores = np.empty((len(windows), len(closes))), np.empty(len(closes))
    for row in range(len(windows)):
        window, above = windows[row], 0.0 if long_only[row] else -1.0
        if row == 0 or window != windows[row - 1]:
            _score(closes[window - 1 :], totals, window, scores)
        signals[row, : window - 1] = np.nan
        ready, enter, leave, position = signals[row, window - 1 :], entries[row], exits[row], 0.0
        for bar in range(len(ready)):
            score = scores[bar]
            if abs(score) > enter:
                position = 1.0 if score < 0 else above
            elif position * score >= -leave:
                position = 0.0
            ready[bar] = position
    return signals


@kernel
def _score(closes: Floats, totals: Floats, window: int, scores: Floats) -> None:
    """Z-scores, drawn toward zero by their rounding error so that a tie never passes a level."""
    high, low, square_high, square_low = totals[0], totals[1], totals[2], totals[3]
    high_now, low_now, share = high[window:], low[window:], 1 / window
    square_high_now, square_low_now = square_high[window:], square_low[window:]
    for bar in range(len(closes)):
        mean = ((high_now[bar] - high[bar]) + (low_now[bar] - low[bar])) * share
        squares = (square_high_now[bar] - square_high[bar]) + (
            square_low_now[bar] - square_low[bar]
        )
        variance = max(squares * share - mean * mean, 0.0) + ROUNDING * mean * mean
        distance = closes[bar] - mean
        distance = distance if abs(distance) > ROUNDING * mean else 0.0
        scores[bar] = distance * np.sqrt((1 - share) / variance)


zscore_reversion = Reversion(
    "zscore_reversion", window=(10, 15, 20, 30, 40, 60), entry=(1.0, 1.5, 2.0, 2.5), exit=(0.0, 0.5)
)
