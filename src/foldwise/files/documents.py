"""Open a file in whichever format its first bytes announce.

Each format gives sheets of rows, in which a platform's reader looks for its layout, and the cells
of one table, which the general reader takes where no platform's layout is found.
"""

import csv
import datetime
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import python_calamine

from foldwise.errors import InputError, phrase, setting
from foldwise.files import names, sources
from foldwise.files.delimited import Text, as_utf8
from foldwise.files.layout import (
    HEAD_ROWS,
    Block,
    Cells,
    Header,
    Row,
    cell,
    find_block,
    probes,
    read_header,
    text_column,
    trimmed,
)
from foldwise.files.numbers import is_number
from foldwise.files.options import Question, ReadOptions, listed, quoted
from foldwise.files.saved import saved_frame, saved_in

PARQUET, _FEATHER = b"PAR1", b"ARROW1"
_MARKUP = re.compile(rb"\s*(<[!?]|<html|<table|<head|<body|<div)", re.IGNORECASE)
_JSON = re.compile(rb'\s*[\[{]\s*[\[{"\]}]')
_OFFICE = "{urn:schemas-microsoft-com:office:spreadsheet}"
_CANDLE = ("date", "open", "high", "low", "close", "volume")
_WIDEST_EXPORT = 200


@dataclass(frozen=True, eq=False)
class Sheet:
    """A grid of cells. Only its first rows are read until the others are wanted."""

    name: str
    head: Sequence[Row]
    """The first rows, as trimmed text."""
    load: Callable[[], Sequence[Sequence[Any]]]
    typed: bool = False
    """Whether cells may be numbers and dates rather than text."""
    hidden: bool = False
    _columns: dict[int, pa.ChunkedArray] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, rows: Sequence[Row]) -> "Sheet":
        return cls(name, rows[:HEAD_ROWS], lambda: rows)

    @cached_property
    def rows(self) -> Sequence[Sequence[Any]]:
        return self.load()

    @cached_property
    def headers(self) -> list[tuple[int, list[str]]]:
        """Each of the first rows that could be a header, with its names as :func:`names.key`."""
        return [
            (number, list(map(names.key, row)))
            for number, row in enumerate(self.head)
            if len(row) <= _WIDEST_EXPORT and any(row[1:]) and not any(map(is_number, row[:8]))
        ]

    def row(self, number: int) -> list[str]:
        return list(map(_text, self.rows[number]))

    def column(self, position: int) -> pa.ChunkedArray:
        """A whole column as trimmed text, in which empty cells are null."""
        if position not in self._columns:
            cells = [row[position] if position < len(row) else "" for row in self.rows]
            spelled = pa.chunked_array([[*map(_text, cells)] if self.typed else cells], pa.string())
            text = pc.utf8_trim_whitespace(spelled)
            self._columns[position] = pc.if_else(pc.equal(text, ""), None, text)
        return self._columns[position]


@dataclass(frozen=True, eq=False, kw_only=True)
class Document:
    """An opened file."""

    cells: Callable[[], Cells]
    sheets: Sequence[Sheet] = ()
    beside: Sequence[Sheet] = ()
    """While one sheet of a workbook is being read, the others, which may hold its summary."""
    tree: Any = None
    """What a JSON file holds."""
    saved: pd.DataFrame | None = None
    """The frame of a table that ``write_trials`` saved, which leaves nothing to work out."""


def open_document(data: bytes, options: ReadOptions) -> Document:
    """The document in a file's unpacked bytes."""
    if sources.is_workbook(data):
        return _workbook(data, options.sheet)
    if data.startswith((PARQUET, _FEATHER)):
        with refusing_damage():
            return _parquet(data, options) if data.startswith(PARQUET) else _feather(data)
    data = as_utf8(data, options.encoding)
    if _JSON.match(data):
        return _json(data)
    if _MARKUP.match(data):
        return Document(cells=_no_table("a web page or XML"), sheets=_markup_sheets(data))
    text = Text.of(data)
    sheet = Sheet("", text.head, partial(_text_rows, text))
    return Document(cells=partial(text.cells, options), sheets=[sheet])


def _no_table(what: str) -> Callable[[], Cells]:
    def refuse() -> Cells:
        raise InputError(
            f"The file is {what}, and not the export of a known platform. Save its table as CSV."
        )

    return refuse


def _text_rows(text: Text) -> list[list[str]]:
    sources.check_shape(text.data.count(b"\n"), max(map(len, text.head)))
    lines = io.StringIO(text.data.decode(), newline="")
    try:
        return list(csv.reader(lines, delimiter=text.delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"The file cannot be split into cells ({error}).") from error


def _json(data: bytes) -> Document:
    try:
        tree = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The JSON is damaged ({error}). Export it again.") from error
    is_candles = isinstance(tree, list) and all(
        isinstance(row, list) and len(row) == len(_CANDLE) for row in tree
    )
    if not is_candles or not tree:
        return Document(cells=_no_table("JSON"), tree=tree)
    sources.check_shape(len(tree), len(_CANDLE))
    with refusing_damage():
        return _arrow(pa.table(list(map(list, zip(*tree, strict=True))), _CANDLE))


def _markup_sheets(data: bytes) -> list[Sheet]:
    """The rows of all a web page's tables, or each sheet of Excel's XML of 2003."""
    from lxml import etree

    is_office = _OFFICE[1:-1].encode() in data[:2000]
    sources.check_shape(data.count(b"Cell>") // 2 if is_office else data.count(b"<td"), 1)
    tags = (f"{_OFFICE}Row", f"{_OFFICE}Worksheet") if is_office else "tr"
    safely = {"resolve_entities": False, "no_network": True, "remove_comments": True}
    sheets: list[Sheet] = []
    rows: list[Row] = []
    try:
        for _, element in etree.iterparse(
            io.BytesIO(data), tag=tags, html=not is_office, encoding="utf-8", **safely
        ):
            if element.tag.endswith("Worksheet"):
                sheets.append(Sheet.of(element.get(f"{_OFFICE}Name", ""), rows))
                rows = []
            else:
                rows.append(_office_row(element) if is_office else _html_row(element))
            element.clear()  # The tree of a long report would take gigabytes.
    except etree.LxmlError as error:
        raise InputError(f"The web page or XML is damaged ({error}). Save it again.") from error
    return sheets if is_office else [Sheet.of("", rows)]


def _html_row(row: Any) -> list[str]:
    """A row's visible cells, each followed by a blank for every further column that it spans."""
    cells: list[str] = []
    for element in row:
        text = "".join(element.itertext()) if len(element) else element.text
        attributes = element.items()
        if ("class", "hidden") in attributes:
            continue
        cells.append(text.strip() if text else "")
        for name, value in attributes:
            if name == "colspan" and value.isdecimal() and len(value) < 3:
                cells += [""] * (int(value) - 1)
    return cells


def _office_row(row: Any) -> list[str]:
    cells: list[str] = []
    for element in row.iter(f"{_OFFICE}Cell"):
        if (place := element.get(f"{_OFFICE}Index", "")).isdecimal() and len(place) < 4:
            cells += [""] * (int(place) - 1 - len(cells))
        cells.append("".join(element.itertext()).strip())
    return cells


def _workbook(data: bytes, wanted: str | None) -> Document:
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(_in_utf8(data)))
        sheets = [
            _worksheet(grid, about.visible != python_calamine.SheetVisibleEnum.Visible)
            for about in book.sheets_metadata
            if about.typ == python_calamine.SheetTypeEnum.WorkSheet
            and (grid := book.get_sheet_by_name(about.name, load_merged_cells=False)).height
        ]
    except (python_calamine.CalamineError, UnicodeError, *sources.DAMAGE) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"The workbook cannot be opened ({error}). Save it again.") from error
    if wanted is not None:
        titles = [sheet.name for sheet in sheets]
        if str(wanted).casefold() not in map(str.casefold, titles):
            message = f"No sheet with data is called {quoted(wanted)}. There are {listed(titles)}."
            raise Question(message, "sheet", titles)
    return Document(cells=partial(_workbook_cells, sheets, wanted), sheets=sheets)


def _in_utf8(data: bytes) -> bytes:
    """MetaTrader writes a workbook's XML in UTF-16, which calamine does not read."""
    if not data.startswith(sources.ZIP):
        return data
    marks = (b"\xff\xfe", b"\xfe\xff")
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        parts = [name for name in book.namelist() if name.endswith((".xml", ".rels"))]
        if not any(book.open(name).read(2) in marks for name in parts):
            return data
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as out:
            for name in parts:
                xml = book.read(name)
                if xml.startswith(marks):
                    xml = re.sub(r"^<\?xml[^>]*>", "", xml.decode("utf-16")).encode()
                out.writestr(name, xml)
    return copy.getvalue()


def _worksheet(grid: Any, hidden: bool) -> Sheet:
    sources.check_shape(grid.total_height + 1, grid.total_width + 1)
    head = [[*map(_text, row)] for row in grid.to_python(skip_empty_area=False, nrows=HEAD_ROWS)]
    load = partial(grid.to_python, skip_empty_area=False)
    return Sheet(grid.name, head, load, typed=True, hidden=hidden)


def _workbook_cells(sheets: Sequence[Sheet], wanted: str | None) -> Cells:
    chosen = [s for s in sheets if wanted is None or s.name.casefold() == str(wanted).casefold()]
    sheet, block = _meant_sheet(chosen)
    titles = [each.name for each in sheets]
    above, width = sheet.head[: block.start], len(sheet.head[0])
    body = sheet.rows[block.start :]
    note = phrase(
        "Read the sheet {}, of {}. {sheet=} chooses another.", quoted(sheet.name), listed(titles)
    )
    return Cells(
        header=read_header(above, block, width, merged=True),
        block=block,
        columns=[text_column([*map(_text, column)]) for column in zip(*body, strict=True)],
        lines=block.start + 1 + np.arange(len(body)),
        above=above,
        notes=(note,) if len(chosen) > 1 else (),
        sheets=tuple(titles),
    )


def _meant_sheet(sheets: Sequence[Sheet]) -> tuple[Sheet, Block]:
    """The one sheet with a table. Dated tables come before undated, and visible before hidden."""
    tables: dict[tuple[bool, bool], list[tuple[Sheet, Block]]] = {}
    problem = InputError("The workbook is empty. Export it again.")
    for sheet in sheets:
        try:
            block = find_block(sheet.head)
        except InputError as error:
            problem = error
        else:
            tables.setdefault((block.dates is None, sheet.hidden), []).append((sheet, block))
    if not tables:
        raise problem
    first, *others = tables[min(tables)]
    if not all(_is_for_comparison(_series(*other), _series(*first)) for other in others):
        raise which_sheet([sheet.name for sheet, _ in (first, *others)])
    return first


def which_sheet(titles: list[str]) -> Question:
    return Question(
        phrase(
            "The sheets {} each hold a table. Choose one, as {}. If each is a configuration that "
            "was tried, save each as a file and give their folder.",
            listed(titles),
            setting("sheet", titles[0]),
        ),
        "sheet",
        titles,
    )


def _series(sheet: Sheet, block: Block) -> list[str]:
    """The names above a sheet's numbers."""
    header = read_header(sheet.head[: block.start], block, len(sheet.head[0]), merged=True)
    return [" ".join(cell(row, p) for row in header.levels) for p in block.numbers]


def _is_for_comparison(series: list[str], main: list[str]) -> bool:
    """Whether a sheet is only the bill rate or the market, or ``eq_btc`` beside ``equity``."""
    if all(map(names.is_bystander, series)):
        return True
    own, other = ([names.quantity(name) for name in each] for each in (main, series))
    is_plain = all(found and found[1] for found in own)
    return is_plain and len(series) <= len(main) and all(f and not f[1] for f in other)


def _text(value: Any) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A fourth decimal shows that this 1.234 is no thousand, whatever the text cells use.
        return f"{text}0" if text[-4:-3] == "." and abs(value) >= 1 and "e" not in text else text
    if isinstance(value, datetime.datetime):  # Serial numbers miss the second by a rounding error.
        rounded = value + datetime.timedelta(microseconds=500)
        return rounded.isoformat(" ", "milliseconds").removesuffix(".000")
    return trimmed(str(value))


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turn whatever Arrow raises on a damaged file, or on its pandas metadata, into InputError."""
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, OverflowError) as error:
        raise InputError(f"The file's table cannot be read ({error}). Save it again.") from error


def _parquet(data: bytes, options: ReadOptions) -> Document:
    file = pq.ParquetFile(pa.BufferReader(data))
    saved = saved_in(file)
    if saved is not None:
        return Document(cells=_no_table("saved trials"), saved=saved_frame(file, saved, options))
    sources.check_shape(file.metadata.num_rows, file.metadata.num_columns)
    return _arrow(file.read())


def _feather(data: bytes) -> Document:
    import pyarrow.dataset

    file = pyarrow.dataset.IpcFileFormat().make_fragment(pa.py_buffer(data))
    sources.check_shape(file.count_rows(), len(file.physical_schema))
    return _arrow(file.to_table())


def open_partitioned(folder: Path, parts: Sequence[Path]) -> Document:
    """One table that Spark, Dask or pandas saved as a folder of Parquet files."""
    import pyarrow.dataset

    with refusing_damage():
        dataset = pyarrow.dataset.dataset(
            list(map(str, parts)), partitioning="hive", partition_base_dir=str(folder)
        )
        sources.check_shape(dataset.count_rows(), len(dataset.schema))
        stored = pq.read_schema(parts[0]).names
        # A folder for each year only repeats the dates. A folder for each symbol names a series.
        repeats = {"year", "quarter", "month", "day"} - set(stored)
        return _arrow(dataset.to_table([n for n in dataset.schema.names if n not in repeats]))


def _arrow(table: pa.Table) -> Document:
    """A table's columns, with the index and the column levels that pandas stored in it."""
    frame = table.to_pandas()
    index = [] if isinstance(frame.index, pd.RangeIndex) else list(frame.index.names)
    series = [frame.index.get_level_values(level) for level in range(len(index))]
    columns = [_simple(values) for values in (*series, *(column for _, column in frame.items()))]
    levels = [
        [str(name or "") if level == 0 else "" for name in index]
        + [str(label) for label in frame.columns.get_level_values(level)]
        for level in range(frame.columns.nlevels)
    ]
    level_names = tuple(None if name is None else str(name) for name in frame.columns.names)

    def rows(positions: Sequence[int], count: int | None) -> list[Row]:
        body = zip(*(_spelled(columns[position][:count]) for position in positions), strict=True)
        return [[levels[0][position] for position in positions], *body]

    def cells() -> Cells:
        filled = (p for p, column in enumerate(columns) if column[:1].null_count == 0)
        edges = probes(len(columns), filled)
        block = find_block(rows(edges, 100))
        dates = None if block.dates is None else edges[block.dates]
        return Cells(
            header=Header(tuple(levels), level_names),
            block=Block(0, dates, tuple(edges[place] for place in block.numbers)),
            columns=columns,
            lines=np.arange(1, len(frame) + 1),
        )

    shown = range(len(columns) if len(columns) <= _WIDEST_EXPORT else 0)
    return Document(cells=cells, sheets=[Sheet("", rows(shown, 9), partial(rows, shown, None))])


def _simple(values: Any) -> pa.ChunkedArray:
    """A column as numbers, times or text."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    column = pa.chunked_array(pa.array(values, from_pandas=True))
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_timestamp(kind):
        return column
    if pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_duration(kind):
        return pa.chunked_array([pa.nulls(len(column), pa.string())])
    return pc.cast(column, pa.string())


def _spelled(column: pa.ChunkedArray) -> list[str]:
    return ["" if value is None else str(value) for value in column.to_pylist()]
