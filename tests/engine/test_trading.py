import numpy as np
import pandas as pd
import pytest

import foldwise as fw
from foldwise import sample
from tests.tables import annual_sharpe

CLOSE = sample.prices()["close"][:1500] * 1.002 ** np.arange(1500)
GRID = {"n": [20, 60, 120]}


def trend(close, n):
    return (close.diff(n) > 0).where(close.diff(n).notna()).astype(float)


@pytest.mark.parametrize("step", [None, 150])
def test_trading_statistics_match_positions_followed_by_hand(step):
    """Where the step leaves bars untested, a pick trades on through them, unscored."""
    result = fw.cross_validate(
        fw.sweep(CLOSE, trend, GRID, cost_bps=10), fw.Rolling(train=300, test=100, step=step)
    )
    market, held = CLOSE.pct_change(), pd.Series(0.0, CLOSE.index)
    for start, pick in zip(result.folds["test_start"], result.folds["pick"], strict=True):
        held[start:] = trend(CLOSE, pick).shift()[start:]
    assert result.folds["pick"].nunique() > 1

    def net(positions):
        return (positions * market - 0.001 * positions.diff().abs())[tested]

    tested = result.oos.index
    traded = held.diff().abs()[tested]
    np.testing.assert_allclose(result.oos, net(held), atol=1e-15)
    expected = {
        "turnover": traded.mean() * 252,
        "trades_per_fold": (traded > 0).sum() / len(result.folds),
        "time_in_market": held[tested].mean(),
        "break_even_cost_bps": 1e4 * (held * market)[tested].sum() / traded.sum(),
        "delayed_sharpe": annual_sharpe(net(held.shift())),
        "buy_and_hold_sharpe": annual_sharpe(market[tested]),
    }
    assert {name: getattr(result.trading, name) for name in expected} == pytest.approx(expected)


def test_a_record_that_loses_before_costs_has_no_break_even_cost():
    trading = fw.cross_validate(fw.sweep(CLOSE, lambda close: -trend(close, 120))).trading
    assert trading.break_even_cost_bps is None
    assert "no costs" in trading.undefined["break_even_cost_bps"]
