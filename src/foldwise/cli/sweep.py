"""``foldwise sweep``."""

from pathlib import Path

from foldwise.cli import terminal
from foldwise.cli.options import (
    DEFAULT_READING,
    DEFAULT_TRADING,
    NO_STRATEGY,
    File,
    Reading,
    StrategyOptions,
    TradingOptions,
)
from foldwise.errors import check_choice


def sweep(
    file: File,
    *,
    out: Path,
    json: bool = False,
    ledger: Path | None = None,
    periods_per_year: float | None = None,
    strategy_options: StrategyOptions = NO_STRATEGY,
    trading: TradingOptions = DEFAULT_TRADING,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Run a strategy over a grid, and save the table of returns.

    Parameters
    ----------
    file
        Prices. - is standard input.
    out
        A .parquet or .csv file for the table.
    json
        Describe the table as JSON.
    ledger
        A file that remembers what was tried.
    periods_per_year
        Bars in a year, where there are no dates or they mislead.
    """
    from foldwise.cli import inputs
    from foldwise.files import write_trials
    from foldwise.results import versioned

    check_choice("ending for --out", out.suffix.lower(), (".parquet", ".csv"))
    terminal.check_writable(out, inputs=(file, ledger, strategy_options.universe))
    with terminal.working():
        arguments = inputs.strategy_arguments(file, reading, strategy_options)
        trials = inputs.swept(arguments, trading, periods_per_year, ledger)
        write_trials(trials, out)
    if json:
        terminal.show_json(versioned(trials.to_dict()))
    else:
        terminal.show(repr(trials))
    terminal.tell(f"Wrote the table to {out}")
