"""A result as the paper prints it, and the way to compute it again."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from foldwise.study.result import Study


class Slip(NamedTuple):
    """Where the paper's text disagrees with the paper's own runs."""

    right: str
    note: str


class Claim(NamedTuple):
    where: str
    what: str
    printed: str
    """A number with its printed digits, a percentage, or ``"true"`` for a statement."""
    compute: Callable[[Study], Any]
    slip: Slip | None = None


def cell(where: str, table: str, row: Hashable, column: str, printed: str) -> Claim:
    """A claim about one cell of one of the study's tables."""
    name = " ".join(map(str, row)) if isinstance(row, tuple) else row
    what = f"{table}, {name}: {column}"
    return Claim(where, what, printed, lambda study: study.tables[table].at[row, column])


def cells(where: str, table: str, block: str) -> list[Claim]:
    """Claims laid out as text: column names, then a line a row, with a dash for "not printed".

    A row's label comes first, with a slash between its levels.
    """
    columns, *lines = (line.split() for line in block.strip().splitlines())
    return [
        cell(where, table, _label(label), column, printed)
        for label, *values in lines
        for column, printed in zip(columns, values, strict=True)
        if printed != "-"
    ]


def _label(text: str) -> Hashable:
    return tuple(text.split("/")) if "/" in text else int(text) if text.isdigit() else text
