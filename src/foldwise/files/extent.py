"""Decide which rows below the header belong to the table."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.arrays import Bools, Ints
from foldwise.errors import InputError
from foldwise.files.cells import Cells
from foldwise.files.columns import Column
from foldwise.files.dates import Stamps
from foldwise.files.layout import Row, cell, is_blank, is_header, is_value, names_dates, probes
from foldwise.files.numbers import is_missing, is_number
from foldwise.files.options import Question
from foldwise.files.wording import on_lines, quoted

_SUMMARY = re.compile(r"\W*((sub|grand)?\W*total|sum\b|average|mean\b|summe|gesamt)", re.IGNORECASE)
_BATCH = 1_000


def dated_rows(cells: Cells, stamps: Stamps, side: int) -> tuple[Bools, list[str]]:
    """Which rows belong to a table whose dates are in column ``side``, and a note on the others.

    A row with no date is skipped if it holds no figures or is a total. A header ends the table,
    unless it is the same header and the table goes on below it. Any other such row is refused.
    """
    kept = stamps.known.copy()
    if kept.all():
        return kept, []
    numbers = cells.block.numbers
    positions = sorted({side, *numbers, *probes(len(cells.columns))})
    headers = [[cell(row, p) for p in positions] for row in cells.above]
    filled = _filled(cells, positions)
    last = np.flatnonzero(kept).max() if kept.any() else len(kept)
    skipped: list[int] = []
    for number, row in _rows(cells, np.flatnonzero(~kept & filled), positions):
        repeated = [row[p] for p in positions] in headers
        after_title = bool(skipped) and not kept[skipped[-1] : number].any()
        if repeated and number < last and (not after_title or _has_new_dates(stamps, number)):
            continue
        starts_another = repeated or names_dates(row[side]) or is_header(row, numbers)
        if not starts_another:
            _refuse_misdated(row, side, numbers, int(cells.lines[number]), is_footer=number > last)
        elif number < last and _has_new_dates(stamps, number) and _goes_on(cells, kept, number):
            raise InputError(
                f"Line {cells.lines[number]} is text in the middle of the table. Remove it, or if "
                "another table starts there, save each in its own file."
            )
        if starts_another or number > last:
            kept[number:] = False
            skipped += (number + np.flatnonzero(filled[number:])).tolist()
            break
        skipped.append(number)
    note = f"Left out what is not part of the table: {on_lines(cells.lines[skipped].tolist())}."
    return kept, [note] if skipped else []


def undated_rows(cells: Cells, columns: Sequence[Column]) -> Bools:
    """The rows that hold something, once it is clear that no column was meant as dates."""
    for column in columns[:3]:
        spelled = [text for text in column.sample if sum(map(str.isdigit, text)) >= 4]
        numbered = names_dates(column.name) and all(text.isdecimal() for text in spelled)
        if 2 * len(set(spelled)) > len(column.sample) and (numbered or not column.is_numeric):
            raise Question(
                f"{quoted(column.name)} holds values such as {quoted(spelled[0])}, which is not a "
                "known spelling of a date. Write the dates as 2024-01-31.",
                "date_column",
            )
    return _filled(cells, range(len(cells.columns)))


def _filled(cells: Cells, positions: Sequence[int]) -> Bools:
    return np.logical_or.reduce([cells.columns[p].is_valid().to_numpy() for p in positions])


def _rows(cells: Cells, which: Ints, positions: Sequence[int]) -> Iterator[tuple[int, Row]]:
    """Those of some rows that say something, each with its number."""
    for first in range(0, len(which), _BATCH):
        batch = which[first : first + _BATCH]
        for number, row in zip(batch.tolist(), cells.rows(batch, positions), strict=True):
            if not is_blank(row) and not all(map(is_missing, row)):
                yield number, row


def _has_new_dates(stamps: Stamps, row: int) -> bool:
    """Whether the first date below a row lies outside the span of those above it."""
    before = stamps.wall[:row][stamps.known[:row]]
    following = stamps.wall[row + stamps.known[row:].argmax()]
    return not len(before) or not before.min() <= following <= before.max()


def _goes_on(cells: Cells, dated: Bools, row: int) -> bool:
    """Whether the dated rows below a row fill the same columns of numbers as the table's."""
    following = row + int(dated[row:].argmax())
    below = cells.rows([following], cells.block.numbers)[0]
    return all(is_number(below[position]) for position in cells.block.numbers)


def _refuse_misdated(
    row: Row, side: int, numbers: Sequence[int], line: int, *, is_footer: bool
) -> None:
    text = row[side]
    if not any(is_value(row[p]) for p in numbers) or any(map(_SUMMARY.match, row)):
        return
    if is_footer and (sum(map(str.isdigit, text)) < 4 or text[0].isalpha()):
        return
    problem = f"{quoted(text)} is not a date like the others" if text else "there is no date"
    raise Question(
        f"On line {line}, {problem}. Correct it or remove the row, or name another column with "
        "date_column=.",
        "date_column",
    )
