"""What it took to trade an out-of-sample record, where its positions are known."""

from collections.abc import Mapping

import numpy as np

from foldwise.arrays import Bools, Floats
from foldwise.data.trials import Followed
from foldwise.engine.moments import Moments
from foldwise.results import Result, Statistics


class Trading(Result):
    """Trading statistics over the out-of-sample bars."""

    turnover: float | None
    """Units of position changed in a year. Going from long to short is two."""
    trades_per_fold: float | None
    """Bars on which the position changed, in the average fold."""
    time_in_market: float | None
    """The share of bars with a position."""
    break_even_cost_bps: float | None
    """The cost per unit traded, in basis points, that would leave no profit."""
    delayed_sharpe: float | None
    """The Sharpe ratio with every order filled one bar later."""
    buy_and_hold_sharpe: float | None
    """The market's Sharpe ratio over the same bars."""
    undefined: Mapping[str, str]


def trading_statistics(
    followed: Followed,
    tested: Bools,
    trades: Floats,
    buy_and_hold: Floats | None,
    periods_per_year: float,
) -> Trading:
    """Summarise ``followed`` over the ``tested`` bars. ``trades`` holds each fold's count."""
    found, annual = Statistics(), np.sqrt(periods_per_year)
    traded = followed.traded[tested].sum()
    before_costs = (followed.returns + followed.costs)[tested].sum()
    found.add("turnover", traded / tested.sum() * periods_per_year)
    found.add("trades_per_fold", trades.mean())
    found.add("time_in_market", (followed.exposure[tested] > 0).mean())
    found.add(
        "break_even_cost_bps",
        1e4 * before_costs / traded if traded > 0 and before_costs > 0 else None,
        "the record loses even with no costs" if traded > 0 else "nothing was traded",
    )
    delayed = Moments.of(followed.delayed[tested]).sharpe
    found.add("delayed_sharpe", delayed * annual, "the delayed returns never vary")
    market = np.nan if buy_and_hold is None else Moments.of(buy_and_hold[tested]).sharpe
    found.add("buy_and_hold_sharpe", market * annual, "the market's returns are unknown or flat")
    return Trading(**found.fields())
