"""Made-up markets, and a trading loop too plain to be wrong."""

import numpy as np
import pandas as pd


def days(count):
    return pd.bdate_range("2020-01-01", periods=count)


def series(*closes):
    return pd.Series(closes, days(len(closes)), dtype=float)


def walk(n_bars=300, seed=0, assets=None):
    """Closes: a Series, or a frame with a column for each of ``assets``."""
    steps = np.random.default_rng(seed).normal(0, 0.01, (n_bars, len(assets or "a")))
    closes = pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), days(n_bars), list(assets or "a"))
    return closes if assets else closes["a"]


def ragged(n_bars=120, seed=0):
    """Closes with holidays, a late listing, a suspension and a delisting. ``a`` always trades."""
    closes = walk(n_bars, seed, "abcd")
    holidays = np.random.default_rng(seed).random(closes.shape) < [0, 0.15, 0.05, 0.05]
    closes = closes.mask(holidays)
    closes.iloc[: n_bars // 4, 2] = np.nan
    closes.iloc[n_bars // 3 : n_bars // 2, 1] = np.nan
    closes.iloc[3 * n_bars // 4 :, 3] = np.nan
    return closes


def with_opens(closes, seed=0):
    opens = closes * np.exp(np.random.default_rng(seed).normal(0, 0.005, closes.shape))
    return pd.concat({"open": opens, "close": closes}, axis=1)


def cross(prices, fast, slow):
    return np.sign(prices.rolling(fast).mean() - prices.rolling(slow).mean())


def hold(prices, size=1.0):
    return np.full(len(prices), size)


def trade(closes, positions, opens=None, cost_bps=0, borrow_bps=0, delay=0, members=None):
    """One asset's returns, trades and holdings, from a queue of orders, a bar at a time."""
    closes, positions, rows = list(closes), list(positions), []
    members = [True] * len(closes) if members is None else list(members)
    final = max(bar for bar, close in enumerate(closes) if not np.isnan(close))
    queue, held, previous = [0.0] * (delay + 1), 0.0, None
    for bar, close in enumerate(closes):
        old, earned, trades = held, 0.0, not np.isnan(close)
        if bar > final:
            held = 0.0
        elif trades or opens is None:
            held = queue[-1 - delay]
        if trades and previous is not None:
            price = previous if opens is None else opens.iloc[bar]
            earned = (old * (price - previous) + held * (close - price)) / previous
        earned -= cost_bps / 1e4 * abs(held - old) + borrow_bps / 1e4 / 252 * max(-held, 0)
        rows.append((earned, abs(held - old), held))
        if trades:
            queue.append(positions[bar] if members[bar] and not np.isnan(positions[bar]) else 0.0)
            previous = close
    return np.array(rows).T
