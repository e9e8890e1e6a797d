"""Choose the columns that date a table's rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from foldwise.files import names
from foldwise.files.cells import Cells
from foldwise.files.columns import Column, find_columns
from foldwise.files.dates import Stamps, parse_dates, with_clock
from foldwise.files.layout import names_dates, probes
from foldwise.files.numeric_dates import DAY, numeric_style
from foldwise.files.options import Question, ReadOptions
from foldwise.files.spellings import is_date, parse_clock


@dataclass(frozen=True, eq=False)
class Timeline:
    """Each row's time, the column that gave it, and every column that holds dates or times."""

    stamps: Stamps
    source: Column
    columns: list[Column]
    opened: Column | None = None
    """In a list of trades, when each was opened."""


def find_timeline(cells: Cells, columns: list[Column], options: ReadOptions) -> Timeline | None:
    """The rows' dates, or ``None`` if no column holds any."""
    edges = [columns[position] for position in probes(len(columns))]
    dated = [c for c in edges if c.position == cells.block.dates or _holds_dates(c)]
    clocks = [column for column in edges if column not in dated and _holds_clocks(column)]
    opened = None
    if options.date_column is not None:
        source = find_columns(columns, str(options.date_column), "date_column")[0]
    elif not dated:
        return None
    elif len(dated) > 1 and _lists_trades(edges, options):
        opened, source = _opening_and_closing(dated, options.date_order)
    else:
        source = _finest(dated, cells.block.dates, has_clock=bool(clocks))
    if opened is None and options.columns is None:
        _refuse_tables_side_by_side(dated, edges)
    parts = _calendar_parts(source, edges)
    stamps = parse_dates(_joined(parts) if parts else source.cells, options.date_order)
    clock = min(clocks, key=lambda c: abs(c.position - source.position - 0.5), default=None)
    if clock is not None and not (stamps.wall[stamps.known] % DAY).any():
        stamps = with_clock(stamps, clock.cells)
    return Timeline(stamps, source, [source, *dated, *clocks, *parts], opened)


def _holds_dates(column: Column) -> bool:
    if 2 * sum(map(is_date, column.sample)) > len(column.sample):
        return True
    named = names_dates(column.name) and names.quantity(column.name) is None
    return named and numeric_style(column.sample) in ("YYYYMMDD", "Unix times")


def _holds_clocks(column: Column) -> bool:
    if 2 * sum(parse_clock(text) is not None for text in column.sample) > len(column.sample):
        return True
    spelled = names.words(column.name)
    whole = all(text.isdecimal() and len(text) <= 6 for text in column.sample)
    return bool(column.sample) and whole and len(spelled) == 1 and spelled[0] in names.CLOCKS


def _lists_trades(columns: Sequence[Column], options: ReadOptions) -> bool:
    kinds = [(names.quantity(column.name) or ("",))[0] for column in columns]
    entries = any(names.mentions(column.name, names.TRADE_ENDS) for column in columns)
    return options.kind in ("trades", "pnl") or "pnl" in kinds or entries


def _opening_and_closing(dated: list[Column], order: str | None) -> tuple[Column, Column]:
    """Trades close in the column that is named so, or else in the one with the latest date."""
    closing = [column for column in dated if names.mentions(column.name, names.EXITS)]
    closed = max(closing[:1] or dated[::-1], key=lambda c: parse_dates(c.cells, order).wall.max())
    return next(column for column in dated if column is not closed), closed


def _refuse_tables_side_by_side(dated: list[Column], columns: Sequence[Column]) -> None:
    """Series that each have their own dates would be read against the wrong days."""
    numeric = {column.position for column in columns if column not in dated and column.is_numeric}
    leading = [column for column in dated if column.position + 1 in numeric]
    known = [c.name for c in columns if names.price_field(c.name) or names.quantity(c.name)]
    one_bar = len(set(known)) == len(known) and any(map(_is_plain_close, known))
    if not one_bar and any(not column.cells.equals(leading[0].cells) for column in leading):
        second = leading[1].position + 1
        raise Question(
            f"Columns {leading[0].position + 1} and {second} hold different dates, as tables side "
            "by side do. Put them on one column of dates, or read one, as with "
            f"date_column={second} and columns={second + 1}.",
            "date_column",
        )


def _is_plain_close(name: str) -> bool:
    return names.price_field(name) == ("close", "")


def _finest(dated: list[Column], usual: int | None, *, has_clock: bool) -> Column:
    """The column that was found first, unless its dates repeat where another's do not."""
    first = next((column for column in dated if column.position == usual), dated[0])
    if has_clock or len(dated) == 1:
        return first
    distinct = {column: len(pc.unique(column.cells[:2000])) for column in dated}
    finest = max(dated, key=distinct.__getitem__)
    return finest if distinct[first] < 0.6 * distinct[finest] else first


def _calendar_parts(source: Column, columns: Sequence[Column]) -> list[Column]:
    """The columns of a date that is spread over year, month and perhaps day."""
    by_name = {" ".join(names.words(column.name)): column for column in columns}
    if by_name.get("year") is not source or "month" not in by_name:
        return []
    return [by_name[part] for part in ("year", "month", "day") if part in by_name]


def _joined(parts: list[Column]) -> pa.ChunkedArray:
    texts = [pc.utf8_trim_whitespace(pc.cast(part.cells, pa.string())) for part in parts]
    return pc.binary_join_element_wise(*texts, " ")
