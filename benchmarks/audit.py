"""The leak audit, the ledger and walk-forward with callbacks."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import foldwise as fw
from benchmarks.harness import Case, Peer, dates
from foldwise.data.grid import Grid
from foldwise.ledger import Attempt, record

# Bars, and values of each of two parameters.
SHAPES = {
    "small": (500, 3),
    "usual": (5_000, 35),
    "large": (50_000, 110),
    "huge": (2_000_000, 1_000),
}


def cases(size, rng):
    n_bars, side = SHAPES[size]
    returns = pd.Series(rng.normal(0, 0.7 / np.sqrt(n_bars), n_bars), dates(n_bars))
    prices = 100 * (1 + returns).cumprod()
    grid = {"fast": range(2, 2 + side), "slow": range(2 + side, 2 + 2 * side)}
    shape = f"{n_bars:,} x {side**2:,}"
    yield Case(
        "audit, built-in",
        shape,
        lambda: fw.audit(prices, fw.strategies.ma_cross, grid),
        most_seconds=0.5 if size == "usual" else None,
    )
    yield Case("audit, pandas function", shape, lambda: fw.audit(prices, cross, grid))
    yield Case("ledger, three looks", shape, lambda: three_looks(prices, grid))
    if size != "huge":
        train, test = n_bars // 4, n_bars // 20
        scheme = fw.Anchored(train=train, test=test)
        yield Case(
            "walk_forward, checked",
            f"{n_bars:,} bars, 15 folds",
            lambda: fw.walk_forward(returns, fit, signal, scheme, cost_bps=0).oos,
            Peer("a loop with no check", lambda: loop(returns, train, test), np.allclose),
        )


def cross(prices, fast, slow):
    return np.sign(prices.rolling(fast).mean() - prices.rolling(slow).mean())


def three_looks(prices, grid):
    labels = pd.MultiIndex.from_product(grid.values(), names=list(grid))
    with tempfile.TemporaryDirectory() as folder:
        for step in (3, 2, 1):
            attempt = Attempt(prices.to_frame(), cross, Grid(labels[::step]))
            found = record(Path(folder, "looks.jsonl"), attempt)
    return found


def signal(returns, params):
    return cross((1 + returns).cumprod(), **params).fillna(0)


def fit(returns):
    choices = [{"fast": fast, "slow": slow} for fast in (5, 10, 20) for slow in (30, 60, 90)]
    return max(choices, key=lambda params: (signal(returns, params).shift() * returns).mean())


def loop(returns, train, test):
    pieces = []
    for start in range(train, len(returns), test):
        history = returns.iloc[: start + test]
        pieces.append((signal(history, fit(returns.iloc[:start])).shift() * history).iloc[start:])
    return pd.concat(pieces)
