"""Cut CSV, TSV and similar text into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from foldwise.arrays import Ints
from foldwise.data.files.cells import Cells, text_column, trimmed
from foldwise.data.files.header import read_header
from foldwise.data.files.layout import HEAD_ROWS, Block, Row, cell, find_block, names_dates, probes
from foldwise.data.files.numbers import is_number
from foldwise.data.files.options import Question
from foldwise.data.files.sources import MAX_COLUMNS, check_shape
from foldwise.data.files.spellings import is_date
from foldwise.data.files.wording import on_lines, quoted
from foldwise.errors import InputError

# Given more candidates, the decoder takes a short Windows file with a pound sign for Japanese.
# Of those that fit, the first is taken: a table has too few words to judge between them.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_DELIMITERS = "\t;|,"
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_ONE_NUMBER = re.compile(r"-?\d{1,3},\d+%?\s*")
_HEAD_BYTES, _LEAST_HEAD_ROWS = 500_000, 60
_MAX_LINE_BYTES = 30 * MAX_COLUMNS


def read_text(data: bytes, encoding: str | None) -> Cells:
    """The table in a text file."""
    data = _as_utf8(data, encoding)
    if data.count(b"\r") and data.count(b"\r") != data.count(b"\r\n"):
        data = re.sub(rb"\r+\n|\r", b"\n", data)
    lines = _head_lines(data)
    delimiter = max(_DELIMITERS + " ", key=lambda mark: _fit(lines, mark))
    if delimiter == " ":
        data, delimiter = re.sub(rb"(?m)^[ \t]+|[ \t]+(?=\r?$)", b"", data), "\t"
        data = re.sub(rb"[ \t]+", b"\t", data)
        lines = _head_lines(data)
    rows, ends = _split(lines, delimiter)
    block = find_block(rows)
    skipped = ends[block.start - 1] if block.start else 0
    above, width = _aligned(rows, block, ends)
    check_shape(data.count(b"\n"), width)
    offset = sum(len(line.encode()) for line in lines[:skipped])
    columns, numbers, notes = _read_body(data, offset, skipped + 1, delimiter, width)
    return Cells(
        header=read_header(above, block, width, merged=False),
        block=block,
        columns=columns,
        lines=numbers,
        above=above,
        usual_mark=None if delimiter == ";" else "point",
        notes=notes,
    )


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    if encoding is not None:
        try:
            data = data.decode(encoding).encode()
        except (LookupError, ValueError) as error:
            message = f"The file cannot be read with encoding={quoted(encoding)}: {error}."
            raise Question(message, "encoding") from error
    elif not data.isascii():
        fits = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10)
        found = min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding), default=None)
        data = b"\0" if found is None else str(found).encode()
    if b"\0" in data:
        raise Question(
            "The file is not a workbook, Parquet, or text in a usual encoding. If it is text, "
            'name its encoding, as encoding="cp1251" or encoding="utf-16-le".',
            "encoding",
        )
    return data.removeprefix(b"\xef\xbb\xbf")


def _head_lines(data: bytes) -> list[str]:
    lines: list[str] = []
    for found in islice(_LINE.finditer(data), HEAD_ROWS):
        if len(found[0]) > _MAX_LINE_BYTES:
            raise InputError(
                f"Line {len(lines) + 1} is longer than the limit of {_MAX_LINE_BYTES:,} bytes. "
                "Give a table with a line for each date."
            )
        lines.append(found[0].decode())
        if found.end() > _HEAD_BYTES and len(lines) >= _LEAST_HEAD_ROWS:
            break
    if not lines:
        raise InputError("The file is empty. Export it again.")
    if re.match(r'\s*(<[!?]|<html|<table|[\[{]\s*([\[{"]|$))', lines[0], re.IGNORECASE):
        raise InputError("The file is a web page, XML or JSON, not a table. Save it as CSV.")
    return lines


def _fit(lines: list[str], delimiter: str) -> tuple[bool, float]:
    """Whether a delimiter sets dates apart, and the share of readable cells that it gives."""
    picked = [line for line in lines if any(map(str.isdigit, line[:200]))]
    picked = picked[:: len(picked) // 30 + 1]
    edges = [line if len(line) < 600 else line[:300] + line[-300:] for line in picked]
    rows = [edge.split() if delimiter == " " else _split([edge], delimiter)[0][0] for edge in edges]
    rows = [filled for row in rows if (filled := list(filter(None, row)))]
    dated = sum(len(row) > 1 and any(map(is_date, row)) for row in rows)
    if delimiter == " " and any(mark in line for line in edges[-3:] for mark in _DELIMITERS):
        dated = 0
    score = sum(sum(is_number(text) or is_date(text) for text in row) / len(row) for row in rows)
    # Between equals, cut; but "0,012" under a header with no comma is one number.
    if (delimiter in lines[0] and not _ONE_NUMBER.fullmatch(lines[0])) or not all(
        map(_ONE_NUMBER.fullmatch, picked[1:])
    ):
        score += 0.01 * sum(len(row) > 1 for row in rows)
    # Spaces also lie inside dates and numbers, so they win only where nothing else works.
    return 2 * dated > len(rows), score * (0.3 if delimiter == " " else 1)


def _split(lines: Iterable[str], delimiter: str) -> tuple[list[Row], list[int]]:
    """Rows of trimmed cells, and the number of each row's last line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    ends = []
    try:
        for row in reader:
            rows.append([trimmed(text) for text in row])
            ends.append(reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"Line {ends[-1] + 1 if ends else 1} cannot be split into cells ({error}). Look for "
            "a quotation mark that is never closed."
        ) from error
    return rows, ends


def _aligned(rows: list[Row], block: Block, ends: list[int]) -> tuple[list[Row], int]:
    """The rows above the table, lined up with its columns, and the number of columns."""
    above = rows[: block.start]
    body = [row for row in rows[block.start :][:50] if any(row)] or [[""]]
    width = Counter(map(len, body)).most_common(1)[0][0]
    names = next((row for row in reversed(above) if len(row) > 1 or width <= 2), None)
    if names is None or not any(names) or (block.dates is not None and sum(map(bool, names)) < 2):
        return above, width
    overflow = [n for n, row in enumerate(body) if len(row) == width and any(row[len(names) :])]
    if not overflow:
        return above, max(width, len(names))
    # R leaves out the cell above the row labels.
    if len(names) == width - 1 and block.dates == 0 and not names_dates(names[0]):
        return [["", *row] if row is names else row for row in above], width
    raise _too_many_cells(ends[block.start + overflow[0]], width, len(names))


def _too_many_cells(line: int, found: int, expected: int) -> InputError:
    return InputError(
        f"Line {line} has {found} cells, where {expected} are expected. If its numbers hold "
        "commas, put them in quotes or export the file with semicolons."
    )


def _read_body(
    data: bytes, offset: int, first_line: int, delimiter: str, width: int
) -> tuple[list[pa.ChunkedArray], Ints, tuple[str, ...]]:
    """Every row from ``offset`` on as text, each row's line, and notes."""
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[offset:]),
            # Rows are numbered only when one thread reads them.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                ignore_empty_lines=False,
                newlines_in_values=b'"' in data,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowException as error:
        raise InputError(f"The file cannot be split into cells: {quoted(error)}.") from error
    lines = first_line + np.arange(table.num_rows + len(ragged))
    columns, notes = _with_ragged(table.columns, ragged, delimiter, lines)
    if b'"' in data and data.count(b"\n", offset, len(data) - 1) >= len(lines):
        lines = _past_line_breaks(columns, lines, delimiter)
    return columns, lines, notes


def _with_ragged(
    columns: list[pa.ChunkedArray], ragged: dict[int, str], delimiter: str, lines: Ints
) -> tuple[list[pa.ChunkedArray], tuple[str, ...]]:
    """Put back the rows that have another number of cells, cut or padded to fit."""
    if not ragged:
        return columns, ()
    width, places = len(columns), np.array(list(ragged))
    rows = [(_split([text], delimiter)[0] or [[]])[0] for text in ragged.values()]
    last = np.setdiff1d(np.arange(len(lines)), places, assume_unique=True).max(initial=0)
    short = []
    for place, row in zip(places.tolist(), rows, strict=True):
        if len(row) != width and _looks_like_data(row):
            if any(row[width:]) and (place <= last + 1):
                raise _too_many_cells(lines[place], len(row), width)
            short += [int(lines[place])] * (len(row) < width)
    order = np.empty(len(lines), dtype=np.int64)
    order[places] = len(lines) - len(places) + np.arange(len(places))
    order[np.setdiff1d(np.arange(len(lines)), places)] = np.arange(len(lines) - len(places))
    extra = (text_column([cell(row, position) for row in rows]) for position in range(width))
    whole = [
        pa.chunked_array([*column.chunks, *more.chunks], pa.string())
        for column, more in zip(columns, extra, strict=True)
    ]
    if places.min() < len(lines) - len(places):
        whole = [column.take(order) for column in whole]
    note = f"Read the cells missing from the end of {on_lines(short)} as blank."
    return whole, (note,) if short else ()


def _looks_like_data(row: Sequence[str]) -> bool:
    edge = [row[position] for position in probes(len(row))]
    return any(map(is_number, edge)) and (any(map(is_date, edge)) or is_number(row[0]))


def _past_line_breaks(columns: list[pa.ChunkedArray], lines: Ints, delimiter: str) -> Ints:
    """Line numbers that allow for cells of several lines. One that swallowed rows is refused."""
    breaks = np.zeros(len(lines), dtype=np.int64)
    for column in columns:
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
