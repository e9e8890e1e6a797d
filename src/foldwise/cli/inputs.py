"""Turn files and flags into what the library takes."""

import io
from collections.abc import Callable, Sequence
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
    count_tried,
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
    files: Sequence[str],
    reading: ReadOptions,
    periods_per_year: float | None,
    benchmark: str | None,
    benchmark_kind: str | None,
) -> tuple[pd.DataFrame | Trials, Any]:
    """The returns in some files, and the benchmark's: one of their columns, or another file."""
    options, file = given(reading), files[0]
    piped = read_bytes(file) if list(files) == ["-"] else None

    def source() -> Any:
        return io.BytesIO(piped) if piped is not None else file if len(files) == 1 else list(files)

    if benchmark is None or Path(benchmark).is_file():
        market = benchmark_file(benchmark, benchmark_kind)
        if len(files) == 1 and Path(file).suffix.lower() in (".parquet", ".npy") and not options:
            return open_trials(file, periods_per_year=periods_per_year), market
        return read_returns(source(), **options), market
    try:
        table = read_returns(source(), **options)
    except Question as question:
        if question.option != "columns" or benchmark not in question.choices:
            raise
        others = [name for name in question.choices if name != benchmark]
        table = read_returns(source(), **options | {"columns": others})
    if benchmark in table.columns.to_flat_index():
        if benchmark_kind is not None:
            raise InputError("A column is read as its table is. Leave out benchmark_kind=.")
        return table.drop(columns=benchmark), table[benchmark]
    if benchmark in inspect_file(source(), **options).columns:
        options |= {"columns": [benchmark], "kind": benchmark_kind or reading.kind}
        return table, read_returns(source(), **options)
    raise InputError(f"--benchmark {benchmark} names no column of {file}, and no file.")


def trials_tried(
    summaries: Sequence[Path], n_trials: int | None, table: pd.DataFrame | Trials
) -> int | None:
    """``n_trials``, or the rows of optimisers' summaries if those are more."""
    if not summaries:
        return n_trials
    held = table.n_configurations if isinstance(table, Trials) else table.shape[1]
    return max(sum(map(count_tried, summaries)), n_trials or 0, held)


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
