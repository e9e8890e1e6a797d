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
