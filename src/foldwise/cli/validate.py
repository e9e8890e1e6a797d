"""``foldwise validate``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from foldwise.cli import terminal
from foldwise.cli.options import (
    DEFAULT_READING,
    DEFAULT_SCHEME,
    DEFAULT_TRADING,
    NO_STRATEGY,
    File,
    Reading,
    SchemeOptions,
    StrategyOptions,
    TradingOptions,
    given,
)
from foldwise.errors import InputError

if TYPE_CHECKING:
    from foldwise.validation.result import Validation

_COLOURS = {"pass": "bold green", "inconclusive": "bold yellow", "fail": "bold red"}


def validate(
    file: File,
    *more: str,
    report: Path | None = None,
    json: bool = False,
    gate: bool = False,
    benchmark: str | None = None,
    benchmark_kind: str | None = None,
    ledger: Path | None = None,
    n_trials: int | None = None,
    tried: tuple[Path, ...] = (),
    horizon: str = "1y",
    select: str = "sharpe",
    risk_free: float | None = None,
    audit_runs: int | None = None,
    periods_per_year: float | None = None,
    seed: int = 0,
    strategy_options: StrategyOptions = NO_STRATEGY,
    trading: TradingOptions = DEFAULT_TRADING,
    windows: SchemeOptions = DEFAULT_SCHEME,
    reading: Reading = DEFAULT_READING,
) -> int:
    """Is the edge real, what to deploy, and what Sharpe ratio to expect.

    Parameters
    ----------
    file
        Returns, an export, a folder or zip of runs, or prices with --strategy. - is standard input.
    more
        Further runs, which get a column each.
    report
        Also write the report to this HTML file.
    json
        Print the whole result as JSON.
    gate
        Exit with status 1 unless the verdict is a pass.
    benchmark
        A file of prices or returns, or a column of the table. Exposure to it is no edge.
    benchmark_kind
        What the benchmark's file holds, as for --kind.
    ledger
        A file that remembers what was tried, so that the luck tests count all of it.
    n_trials
        Every configuration ever tried, where that is more than the table or the ledger holds.
    tried
        An optimiser's summary, each row of which counts as a configuration tried.
    horizon
        How far ahead to forecast.
    select
        How each fold picks: sharpe, mean, sortino, calmar, plateau or forecast.
    risk_free
        An annual rate, such as 0.04, that an edge must beat.
    audit_runs
        About how often the audit may call the strategy. Lower it for a slow one.
    periods_per_year
        Bars in a year, where there are no dates or they mislead.
    seed
        For the resamples.
    """
    from foldwise.arrays import generator
    from foldwise.cli import inputs
    from foldwise.selection import as_rule
    from foldwise.typed import scheme_from
    from foldwise.validation.validate import validate as validated

    # Whatever can be refused at once is refused before a long sweep.
    scheme_options = given(windows)
    scheme, selection = scheme_from(scheme_options.pop("scheme"), scheme_options), as_rule(select)
    generator(seed)
    terminal.check_report(report, inputs=(file, *more, *tried, benchmark, ledger))
    with terminal.working():
        if strategy_options.strategy is None:
            _refuse_unused(strategy_options, trading)
            table, market = inputs.returns_and_benchmark(
                (file, *more), reading, periods_per_year, benchmark, benchmark_kind
            )
        elif more:
            raise InputError("--strategy takes one file of prices. Put the assets in one file.")
        else:
            market = inputs.benchmark_file(benchmark, benchmark_kind)
            arguments = inputs.strategy_arguments(file, reading, strategy_options)
            table = inputs.swept(arguments, trading, periods_per_year, ledger)
        result = validated(
            table,
            scheme,
            select=selection,
            benchmark=market,
            horizon=horizon,
            n_trials=inputs.trials_tried(tried, n_trials, table),
            ledger=ledger,
            risk_free=risk_free,
            audit_runs=audit_runs,
            periods_per_year=periods_per_year,
            rng=seed,
        )
    title = Path(file).name + f" and {len(more):,} more" * bool(more)
    result = result.run_as(terminal.command(), None if file == "-" else title)
    if json:
        terminal.show_json(result.to_dict())
    else:
        show_summary(result)
    save_report(result, report)
    return int(gate and result.verdict != "pass")


def show_summary(result: "Validation") -> None:
    """Print the one-screen summary."""
    from rich.text import Text

    from foldwise.report.summary import summary_text

    notes = tuple(map(terminal.with_flags, result.notes))
    text = Text(terminal.printable(summary_text(replace(result, notes=notes), terminal.width())))
    text.stylize(_COLOURS[result.verdict], 0, len(result.verdict))
    terminal.show(text)


def save_report(result: "Validation", path: Path | None) -> None:
    """Write the report if one was asked for, and say where."""
    if path is not None:
        result.to_html(path)
        terminal.tell(f"Wrote the report to {path}")


def _refuse_unused(strategy_options: StrategyOptions, trading: TradingOptions) -> None:
    """A cost that is silently ignored would give a wrong answer."""
    for name in {**given(strategy_options), **given(trading)}:
        raise InputError(
            f"{name}= needs --strategy. A table of returns has no positions to trade or charge."
        )
