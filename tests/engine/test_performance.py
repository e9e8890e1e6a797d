import empyrical
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import foldwise as fw
from tests.tables import random_table

MONTHS = pd.Series([0.02, -0.01, 0.03, 0.0], pd.date_range("2020-01-31", periods=4, freq="ME"))


@pytest.mark.parametrize("risk_free", [0.0, 0.04])
def test_real_returns_match_empyrical(sp500, risk_free):
    market = sp500.pct_change().iloc[1:]
    returns = 0.6 * market + np.random.default_rng(0).normal(1e-4, 0.005, len(market))
    cash = (1 + risk_free) ** (1 / 252) - 1
    alpha, beta = empyrical.alpha_beta(returns, market, risk_free=cash)
    expected = {
        "sharpe": empyrical.sharpe_ratio(returns, risk_free=cash),
        "sortino": empyrical.sortino_ratio(returns, required_return=cash),
        "calmar": empyrical.calmar_ratio(returns),
        "tail_ratio": empyrical.tail_ratio(returns),
        "cagr": empyrical.cagr(returns),
        "total_return": empyrical.cum_returns_final(returns),
        "volatility": empyrical.annual_volatility(returns),
        "max_drawdown": empyrical.max_drawdown(returns),
        "skew": stats.skew(returns),
        "kurtosis": stats.kurtosis(returns),
        "alpha": alpha,
        "beta": beta,
    }
    found = fw.performance(returns, benchmark=market, risk_free=risk_free)
    assert {name: getattr(found, name) for name in expected} == pytest.approx(expected, rel=1e-9)


def test_intraday_bars_are_not_annualised_around_the_clock():
    found = fw.performance([0.002, -0.001, 0.003, -0.002], periods_per_year=3276)
    assert found.sharpe == pytest.approx(12.022039, abs=1e-6)


def test_monthly_bars_are_annualised_as_months():
    found = fw.performance(MONTHS)
    assert (found.sharpe, found.cagr) == pytest.approx((1.897367, 0.125169), abs=1e-6)


def test_the_risk_free_rate_is_annual_and_compounds():
    assert fw.performance(MONTHS, risk_free=0.06).sharpe == pytest.approx(0.973814, abs=1e-6)
    with pytest.raises(fw.InputError, match=r"for 6%, give 0\.06"):
        fw.performance(MONTHS, risk_free=6)


def test_large_returns_are_not_taken_for_prices():
    assert fw.performance([0.1, 1.5, -0.2], periods_per_year=1).total_return == pytest.approx(1.2)


def test_a_first_loss_is_a_drawdown_and_the_longest_need_not_be_the_deepest():
    found = fw.performance([-0.5, 1.2, -0.01, 0.0, 0.005, 0.1], periods_per_year=12)
    assert (found.max_drawdown, found.longest_drawdown) == (pytest.approx(-0.5), 3)


def test_ruin_is_for_good():
    found = fw.performance([0.1, -1.0, 0.5], periods_per_year=12)
    assert (found.total_return, found.cagr, found.max_drawdown) == (-1, -1, -1)


@pytest.mark.parametrize(
    ("returns", "undefined"),
    [
        ([0.0] * 5, {"sharpe", "sortino", "calmar", "tail_ratio", "skew", "kurtosis"}),
        ([0.01, 0.03, 0.002], {"sortino", "calmar"}),
        ([1.2, -2.5, 0.4], {"total_return", "cagr", "max_drawdown", "longest_drawdown", "calmar"}),
    ],
)
def test_what_is_undefined_is_none_with_a_reason(returns, undefined):
    found = fw.performance(returns, periods_per_year=12)
    assert set(found.undefined) == undefined | {"alpha", "beta"}
    assert {name for name, value in found.to_dict().items() if value is None} == set(
        found.undefined
    )


def test_a_daily_benchmark_is_compounded_onto_monthly_returns():
    daily = random_table(800)[0]
    monthly = (1 + daily).resample("ME").prod().iloc[1:-1] - 1
    for labelled in (monthly, monthly.to_period("M"), monthly.to_period("M").to_timestamp()):
        assert fw.performance(2 * labelled, benchmark=daily).beta == pytest.approx(2)


def test_a_quarter_labelled_by_its_first_day_covers_all_three_months():
    daily = random_table(1500)[0]
    quarterly = (1 + daily).resample("QS").prod().iloc[1:-1] - 1
    assert fw.performance(2 * quarterly, benchmark=daily).beta == pytest.approx(2)


def test_a_benchmark_is_matched_by_day_whatever_its_zone():
    market = random_table()[0]
    zoned = market.set_axis((market.index + pd.Timedelta(hours=16)).tz_localize("Asia/Tokyo"))
    assert fw.performance(3 * market[50:300], benchmark=zoned).beta == pytest.approx(3)


def test_a_week_labelled_by_its_monday_covers_the_days_after_it():
    daily = random_table()[0]
    weekly = (1 + daily).resample("W-MON", label="left", closed="left").prod().iloc[1:-1] - 1
    assert fw.performance(2 * weekly, benchmark=daily).beta == pytest.approx(2)


def test_days_written_with_an_eastern_offset_keep_their_dates():
    market = random_table()[0]
    written = market.set_axis(market.index.tz_localize("Europe/Berlin").map(str))
    assert fw.performance(2 * written, benchmark=market).beta == pytest.approx(2)


@pytest.mark.parametrize("bars", [-1, 1])
def test_a_benchmark_that_is_one_bar_out_is_refused(bars):
    market = random_table()[0]
    with pytest.raises(fw.InputError, match=rf"benchmark\.shift\({-bars}\)"):
        fw.performance(0.8 * market, benchmark=market.shift(bars, fill_value=0))


def test_percent_is_not_taken_for_fractions():
    with pytest.raises(fw.InputError, match="Divide percent by 100"):
        fw.performance(20 * random_table()[0])


def test_a_benchmark_that_misses_the_dates_is_refused():
    returns = random_table()[0]
    for benchmark in (returns[:200], returns[::5], returns.to_numpy()[1:]):
        with pytest.raises(fw.InputError, match="The benchmark"):
            fw.performance(returns, benchmark=benchmark)
