"""The broker's inner loops: which order stands on each bar, and what it earns."""

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.backtest.market import Market
from foldwise.compiled import kernel


def deciding_bars(market: Market, delay: int, *, at_open: bool) -> Ints:
    """The bar whose order each asset holds on each bar, or -1 where it holds nothing.

    An asset trades on its own calendar. An order placed while it has no price is ignored: filling
    that at the last price would trade on news that the price had not yet seen.
    """
    deciding = np.full(market.close.shape, -1)
    for asset, priced in enumerate(market.priced):
        own = np.flatnonzero(priced)
        if not len(own):
            continue
        # An order waits through a holiday for the open, but is done at once at the close.
        place = np.cumsum(priced) - (1 if at_open else priced) - 1 - delay
        bars = own[np.maximum(place, 0)]
        live = (place >= 0) & (np.arange(market.n_bars) <= own[-1])
        if market.members is not None:
            live &= market.members[asset, bars]
        deciding[asset, live] = bars[live]
    return deciding


@kernel
def gather(orders: Floats, bars: Ints) -> Floats:
    """Each asset's order from the given bars, with zero for bar -1 and for NaN."""
    held = np.empty(orders.shape)
    for row in range(len(orders)):
        for asset in range(len(bars)):
            for bar in range(bars.shape[1]):
                order = orders[row, asset, bars[asset, bar]]
                held[row, asset, bar] = order if bars[asset, bar] >= 0 and order == order else 0.0
    return held


@kernel
def net_returns(
    orders: Floats,
    lag: int,
    before: Floats,
    after: Floats,
    cost: Floats,
    borrow: Floats,
    start: int,
    out: Floats,
) -> None:
    """Fill ``out`` with each row's returns from bar ``start``, holding orders ``lag`` bars late."""
    # Nothing is held before bar `lag`. Slices that start at zero let the loop use vectors.
    first = max(start, lag)
    held = np.empty(max(orders.shape[2] - first, 0) + 1)
    for row in range(len(orders)):
        out[row] = 0.0
        earned = out[row, first - start :]
        for asset in range(orders.shape[1] if len(earned) else 0):
            placed, gaps, moves = orders[row, asset], before[asset, first:], after[asset, first:]
            opening = placed[first - lag - 1] if first > lag else 0.0
            held[0] = opening if opening == opening else 0.0
            placed, fee, rent = placed[first - lag :], cost[asset], borrow[asset]
            for bar in range(len(earned)):
                held[bar + 1] = placed[bar] if placed[bar] == placed[bar] else 0.0
            for bar in range(len(earned)):
                old, new = held[bar], held[bar + 1]
                charge = fee * abs(new - old) + rent * max(-new, 0.0)
                earned[bar] += old * gaps[bar] + new * moves[bar] - charge
