"""The readers that Python, the command line and the browser tool share."""

from dataclasses import field
from typing import Any

import pandas as pd

from foldwise.data.calendar import implied_periods, remembered_periods
from foldwise.data.frames import NOTES
from foldwise.errors import InputError
from foldwise.files.kinds import header_says
from foldwise.files.loading import SavedTrials, load
from foldwise.files.options import Question, ReadOptions
from foldwise.files.prices import behaves_as_bars, prices_of
from foldwise.files.returns import plain_frame, returns_of
from foldwise.files.sources import FileSource
from foldwise.files.table import Reading, Table, columns_of, table_of
from foldwise.results import INTERNAL, Result


def read_prices(source: FileSource, **options: Any) -> pd.DataFrame:
    """Price bars from CSV, Excel or Parquet, packed or not, with the dates ascending.

    The frame has ``close``, and ``open``, ``high``, ``low`` and ``volume`` where the file does.
    With several assets, ``prices["close"]`` has a column each. An adjusted close wins over a plain
    one. ``frame.attrs["notes"]`` says what was dropped or assumed.

    ``source`` is a path, ``"-"`` for standard input, or a binary file. A file that can be read in
    two ways raises an error that names the option to give: ``columns``, ``date_column``,
    ``date_order``, ``decimal``, ``encoding``, ``sheet``, ``start``, ``end``, ``duplicates`` or
    ``splits``. :class:`ReadOptions` describes them.

    >>> import io
    >>> file = io.BytesIO(b"Datum;Schluss\\n31.01.2024;1.204,5\\n30.01.2024;1.198,0")
    >>> read_prices(file)["close"].tolist()
    [1198.0, 1204.5]
    """
    settings = ReadOptions.of(options)
    loaded = load(source, settings)
    if isinstance(loaded, SavedTrials):
        raise Question("The file is a saved table of returns, where prices are needed.", "kind")
    return prices_of(table_of(loaded, settings)).frame


def read_returns(source: FileSource, **options: Any) -> pd.DataFrame:
    """Simple returns as fractions, with a column per strategy and the dates ascending.

    ``kind`` says what the file holds, where its header does not: ``"fraction"``, ``"percent"``,
    ``"log"``, ``"cumulative"``, ``"equity"`` or ``"prices"``; or ``"pnl"`` or ``"trades"``, which
    need ``capital``. The source and the other options are those of :func:`read_prices`.

    >>> import io
    >>> file = io.BytesIO(b"Month,Fund\\n2024-01,1.5%\\n2024-02,(0.5%)")
    >>> read_returns(file)["Fund"].tolist()
    [0.015, -0.005]
    """
    settings = ReadOptions.of(options)
    loaded = load(source, settings)
    if isinstance(loaded, SavedTrials):
        return loaded.frame
    return returns_of(table_of(loaded, settings)).frame


def read_table(source: FileSource, **options: Any) -> pd.DataFrame:
    """Dated numbers as they stand, for features or a universe, with the dates ascending.

    True and false are 1 and 0, and blanks stay blank. The source and the options are those of
    :func:`read_prices`.

    >>> import io
    >>> read_table(io.BytesIO(b"date,AAA,BBB\\n2024-01-02,TRUE,FALSE")).iloc[0].tolist()
    [1.0, 0.0]
    """
    settings = ReadOptions.of(options)
    loaded = load(source, settings)
    return loaded.frame if isinstance(loaded, SavedTrials) else plain_frame(loaded, settings)


class Inspection(Result):
    """What a file holds, as far as it could be read. Whatever is not known yet is ``None``."""

    holds: str | None = None
    """``"prices"`` or ``"returns"``, if the file or ``kind=`` says which."""
    kind: str | None = None
    """What its numbers were read as: one of the values of ``kind=``."""
    bars: int | None = None
    first: pd.Timestamp | None = None
    last: pd.Timestamp | None = None
    periods_per_year: float | None = None
    series: int | None = None
    """How many assets or configurations it has."""
    columns: tuple[str, ...] = ()
    """The names of all its columns."""
    date_column: str | None = None
    used: tuple[str, ...] = ()
    """The names of the columns that were read."""
    sheets: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    problem: str | None = None
    """Why there is no frame: a question, or a fault in the file."""
    option: str | None = None
    """The option that answers the question, and the values that it can take."""
    choices: tuple[str, ...] = ()
    frame: pd.DataFrame | None = field(default=None, metadata=INTERNAL)
    """What ``read_prices`` or ``read_returns`` gives."""


def inspect_file(source: FileSource, **options: Any) -> Inspection:
    """Read a file as far as it allows, with the options of :func:`read_returns`.

    A question, or a fault in the table, is reported as ``problem`` and not raised. A source that
    holds no table at all raises ``InputError``.

    >>> import io
    >>> found = inspect_file(io.BytesIO(b"Date,Net P&L\\n2024-01-02,$120\\n2024-01-03,($40)"))
    >>> found.holds, found.bars, found.option
    ('returns', 2, 'capital')
    """
    settings = ReadOptions.of(options)
    known: dict[str, Any] = {}
    try:
        _read_into(known, source, settings)
    except Question as question:
        known.update(problem=str(question), option=question.option, choices=question.choices)
    except InputError as error:
        if not known:
            raise
        known.update(problem=str(error))
    return Inspection(**known)


def _read_into(known: dict[str, Any], source: FileSource, options: ReadOptions) -> None:
    """Record what each step learns, so that it outlasts a later step's error."""
    loaded = load(source, options)
    if isinstance(loaded, SavedTrials):
        names = tuple(map(str, loaded.frame.columns))
        known.update(holds="returns", columns=names, date_column=loaded.frame.index.name)
        known.update(_outcome(Reading(loaded.frame, "fraction", names)))
        return
    known.update(columns=tuple(c.name for c in columns_of(loaded)), sheets=loaded.sheets)
    table = table_of(loaded, options)
    known.update(_span(table.index.unique().sort_values()), notes=table.notes)
    known.update(date_column=table.date_name)
    known.update(holds=_holds(table))
    known.update(_outcome((prices_of if known["holds"] == "prices" else returns_of)(table)))


def _holds(table: Table) -> str:
    if table.options.kind is not None:
        return "prices" if table.options.kind == "prices" else "returns"
    said = header_says(table) or ("prices" if behaves_as_bars(table) else None)
    if said is None:
        raise Question(
            "Nothing in the header says whether the file holds prices or returns. Give "
            'kind="prices", or for returns kind="fraction" or kind="percent".',
            "kind",
        )
    return said


def _outcome(reading: Reading) -> dict[str, Any]:
    frame = reading.frame
    series = pd.DataFrame(frame["close"]) if reading.kind == "prices" else frame
    return {
        **_span(frame.index, remembered_periods(frame)),
        "kind": reading.kind,
        "series": series.shape[1],
        "used": reading.used,
        "notes": tuple(frame.attrs[NOTES]),
        "frame": frame,
    }


def _span(index: pd.Index, bars_a_year: float | None = None) -> dict[str, Any]:
    dated = isinstance(index, pd.DatetimeIndex) and len(index) > 0
    return {
        "bars": len(index),
        "first": index[0] if dated else None,
        "last": index[-1] if dated else None,
        "periods_per_year": bars_a_year or implied_periods(index),
    }
