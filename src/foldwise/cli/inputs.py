"""Turn files and flags into what the library takes."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise import strategies
from foldwise.backtest import load_strategy, sweep
from foldwise.cli.options import StrategyOptions, TradingOptions, given
from foldwise.data.trials import Trials
from foldwise.errors import InputError, check_choice
from foldwise.files import (
    Question,
    ReadOptions,
    inspect_file,
    open_trials,
    read_prices,
    read_returns,
    read_table,
)
from foldwise.files.sources import read_bytes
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


def returns_and_benchmark(
    file: str,
    reading: ReadOptions,
    periods_per_year: float | None,
    benchmark: str | None,
    benchmark_kind: str | None,
) -> tuple[pd.DataFrame | Trials, Any]:
    """A file of returns, and the benchmark's: one of its columns, taken out, or another file."""
    options = given(reading)
    if benchmark is None or Path(benchmark).is_file():
        market = benchmark_file(benchmark, benchmark_kind)
        if Path(file).suffix.lower() in (".parquet", ".npy") and not options:
            return open_trials(file, periods_per_year=periods_per_year), market
        return read_returns(file, **options), market
    data = read_bytes(file)  # Once, since it may be standard input.

    def read(**more: Any) -> pd.DataFrame:
        return read_returns(io.BytesIO(data), **options | more)

    try:
        table = read()
    except Question as question:
        if question.option != "columns" or benchmark not in question.choices:
            raise
        table = read(columns=[name for name in question.choices if name != benchmark])
    if benchmark in table.columns.to_flat_index():
        if benchmark_kind is not None:
            raise InputError("A column is read as its table is. Leave out benchmark_kind=.")
        return table.drop(columns=benchmark), table[benchmark]
    if benchmark in inspect_file(io.BytesIO(data), **options).columns:
        return table, read(columns=[benchmark], kind=benchmark_kind or reading.kind)
    raise InputError(f"--benchmark {benchmark} names no column of {file}, and no file.")


def benchmark_file(path: str | None, kind: str | None) -> pd.DataFrame | None:
    """The returns of a benchmark, from a file of its prices or its returns."""
    if path is None:
        return None
    try:
        return read_returns(path, kind=kind or inspect_file(path).kind)
    except InputError as error:
        message = str(error).replace("kind=", "benchmark_kind=")
        raise InputError(f"In the benchmark's file: {message}") from error


def _strategy(name: str) -> Callable[..., Any]:
    if ":" in name or name.endswith(".py"):
        return load_strategy(name)
    return strategies.BY_NAME[check_choice("strategy", name, strategies.BY_NAME)]
