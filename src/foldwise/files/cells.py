"""What every format is reduced to: a header, and the columns of cells below it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from foldwise.arrays import Ints
from foldwise.files.header import Header
from foldwise.files.layout import Block, Row


@dataclass(frozen=True, eq=False, kw_only=True)
class Cells:
    """A file from the first row of its table down, with any footer still attached."""

    header: Header
    block: Block
    columns: list[pa.ChunkedArray]
    """Text, or numbers and dates where the format has them. An empty cell is null."""
    lines: Ints
    """Each row's line in the file, from 1."""
    above: Sequence[Row] = ()
    usual_mark: str | None = "point"
    """The decimal mark to take where no number proves one, if the format has a usual one."""
    notes: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()

    def rows(self, which: Sequence[int] | Ints, positions: Sequence[int]) -> list[list[str]]:
        """Some rows as trimmed text, filled in only at ``positions``."""
        rows = [[""] * len(self.columns) for _ in which]
        taken = pa.array(which, pa.int64())
        for position in positions:
            for row, value in zip(
                rows, self.columns[position].take(taken).to_pylist(), strict=True
            ):
                row[position] = "" if value is None else trimmed(str(value))
        return rows


def trimmed(text: str) -> str:
    """A cell without the spaces and stray quotes around it."""
    text = text.strip().removeprefix("\ufeff")
    return text[1:-1].strip() if text.count('"') == 2 and text[0] == text[-1] == '"' else text


def text_column(cells: Sequence[str]) -> pa.ChunkedArray:
    """A column of text in which empty cells are null."""
    return pa.chunked_array([[text or None for text in cells]], pa.string())
