"""Make a frame of price bars from a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.data.calendar import show_date
from foldwise.files import names
from foldwise.files.arrange import Arranged, arrange
from foldwise.files.assets import selected, stacked_assets
from foldwise.files.bars import Bar, close_of, find_bars
from foldwise.files.columns import Column
from foldwise.files.options import Question
from foldwise.files.reading import Reading
from foldwise.files.splits import find_jumps
from foldwise.files.table import SMALLEST_PRICE, Table
from foldwise.files.wording import listed, on_lines, quoted
from foldwise.wording import counted

FIELDS = ("open", "high", "low", "close", "volume")
_OPEN, _CLOSE, _VOLUME = 0, 3, 4
# Two feeds of one bar differ in their last digits and their volume. The closes must agree.
_SAME_BAR = (1e-3, 1e-3, 1e-3, 1e-12, 1.0)
_MOST_JUMP_NOTES = 5


def prices_of(table: Table) -> Reading:
    """The table's prices: a column a field, or with several assets a column a field and asset."""
    _refuse_returns(table)
    table, columns = selected(table)
    bars, notes = find_bars(table, columns)
    used = [column for bar in bars.values() for column in bar.values()]
    stack = stacked_assets(table, used)
    values = np.concatenate([_bar_values(table, bar, notes) for bar in bars.values()])
    found = arrange(table, stack, values, np.tile(_SAME_BAR, len(bars)))
    assets = [
        " ".join(filter(None, (*label, asset if len(bars) > 1 else "")))
        for asset in bars
        for label in stack.labels
    ]
    # Axes: field, asset, date.
    by_field = found.values.reshape(len(bars), len(FIELDS), len(stack.labels), -1).swapaxes(0, 1)
    cube = by_field.reshape(len(FIELDS), len(assets), -1)
    lines = np.tile(found.lines, (len(bars), 1))
    notes += found.notes
    adjusted = all("adj close" in bar for bar in bars.values())
    notes += _settle_jumps(cube, lines, assets, found, table.options.splits, adjusted=adjusted)
    frame = _frame(cube, lines, assets, found.index, notes)
    return Reading.of(frame, "prices", table, [*used, *stack.keys], dict.fromkeys(notes))


def _refuse_returns(table: Table) -> None:
    kind = table.options.kind
    if kind not in (None, "prices", "equity"):
        raise Question(f'Prices are needed here, not kind="{kind}". Leave it out.', "kind")
    said = [names.quantity(column.name) for column in table.numeric]
    if kind is None and all(found and found[0] != "equity" for found in said):
        raise Question(
            f"The header ({listed([c.name for c in table.numeric])}) says that the file holds "
            'returns or profits, where prices are needed. If they are prices, give kind="prices".',
            "kind",
        )


def _bar_values(table: Table, bar: Bar, notes: list[str]) -> Floats:
    """One asset's fields, a row each, with the opens, highs and lows on the close's footing."""
    values = np.full((len(FIELDS), len(table.index)), np.nan)
    values[_CLOSE] = _closes(table, close_of(bar))
    unadjusted = bar.get("close") or bar.get("price")
    factor: Floats | float = 1.0
    if "adj close" in bar and unadjusted is not None:
        factor = values[_CLOSE] / _positive(table.numbers(unadjusted).values)
        notes.append("Used the adjusted close, and scaled any opens, highs and lows to match.")
    for row, field in enumerate(FIELDS[:_CLOSE]):
        if f"adj {field}" in bar and "adj close" in bar:
            values[row] = _positive(table.numbers(bar[f"adj {field}"]).values)
        elif field in bar and "adj close" in bar and unadjusted is None:
            notes.append(
                "Left out the opens, highs and lows, with no plain close to adjust them by."
            )
        elif field in bar:
            values[row] = _positive(table.numbers(bar[field]).values) * factor
    if "volume" in bar:
        values[_VOLUME] = table.rough_numbers(bar["volume"])
    _check_opens(table, values, notes)
    return values


def _positive(values: Floats) -> Floats:
    return np.where(values > SMALLEST_PRICE, values, np.nan)


def _closes(table: Table, column: Column) -> Floats:
    numbers = table.numbers(column)
    bad = np.flatnonzero(numbers.values <= SMALLEST_PRICE)
    if numbers.percent is not None and table.options.kind is None:
        raise Question(
            f"{quoted(column.name)} holds percentages, where prices are needed. Choose another "
            'column with columns=, or give kind="prices".',
            "kind",
        )
    if len(bad):
        row = bad[0]
        many = len(bad) > max(len(table.index) / 5, 1)
        fix = (
            "So are many more, as returns or profits would be. Give a file of prices."
            if many
            else "No return can be measured across it. Leave the cell blank, or leave that time "
            "out with start= or end=."
        )
        raise Question(
            f"On line {table.lines[row]} ({show_date(table.index[row])}), the price in "
            f"{quoted(column.name)} is {numbers.values[row]:g}, at or below zero. {fix}",
            "kind" if many else "start",
        )
    return numbers.values


def _check_opens(table: Table, values: Floats, notes: list[str]) -> None:
    """Note missing opens, and drop opens that are on another footing than the closes."""
    opens, closes = values[_OPEN], values[_CLOSE]
    both = ~np.isnan(opens + closes)
    if not both.any():
        return
    if (blank := np.isnan(opens) & ~np.isnan(closes)).any():
        notes.append(f"The open is blank, or not above zero, on {on_lines(table.lines[blank])}.")
    outside = (closes > values[1] * 1.002) | (closes < values[2] / 1.002)
    if outside[both].mean() > 0.25:
        values[:_CLOSE] = np.nan
        notes.append(
            "Left out the opens, highs and lows: the closes often lie outside their range, as when "
            "only the closes are adjusted."
        )


def _settle_jumps(
    cube: Floats,
    lines: Ints,
    assets: Sequence[str],
    found: Arranged,
    choice: str | None,
    *,
    adjusted: bool,
) -> list[str]:
    """Ask about likely splits, or adjust for them in place. Give notes on every jump."""
    notes = []
    for asset, name in enumerate(assets):
        for jump in find_jumps(cube[_CLOSE, asset], cube[_OPEN, asset]):
            whose = f" of {quoted(name)}" if name else ""
            seen = (
                f"On line {lines[asset, jump.bar]} ({show_date(found.index[jump.bar])}), the "
                f"price{whose} jumps as in an unadjusted {jump.terms} split."
            )
            if choice is None and jump.likely and not adjusted:
                raise Question(
                    f'{seen} Use adjusted prices, or give splits="adjust" to rescale the earlier '
                    'ones. If the move was real, give splits="keep".',
                    "splits",
                )
            rescale = choice == "adjust" and (jump.likely or jump.ratio >= 2)
            if rescale:
                cube[:_VOLUME, asset, : jump.bar] /= jump.ratio
                cube[_VOLUME, asset, : jump.bar] *= jump.ratio
            notes.append(
                f"{seen} {'Rescaled the earlier prices' if rescale else 'Kept it as a real move'}."
            )
    more = len(notes) - _MOST_JUMP_NOTES
    return notes[:_MOST_JUMP_NOTES] + [f"There are {counted(more, 'more such jump')}."] * (more > 0)


def _frame(
    cube: Floats, lines: Ints, assets: list[str], index: pd.Index, notes: list[str]
) -> pd.DataFrame:
    priced = ~np.isnan(cube[_CLOSE])
    dates = priced.any(axis=0)
    if not dates.all():
        notes.append(
            f"Dropped {counted(int((~dates).sum()), 'row')} with no price "
            f"({on_lines(lines[:, ~dates].max(axis=0))}). The next price carries the whole move."
        )
        cube, index = cube[:, :, dates], index[dates]
    if blanks := int((~priced[:, dates]).sum()):
        notes.append(f"Left {counted(blanks, 'price')} blank where another asset has one.")
    fields = [row for row in range(len(FIELDS)) if not np.isnan(cube[row]).all()]
    labels = pd.Index([FIELDS[row] for row in fields])
    if len(assets) > 1:
        labels = pd.MultiIndex.from_product([labels, assets], names=["field", "asset"])
    values = cube if len(fields) == len(FIELDS) else cube[fields]
    return pd.DataFrame(
        values.reshape(len(labels), len(index)).T, index=index, columns=labels, copy=False
    )
