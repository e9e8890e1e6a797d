"""``forecast``, ``edge_test`` and the verdict that joins them. No other tool has these."""

import numpy as np

import foldwise as fw
from benchmarks.harness import Case, returns_table
from foldwise.validation.assessment import Assessor

MOST_MEGABYTES = 2_000


def cases(size, rng):
    yield from {"small": small, "usual": usual, "large": large, "huge": huge}[size](rng)


def small(rng):
    two = returns_table(rng, 756, 31)
    forms = {"1 parameter": two.set_axis(range(31), axis=1), "2 parameters": two}
    for name, table in forms.items():
        shape = f"756 x 31, {name}"
        yield Case("forecast", shape, lambda t=table: fw.forecast(t), most_seconds=0.01)
        yield Case("edge_test", shape, lambda t=table: fw.edge_test(t), most_seconds=0.1)


def usual(rng):
    table = returns_table(rng, 5_000, 1_000)
    yield both(table, most_seconds=3)
    market = table.mean(axis=1)
    yield Case(
        "verdict", "5,000 x 1,000, benchmark", lambda: Assessor(table, benchmark=market).assess()
    )


def large(rng):
    for n_bars, n_columns in [(50_000, 1_000), (5_000, 10_000)]:
        yield both(returns_table(rng, n_bars, n_columns), most_seconds=30)


def huge(rng):
    for n_bars, side, periods in [(5_000, 1_000, 252), (2_000_000, 32, 98_280)]:
        closes = 100 * np.exp(np.cumsum(rng.normal(0, 0.16 / np.sqrt(periods), n_bars)))
        grid = {"fast": range(1, side + 1), "slow": range(side + 1, 2 * side + 1)}
        trials = fw.sweep(closes, fw.strategies.ma_cross, grid, periods_per_year=periods)
        shape = f"{n_bars:,} x {side**2:,}, swept"
        yield Case(
            "verdict", shape, lambda t=trials: Assessor(t).assess(), most_megabytes=MOST_MEGABYTES
        )


def both(table, most_seconds):
    return Case(
        "forecast and edge_test",
        "{:,} x {:,}".format(*table.shape),
        lambda: (fw.forecast(table), fw.edge_test(table)),
        most_seconds=most_seconds,
        most_megabytes=MOST_MEGABYTES,
    )
