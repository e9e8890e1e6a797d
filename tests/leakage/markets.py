"""Seeded prices with volatility that clusters, as strategies meet them."""

import numpy as np
import pandas as pd


def closes(n_bars=1500, seed=1):
    rng = np.random.default_rng(seed)
    mood = pd.Series(rng.normal(size=n_bars)).ewm(span=40, adjust=False).mean().to_numpy()
    moves = 3e-4 + 0.009 * np.exp(2 * mood.clip(-0.4, 0.4)) * rng.standard_t(6, n_bars)
    dates = pd.bdate_range("2012-01-02", periods=n_bars)
    return pd.Series(100 * np.exp(moves.cumsum()), dates, name="close")


def bars(n_bars=1500, seed=1):
    rng, close = np.random.default_rng(seed + 1000), closes(n_bars, seed)
    opens = close.shift().fillna(100) * np.exp(rng.normal(0, 0.003, n_bars))
    return pd.DataFrame(
        {
            "open": opens,
            "high": np.maximum(opens, close) * np.exp(rng.exponential(0.004, n_bars)),
            "low": np.minimum(opens, close) / np.exp(rng.exponential(0.004, n_bars)),
            "close": close,
            "volume": rng.lognormal(13, 0.4, n_bars).astype(np.int64),
        }
    )


def basket(n_bars=1500, seed=1, n_assets=6):
    """One asset lists late, one delists, and one has holidays of its own."""
    table = pd.DataFrame({f"S{i}": closes(n_bars, 100 * seed + i) for i in range(n_assets)})
    table.iloc[: n_bars // 5, 3] = np.nan
    table.iloc[4 * n_bars // 5 :, 4] = np.nan
    table.iloc[37::97, 5] = np.nan
    return table


def panel(n_bars=1500, seed=1):
    """Five assets with every field, in columns of (field, asset)."""
    assets = {name: bars(n_bars, 100 * seed + i) for i, name in enumerate(["LOW", *"BCDE"])}
    return pd.concat(assets, axis=1).swaplevel(axis=1).sort_index(axis=1)


def hourly(n_bars=1500, seed=1):
    """Seven bars a day in New York time, under the column names of a vendor's download."""
    days = pd.bdate_range("2021-01-04", periods=n_bars // 7 + 1).repeat(7)[:n_bars]
    times = days + pd.to_timedelta(10 + np.arange(n_bars) % 7, "h")
    return (
        bars(n_bars, seed).set_axis(times.tz_localize("America/New_York")).rename(columns=str.title)
    )


def array(n_bars=1500, seed=1):
    return closes(n_bars, seed).to_numpy()


def polars_bars(n_bars=1500, seed=1):
    import polars

    return polars.from_pandas(bars(n_bars, seed).reset_index(names="date"))


def with_sentiment(n_bars=1500, seed=1):
    """A survey that comes out every tenth bar."""
    table = bars(n_bars, seed)
    survey = pd.Series(np.random.default_rng(seed).normal(size=n_bars), table.index)
    return table.assign(survey=survey[9::10])
