"""``foldwise inspect``."""

from collections.abc import Iterator

from foldwise.cli import terminal
from foldwise.cli.options import DEFAULT_READING, File, Reading, given
from foldwise.data.calendar import show_date
from foldwise.errors import InputError
from foldwise.files import Inspection, inspect_file
from foldwise.results import versioned
from foldwise.wording import bullets, first_few, labelled

_MOST_NAMES = 12


def inspect(file: File, *more: str, json: bool = False, reading: Reading = DEFAULT_READING) -> None:
    """Show how a file is read. Exits with status 2 if it needs an option to settle that.

    Parameters
    ----------
    file
        Prices, returns, an export, or a folder or zip of runs. - is standard input.
    more
        Further runs, which get a column each.
    json
        Print what was understood as JSON.
    """
    found = inspect_file([file, *more] if more else file, **given(reading))
    if json:
        terminal.show_json(versioned(found.to_dict()))
    else:
        width = terminal.width()
        terminal.show(labelled(_facts(found), width))
        notes = [note for note in found.notes if not found.check or found.check not in note]
        terminal.show(*bullets(map(terminal.with_flags, notes), width))
        if found.frame is not None:
            terminal.show("", found.frame.to_string(max_rows=6, max_cols=6, line_width=width))
    if found.problem:
        raise InputError(found.problem)


def _facts(found: Inspection) -> Iterator[tuple[str, str]]:
    if found.holds:
        kind = f", read from {found.kind}" if found.kind not in (None, found.holds) else ""
        series = f"{found.series:,} series of " if found.series else ""
        yield "Holds", f"{series}{found.holds}{kind}"
    if found.platform:
        yield "Platform", found.platform
    if found.check:
        yield "Check", found.check
    if found.configurations:
        yield "Holds", f"a summary of {found.configurations:,} configurations"
    if found.bars is not None:
        span = f", {show_date(found.first)} to {show_date(found.last)}" if found.first else ""
        yield "Bars", f"{found.bars:,}{span}"
    if found.periods_per_year:
        yield "Bars a year", f"{found.periods_per_year:,g}"
    if found.date_column:
        yield "Dates from", found.date_column
    unused = [name for name in found.columns if name not in (*found.used, found.date_column)]
    for label, names in (
        ("Columns used", found.used),
        ("Other columns", unused),
        ("Sheets", found.sheets),
    ):
        if names:
            yield label, first_few(names, _MOST_NAMES)
