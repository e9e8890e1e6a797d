"""The columns of a table, and how an option picks among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.arrays import Ints
from foldwise.files.cells import Cells, trimmed
from foldwise.files.layout import cell
from foldwise.files.names import words
from foldwise.files.numbers import MISSING, is_missing, is_number
from foldwise.files.options import Question
from foldwise.files.wording import listed, quoted
from foldwise.files.writing import unescaped

_SAMPLE = 30


@dataclass(frozen=True, eq=False)
class Column:
    """One column: where it is, what the header calls it, and its cells."""

    position: int
    label: tuple[str, ...]
    """Its name on each level of the header."""
    remark: str
    """What else the header says of it, such as its unit."""
    cells: pa.ChunkedArray

    @cached_property
    def name(self) -> str:
        """The label as one text, or ``column 3`` if it has none."""
        return " ".join(filter(None, self.label)) or f"column {self.position + 1}"

    @cached_property
    def sample(self) -> list[str]:
        """The first few cells that hold something."""
        found = _filled(self.cells[:_SAMPLE])
        if len(found) < 3 and len(self.cells) > _SAMPLE:
            cells = pc.drop_null(self.cells)
            if pa.types.is_string(cells.type):
                blank = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), pa.array(MISSING))
                cells = cells.filter(pc.invert(blank))
            found = _filled(cells[:_SAMPLE])
        return found

    @cached_property
    def codes(self) -> Ints:
        """A number from 0 for each distinct value."""
        cells = self.cells.combine_chunks()
        if pa.types.is_string(cells.type):
            cells = pc.ascii_trim_whitespace(cells)
        encoded = pc.dictionary_encode(cells, null_encoding="encode")
        return encoded.indices.to_numpy().astype(np.int64)

    @cached_property
    def is_empty(self) -> bool:
        if pa.types.is_floating(self.cells.type):
            return bool(self.cells.null_count == len(self.cells))
        return not self.sample

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds only whole numbers, as a counter or an identifier does."""
        return bool(self.is_numeric) and all(
            text.isdecimal() for text in _filled(pc.unique(self.cells)[:_SAMPLE])
        )

    @cached_property
    def is_numeric(self) -> bool:
        if pa.types.is_floating(self.cells.type):
            return not self.is_empty
        return bool(self.sample) and 2 * sum(map(is_number, self.sample)) >= len(self.sample)


def columns_of(cells: Cells) -> list[Column]:
    """Each column of cells under its header."""
    header = cells.header
    return [
        Column(
            position,
            tuple(unescaped(cell(row, position)) for row in header.levels),
            " ".join(cell(row, position) for row in header.remarks),
            column,
        )
        for position, column in enumerate(cells.columns)
    ]


def find_columns(columns: Sequence[Column], wanted: str, option: str) -> list[Column]:
    """The columns with a given name, on any level of the header, or at a position from 1."""
    spelled = words(wanted)
    found = (
        [column for column in columns if wanted == column.name]
        or [column for column in columns if wanted in column.label]
        or [c for c in columns if spelled and spelled in (words(c.name), *map(words, c.label))]
        or [column for column in columns if wanted == str(column.position + 1)]
    )
    if not found:
        names = [column.name for column in columns]
        raise Question(
            f"No column is called {quoted(wanted)}. Set {option}= from {listed(names, 12)}.",
            option,
            names,
        )
    return found


def find_all(columns: Sequence[Column], wanted: Sequence[str]) -> list[Column]:
    """The columns that ``columns=`` names, each once."""
    return list(dict.fromkeys(c for name in wanted for c in find_columns(columns, name, "columns")))


def _filled(cells: pa.ChunkedArray) -> list[str]:
    texts = (trimmed(str(value)) for value in cells.to_pylist() if value is not None)
    return [text for text in texts if not is_missing(text)]
