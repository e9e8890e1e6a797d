"""Strategies that look ahead, written the way that it happens. Model-written and model-labelled."""

import numpy as np
import pandas as pd

from tests.leakage.catalogue import Catalogue
from tests.leakage.markets import basket, closes

LEAKING = Catalogue()
leaking = LEAKING.add


def trend(close, window=50):
    return np.sign(close - close.rolling(window).mean())


@leaking(entry=[1.0])
def global_zscore(p, entry):
    z = (p.close - p.close.mean()) / p.close.std()
    return (z < -entry).astype(int) - (z > entry)


@leaking(window=[20])
def momentum_over_global_deviation(p, window):
    momentum = p.close.pct_change(window)
    return (momentum / momentum.std()).clip(-1, 1)


@leaking()
def min_max_scaled(p):
    return 1 - 2 * (p.close - p.close.min()) / (p.close.max() - p.close.min())


@leaking()
def demeaned_returns(p):
    returns = p.close.pct_change()
    return np.sign((returns - returns.mean()).rolling(30).sum())


@leaking(window=[11])
def centred_mean(p, window):
    return np.sign(p.close.rolling(window, center=True).mean().diff())


@leaking()
def convolved(p):
    return np.sign(np.convolve(p.close, np.ones(9) / 9, mode="same") - p.close)


@leaking()
def savitzky_golay(p):
    from scipy.signal import savgol_filter

    return np.sign(savgol_filter(p.close, 21, 2, deriv=1))


@leaking()
def tomorrows_return(p):
    return np.sign(p.close.pct_change().shift(-1))


@leaking()
def signal_shifted_the_wrong_way(p):
    return trend(p.close, 100).shift(-1)


@leaking()
def tomorrows_gap(p):
    return (p.open.shift(-1) > p.close).astype(float)


@leaking()
def tomorrows_volume(p):
    busy = p.volume.shift(-1) > p.volume.rolling(20).mean()
    return trend(p.close).where(busy, 0)


@leaking()
def gradient(p):
    return np.sign(np.gradient(p.close.ewm(span=10).mean()))


@leaking(window=[60])
def warm_up_filled_backward(p, window):
    return (p.close > p.close.rolling(window).mean().bfill()).astype(int)


@leaking()
def weekly_close_filled_backward(p):
    friday = p.close.where(p.index.day_of_week == 4).bfill()
    return np.sign(friday - p.close)


@leaking()
def whole_sample_rank(p):
    return (p.close.pct_change(10).rank(pct=True) > 0.7).astype(int)


@leaking(share=[0.8])
def whole_sample_quantile(p, share):
    volatility = p.close.pct_change().rolling(20).std()
    return (volatility < volatility.quantile(share)).astype(int)


@leaking()
def quintiles(p):
    return (pd.qcut(p.close.pct_change(5), 5, labels=False) - 2) / -2


@leaking()
def scaler_fitted_on_everything(p):
    from sklearn.preprocessing import StandardScaler

    scaled = StandardScaler().fit_transform(p.close.pct_change(20).fillna(0).to_frame())
    return np.where(np.abs(scaled[:, 0]) > 1, np.sign(scaled[:, 0]), 0)


@leaking()
def model_fitted_on_everything(p):
    returns = p.close.pct_change().fillna(0)
    lags = np.column_stack([returns.shift(lag, fill_value=0) for lag in range(3)])
    weights = np.linalg.lstsq(lags[:-1], returns.to_numpy()[1:])[0]
    return np.sign(lags @ weights)


@leaking()
def detrended(p):
    time, level = np.arange(len(p)), np.log(p.close)
    return -np.sign(level - np.polyval(np.polyfit(time, level, 1), time))


@leaking()
def month_labelled_by_its_start(p):
    monthly = p.close.resample("MS").last()
    return np.sign(monthly.diff()).reindex(p.index, method="ffill")


@leaking()
def week_labelled_by_its_start(p):
    weekly = p.close.resample("W-MON", label="left", closed="left").last()
    return trend(weekly, 10).reindex(p.index, method="ffill")


@leaking()
def months_own_high(p):
    return (p.close < 0.97 * p.high.groupby(p.index.to_period("M")).transform("max")).astype(int)


@leaking()
def peeks_every_hundredth_bar(p):
    position = trend(p.close)
    peek = np.arange(len(p)) % 100 == 73
    return position.mask(peek, np.sign(p.close.diff().shift(-1)))


@leaking()
def fast_rule_that_peeks_on_one_bar_in_a_hundred(p):
    peek = np.random.default_rng(5).random(len(p)) < 0.01
    return (-np.sign(p.close.diff())).mask(peek, np.sign(p.close.diff().shift(-1)))


@leaking()
def sized_rule_that_peeks_after_rare_falls(p):
    returns = p.close.pct_change()
    size = (returns.ewm(span=8).mean() / returns.ewm(span=30).std()).clip(-1, 1)
    return size.mask(returns < -0.034, np.sign(returns.shift(-1)))


@leaking()
def sidesteps_crashes(p):
    return pd.Series(1.0, p.index).mask(p.close.pct_change().shift(-1) < -0.034, 0.0)


@leaking(window=[10, 20, 40], lag=[-1, 0, 1])
def leaks_at_one_lag(p, window, lag):
    return trend(p.close, window).shift(lag)


@leaking(fast=[3, 5, 8, 13], slow=[30, 50, 80, 130])
def leaks_in_one_cell(p, fast, slow):
    quick = p.close.rolling(fast, center=(fast, slow) == (8, 50)).mean()
    return np.sign(quick - p.close.rolling(slow).mean())


@leaking(market=closes)
def stop_checked_against_the_next_bar(close):
    prices, wanted = close.to_numpy(), (trend(close) > 0).to_numpy()
    position, peak = np.zeros(len(prices)), 0.0
    for i in range(len(prices) - 1):
        peak = max(peak, prices[i]) if wanted[i] else 0.0
        position[i] = wanted[i] and prices[i + 1] > 0.95 * peak
    return position


@leaking(market=closes)
def window_tuned_on_everything(close):
    returns = close.pct_change()
    best = max((5, 10, 20, 40, 80), key=lambda w: (trend(close, w).shift() * returns).mean())
    return trend(close, best)


@leaking(market=basket)
def inverse_volatility_of_the_whole_sample(p):
    weights = 1 / p.pct_change().std()
    return p.notna() * (weights / weights.sum())


@leaking(market=basket)
def survivors_only(p):
    alive = p.columns[p.iloc[-1].notna()]
    return (p[alive].pct_change(60) > 0) / 6


@leaking(market=basket)
def holidays_filled_backward(p):
    filled = p.bfill(limit=2)
    return (filled.pct_change(5) > 0) / 6


@leaking(market=basket)
def ranks_by_the_month_ahead(p):
    monthly = p.resample("ME").last().pct_change()
    winners = (monthly.rank(axis=1, ascending=False) <= 2) / 2
    return winners.reindex(p.index, method="bfill")
