"""Choose the columns that date a table's rows, and the rows that belong to it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.arrays import Bools, Ints
from foldwise.data.files import names
from foldwise.data.files.cells import Cells
from foldwise.data.files.columns import Column, find_columns
from foldwise.data.files.dates import Stamps, numeric_style, parse_dates, with_clock
from foldwise.data.files.layout import Row, cell, is_blank, is_header, names_dates, probes
from foldwise.data.files.numbers import is_missing, is_number
from foldwise.data.files.options import Question, ReadOptions
from foldwise.data.files.spellings import is_date, parse_clock
from foldwise.data.files.wording import on_lines, quoted

_SUMMARY = re.compile(r"\W*((sub|grand)?\W*total|sum|average|mean|summe|gesamt)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Timeline:
    """Each row's time, the column that gave it, and every column that holds dates or times."""

    stamps: Stamps
    source: Column
    columns: list[Column]
    opened: Column | None = None
    """In a list of trades, when each was opened."""


def find_timeline(cells: Cells, columns: list[Column], options: ReadOptions) -> Timeline | None:
    """The rows' dates, or ``None`` if no column holds any."""
    edges = [columns[position] for position in probes(len(columns))]
    dated = [c for c in edges if c.position == cells.block.dates or _holds_dates(c)]
    clocks = [column for column in edges if column not in dated and _holds_clocks(column)]
    opened = None
    if options.date_column is not None:
        source = find_columns(columns, str(options.date_column), "date_column")[0]
    elif not dated:
        return None
    elif len(dated) > 1 and _lists_trades(edges, options):
        opened, source = _opening_and_closing(dated)
    else:
        source = _finest(dated, cells.block.dates, has_clock=bool(clocks))
    parts = _calendar_parts(source, edges)
    stamps = parse_dates(_joined(parts) if parts else source.cells, options.date_order)
    clock = min(clocks, key=lambda c: abs(c.position - source.position - 0.5), default=None)
    if clock is not None and not (stamps.wall[stamps.known] % (86_400 * 10**6)).any():
        stamps = with_clock(stamps, clock.cells)
    return Timeline(stamps, source, [source, *dated, *clocks, *parts], opened)


def _holds_dates(column: Column) -> bool:
    if 2 * sum(map(is_date, column.sample)) > len(column.sample):
        return True
    named = names_dates(column.name) and names.quantity(column.name) is None
    return named and numeric_style(column.sample) in ("YYYYMMDD", "Unix times")


def _holds_clocks(column: Column) -> bool:
    if 2 * sum(parse_clock(text) is not None for text in column.sample) > len(column.sample):
        return True
    spelled = names.words(column.name)
    whole = all(text.isdecimal() and len(text) <= 6 for text in column.sample)
    return bool(column.sample) and whole and len(spelled) == 1 and spelled[0] in names.CLOCKS


def _lists_trades(columns: Sequence[Column], options: ReadOptions) -> bool:
    kinds = [(names.quantity(column.name) or ("",))[0] for column in columns]
    entries = any(names.mentions(column.name, names.TRADE_ENDS) for column in columns)
    return options.kind in ("trades", "pnl") or "pnl" in kinds or entries


def _opening_and_closing(dated: list[Column]) -> tuple[Column, Column]:
    closing = [column for column in dated if names.mentions(column.name, names.EXITS)]
    closed = closing[0] if closing else dated[-1]
    return next(column for column in dated if column is not closed), closed


def _finest(dated: list[Column], usual: int | None, *, has_clock: bool) -> Column:
    """The column that was found first, unless its dates repeat where another's do not."""
    first = next((column for column in dated if column.position == usual), dated[0])
    if has_clock or len(dated) == 1:
        return first
    distinct = {column: len(pc.unique(column.cells[:2000])) for column in dated}
    finest = max(dated, key=distinct.__getitem__)
    return finest if distinct[first] < 0.6 * distinct[finest] else first


def _calendar_parts(source: Column, columns: Sequence[Column]) -> list[Column]:
    """The columns of a date that is spread over year, month and perhaps day."""
    by_name = {" ".join(names.words(column.name)): column for column in columns}
    if by_name.get("year") is not source or "month" not in by_name:
        return []
    return [by_name[part] for part in ("year", "month", "day") if part in by_name]


def _joined(parts: list[Column]) -> pa.ChunkedArray:
    texts = [pc.utf8_trim_whitespace(pc.cast(part.cells, pa.string())) for part in parts]
    return pc.binary_join_element_wise(*texts, " ")


def table_rows(cells: Cells, timeline: Timeline) -> tuple[Bools, list[str]]:
    """Which rows belong to the table, and notes on those that do not.

    Undated rows are skipped if they hold no figures or are totals. A new title or header ends the
    table, unless the same header continues it with other dates. Any other undated row is refused.
    """
    kept = timeline.stamps.known.copy()
    if kept.all():
        return kept, []
    side, numbers = timeline.source.position, cells.block.numbers
    positions = sorted({side, *numbers, *probes(len(cells.columns))})
    repeats = [[cell(row, p) for p in positions] for row in cells.above]
    strays = np.flatnonzero(~kept & _filled(cells, positions))
    last = np.flatnonzero(kept).max(initial=-1)
    skipped = []
    for number, row in zip(strays.tolist(), _lazy_rows(cells, strays, positions), strict=True):
        repeated = [row[p] for p in positions] in repeats
        if is_blank(row) or all(map(is_missing, row)):
            continue
        if repeated and _continues(timeline.stamps, number, after_title=bool(skipped)):
            continue
        if repeated or is_header(row, numbers) or (number > last >= 0 and skipped[-1:] > [last]):
            kept[number:] = False
            skipped += [number, *strays[strays > number].tolist()]
            skipped += (number + np.flatnonzero(timeline.stamps.known[number:])).tolist()
            break
        _refuse_misdated(row, side, numbers, int(cells.lines[number]), is_last=number > last >= 0)
        skipped.append(number)
    if not skipped:
        return kept, []
    where = on_lines(cells.lines[skipped].tolist())
    return kept, [f"Left out what is not part of the table: {where}."]


def _filled(cells: Cells, positions: Sequence[int]) -> Bools:
    return np.logical_or.reduce([cells.columns[p].is_valid().to_numpy() for p in positions])


def _lazy_rows(cells: Cells, which: Ints, positions: Sequence[int]) -> Iterator[Row]:
    for first in range(0, len(which), 1000):
        yield from cells.rows(which[first : first + 1000], positions)


def _continues(stamps: Stamps, row: int, *, after_title: bool) -> bool:
    """Whether the rows below a repeated header carry the same table on."""
    before, after = stamps.wall[:row][stamps.known[:row]], stamps.wall[row:][stamps.known[row:]]
    if not len(after) or not len(before):
        return bool(len(after))
    return not after_title or not before.min() <= after[0] <= before.max()


def _refuse_misdated(
    row: Row, side: int, numbers: Sequence[int], line: int, *, is_last: bool
) -> None:
    text = row[side]
    if not any(is_number(row[p]) for p in numbers) or any(map(_SUMMARY.match, row)):
        return
    if is_last and sum(map(str.isdigit, text)) < 4:
        return
    problem = f"{quoted(text)} is not a date like the others" if text else "there is no date"
    raise Question(
        f"On line {line}, {problem}. Correct it or remove the row, or name another column with "
        "date_column=.",
        "date_column",
    )
