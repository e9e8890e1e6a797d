"""Volatility targeting, from past bars only."""

import numpy as np

from foldwise.arrays import Floats
from foldwise.compiled import summing_kernel


@summing_kernel
def volatility_scale(
    weights: Floats, returns: Floats, window: int, target: float, most: float
) -> Floats:
    """The factor for each bar's weights: ``min(target / deviation, most)``.

    The deviation (ddof=1, per bar) is that which the bar's weights, scaled to a gross size of one,
    would have had over the ``window`` returns that end on that bar. So a full position aims at the
    target and half a position at half of it. The factor is zero until there are enough returns.
    """
    n_assets, n_bars = weights.shape
    scale, mixed = np.zeros(n_bars), np.zeros(n_bars)
    total = squares = 0.0
    for bar in range(window, n_bars):
        # While the weights stand, the window slides. A fresh start each window stops any drift.
        gross, afresh = 0.0, bar % window == 0
        for asset in range(n_assets):
            gross += abs(weights[asset, bar])
            afresh |= weights[asset, bar] != weights[asset, bar - 1]
        first = bar - window + 1 if afresh else bar
        if afresh:
            total = squares = 0.0
        else:
            total -= mixed[bar - window]
            squares -= mixed[bar - window] ** 2
        fresh = mixed[first : bar + 1]
        fresh[:] = 0.0
        for asset in range(n_assets):
            weight, past = weights[asset, bar], returns[asset, first:]
            for step in range(len(fresh) if weight != 0 else 0):
                fresh[step] += weight * past[step]
        for step in range(len(fresh)):
            total += fresh[step]
            squares += fresh[step] ** 2
        deviation = np.sqrt(max(squares - total * total / window, 0.0) / (window - 1))
        scale[bar] = target * gross / deviation if most * deviation > target * gross else most
    return scale
