"""Read the rows above a table as its column labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from foldwise.files.layout import Block, Row, cell, is_blank, names_dates
from foldwise.files.numbers import is_number


@dataclass(frozen=True)
class Header:
    """A row of names for each level of the labels. A file with no header has no levels."""

    levels: tuple[Row, ...] = ()
    level_names: tuple[str | None, ...] = ()
    """Given where pandas wrote the file, as ``fast`` is in ``fast,5,10``."""
    remarks: tuple[Row, ...] = ()
    """Rows of units or group names, which the labels do not need."""
    titles: int = 0
    """How many rows above the header hold something."""


def read_header(above: Sequence[Row], block: Block, width: int, *, merged: bool) -> Header:
    """The header among the rows above a table. ``merged`` says that cells can span columns."""
    filled = [row for row in above if not is_blank(row)]
    group = _last_group(above, block.numbers)
    side = block.dates or 0
    values = [p for p in range(width) if p != side or block.dates is None]
    # With no dates, the first column may number the rows, below the names of the levels.
    inner = [p for p in block.numbers if p != side] or block.numbers
    rows = [row for row in group if any(cell(row, p) for p in inner)]
    covering = [row for row in rows if _covers(row, block.numbers)]
    if not covering:
        return Header(titles=len(filled))
    if _has_index_name_row(group, covering, side):
        levels = list(takewhile(lambda row: cell(row, block.numbers[0]), reversed(rows)))[::-1]
        names = tuple(cell(row, side) or None for row in levels)
        spread = [_spread(row, values, width) if merged else row for row in levels]
        return Header(tuple(spread), names, (group[-1],), len(filled) - len(levels) - 1)
    main = next((row for row in covering[::-1] if names_dates(cell(row, side))), covering[-1])
    levels = _levels_around(main, rows, block, values, width)
    first = next(n for n, row in enumerate(rows) if row is main)
    remarks = tuple(row for row in rows[first + 1 :] if row not in levels)
    named = len(levels) > 1 and block.dates is not None and all(cell(r, side) for r in levels)
    names = tuple(cell(row, side) if named else None for row in levels)
    return Header(tuple(levels), names, remarks, len(filled) - len(levels) - len(remarks))


def _last_group(above: Sequence[Row], numbers: Sequence[int]) -> list[Row]:
    """The last run of rows. An empty row ends it, unless the row above that is plainly a header."""
    group: list[Row] = []
    after_gap = False
    for row in reversed(above):
        if is_blank(row):
            after_gap = any(_covers(found, numbers) for found in group)
        elif after_gap and not (len(numbers) > 1 and all(cell(row, p) for p in numbers)):
            break
        else:
            group.insert(0, row)
    return group


def _covers(row: Row, numbers: Sequence[int]) -> bool:
    return 2 * sum(bool(cell(row, p)) for p in numbers) >= len(numbers)


def _has_index_name_row(group: list[Row], covering: list[Row], side: int) -> bool:
    """pandas ends a header of named levels with a row that names only the dates."""
    last = group[-1]
    if not cell(last, side) or sum(map(bool, last)) > 1 or last is covering[-1]:
        return False
    return names_dates(last[side]) or not any(names_dates(cell(row, side)) for row in covering)


def _levels_around(
    main: Row, rows: list[Row], block: Block, values: list[int], width: int
) -> list[Row]:
    """The main row, and those beside it that tell columns apart or hold parameter values."""
    place = next(n for n, row in enumerate(rows) if row is main)
    chosen = {place: main}

    def distinct(levels: Sequence[Row]) -> int:
        return len({tuple(cell(row, p) for row in levels) for p in values if cell(main, p)})

    def holds_parameter(row: Row) -> bool:
        named = block.dates is not None and cell(row, block.dates)
        return bool(named and all(cell(row, p) for p in block.numbers))

    numbered = any(is_number(cell(main, p)) for p in block.numbers)
    unlabelled = len(block.numbers) > 1 and not names_dates(cell(main, block.dates or 0))
    parameters = holds_parameter(main) and (numbered or unlabelled)
    for other in (*range(place + 1, len(rows)), *range(place - 1, -1, -1)):
        row = _spread(rows[other], values, width) if other < place else rows[other]
        levels = list(chosen.values())
        if distinct([*levels, row]) > distinct(levels) or (
            parameters and holds_parameter(rows[other])
        ):
            chosen[other] = row
    return [chosen[number] for number in sorted(chosen)]


def _spread(row: Row, values: list[int], width: int) -> Row:
    """A row in which each name also stands above the empty cells to its right."""
    spread = [cell(row, p) for p in range(width)]
    for left, position in pairwise(values):
        spread[position] = spread[position] or spread[left]
    return spread
