"""Compounded growth and the falls from its peaks."""

import numpy as np

from foldwise.arrays import Floats
from foldwise.compiled import kernel


@kernel
def growth_and_drawdown(values: Floats) -> tuple[Floats, Floats]:
    """For each column: the log of its growth, and its deepest drawdown (zero or negative).

    The starting capital counts as a peak. A loss of 100% or more is ruin, for good.
    """
    width = values.shape[1]
    # Wealth is tracked against its peak, and the peak in logs, so nothing overflows.
    below_peak, peak, log_peak = np.ones(width), np.ones(width), np.zeros(width)
    lowest = np.ones(width)
    for bar in range(len(values)):
        for column in range(width):
            level = below_peak[column] * max(1 + values[bar, column], 0.0)
            peak[column] *= max(level, 1.0)
            below_peak[column] = min(level, 1.0)
            lowest[column] = min(lowest[column], level)
        if bar % 32 == 31 or bar == len(values) - 1:
            for column in range(width):
                log_peak[column] += np.log(peak[column])
                peak[column] = 1.0
    for column in range(width):
        log_peak[column] += np.log(below_peak[column])
        lowest[column] -= 1
    return log_peak, lowest


def annual_growth(log_growth: Floats, n_bars: Floats | int, periods_per_year: float) -> Floats:
    """The compound annual growth rate: ``growth ** (periods_per_year / n_bars) - 1``."""
    with np.errstate(over="ignore"):
        return np.expm1(log_growth * periods_per_year / n_bars)


def log_wealth(returns: Floats) -> Floats:
    """The log of what one unit has grown to after each bar. Minus infinity after ruin."""
    with np.errstate(divide="ignore"):
        return np.cumsum(np.log1p(np.maximum(returns, -1.0)))


def underwater(returns: Floats) -> Floats:
    """The drawdown after each bar: wealth over its highest value so far, less one."""
    wealth = log_wealth(returns)
    return np.expm1(wealth - np.maximum(np.maximum.accumulate(wealth), 0.0))
