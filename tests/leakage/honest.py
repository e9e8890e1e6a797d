"""Strategies that use only the past, however they look. Model-written and model-labelled."""

import numpy as np
import pandas as pd

from tests.leakage.catalogue import Catalogue
from tests.leakage.leaking import trend
from tests.leakage.markets import basket, closes

HONEST = Catalogue()
honest = HONEST.add


@honest(fast=[10], slow=[50, 200])
def mean_cross(p, fast, slow):
    return np.sign(p.close.rolling(fast).mean() - p.close.rolling(slow).mean())


@honest()
def macd(p):
    line = p.close.ewm(span=12).mean() - p.close.ewm(span=26).mean()
    return np.sign(line - line.ewm(span=9, adjust=False).mean())


@honest(window=[14])
def wilder_rsi(p, window):
    change = p.close.diff()
    up = change.clip(lower=0).ewm(alpha=1 / window, min_periods=window).mean()
    down = (-change).clip(lower=0).ewm(alpha=1 / window, min_periods=window).mean()
    rsi = 100 * up / (up + down)
    return pd.Series(np.select([rsi < 30, rsi > 55], [1, 0], np.nan), p.index).ffill()


@honest()
def expanding_zscore(p):
    momentum = p.close.pct_change(20)
    return ((momentum - momentum.expanding().mean()) / momentum.expanding(30).std()).clip(-2, 2)


@honest()
def expanding_quantile(p):
    volatility = p.close.pct_change().rolling(20).std()
    return (volatility < volatility.expanding(60).quantile(0.8)).astype(int)


@honest()
def rolling_rank(p):
    return 0.5 - p.close.pct_change(5).rolling(250).rank(pct=True)


@honest()
def donchian(p):
    above, below = (
        p.close > p.high.rolling(55).max().shift(),
        p.close < p.low.rolling(20).min().shift(),
    )
    return above.astype(float).where(above | below).ffill()


@honest(market=closes, stop=[0.05])
def trailing_stop(close, stop):
    entries, position = (close > close.rolling(30).max().shift()).to_numpy(), []
    held, peak = 0, 0.0
    for price, entry in zip(close.to_numpy(), entries, strict=True):
        if entry and not held:
            held, peak = 1, price
        peak = max(peak, price)
        held = held and price > (1 - stop) * peak
        position.append(float(held))
    return position


@honest()
def chandelier_exit(p):
    reach = np.maximum(p.high, p.close.shift()) - np.minimum(p.low, p.close.shift())
    return (p.close > p.high.rolling(22).max() - 3 * reach.rolling(22).mean()).astype(int)


@honest()
def drawdown_switch(p):
    return (p.close / p.close.cummax() > 0.9).astype(int)


@honest()
def volatility_target(p):
    return (0.1 / (p.close.pct_change().ewm(halflife=20, min_periods=20).std() * 16)).clip(upper=2)


@honest()
def month_end_by_resampling(p):
    return trend(p.close.resample("ME").last(), 10).reindex(p.index, method="ffill")


@honest()
def month_end_by_last_row(p):
    ends = p.groupby(p.index.to_period("M")).tail(1).index
    return trend(p.close).loc[ends].reindex(p.index).ffill()


@honest()
def month_end_by_next_date(p):
    month = pd.Series(p.index.month, p.index)
    return trend(p.close).where(month != month.shift(-1)).ffill()


@honest()
def turn_of_the_month(p):
    months = p.groupby(p.index.to_period("M"))
    return ((months.cumcount(ascending=False) < 3) | (months.cumcount() < 2)).astype(int)


@honest()
def flat_over_weekends(p):
    gap = p.index.to_series().diff().shift(-1)
    return trend(p.close).where(gap == pd.Timedelta(days=1), 0)


@honest()
def week_labelled_by_its_start_then_shifted(p):
    weekly = p.close.resample("W-MON", label="left", closed="left").last().shift()
    return trend(weekly, 10).reindex(p.index, method="ffill")


@honest()
def centred_window_then_shifted(p):
    return np.sign(p.close.rolling(11, center=True).mean().shift(5).diff())


@honest()
def labels_used_once_known(p):
    outcome = p.close.pct_change(5).shift(-5)
    payoff = (np.sign(p.close.diff(10)) * outcome).shift(5).rolling(120).mean()
    return np.sign(payoff) * np.sign(p.close.diff(10))


@honest()
def refitted_each_year(p):
    returns = p.close.pct_change().fillna(0)
    lags = np.column_stack([returns.shift(lag, fill_value=0) for lag in range(3)])
    position = np.full(len(p), np.nan)
    for start in range(250, len(p), 250):
        weights = np.linalg.lstsq(lags[:start], returns.to_numpy()[1 : start + 1])[0]
        position[start : start + 250] = np.sign(lags[start : start + 250] @ weights)
    return position


@honest()
def fitted_on_the_first_half_and_traded_on_the_second(p):
    half, momentum = len(p) // 2, p.close.pct_change(20)
    return (momentum > momentum.iloc[:half].median()).astype(float).where(np.arange(len(p)) >= half)


@honest()
def filter_by_fourier_transform(p):
    from scipy.signal import fftconvolve

    returns = p.close.pct_change().fillna(0)
    return np.tanh(20 * fftconvolve(returns, 0.9 ** np.arange(40))[: len(p)])


@honest()
def scale_that_cancels(p):
    return trend(p.close / p.close.mean())


@honest()
def on_balance_volume(p):
    return trend((np.sign(p.close.diff()) * p.volume).cumsum(), 30)


@honest()
def fades_the_gap(p):
    return -np.sign(p.open - p.close.shift())


@honest()
def seeded_dither(p):
    rng = np.random.default_rng(3)
    return trend(p.close) * rng.random(len(p)) + 0.1 * rng.random(len(p))


@honest()
def changes_its_input(p):
    p["close"] = np.log(p["close"])
    del p["open"]
    return trend(p.close)


@honest()
def buy_and_hold(p):
    return np.ones(len(p))


@honest(market=basket, top=[2])
def monthly_cross_section(p, top):
    score = p.ffill().pct_change(120).where(p.notna())
    weights = (score.rank(axis=1, ascending=False) <= top) / top
    return weights.resample("ME").last().reindex(p.index, method="ffill")


@honest(market=basket)
def risk_parity(p):
    inverse = 1 / p.pct_change().rolling(60, min_periods=40).std()
    return inverse.div(inverse.sum(axis=1), axis=0)


@honest(market=basket)
def cross_sectional_zscore(p):
    returns = p.pct_change(5)
    return -returns.sub(returns.mean(axis=1), axis=0).div(returns.std(axis=1), axis=0) / 6


@honest(market=basket)
def pair_with_a_rolling_hedge(p):
    a, b = np.log(p["S0"]), np.log(p["S1"])
    hedge = a.rolling(120).cov(b) / b.rolling(120).var()
    side = -trend(a - hedge * b, 20)
    return pd.DataFrame({"S0": side, "S1": -side * hedge})
