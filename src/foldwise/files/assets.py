"""Choose among the assets in a table of prices."""

from collections.abc import Sequence

import pyarrow.compute as pc

from foldwise.files import names
from foldwise.files.arrange import Stack, find_stack
from foldwise.files.bars import named_bars
from foldwise.files.columns import Column, find_columns
from foldwise.files.options import Question
from foldwise.files.table import Table
from foldwise.files.wording import listed


def selected(table: Table) -> tuple[Table, list[Column]]:
    """Apply ``columns=``, whose names may be columns, assets or the symbols of a stacked file."""
    wanted = list(table.options.columns or ())
    for position in [column.position for column in table.columns if not column.is_numeric]:
        column = next(c for c in table.columns if c.position == position)
        symbols = column.cells.to_pandas().astype("str").str.strip() if wanted else None
        if symbols is not None and (rows := symbols.isin(wanted).to_numpy()).any():
            kept = list(symbols[rows].unique())
            wanted = [name for name in wanted if name not in kept]
            table = table.take(rows, f"Kept only the rows of {listed(kept)}.")
    if not wanted:
        return table, table.numeric
    bars = named_bars(table.numeric)
    chosen = [
        column
        for name in wanted
        for column in (
            bars[name].values() if name in bars else find_columns(table.numeric, name, "columns")
        )
    ]
    return table, list(dict.fromkeys(chosen))


def stacked_assets(table: Table, used: Sequence[Column]) -> Stack:
    """The assets that share the rows, given the columns that hold their prices."""
    stack = find_stack(table, [*used, *filter(_is_measure, table.numeric)])
    if not stack.keys and table.options.columns is None:
        _refuse_changing_symbols(table)
    if any(names.words(text) == ("close",) for label in stack.labels for text in label):
        raise Question("The fields are stacked in rows. Give each its own column.", "columns")
    return stack


def _refuse_changing_symbols(table: Table) -> None:
    """One symbol after another may be two assets, or one that was renamed or rolled."""
    for column in table.columns:
        if names.words(column.name) in (("symbol",), ("ticker",)):
            symbols = [text for text in pc.unique(column.cells).to_pylist() if text]
            if len({str(symbol).strip().casefold() for symbol in symbols}) > 1:
                raise Question(
                    f"The rows are of {listed(symbols)} in turn. Choose one with columns=, or name "
                    "them all there to join them into one history.",
                    "columns",
                    list(map(str, symbols)),
                )


def _is_measure(column: Column) -> bool:
    """Of the numbers beside a price, only one named as an identifier can name its asset."""
    return any(column.label) and not names.mentions(column.name, names.SERIES)
