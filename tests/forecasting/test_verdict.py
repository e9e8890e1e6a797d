from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import foldwise as fw
from foldwise.forecasting import judge
from foldwise.forecasting.verdict import Case, Exposure
from tests.forecasting.tables import bump, table


@pytest.fixture(scope="module")
def passing():
    return judge(table(1, bump(13)))


def case(judged, *, pvalue, p_loss, mean=0.5, alpha=None, edge=None):
    return Case(
        forecast=replace(judged.forecast, p_loss=p_loss, mean=mean),
        test=replace(judged.edge_test, pvalue=pvalue, table_pvalue=pvalue),
        name="x=1",
        years=3.0,
        inflation=1.0,
        edge=lambda: mean if edge is None else edge,
        exposure=None if alpha is None else Exposure(alpha, 1.0),
    )


@pytest.mark.parametrize(
    ("pvalue", "p_loss", "alpha", "verdict", "first_reason"),
    [
        (0.05, 0.2, None, "pass", "There is evidence of an edge"),
        (0.05, 0.2, 0.001, "pass", "There is evidence of an edge"),
        (0.051, 0.01, None, "inconclusive", "5.1% of the time, and a pass needs 5%"),
        (0.01, 0.201, None, "inconclusive", "20.1%, and a pass needs 20%"),
        (0.01, 0.01, 0.0, "inconclusive", "it cannot pass"),
        (0.5, 0.79, None, "inconclusive", "too little evidence"),
        (0.01, 0.8, None, "fail", "truly loses money is 80%"),
    ],
)
def test_the_rule_at_its_thresholds(passing, pvalue, p_loss, alpha, verdict, first_reason):
    found = case(passing, pvalue=pvalue, p_loss=p_loss, alpha=alpha)
    assert found.verdict == verdict
    assert first_reason in found.reasons()[0]


def test_the_verdict_rests_on_the_public_forecast_and_test(passing):
    returns = table(1, bump(13))
    assert passing.verdict == "pass"
    assert passing.forecast.to_dict() == fw.forecast(returns).to_dict()
    assert passing.edge_test.to_dict() == fw.edge_test(returns).to_dict()
    assert judge(returns, horizon="5y").edge_test.pvalue == passing.edge_test.pvalue
    assert passing.pick == passing.forecast.best
    assert set(passing.undefined) == {"alpha", "beta", "more_years"}


def test_costs_that_make_everything_lose_fail():
    assert judge(table(1, bump(13) - 3.5)).verdict == "fail"


def test_other_trials_can_take_a_pass_away():
    noise = table(2, [0.0])
    returns = noise - noise.mean() + 1.5 * 0.01 / np.sqrt(252)
    assert judge(returns).verdict == "pass"
    found = judge(returns, n_trials=100_000)
    assert found.verdict == "inconclusive"
    assert "all 100,000 configurations" in found.reasons[0]
    assert "Without the trials outside this table" in found.reasons[0]


def test_alpha_and_beta_are_the_picks_regression():
    market = table(0, [1.0])[0]
    returns = table(1, bump(13)).add(0.6 * market, axis=0)
    found = judge(returns, benchmark=market)
    line = stats.linregress(market, returns[found.pick])
    assert (found.alpha, found.beta) == pytest.approx((252 * line.intercept, line.slope))
    assert found.edge_test.net_of_beta


def test_another_columns_alpha_does_not_pass_a_pick_that_has_none():
    market, noise = table(0, [4.0], 2520)[0], table(1, [1.5, 0], 2520, shared=0)
    returns = pd.DataFrame({"skill": noise[0], "long": market + noise[1] / 20 - 1e-4})
    found = judge(returns, benchmark=market)
    assert (found.pick, found.verdict) == ("long", "inconclusive")
    assert found.alpha < 0
    assert found.edge_test.pvalue < 0.05
    assert found.more_years is None


def test_swept_trials_are_judged_against_buy_and_hold():
    closes = (1 + table(3, [2.5], 2000)[0]).cumprod().rename("close")
    grid = {"fast": [5, 20], "slow": [100, 200], "long_only": [True]}
    trials = fw.sweep(closes, fw.strategies.ma_cross, grid)
    assert judge(trials.returns).verdict == "pass"
    assert judge(trials).verdict == "inconclusive"


def test_a_bill_rate_is_named_and_does_not_pass():
    found = judge(table(1, [0, 0]).assign(bills=np.linspace(1e-5, 2e-4, 756)))
    assert found.verdict != "pass"
    assert "bills" in found.reasons[-1]


def test_more_history_is_what_a_steady_record_would_need(passing):
    # A Sharpe ratio of 0.5 reaches a z of 1.645 after (1.645 / 0.5) ** 2 years.
    pvalue = stats.norm.sf(0.5 * np.sqrt(3))
    found = case(passing, pvalue=pvalue, p_loss=0.1)
    assert found.more_years == pytest.approx((stats.norm.isf(0.05) / 0.5) ** 2 - 3)
    assert "roughly 8 more years" in found.reasons()[-1]
    assert case(passing, pvalue=pvalue, p_loss=0.1, alpha=0.01, edge=0.05).more_years is None
    losing = case(passing, pvalue=0.9, p_loss=stats.norm.cdf(0.3 * np.sqrt(3)), mean=-0.3)
    assert losing.more_years == pytest.approx((stats.norm.ppf(0.8) / 0.3) ** 2 - 3)
