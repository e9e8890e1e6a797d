"""Split lines of delimited text into cells, and keep track of their line numbers."""

import csv
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from foldwise.arrays import Ints
from foldwise.errors import InputError
from foldwise.files.cells import text_column
from foldwise.files.layout import Row, cell, probes
from foldwise.files.numbers import is_number
from foldwise.files.spellings import is_date
from foldwise.files.wording import on_lines, quoted


def split_lines(lines: Iterable[str], delimiter: str) -> tuple[list[Row], list[int]]:
    """Rows of trimmed cells, and the number of each row's last line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    ends = []
    try:
        for row in reader:
            rows.append(list(map(str.strip, row)))
            ends.append(reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"Line {ends[-1] + 1 if ends else 1} cannot be split into cells ({error}). Look for "
            "a quotation mark that is never closed."
        ) from error
    return rows, ends


def count_lines(data: bytes | memoryview) -> int:
    """The number of line ends, several times faster than ``bytes.count`` finds it."""
    codes, step = np.frombuffer(data, np.uint8), 1 << 18
    parts = (codes[first : first + step] for first in range(0, len(codes), step))
    return sum(int(np.count_nonzero(part == ord("\n"))) for part in parts)


def too_many_cells(line: int, found: int, expected: int) -> InputError:
    return InputError(
        f"Line {line} has {found} cells, where {expected} are expected. If its numbers hold "
        "commas, put them in quotes or export the file with semicolons."
    )


def read_body(
    data: bytes, offset: int, first_line: int, delimiter: str, width: int, plain: Sequence[int]
) -> tuple[list[pa.ChunkedArray], Ints, tuple[str, ...]]:
    """The columns from ``offset`` on, each row's line, and notes.

    The ``plain`` columns come as numbers if all their cells are, and the others as text.
    """
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    try:
        try:
            table = _parse(data, offset, delimiter, width, plain, None)
        except pa.ArrowInvalid:
            table = _parse(data, offset, delimiter, width, (), set_aside)
    except pa.ArrowException as error:
        raise InputError(f"The file cannot be split into cells: {quoted(error)}.") from error
    lines = first_line + np.arange(table.num_rows + len(ragged))
    columns, notes = _with_ragged(table.columns, ragged, delimiter, lines)
    if b'"' in data and count_lines(memoryview(data)[offset:-1]) >= len(lines):
        lines = _past_line_breaks(columns, lines, delimiter)
    return columns, lines, notes


def _parse(
    data: bytes,
    offset: int,
    delimiter: str,
    width: int,
    plain: Sequence[int],
    on_ragged: Callable[[Any], str] | None,
) -> pa.Table:
    types = {str(position): pa.string() for position in range(width)}
    types.update((str(position), pa.float64()) for position in plain if position < width)
    return pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(data)[offset:]),
        pyarrow.csv.ReadOptions(
            column_names=list(types),
            use_threads=on_ragged is None,  # Rows are numbered only when one thread reads them.
            block_size=min(max(1 << 22, 12_000 * width), 1 << 28),
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            ignore_empty_lines=False,
            newlines_in_values=b'"' in data,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )


def _with_ragged(
    columns: list[pa.ChunkedArray], ragged: dict[int, str], delimiter: str, lines: Ints
) -> tuple[list[pa.ChunkedArray], tuple[str, ...]]:
    """Put back the rows that have another number of cells, cut or padded to fit."""
    if not ragged:
        return columns, ()
    width, places = len(columns), np.array(list(ragged))
    rows = [(split_lines([text], delimiter)[0] or [[]])[0] for text in ragged.values()]
    regular = np.delete(np.arange(len(lines)), places)
    last = regular.max(initial=0)
    short = []
    for place, row in zip(places.tolist(), rows, strict=True):
        if len(row) != width and _looks_like_data(row):
            if any(row[width:]) and (place <= last + 1):
                raise too_many_cells(lines[place], len(row), width)
            short += [int(lines[place])] * (len(row) < width)
    extra = (text_column([cell(row, position) for row in rows]) for position in range(width))
    whole = [
        pa.chunked_array([*column.chunks, *more.chunks], pa.string())
        for column, more in zip(columns, extra, strict=True)
    ]
    if places.min() < len(regular):
        order = np.argsort(np.concatenate([regular, places]), kind="stable")
        whole = [column.take(order) for column in whole]
    note = f"Read the cells missing from the end of {on_lines(short)} as blank."
    return whole, (note,) if short else ()


def _looks_like_data(row: Sequence[str]) -> bool:
    edge = [row[position] for position in probes(len(row))]
    return any(map(is_number, edge)) and (any(map(is_date, edge)) or is_number(row[0]))


def _past_line_breaks(columns: list[pa.ChunkedArray], lines: Ints, delimiter: str) -> Ints:
    """Line numbers that allow for cells of several lines. One that swallowed rows is refused."""
    breaks = np.zeros(len(lines), dtype=np.int64)
    for column in (column for column in columns if pa.types.is_string(column.type)):
        inside = pc.fill_null(pc.count_substring(column, "\n"), 0).to_numpy()
        for row in np.flatnonzero(inside):
            swallowed = column[int(row)].as_py().split("\n", 3)[1:3]
            if any(_looks_like_data(line.split(delimiter)) for line in swallowed):
                raise InputError(
                    f"Line {lines[row] + breaks[:row].sum()} opens a quotation mark that it does "
                    "not close. Remove the mark."
                )
        breaks += inside
    return lines + np.cumsum(breaks) - breaks
