"""The scoreboard: the forecast and the verdict, measured against what followed.

The truth comes from simulated worlds, and from the real prices that skfolio and arch bundle.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from foldwise.arrays import Bools, Floats, Seed
from foldwise.backtest import sweep
from foldwise.data.trials import InMemory, Trials
from foldwise.engine.moments import Moments
from foldwise.errors import check_choice, check_count
from foldwise.forecasting.forecast import forecast
from foldwise.overfit.bootstrap import LEVEL
from foldwise.parallel import Workers
from foldwise.results import Result, nullable
from foldwise.selection import cross_validate
from foldwise.strategies import ma_cross
from foldwise.study.experiments import MOST_RUNS, SEED, main_runs
from foldwise.study.histories import BARS_A_YEAR, NULL, History, World, generator
from foldwise.study.statistics import auc, mean, spearman
from foldwise.study.trend import PAIRS
from foldwise.study.worlds import STRESS, WORLDS
from foldwise.validation.assessment import Assessor

RUNS = 300
_PAPER_MULTIPLE = 8
_FEWEST_RUNS = 4

_BATCH = 25
MISSING = "The rows on real prices need their data: pip install skfolio arch"
_WINDOW = 5 * BARS_A_YEAR
_SHUFFLED_BARS = 10 * BARS_A_YEAR


class Scoreboard(Result):
    """How the forecast and the verdict do. ``docs/forecast.md`` defines each column."""

    table: pd.DataFrame
    """The main comparisons, a row each: ``where``, the ``measure`` and its ``value``."""
    worlds: pd.DataFrame
    """A row of scores for each simulated world."""
    markets: pd.DataFrame | None
    """Scores on real stocks and indices. None for a single world, or without their data."""
    runs: int
    seed: int
    notes: tuple[str, ...]


def scoreboard(
    world: str | World | None = None,
    *,
    runs: int = RUNS,
    rng: Seed = SEED,
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> Scoreboard:
    """Score :func:`foldwise.forecast` and the verdict in every world and on real prices.

    Each world gets ``runs`` histories, and the paper's eight times as many, for finer
    figures. Give ``world`` to score that one alone, on ``runs`` histories.

    >>> scoreboard("sharp", runs=4).worlds.index.tolist()
    ['sharp']
    """
    runs = check_count("runs", runs, least=_FEWEST_RUNS, most=MOST_RUNS // _PAPER_MULTIPLE)
    drawn = rng.integers(2**32) if isinstance(rng, np.random.Generator) else rng
    seed, workers = check_count("rng", drawn, least=0), Workers(n_jobs, scheduler)
    rows = {}
    for name, chosen in _worlds(world).items():
        count = runs * _PAPER_MULTIPLE if world is None and name == "paper" else runs
        judged = judged_runs(chosen, count, seed, workers, f"World {name}")
        rows[name] = scores(chosen, seed, judged)
    worlds = pd.DataFrame(list(rows.values()), index=list(rows))
    table = [(name, *item) for name, row in worlds.iterrows() for item in _comparisons(name, row)]
    real, prices = None, real_prices() if world is None else None
    if prices is not None:
        real = next_year_scores(prices, max(runs // 4, 1), workers)
        passes, pooled = (
            shuffled_pass_rate(prices["indices"][0], runs, seed, workers),
            real.loc["all"],
        )
        table += [
            ("shuffled S&P 500", "false_passes", passes),
            ("real prices", "rmse over stitched", pooled["rmse"] / pooled["stitched_rmse"]),
            ("real prices", "realised covered", pooled["covered"]),
        ]
    return Scoreboard(
        table=pd.DataFrame(table, columns=["where", "measure", "value"]).dropna(ignore_index=True),
        worlds=_without_nan(worlds),
        markets=None if real is None else _without_nan(real),
        runs=runs,
        seed=seed,
        notes=(MISSING,) if world is None and prices is None else (),
    )


def _comparisons(name: str, row: pd.Series) -> Iterator[tuple[str, float]]:
    if name == "paper":
        yield from row[["regret", "spearman", "auc", "rmse", "edges_found"]].items()
    if row["no_edge_runs"] < row["runs"]:
        yield "regret over classic", row["regret"] - row["classic_regret"]
        yield "rmse over CPCV's", row["rmse"] / row["cpcv_rmse"]
        yield "covered", row["covered"]
    yield "false_passes", row["false_passes"]


def _worlds(world: str | World | None) -> Mapping[str, World]:
    every = {**WORLDS, **STRESS}
    if isinstance(world, World):
        return {type(world).__name__: world}
    return every if world is None else {world: every[check_choice("world", world, every)]}


def _without_nan(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: nullable(table[name]) for name in table.select_dtypes(float)})


def judged_runs(world: World, runs: int, seed: int, workers: Workers, label: str) -> pd.DataFrame:
    """A row for each run: what the verdict said, and the truth about its pick."""
    batches = [range(start, min(start + _BATCH, runs)) for start in range(0, runs, _BATCH)]
    rows = workers.map(_judged_batch, (world, seed), batches, label=label)
    return pd.DataFrame([row for batch in rows for row in batch])


def scores(world: World, seed: int, judged: pd.DataFrame) -> dict[str, float]:
    """A world's row of the scoreboard. The classic procedures see the very same histories."""
    classic = main_runs(world, runs=len(judged), seed=seed)
    regrets = classic.groupby("procedure")["regret"].mean()
    cpcv = classic[classic["procedure"] == "cpcv"]
    truth, forecast = judged["truth"].to_numpy(), judged["mean"].to_numpy()
    null, rejected = judged["null"].to_numpy(), judged["pvalue"].to_numpy() <= LEVEL
    passed = judged["passed"].to_numpy()
    return {
        "runs": len(judged),
        "regret": judged["regret"].mean(),
        "classic_regret": regrets[["rolling", "anchored"]].min(),
        "rmse": root_mean_square(forecast - truth),
        "cpcv_rmse": root_mean_square(cpcv["oos_sharpe"] - cpcv["forward_sharpe"]),
        "bias": mean(forecast - truth),
        "spearman": spearman(forecast, truth),
        "auc": auc(-judged["p_loss"].to_numpy(), truth >= 0),
        "covered": judged["covered"].mean(),
        "edges_found": mean(rejected[~null]),
        "power": _power(judged["pvalue"].to_numpy(), null),
        "edges_passed": mean(passed[~null]),
        "no_edge_runs": int(null.sum()),
        "false_alarms": mean(rejected[null]),
        "false_passes": mean(passed[null]),
    }


def root_mean_square(errors: Any) -> float:
    return float(np.sqrt(pd.Series(errors, dtype="Float64").pow(2).mean()))


def _power(pvalues: Floats, null: Bools) -> float:
    """The real edges found at the threshold that lets through 5% of the runs with none."""
    if not null.any():
        return np.nan
    return mean(pvalues[~null] < np.quantile(pvalues[null], LEVEL))


def _judged_batch(shared: tuple[World, int], runs: range) -> list[dict[str, Any]]:
    world, seed = shared
    histories = world.histories(len(runs), seed=seed, start=runs.start)
    # The matrices are small, and BLAS threads would only get in the workers' way.
    with threadpool_limits(1):
        return [_judged(*drawn, run) for run, drawn in zip(runs, histories, strict=True)]


def _judged(regime: str, history: History, run: int) -> dict[str, Any]:
    verdict = Assessor(history.trials, rng=run).assess()
    expected, truth = verdict.forecast, history.forward[verdict.forecast.holding.lead]
    return {
        # Costs can leave a run of any regime with nothing to find.
        "null": regime == NULL or history.forward.max() <= 0,
        "truth": truth,
        "regret": history.forward.max() - truth,
        "mean": expected.mean,
        "p_loss": expected.p_loss,
        "covered": expected.low <= truth <= expected.high,
        "pvalue": verdict.edge_test.pvalue,
        "passed": verdict.verdict == "pass",
    }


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
    windows = {
        kind: pd.concat(workers.map(_windows, most, series, label=f"Real {kind}"))
        for kind, series in prices.items()
    }
    windows["all"] = pd.concat(windows.values())
    return pd.DataFrame([_summary(rows) for rows in windows.values()], index=list(windows))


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
    expected, classic = forecast(seen), cross_validate(seen)
    return {
        "forecast": expected.mean,
        "realised": realised[expected.holding.lead],
        "covered": expected.realised_low
        <= realised[expected.holding.lead]
        <= expected.realised_high,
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
