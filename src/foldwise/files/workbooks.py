"""Cut a sheet of an Excel or OpenDocument workbook into cells."""

import datetime
import io
from typing import Any

import numpy as np
import python_calamine

from foldwise.errors import InputError
from foldwise.files.layout import (
    HEAD_ROWS,
    Block,
    Cells,
    Row,
    find_block,
    read_header,
    text_column,
    trimmed,
)
from foldwise.files.options import Question, listed, quoted
from foldwise.files.sources import check_shape


def read_workbook(data: bytes, sheet: str | None) -> Cells:
    """The table on the chosen sheet, or else on the first that has dated rows."""
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [name for name in _worksheets(book) if _sheet(book, name).height]
        name, rows, block = _choose(book, names, sheet)
    except (python_calamine.CalamineError, OSError) as error:
        raise InputError(f"The workbook cannot be opened ({error}). Save it again.") from error
    body, above = rows[block.start :], rows[: block.start]
    note = f"Read the sheet {quoted(name)}, of {listed(names)}. sheet= chooses another."
    return Cells(
        header=read_header(above, block, len(rows[0]), merged=True),
        block=block,
        columns=[text_column(column) for column in zip(*body, strict=True)],
        lines=block.start + 1 + np.arange(len(body)),
        above=above,
        notes=(note,) if len(names) > 1 and sheet is None else (),
        sheets=tuple(names),
    )


def _worksheets(book: Any) -> list[str]:
    """The sheets that have cells, as a chart sheet does not, with the hidden ones last."""
    sheets = [s for s in book.sheets_metadata if s.typ == python_calamine.SheetTypeEnum.WorkSheet]
    sheets.sort(key=lambda sheet: sheet.visible != python_calamine.SheetVisibleEnum.Visible)
    return [sheet.name for sheet in sheets]


def _choose(book: Any, names: list[str], sheet: str | None) -> tuple[str, list[Row], Block]:
    if sheet is not None:
        matches = [name for name in names if name.casefold() == str(sheet).casefold()]
        if not matches:
            message = f"No sheet with data is called {quoted(sheet)}. There are {listed(names)}."
            raise Question(message, "sheet", names)
        names = matches
    undated, problem = None, InputError("The workbook is empty. Export it again.")
    for name in names:
        rows = _rows(_sheet(book, name))
        try:
            block = find_block(rows[:HEAD_ROWS])
        except InputError as error:
            problem = error
            continue
        if block.dates is not None:
            return name, rows, block
        undated = undated or (name, rows, block)
    if undated is None:
        raise problem
    return undated


def _sheet(book: Any, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: Any) -> list[Row]:
    check_shape(sheet.total_height + 1, sheet.total_width + 1)
    return [[_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]


def _text(value: Any) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A fourth decimal shows that this 1.234 is no thousand, whatever the text cells use.
        return f"{text}0" if text[-4:-3] == "." and abs(value) >= 1 and "e" not in text else text
    if isinstance(value, datetime.datetime):  # Serial numbers miss the second by a rounding error.
        rounded = value + datetime.timedelta(microseconds=500)
        return rounded.isoformat(" ", "milliseconds").removesuffix(".000")
    return trimmed(str(value))
