"""Load any file as one table: its dated rows, and columns that are read when they are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.arrays import Bools, Floats, Ints
from foldwise.errors import InputError
from foldwise.files.cells import Cells
from foldwise.files.columns import Column, columns_of
from foldwise.files.dates import parse_dates
from foldwise.files.extent import dated_rows, undated_rows
from foldwise.files.layout import Block, probes
from foldwise.files.names import COUNTERS, mentions, words
from foldwise.files.numbers import Numbers, decimal_mark, parse_numbers
from foldwise.files.options import Question, ReadOptions
from foldwise.files.spellings import MONTHS
from foldwise.files.timeline import find_timeline
from foldwise.files.wording import quoted
from foldwise.wording import counted

_LARGEST = 1e30
SMALLEST_PRICE = 1 / _LARGEST
"""A price below this counts as zero, so that no ratio of two prices overflows."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    """The rows of data in the file's own order, without the columns that date them."""

    columns: list[Column]
    index: pd.Index
    """Each row's date, or its number where the file has no dates."""
    lines: Ints
    level_names: tuple[str | None, ...]
    options: ReadOptions
    usual_mark: str | None
    notes: tuple[str, ...]
    titles: str = ""
    """The text above the header."""
    date_name: str | None = None
    opened: pd.Timestamp | None = None
    """In a list of trades with two dates each, when the first was opened."""

    @cached_property
    def numeric(self) -> list[Column]:
        return [column for column in self.columns if column.is_numeric]

    @cached_property
    def _proven_mark(self) -> str | None:
        edges = [self.numeric[position] for position in probes(len(self.numeric))]
        return decimal_mark(text for column in edges for text in column.sample[: 300 // len(edges)])

    def numbers(self, column: Column) -> Numbers:
        """A column's values. Text, infinity and a doubtful decimal mark are refused by line."""
        is_text = pa.types.is_string(column.cells.type)
        mark = self.options.decimal or (self._proven_mark if is_text else "point")
        found = parse_numbers(column.cells, mark or "point")
        if self.options.decimal is None and (mark is None or found.unread is not None):
            found = self._with_either_mark(column, found, mark)
        bad = _out_of_range(found.values) if found.unread is None else found.unread
        if bad.any():
            row = int(bad.argmax())
            raise InputError(
                f"On line {self.lines[row]}, {quoted(column.cells[row].as_py())} in "
                f"{quoted(column.name)} is not a finite number like the others. Correct it, or "
                "leave it blank."
            )
        return found

    def rough_numbers(self, column: Column, rows: int | None = None) -> Floats:
        """Values that no result rests on, where text and infinity are merely blank."""
        cells, mark = column.cells[:rows], self.options.decimal or self._proven_mark
        values = parse_numbers(cells, decimal_mark(column.sample) or mark or "point").values
        return np.where(_out_of_range(values), np.nan, values)

    def take(self, rows: Bools, note: str) -> "Table":
        """The table with only some of its rows."""
        if rows.all():
            return self
        columns = _take(self.columns, rows)
        index, lines = self.index[rows], self.lines[rows]
        return replace(self, columns=columns, index=index, lines=lines, notes=(*self.notes, note))

    def _with_either_mark(self, column: Column, found: Numbers, mark: str | None) -> Numbers:
        """The reading that the column's own cells allow, where the other columns do not decide."""
        has_commas = pc.any(pc.match_substring(column.cells, ",")).as_py()
        if mark is None and self.usual_mark == "point" and not has_commas:
            return found
        other = parse_numbers(column.cells, "point" if mark == "comma" else "comma")
        if found.unread is not None or other.unread is not None:
            return min(found, other, key=lambda n: 0 if n.unread is None else n.unread.sum())
        differ = (found.values < other.values) | (found.values > other.values)
        if differ.any():
            row = int(differ.argmax())
            raise Question(
                f"On line {self.lines[row]}, {quoted(column.cells[row].as_py())} can be "
                f"{found.values[row]:g} or {other.values[row]:g}, and no other number settles it. "
                'Give decimal="point" for the first, or decimal="comma" for the second.',
                "decimal",
            )
        return found


def _out_of_range(values: Floats) -> Bools:
    """Infinity, or the largest double, which some platforms write where there is no value."""
    return np.abs(values) > _LARGEST


def table_of(cells: Cells, options: ReadOptions) -> Table:
    """Date the rows, and keep those that belong to the table."""
    cells = _with_months_as_rows(cells)
    columns = columns_of(cells)
    timeline = find_timeline(cells, columns, options)
    notes = list(cells.notes)
    if cells.header.titles:
        notes.append(f"Skipped {counted(cells.header.titles, 'line')} above the table.")
    opened = None
    if timeline is None:
        rows = undated_rows(cells, columns)
        index = pd.RangeIndex(int(rows.sum()))
        notes.append("No column holds dates, so the rows are taken to run from oldest to newest.")
    else:
        rows, leaving = dated_rows(cells, timeline.stamps, timeline.source.position)
        index, dating = timeline.stamps.index(rows)
        notes += leaving + dating
        columns = [column for column in columns if column not in timeline.columns]
        if timeline.opened is not None and rows.any():
            opened = _first_date(timeline.opened, rows, options, index.min())
    table = Table(
        columns=[c for c in _take(columns, rows) if any(c.label) or not c.is_empty],
        index=index,
        lines=cells.lines[rows],
        level_names=cells.header.level_names,
        options=options,
        usual_mark=cells.usual_mark,
        notes=tuple(notes),
        titles=" ".join(text for row in cells.above[: cells.header.titles] for text in row[:3]),
        date_name=_date_name(timeline.source, cells) if timeline else None,
        opened=opened,
    )
    table = _within_span(_without_row_numbers(table))
    if not len(table.index) or not table.numeric:
        raise InputError("The table has no rows with both a date and a number. Check the file.")
    return table


def _date_name(column: Column, cells: Cells) -> str:
    """Where the levels' names stand above the dates, the dates' own name is the row below them."""
    return (column.remark if any(cells.header.level_names) else "") or column.name


def _take(columns: Sequence[Column], rows: Bools) -> list[Column]:
    count = int(rows.sum())
    if rows[:count].all():
        return [replace(column, cells=column.cells[:count]) for column in columns]
    mask = pa.array(rows)
    return [replace(column, cells=column.cells.filter(mask)) for column in columns]


def _first_date(
    column: Column, rows: Bools, options: ReadOptions, latest: pd.Timestamp
) -> pd.Timestamp:
    """The earliest date in a column. If its order is in doubt, nothing is lost by ``latest``."""
    try:
        stamps = parse_dates(column.cells, options.date_order)
    except Question:
        return latest
    rows = rows & stamps.known
    return stamps.index(rows)[0].min() if rows.any() else latest


def _without_row_numbers(table: Table) -> Table:
    """Drop a first column that counts the rows. With no dates, it labels them."""
    if len(table.numeric) < 2 or table.numeric[0].position:
        return table
    first = table.numeric[0]
    numbers = [int(text) for text in first.sample if text.isdecimal()]
    counts = len(numbers) == len(first.sample) > 1 and set(np.diff(numbers)) == {1}
    if not counts or (numbers[0] > 1 and any(first.label) and not mentions(first.name, COUNTERS)):
        return table
    index = table.index if table.date_name else table.index + numbers[0]
    return replace(table, columns=table.columns[1:], index=index)


def _within_span(table: Table) -> Table:
    rows = table.options.within_span(table.index)
    return table.take(rows, f"Left out {counted(int((~rows).sum()), 'row')} by start= and end=.")


def _with_months_as_rows(cells: Cells) -> Cells:
    """A fund's table of a row a year and a column a month, as one column of months."""
    names = cells.header.levels[-1] if cells.header.levels else ()
    months = {MONTHS.get(" ".join(words(name))): p for p, name in enumerate(names[:20])}
    if cells.block.dates is None or not all(month in months for month in range(1, 13)):
        return cells
    years = pc.utf8_trim_whitespace(pc.cast(cells.columns[cells.block.dates], pa.string()))
    rows = np.flatnonzero(pc.fill_null(pc.match_substring_regex(years, r"^\d{4}$"), False))
    dates = [f"{year}-{m:02}" for m in range(1, 13) for year in years.take(rows).to_pylist()]
    values = [pc.cast(cells.columns[months[m]].take(rows), pa.string()) for m in range(1, 13)]
    return replace(
        cells,
        header=replace(cells.header, levels=(["month", "monthly"],), level_names=(None,)),
        block=Block(0, 0, (1,)),
        columns=[
            pa.chunked_array([dates], pa.string()),
            pa.chunked_array([chunk for part in values for chunk in part.chunks], pa.string()),
        ],
        lines=np.tile(cells.lines[rows], 12),
        notes=(*cells.notes, "Read the twelve columns of months as one series."),
    )
