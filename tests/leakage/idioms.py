"""Leaking and honest strategies in many idioms: arrays, Polars, panels and intraday bars.

Model-written and model-labelled.
"""

import numpy as np
import pandas as pd

from tests.leakage.catalogue import Catalogue
from tests.leakage.markets import (
    array,
    basket,
    closes,
    hourly,
    panel,
    polars_bars,
    with_sentiment,
)

LEAKING, HONEST = Catalogue(), Catalogue()
leaking, honest = LEAKING.add, HONEST.add
VIX = closes(9000, 77)


def hold(entries, bars):
    return entries.astype(float).rolling(bars, min_periods=1).max()


@leaking()
def swing_lows(df):
    low = df.low
    return hold((low < low.shift(1)) & (low < low.shift(2)) & (low < low.shift(-1)), 5)


@leaking(market=array)
def peaks_and_troughs(px):
    from scipy.signal import argrelextrema

    marks = np.full(len(px), np.nan)
    marks[argrelextrema(px, np.less, order=10)] = 1
    marks[argrelextrema(px, np.greater, order=10)] = -1
    return pd.Series(marks).ffill().to_numpy()


@leaking(market=array)
def rolled_the_wrong_way(px):
    return np.where(np.roll(px, -3) > px, 1.0, 0.0)


@leaking(market=array)
def keeps_the_slow_frequencies(px):
    spectrum = np.fft.rfft(np.log(px))
    spectrum[30:] = 0
    return np.sign(np.diff(np.fft.irfft(spectrum, len(px)), prepend=np.nan))


@leaking()
def ichimoku_lagging_span(df):
    base = (df.high.rolling(26).max() + df.low.rolling(26).min()) / 2
    return ((df.close > base) & (df.close.shift(-26) > df.close)).astype(int)


@leaking()
def winsorised_on_everything(df):
    returns = df.close.pct_change()
    clipped = returns.clip(returns.quantile(0.01), returns.quantile(0.99))
    return np.sign(clipped.rolling(20).sum())


@leaking()
def best_weekdays(df):
    tomorrow = df.close.pct_change().shift(-1)
    return (tomorrow.groupby(df.index.day_of_week).transform("mean") > 0).astype(int)


@leaking()
def regimes_by_clustering(df):
    from scipy.cluster.vq import kmeans2

    risk = df.close.pct_change().rolling(20).std().fillna(0.01).to_numpy()
    centres, regime = kmeans2(risk, np.array([0.008, 0.016]), minit="matrix")
    return regime == centres.argmin()


@leaking()
def trades_its_own_training_data(df):
    returns, split = df.close.pct_change().fillna(0), int(0.3 * len(df))
    lags = np.column_stack([returns.rolling(w, min_periods=1).sum() for w in (1, 5, 20)])
    return np.sign(lags @ np.linalg.lstsq(lags[:split], returns.iloc[1 : split + 1])[0])


@leaking()
def refit_with_unripe_labels(df):
    momentum, outcome = df.close.pct_change(10), df.close.pct_change(20).shift(-20)
    return np.sign(momentum.rolling(250).cov(outcome) * momentum)


@leaking()
def refit_one_row_too_late(df):
    returns, position = df.close.pct_change().fillna(0).to_numpy(), np.zeros(len(df))
    for start in range(100, len(df) - 1, 50):
        slope = returns[start - 100 : start + 1] @ returns[start - 99 : start + 2]
        position[start : start + 50] = np.tanh(300 * slope) * np.sign(returns[start : start + 50])
    return position


@leaking()
def limit_order_known_to_fill(df):
    return (df.low.shift(-1) < 0.975 * df.close).astype(int)


@leaking()
def skips_losing_trades(df):
    long = df.close > df.close.rolling(40).mean()
    trade = (long != long.shift()).cumsum()
    return long & (df.close.pct_change().shift(-1).groupby(trade).transform("sum") > -0.03)


@leaking()
def peeks_only_lately(df):
    signal = np.sign(df.close.diff(30))
    return signal.where(np.arange(len(df)) < 0.9 * len(df), signal.shift(-1))


@leaking()
def peeks_a_week_ahead_each_quarter(df):
    quarter = df.index.to_series().dt.quarter
    return np.sign(df.close.diff(3)).mask(quarter != quarter.shift(), -np.sign(df.close.diff(-5)))


@leaking()
def small_tilt_from_tomorrow(df):
    return np.sign(df.close.diff(20)) + 0.01 * df.close.pct_change().shift(-1).fillna(0)


@leaking()
def volume_over_its_overall_mean(df):
    return hold((df.volume > 2 * df.volume.mean()) & (df.close > df.open), 10)


@leaking()
def buys_near_the_all_time_high(df):
    return (df.close > 0.8 * df.high.max()).astype(int)


@leaking()
def scaled_to_the_realised_risk(df):
    signal = np.sign(df.close.diff(60))
    return signal * 0.006 / (signal.shift() * df.close.pct_change()).std()


@leaking()
def yearly_zscore(df):
    year = df.close.groupby(df.index.year)
    return -np.sign(df.close - year.transform("mean"))


@leaking()
def outside_series_a_day_early(df):
    return np.where(VIX.reindex(df.index).diff().shift(-1) < 0, 1, -1)


@leaking()
def outside_series_normalised_on_everything(df):
    fear = VIX.reindex(df.index)
    return (fear < fear.mean()) & (df.close.diff(20) > 0)


@leaking(market=with_sentiment)
def survey_interpolated(df):
    return np.sign(df.survey.interpolate())


@leaking(market=hourly)
def days_vwap(df):
    day = df.index.date
    turnover = (df.Close * df.Volume).groupby(day).transform("sum")
    return np.sign(turnover / df.Volume.groupby(day).transform("sum") - df.Close)


@leaking(market=hourly)
def daily_filter_without_a_shift(df):
    daily = df.Close.resample("D").last().dropna()
    return (daily > daily.rolling(10).mean()).reindex(df.index, method="ffill")


@leaking(market=polars_bars)
def polars_global_mean(df):
    return (df["close"] < df["close"].mean()).cast(float)


@leaking(market=panel)
def most_liquid_over_the_whole_sample(df):
    liquid = (df["close"] * df["volume"]).mean().nlargest(2).index
    return (df["close"][liquid].pct_change(20) > 0) / 2


@leaking(market=panel)
def minimum_variance_from_everything(df):
    weights = np.linalg.solve(df["close"].pct_change().cov(), np.ones(5))
    return df["close"] * 0 + weights / weights.sum()


@leaking(market=panel)
def pair_with_one_hedge_ratio(df):
    a, b = np.log(df["close"]["B"]), np.log(df["close"]["C"])
    spread = a - a.cov(b) / b.var() * b
    side = np.sign(spread.rolling(20).mean() - spread)
    return pd.DataFrame({"B": side, "C": -side})


@leaking(market=panel)
def one_feed_is_a_day_early(df):
    close = df["close"].assign(D=df["close"]["D"].shift(-1))
    return (close.pct_change(60).rank(axis=1) > 3) / 2


@leaking(market=panel)
def one_asset_peeks_rarely(df):
    weights = -np.sign(df["close"].diff(4)) / 5
    rare = np.random.default_rng(9).random(len(df)) < 0.01
    weights["C"] = weights["C"].mask(rare, np.sign(df["close"]["C"].diff().shift(-1)) / 5)
    return weights


@leaking(market=basket)
def sells_before_delisting(df):
    return (df.ffill(limit=2).shift(-5).notna() & df.notna()) / 6


@leaking(window=list(range(10, 130, 10)), kind=["simple", "exponential", "median"])
def one_kind_at_long_windows(df, window, kind):
    centred = kind == "median" and window >= 110
    line = (
        df.close.ewm(span=window)
        if kind == "exponential"
        else df.close.rolling(window, center=centred)
    )
    return np.sign(df.close - line.mean())


@leaking(window=[5, 10, 20], skip=[0, 1, 2])
def rare_leak_in_one_cell(df, window, skip):
    signal = np.sign(df.close.diff(window).shift(skip))
    rare = (np.arange(len(df)) % 97 == 11) & (window == 10) & (skip == 1)
    return signal.mask(rare, np.sign(df.close.diff().shift(-1)))


@honest()
def swing_lows_once_confirmed(df):
    low = df.low
    return hold(((low < low.shift(1)) & (low < low.shift(-1))).shift(1, fill_value=False), 5)


@honest()
def ichimoku_cloud(df):
    def middle(bars):
        return (df.high.rolling(bars).max() + df.low.rolling(bars).min()) / 2

    return np.sign(df.close - np.maximum((middle(9) + middle(26)) / 2, middle(52)).shift(26))


@honest()
def supertrend(df):
    band = 3 * (df.high - df.low).ewm(span=10).mean().to_numpy()
    side, stop, sides = 1, -np.inf, []
    for close, width in zip(df.close.to_numpy(), band, strict=True):
        if side * (close - stop) < 0:
            side, stop = -side, close + side * width
        stop = side * max(side * stop, side * close - width)
        sides.append(side)
    return sides


@honest(market=array)
def kalman_level(px):
    level, doubt, position = px[0], 1.0, np.zeros(len(px))
    for i, price in enumerate(px):
        gain = (doubt + 0.01) / (doubt + 1.01)
        position[i] = np.tanh(price - level)
        level, doubt = level + gain * (price - level), (1 - gain) * (doubt + 0.01)
    return position


@honest(market=array)
def causal_butterworth(px):
    from scipy.signal import butter, lfilter

    return np.sign(px - px[0] - lfilter(*butter(2, 0.05), px - px[0]))


@honest(market=array)
def running_sums_about_the_overall_mean(px):
    sums = np.cumsum(np.r_[0, px - px.mean()])
    return np.r_[np.full(19, np.nan), px[19:] / ((sums[20:] - sums[:-20]) / 20 + px.mean()) - 1]


@honest()
def weekdays_learned_so_far(df):
    tomorrow = df.close.pct_change().shift(-1)
    return np.sign(tomorrow.groupby(df.index.day_of_week).transform(lambda x: x.shift().cumsum()))


@honest()
def equity_curve_filter(df):
    signal = np.sign(df.close.diff(20))
    equity = (signal.shift() * df.close.pct_change()).cumsum()
    return signal.where(equity > equity.rolling(50).mean(), 0)


@honest()
def best_window_so_far(df):
    signals = pd.DataFrame({w: np.sign(df.close.diff(w)) for w in (5, 20, 60)}).fillna(0)
    profits = signals.shift().mul(df.close.pct_change(), axis=0).fillna(0).cumsum()
    return signals.to_numpy()[np.arange(len(df)), profits.to_numpy().argmax(axis=1)]


@honest()
def last_years_statistics(df):
    yearly = df.close.groupby(df.index.year).mean().shift()
    return np.sign(df.close - df.index.year.map(yearly).to_numpy())


@honest()
def closes_out_at_the_end(df):
    position = np.sign(df.close.diff(40))
    position.iloc[-1] = 0
    return position


@honest()
def stops_where_labels_end(df):
    table = pd.DataFrame({"x": df.close.diff(10), "y": df.close.diff(-5)}).dropna()
    return np.sign(table.x).reindex(df.index)


@honest()
def seeded_forest(df):
    from sklearn.tree import DecisionTreeClassifier

    lags = np.column_stack([df.close.pct_change(w).fillna(0) for w in (1, 5)])
    model = DecisionTreeClassifier(max_depth=3, random_state=0)
    model.fit(lags[:200], df.close.diff().iloc[1:201] > 0)
    return np.where(np.arange(len(df)) >= 200, model.predict(lags), np.nan)


@honest()
def outside_series_lagged(df):
    fear = VIX.reindex(df.index, method="ffill").shift()
    return (fear < fear.rolling(20).mean()) & (df.close.diff(20) > 0)


@honest()
def outside_series_at_month_ends(df):
    month = df.index.to_series().dt.month
    return np.sign(VIX.reindex(df.index).diff(20)).where(month != month.shift(-1)).ffill()


@honest()
def outside_series_on_weeknights(df):
    overnight = df.index.to_series().diff().shift(-1) == pd.Timedelta(days=1)
    return np.sign(VIX.reindex(df.index).diff(5)).where(overnight, 0)


@honest(market=with_sentiment)
def survey_carried_forward(df):
    return np.sign(df.survey.ffill())


@honest(market=hourly)
def running_vwap(df):
    day = df.index.date
    return np.sign(
        (df.Close * df.Volume).groupby(day).cumsum() / df.Volume.groupby(day).cumsum() - df.Close
    )


@honest(market=hourly)
def opening_range_flat_overnight(df):
    day = df.groupby(df.index.date)
    breakout = df.Close > day.High.transform("first")
    return breakout & (day.cumcount(ascending=False) > 0)


@honest(market=hourly)
def yesterdays_pivot(df):
    daily = df.resample("D").agg({"High": "max", "Low": "min", "Close": "last"}).dropna()
    return np.sign(df.Close - daily.mean(axis=1).shift().reindex(df.index, method="ffill"))


@honest(market=polars_bars)
def polars_cross(df):
    return (df["close"].ewm_mean(span=10) > df["close"].rolling_mean(50)).cast(float)


@honest(market=panel)
def most_liquid_last_quarter(df):
    turnover = (df["close"] * df["volume"]).rolling(63).mean()
    return (turnover.rank(axis=1, ascending=False) <= 2) * (df["close"].pct_change(20) > 0) / 2


@honest(market=panel)
def minimum_variance_each_half_year(df):
    returns, weights = df["close"].pct_change(), df["close"] * np.nan
    for bar in range(126, len(df), 126):
        solved = np.linalg.solve(returns.iloc[bar - 125 : bar + 1].cov(), np.ones(5))
        weights.iloc[bar] = solved / solved.sum()
    return weights.ffill()


@honest(market=basket)
def equal_weight_of_whatever_is_listed(df):
    return df.notna().div(df.notna().sum(axis=1), axis=0)


@honest(market=basket)
def stacked_and_grouped(df):
    stacked = df.stack().dropna()
    momentum = stacked.groupby(level=1).pct_change(30)
    return (momentum - momentum.groupby(level=0).transform("mean")).unstack().reindex(df.index)


@honest(market=basket)
def common_history_only(df):
    return np.sign(df.dropna().diff(10)).reindex(df.index) / 6
