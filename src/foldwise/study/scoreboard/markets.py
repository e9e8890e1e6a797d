"""Score the forecast and the verdict on the real prices that skfolio and arch bundle."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from foldwise.backtest import sweep
from foldwise.data.trials import InMemory, Trials
from foldwise.engine.moments import Moments
from foldwise.forecasting.forecast import forecast
from foldwise.parallel import Workers
from foldwise.selection import cross_validate
from foldwise.strategies import ma_cross
from foldwise.study.scoreboard.simulated import root_mean_square
from foldwise.study.statistics import spearman
from foldwise.study.worlds.base import BARS_A_YEAR, generator
from foldwise.study.worlds.trend import PAIRS
from foldwise.validation.assessment import Assessor

MISSING = "The rows on real prices need their data: pip install skfolio arch"
_WINDOW = 5 * BARS_A_YEAR
_SHUFFLED_BARS = 10 * BARS_A_YEAR


def real_prices() -> dict[str, list[pd.Series]] | None:
    """Daily closes by kind of market, the S&P 500 first among the indices. None if absent."""
    if not (find_spec("skfolio") and find_spec("arch")):
        return None
    datasets = import_module("skfolio.datasets")
    nasdaq = import_module("arch.data.nasdaq").load()["Adj Close"]
    return {
        "stocks": [closes for _, closes in datasets.load_sp500_dataset().items()],
        "indices": [datasets.load_sp500_index().iloc[:, 0], nasdaq],
    }


def next_year_scores(
    prices: Mapping[str, list[pd.Series]], most: int, workers: Workers
) -> pd.DataFrame:
    """Forecasts from five years of a moving-average grid, against the year that followed.

    Each market gives its latest ``most`` windows, a year apart. No two share a scored bar.
    """
    found = {
        kind: pd.concat(workers.map(_windows, most, series, label=f"Real {kind}"))
        for kind, series in prices.items()
    }
    found["all"] = pd.concat(found.values())
    return pd.DataFrame([_summary(rows) for rows in found.values()], index=list(found))


def shuffled_pass_rate(closes: pd.Series, runs: int, seed: int, workers: Workers) -> float:
    """How often a long/flat grid passes on ten years of shuffled returns, whose drift remains."""
    shared = closes.pct_change().dropna().to_numpy(), seed
    return float(
        np.mean(list(workers.map(_passes_shuffled, shared, range(runs), label="Shuffles")))
    )


def _passes_shuffled(shared: tuple[Any, int], run: int) -> bool:
    returns, seed = shared
    shuffled = generator(seed, run).permutation(returns)[: _SHUFFLED_BARS + max(PAIRS["slow"])]
    grid = {**PAIRS, "long_only": [True]}
    trials = sweep(
        pd.Series(np.cumprod(1 + shuffled)), ma_cross, grid, periods_per_year=BARS_A_YEAR
    )
    with threadpool_limits(1):
        return Assessor(trials, rng=run).assess().verdict == "pass"


def _windows(most: int, closes: pd.Series) -> pd.DataFrame:
    trials = sweep(closes.rename("close"), ma_cross, PAIRS)
    ends = range(trials.n_bars - BARS_A_YEAR, _WINDOW - 1, -BARS_A_YEAR)[:most]
    with threadpool_limits(1):
        return pd.DataFrame([_window(trials, end) for end in ends])


def _window(trials: Trials, end: int) -> dict[str, float]:
    past = slice(end - _WINDOW, end)
    source = InMemory(trials.values[past])
    seen = replace(trials, index=trials.index[past], source=source, book=None, buy_and_hold=None)
    realised = Moments.of(trials.values[end : end + BARS_A_YEAR]).sharpe * np.sqrt(BARS_A_YEAR)
    found, classic = forecast(seen), cross_validate(seen)
    return {
        "forecast": found.mean,
        "realised": realised[found.holding.lead],
        "covered": found.realised_low <= realised[found.holding.lead] <= found.realised_high,
        "stitched": classic.diagnostics.oos_sharpe,
        "classic_realised": realised[trials.grid.labels.get_loc(classic.deploy)],
    }


def _summary(rows: pd.DataFrame) -> dict[str, float]:
    return {
        "windows": len(rows),
        "rmse": root_mean_square(rows["forecast"] - rows["realised"]),
        "stitched_rmse": root_mean_square(rows["stitched"] - rows["classic_realised"]),
        "zero_rmse": root_mean_square(rows["realised"]),
        "spearman": spearman(rows["forecast"].to_numpy(), rows["realised"].to_numpy()),
        "covered": rows["covered"].mean(),
        "realised": rows["realised"].mean(),
        "classic_realised": rows["classic_realised"].mean(),
    }
