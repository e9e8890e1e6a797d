"""The readers that Python, the command line and the browser tool share."""

import io
from collections.abc import Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldwise.data.calendar import implied_periods, remembered_periods
from foldwise.data.frames import NOTES, backtest_returns
from foldwise.errors import InputError, phrase, setting
from foldwise.files import sources
from foldwise.files.accounts import Account
from foldwise.files.documents import Document, open_document, open_partitioned
from foldwise.files.kinds import header_says
from foldwise.files.options import Question, ReadOptions, listed
from foldwise.files.platforms import accounts_in
from foldwise.files.platforms.optimisers import SummaryOnly, refuse_summary
from foldwise.files.prices import behaves_as_bars, prices_of
from foldwise.files.returns import plain_frame, reading_of_account, returns_of
from foldwise.files.runs import labels_of, side_by_side
from foldwise.files.sources import FileSource, Members
from foldwise.files.table import Reading, Table, columns_of, table_of
from foldwise.progress import track
from foldwise.results import INTERNAL, Result
from foldwise.wording import counted

_MOST_NOTES = 12


def read_prices(source: FileSource, **options: Any) -> pd.DataFrame:
    """Price bars from a file as a broker or a data site saved it.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, or a binary file: CSV, Excel, Parquet, Feather or JSON
        candles, packed or not.
    **options
        What settles a file that can be read in two ways. The error names the one to give:
        ``columns``, ``date_column``, ``date_order``, ``decimal``, ``encoding``, ``sheet``,
        ``start``, ``end``, ``duplicates`` or ``splits``. :class:`ReadOptions` describes them.

    Returns
    -------
    pandas.DataFrame
        ``close``, and ``open``, ``high``, ``low`` and ``volume`` where the file has them, with the
        dates ascending. With several assets, ``prices["close"]`` has a column each. An adjusted
        close wins over a plain one. ``frame.attrs["notes"]`` says what was dropped or assumed.

    Examples
    --------
    >>> import io
    >>> file = io.BytesIO(b"Datum;Schluss\\n31.01.2024;1.204,5\\n30.01.2024;1.198,0")
    >>> read_prices(file)["close"].tolist()
    [1198.0, 1204.5]
    """
    settings = ReadOptions.of(options)
    document = _one(_open(source, settings))
    if document.saved is not None:
        raise Question("The file is a saved table of returns, where prices are needed.", "kind")
    if accounts := accounts_in(document, settings):
        raise InputError(f"The file holds results from {accounts[0].platform}, and not prices.")
    return prices_of(table_of(document.cells(), settings)).frame


def read_returns(source: FileSource | Sequence[FileSource], **options: Any) -> pd.DataFrame:
    """Simple returns from a table, from a platform's export, or from many such files.

    An export is checked against its own totals, and refused if it disagrees with them.

    Parameters
    ----------
    source
        A file, as for :func:`read_prices`. A folder, a zip archive or a list of files gives a
        column for each file, with the parameters in their names. backtesting.py's statistics and
        equity curve are taken too.
    **options
        ``kind`` says what the file holds, where its header does not: ``"fraction"``,
        ``"percent"``, ``"log"``, ``"cumulative"``, ``"equity"`` or ``"prices"``; or ``"pnl"`` or
        ``"trades"``, which need ``capital`` unless the file has it. The others are those of
        :func:`read_prices`.

    Returns
    -------
    pandas.DataFrame
        Fractions, with a column per strategy and the dates ascending. ``frame.attrs["notes"]``
        says what was dropped or assumed, and gives an export's platform and check.

    Examples
    --------
    >>> import io
    >>> file = io.BytesIO(b"Month,Fund\\n2024-01,1.5%\\n2024-02,(0.5%)")
    >>> read_returns(file)["Fund"].tolist()
    [0.015, -0.005]
    """
    settings = ReadOptions.of(options)
    if (returns := backtest_returns(source)) is not None:
        return returns[settings.within_span(returns.index)]
    opened = _open(source, settings)
    return (
        _runs(opened, settings) if isinstance(opened, Members) else _returns(opened, settings)
    ).frame


def read_table(source: FileSource, **options: Any) -> pd.DataFrame:
    """Dated numbers as they stand, for features or a universe.

    Parameters
    ----------
    source, **options
        As for :func:`read_prices`.

    Returns
    -------
    pandas.DataFrame
        Every column of numbers, with the dates ascending. True and false are 1 and 0, and blanks
        stay blank, as do -99.99 and -999 where they stand for blanks.

    Examples
    --------
    >>> import io
    >>> read_table(io.BytesIO(b"date,AAA,BBB\\n2024-01-02,TRUE,FALSE")).iloc[0].tolist()
    [1.0, 0.0]
    """
    settings = ReadOptions.of(options)
    document = _one(_open(source, settings))
    return plain_frame(document.cells(), settings) if document.saved is None else document.saved


def count_tried(source: FileSource) -> int:
    """The number of configurations in an optimiser's summary, for ``n_trials=``.

    Parameters
    ----------
    source
        A file with a row for each configuration, as MetaTrader, TradeStation, MultiCharts,
        NinjaTrader and Optuna save.

    Returns
    -------
    int
        Its rows, without the header.
    """
    try:
        refuse_summary(_one(_open(source, ReadOptions())), ReadOptions())
    except SummaryOnly as summary:
        return summary.configurations
    raise InputError(
        phrase(
            "The file is not an optimiser's summary, with a row for each configuration and columns "
            "such as Sharpe ratio and net profit. Give the count as {n_trials=}."
        )
    )


def _open(source: FileSource | Sequence[FileSource], options: ReadOptions) -> Document | Members:
    if isinstance(source, str | Path) and (parts := sources.partitions(source)):
        return open_partitioned(Path(source).expanduser(), parts)
    found = sources.gather(source)
    if isinstance(found, Members) and (options.sheet in found.names or len(found.names) == 1):
        name = options.sheet if options.sheet in found.names else found.names[0]
        options = replace(options, sheet=None) if options.sheet == name else options
        found = found.read(str(name))
    return found if isinstance(found, Members) else open_document(found, options)


def _one(opened: Document | Members) -> Document:
    if isinstance(opened, Members):
        raise Question(
            phrase(
                "There are several files: {}. Choose one, as {}.",
                listed(opened.names),
                setting("sheet", opened.names[0]),
            ),
            "sheet",
            opened.names,
        )
    return opened


def _returns(document: Document, options: ReadOptions) -> Reading:
    if document.saved is not None:
        return Reading(document.saved, "fraction", tuple(map(str, document.saved.columns)))
    if accounts := accounts_in(document, options):
        return _export(accounts, options)
    refuse_summary(document, options)
    return returns_of(table_of(document.cells(), options))


def _export(accounts: list[Account], options: ReadOptions) -> Reading:
    """A platform's accounts. Its layout settles the kind, and which columns hold the profit."""
    readings = [reading_of_account(account, options) for account in accounts]
    titles = [str(account.profits.columns[0]) for account in accounts]
    reading = readings[0] if len(readings) == 1 else _joined(readings, titles)
    frame, wanted = reading.frame, list(options.columns or ())
    if wanted and set(wanted) <= set(frame.columns):
        return replace(reading, frame=frame[wanted], used=tuple(wanted))
    if wanted and frame.shape[1] > 1:
        message = phrase("The export's strategies are {}. Set {columns=} so.", listed(list(frame)))
        raise Question(message, "columns", list(frame.columns))
    if wanted:
        frame.attrs[NOTES] += (
            phrase(
                "The layout says which columns are profits and costs, so {columns=} is not needed."
            ),
        )
    return reading


def _runs(members: Members, options: ReadOptions) -> Reading:
    """A column for each file. One that cannot be read stops them all, or it would go uncounted."""
    readings = []
    for name in track(members.names, "Reading the runs", len(members.names)):
        try:
            readings.append(_returns(open_document(members.read(name), options), options))
        except Question as question:
            raise Question(
                f"In {name!r}: " + question.message, question.option, question.choices
            ) from None
        except InputError as error:
            raise InputError(f"In {name!r}: " + error.message, error.option) from None
    reading = _joined(readings, members.names)
    frame, labels = reading.frame, labels_of(members.names)
    if frame.shape[1] > len(labels):
        own = zip(members.names, readings, strict=True)
        labels = pd.Index([f"{name}: {label}" for name, each in own for label in each.frame])
    frame.columns = labels
    skipped = [f"Passed over {listed(members.skipped)}."] if members.skipped else []
    frame.attrs[NOTES] = (f"Read {counted(len(readings), 'file')}.", *skipped, *frame.attrs[NOTES])
    return reading


def _joined(readings: Sequence[Reading], titles: Sequence[str]) -> Reading:
    """Several readings as one. A note that is not true of them all says whose it is."""
    frames = [reading.frame for reading in readings]
    flat = [frame.set_axis(frame.columns.to_flat_index(), axis=1) for frame in frames]
    frame = side_by_side(flat, titles)
    # A list of trades ends at its last exit, and its strategy was only flat from then on.
    of_trades = np.repeat(
        [each.trades is not None for each in readings], [f.shape[1] for f in flat]
    )
    frame = frame.mask(frame.isna() & frame.ffill().notna() & of_trades, 0.0)
    platforms = ", ".join(dict.fromkeys(each.platform for each in readings if each.platform))
    checked = sum(each.reconciled for each in readings)
    check = f"{checked:,} of {len(readings):,} agree with totals of their own, and none disagrees."
    whose: dict[str, list[str]] = {}
    for title, each in zip(titles, frames, strict=True):
        for note in each.attrs[NOTES]:
            whose.setdefault(note, []).append(title)
    common = [note for note in whose if len(whose[note]) == len(frames)]
    own = [f"In {listed(whose[note], 2)}: " + note for note in whose if note not in common]
    more = [f"There are {len(own) - _MOST_NOTES:,} more such notes."] * (len(own) > _MOST_NOTES)
    heading = [f"The runs are from {platforms}. {check}"] if platforms else []
    frame.attrs[NOTES] = (*heading, *common, *own[:_MOST_NOTES], *more)
    trades = [each.trades for each in readings if each.trades is not None]
    return Reading(
        frame,
        readings[0].kind,
        tuple(titles),
        platform=platforms or None,
        check=check if platforms else None,
        reconciled=checked == len(readings),
        trades=sum(trades) if trades else None,
    )


class Inspection(Result):
    """What a file holds, as far as it could be read. Whatever is not known yet is ``None``."""

    holds: str | None = None
    """``"prices"`` or ``"returns"``, if the file or ``kind=`` says which."""
    kind: str | None = None
    """What its numbers were read as: one of the values of ``kind=``."""
    platform: str | None = None
    """The program that exported it, if its layout is known."""
    check: str | None = None
    """The net profit that was read, and which of the file's own totals agree with it."""
    trades: int | None = None
    configurations: int | None = None
    """The rows of an optimiser's summary, which has no time series."""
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


def inspect_file(source: FileSource | Sequence[FileSource], **options: Any) -> Inspection:
    """Read a file as far as it allows.

    Parameters
    ----------
    source, **options
        As for :func:`read_returns`.

    Returns
    -------
    Inspection
        A question, or a fault in the table, is reported as ``problem`` and not raised. A source
        that holds no table at all raises ``InputError``.

    Examples
    --------
    >>> import io
    >>> found = inspect_file(io.BytesIO(b"Date,Net P&L\\n2024-01-02,$120\\n2024-01-03,($40)"))
    >>> found.holds, found.bars, found.option
    ('returns', 2, 'capital')
    """
    settings = ReadOptions.of(options)
    known: dict[str, Any] = {}
    try:
        _read_into(known, _open(source, settings), settings)
    except Question as question:
        known.update(problem=question.message, option=question.option, choices=question.choices)
    except SummaryOnly as summary:
        known.update(problem=summary.message, configurations=summary.configurations)
    except InputError as error:
        if not known:
            raise
        known.update(problem=error.message, option=error.option)
    return Inspection(**known)


def _read_into(known: dict[str, Any], opened: Document | Members, options: ReadOptions) -> None:
    """Record what each step learns, so that it outlasts a later step's error."""
    if isinstance(opened, Members):
        known.update(sheets=tuple(opened.names))
        first = inspect_file(io.BytesIO(opened.read(opened.names[0])), **vars(options))
        if first.holds == "prices":
            _one(opened)
        known.update(holds="returns", **_outcome(_runs(opened, options)))
    elif opened.saved is not None:
        reading = _returns(opened, options)
        known.update(holds="returns", columns=reading.used, date_column=opened.saved.index.name)
        known.update(_outcome(reading))
    elif accounts := accounts_in(opened, options):
        known.update(holds="returns", platform=accounts[0].platform, trades=accounts[0].trades)
        known.update(_span(accounts[0].profits.index.normalize().unique().sort_values()))
        known.update(periods_per_year=None)
        known.update(_outcome(_export(accounts, options)))
    else:
        refuse_summary(opened, options)
        cells = opened.cells()
        known.update(columns=tuple(c.name for c in columns_of(cells)), sheets=cells.sheets)
        table = table_of(cells, options)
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
            phrase(
                "Nothing in the header says whether the file holds prices or returns. Give "
                "{kind=prices}, or for returns {kind=fraction} or {kind=percent}."
            ),
            "kind",
        )
    return said


def _outcome(reading: Reading) -> dict[str, Any]:
    frame = reading.frame
    is_bars = reading.kind == "prices" and "close" in frame
    return {
        **_span(frame.index, remembered_periods(frame)),
        "kind": reading.kind,
        "platform": reading.platform,
        "check": reading.check,
        "trades": reading.trades,
        "series": (pd.DataFrame(frame["close"]) if is_bars else frame).shape[1],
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
