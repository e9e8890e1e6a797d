"""Turn files and flags into what the library takes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise import strategies
from foldwise.backtest import load_strategy, sweep
from foldwise.cli.options import StrategyOptions, TradingOptions, given
from foldwise.data.files import (
    ReadOptions,
    inspect_file,
    open_trials,
    read_prices,
    read_returns,
    read_table,
)
from foldwise.data.trials import Trials
from foldwise.errors import InputError, check_choice
from foldwise.typed import parse_grid


def strategy_arguments(file: str, reading: ReadOptions, options: StrategyOptions) -> dict[str, Any]:
    """The arguments that ``sweep`` and ``audit`` share."""
    if options.strategy is None:
        raise InputError(
            f"Name a strategy with --strategy: one of {', '.join(strategies.BY_NAME)}, or "
            "my_file.py:my_function."
        )
    return {
        "strategy": _strategy(options.strategy),
        "grid": parse_grid(options.param) or None,
        "prices": read_prices(file, **given(reading)),
        "universe": None if options.universe is None else read_table(options.universe),
        "output": options.output or "positions",
    }


def swept(
    arguments: dict[str, Any],
    trading: TradingOptions,
    periods_per_year: float | None,
    ledger: Path | None,
) -> Trials:
    """The sweep that the flags describe."""
    options = given(trading)
    options["n_jobs"] = options.pop("jobs", None)
    return sweep(**arguments, **options, periods_per_year=periods_per_year, ledger=ledger)


def returns_table(
    file: str, reading: ReadOptions, periods_per_year: float | None
) -> pd.DataFrame | Trials:
    """A file of returns, in memory unless it is large and can be streamed."""
    if Path(file).suffix.lower() in (".parquet", ".npy") and not given(reading):
        return open_trials(file, periods_per_year=periods_per_year)
    return read_returns(file, **given(reading))


def split_benchmark(table: Any, benchmark: str | None, kind: str | None) -> tuple[Any, Any]:
    """The table and the benchmark's returns: one of its columns, taken out, or another file."""
    if benchmark is None:
        return table, None
    if isinstance(table, Trials) and benchmark in table.grid.labels.to_flat_index():
        table = table.returns
    if isinstance(table, pd.DataFrame) and benchmark in table.columns.to_flat_index():
        return table.drop(columns=benchmark), table[benchmark]
    try:
        return table, read_returns(benchmark, kind=kind or inspect_file(benchmark).kind)
    except InputError as error:
        message = str(error).replace("kind=", "benchmark_kind=")
        raise InputError(
            f"--benchmark names no column, so it was read as a file. {message}"
        ) from error


def _strategy(name: str) -> Callable[..., Any]:
    if ":" in name or name.endswith(".py"):
        return load_strategy(name)
    return strategies.BY_NAME[check_choice("strategy", name, strategies.BY_NAME)]
