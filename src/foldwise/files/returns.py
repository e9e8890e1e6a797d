"""Make a frame of simple returns from a table, or of its numbers as they stand."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data import calendar
from foldwise.data.calendar import show_date
from foldwise.data.sizes import ENOUGH_BARS, is_running_total, too_large_for_fractions
from foldwise.errors import InputError
from foldwise.files import names, profits
from foldwise.files.arrange import Stack, arrange, find_stack, with_parameters, without_keys
from foldwise.files.kinds import choose_returns, lists_trades
from foldwise.files.layout import Cells
from foldwise.files.options import Question, ReadOptions, listed, quoted
from foldwise.files.table import SMALLEST_PRICE, Column, Reading, Table, find_all, table_of
from foldwise.files.writing import labels_from, literal


@dataclass(frozen=True, eq=False)
class Figures:
    """Dated figures with a row per series, and where in the file each came from."""

    values: Floats
    lines: Ints
    index: pd.Index
    labels: pd.Index
    capital: float | None

    def place(self, cells: Bools) -> str:
        """The first of some cells, as a message names it."""
        series, bar = np.argwhere(cells)[0]
        line = self.lines[series % len(self.lines), bar]
        name, value = quoted(self.labels.tolist()[series]), self.values[series, bar]
        return f"On line {line} ({show_date(self.index[bar])}), {name} is {value:g}"


def question_units(
    figures: Figures, kind: str | None, table: Table, marks: NDArray[np.str_]
) -> None:
    """Ask, where the sizes contradict the unit that would be assumed.

    ``kind`` is what the header says, and ``marks`` has, for each series in percent, whether a
    ``"sign"`` or its ``"name"`` says so.
    """
    values = figures.values
    ask = (
        'Say what the numbers are: kind="percent", kind="log", kind="equity" for prices or an '
        'equity curve, kind="pnl" with capital= for money, or kind="fraction" to take them as '
        "they are."
    )
    if kind == "cumulative":
        if not all(marks):
            raise Question(
                'Cumulative returns can start from 0 or from 1. Give kind="cumulative" for the '
                'first, or kind="equity" for the second.',
                "kind",
            )
        return
    bare = (marks == "")[:, None]
    if (ruin := (values < -1) & bare).any():
        raise Question(f"{figures.place(ruin)}: as a fraction, a loss of over 100%. {ask}", "kind")
    if (large := too_large_for_fractions(values) & bare).any():
        place = figures.place(large)
        raise Question(f"{place}, and most of its bars are over 10% as fractions. {ask}", "kind")
    if bare.all() and (doubt := _other_doubt(figures, kind, table)):
        raise Question(f"{doubt} {ask}", "kind")
    if (marks == "name").all() and len(figures.index) >= ENOUGH_BARS and _too_calm(figures):
        raise Question(
            "The header says percent, but the numbers are as small as fractions, as when a "
            'spreadsheet only shows them as percent. Give kind="fraction" or kind="percent".',
            "kind",
        )


def _other_doubt(figures: Figures, kind: str | None, table: Table) -> str | None:
    if re.search(r"\bin (%|percent)|\((%|percent)\)", table.titles, re.IGNORECASE):
        return "The title speaks of percent, and the header does not."
    if kind is None and table.options.capital is not None:
        return "capital= is given, but nothing says that the numbers are money."
    if kind is None and all(map(is_running_total, figures.values[:8])):
        return 'The numbers drift away from zero, as cumulative returns (kind="cumulative") do.'
    return None


def _too_calm(figures: Figures) -> bool:
    """Whether no series has a yearly volatility of 0.5%."""
    try:
        bars_a_year = calendar.periods_per_year(figures.index)
    except InputError:
        return False
    squares = np.nan_to_num(figures.values) ** 2
    return bool(0 < np.sqrt(squares.mean(axis=1).max() * bars_a_year) < 0.005)


def returns_of(table: Table) -> Reading:
    """The table's figures as simple returns, with a column per series."""
    kind, columns = choose_returns(table)
    if kind in ("pnl", "trades"):
        table = profits.profits_only(table)
        kind, columns = choose_returns(table)
    if kind == "trades":
        return profits.returns_of_trades(table, columns)
    stated = table.options.kind is not None
    if not stated and lists_trades(table):
        raise Question(
            "The rows are trades, and no column is named as their profit in money. Name it with "
            'columns=, and give kind="trades" and capital=.',
            "kind",
        )
    stack = with_parameters(table, find_stack(table, columns), columns)
    if kind == "pnl" and not table.index.is_unique:
        profits.refuse_unlabelled_trades(table, stack)
    values, marked, notes = _values(table, columns, kind)
    found = arrange(table, stack, values)
    figures = Figures(
        found.values.reshape(-1, len(found.index)),
        found.lines,
        found.index,
        series_labels(table, columns, stack),
        table.options.capital,
    )
    if not stated and kind not in ("equity", "pnl"):
        question_units(figures, kind, table, np.repeat(marked, len(stack.labels)))
    if kind == "pnl":
        running = all(names.says_cumulative(column.name) for column in columns)
        money = pd.DataFrame(figures.values.T, index=figures.index, columns=figures.labels)
        frame, converting = profits.returns_of_profits(money, table.options, running=running)
    else:
        frame, converting = _CONVERSIONS[kind or "fraction"](figures)
    notes += [*found.notes, *converting]
    in_percent = kind in (None, "fraction") and all(marked)
    kind = "percent" if in_percent else kind or "fraction"
    return Reading.of(frame, kind, table, [*columns, *stack.keys], notes)


def _values(
    table: Table, columns: Sequence[Column], kind: str | None
) -> tuple[Floats, list[str], list[str]]:
    """The columns with percentages as fractions, what marks each as percent, and notes."""
    values = np.empty((len(columns), len(table.index)))
    marks, stated, codes = [], table.options.kind, 0
    for row, column in zip(values, columns, strict=True):
        numbers = table.numbers(column)
        row[:] = numbers.values
        by_name = stated in (None, "log", "cumulative") and kind not in ("equity", "pnl")
        named = stated == "percent" or (
            by_name and names.says_percent(f"{column.name} {column.remark}")
        )
        if numbers.percent is not None:
            bare = ~numbers.percent & (np.abs(row) > 0)
            if bare.any() and not named and stated is None:
                raise Question(
                    f"On line {table.lines[bare.argmax()]}, {quoted(column.name)} has no percent "
                    'sign, as other lines do. Add it, or give kind="percent".',
                    "kind",
                )
            row[bare] /= 100 if named else 1
        elif named:
            missing = (row == -99.99) | (row == -999)  # As Kenneth French's data library has them.
            codes += int(missing.sum())
            row[:] = np.where(missing, np.nan, row / 100)
        if kind == "cumulative" and "log" in names.words(column.name):
            row[:] = np.expm1(np.clip(row, -50, 50))
        marks.append("sign" if numbers.percent is not None else "name" if named else "")
    in_percent = [column.name for column, mark in zip(columns, marks, strict=True) if mark]
    notes = [f"Read {listed(in_percent, 3)} as percent."] if in_percent else []
    return values, marks, notes + ["Read -99.99 and -999 as blank."] * bool(codes)


def series_labels(table: Table, columns: Sequence[Column], stack: Stack) -> pd.Index:
    """A label for each column and series: the header's levels, then the stack's keys."""
    levels: list[tuple[str | None, list[object]]] = []
    if not table.level_names:
        levels.append((None, [column.name for column in columns]))
    for level, name in enumerate(table.level_names):
        texts = [column.label[level] for column in columns]
        if name is None and len(table.level_names) == 1:
            levels.append((None, [column.name for column in columns]))
        elif name is not None or len(set(texts)) > 1 or len(columns) == 1:
            levels.append((name, [literal(text) for text in texts]))
    count = len(stack.labels)
    levels = [(name, [v for v in values for _ in range(count)]) for name, values in levels]
    if stack.keys and len(columns) == 1:
        levels = []
    for place, key in enumerate(stack.keys):
        levels.append((key.name, [literal(label[place]) for label in stack.labels] * len(columns)))
    levels = levels or [(None, [column.name for column in columns])]
    return labels_from([values for _, values in levels], [name for name, _ in levels])


def _frame(figures: Figures, values: Floats) -> pd.DataFrame:
    return pd.DataFrame(values.T, index=figures.index, columns=figures.labels, copy=False)


def _as_they_are(figures: Figures) -> tuple[pd.DataFrame, list[str]]:
    return _frame(figures, figures.values), []


def _from_logs(figures: Figures) -> tuple[pd.DataFrame, list[str]]:
    if (huge := figures.values > 50).any():
        raise Question(f"{figures.place(huge)}, too large for a log return. Check kind=.", "kind")
    return _frame(figures, np.expm1(figures.values)), ["Converted log returns to simple returns."]


def _from_equity(figures: Figures) -> tuple[pd.DataFrame, list[str]]:
    if (ruined := figures.values <= SMALLEST_PRICE).any():
        raise Question(
            f"{figures.place(ruined)}, and a price or an account's value must be above zero. If "
            'these are returns, give kind="fraction" or kind="percent".',
            "kind",
        )
    returns = _growth(_frame(figures, figures.values), figures.capital)
    if figures.capital is not None:
        return returns, [f"Took returns from the changes in value, from {figures.capital:,g}."]
    return returns.iloc[1:], [
        "Took returns from the changes in value. The first row is the starting value, unless "
        "capital= gives an earlier one."
    ]


def _from_cumulative(figures: Figures) -> tuple[pd.DataFrame, list[str]]:
    if (ruined := figures.values <= -1).any():
        raise Question(f"{figures.place(ruined)}, a loss of everything. Check kind=.", "kind")
    returns = _growth(_frame(figures, 1 + figures.values), 1.0)
    return returns, ["Took each bar's return from the cumulative return, which starts from zero."]


def _growth(levels: pd.DataFrame, start: float | None) -> pd.DataFrame:
    """Each value over the last one known, less 1, so that a blank loses no move."""
    before = levels.ffill().shift()
    return levels / (before if start is None else before.fillna(start)) - 1


_CONVERSIONS: dict[str, Callable[[Figures], tuple[pd.DataFrame, list[str]]]] = {
    "fraction": _as_they_are,
    "percent": _as_they_are,  # Percentages became fractions as they were read.
    "log": _from_logs,
    "cumulative": _from_cumulative,
    "equity": _from_equity,
    "prices": _from_equity,
}


def plain_frame(cells: Cells, options: ReadOptions) -> pd.DataFrame:
    """Every column of numbers, or those that ``columns=`` names, with a row for each date."""
    table = table_of(replace(cells, columns=list(map(_flags_as_numbers, cells.columns))), options)
    if options.columns is None:
        columns = without_keys(table, [c for c in table.columns if c.is_numeric or c.is_empty])
    else:
        columns = find_all(table.columns, options.columns)
    stack = find_stack(table, columns)
    found = arrange(table, stack, np.array([table.numbers(column).values for column in columns]))
    values = found.values.reshape(-1, len(found.index)).T
    frame = pd.DataFrame(values, found.index, series_labels(table, columns, stack), copy=False)
    return Reading.of(frame, "numbers", table, [*columns, *stack.keys], found.notes).frame


def _flags_as_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_string(cells.type):
        return cells
    words = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
    flags = pc.index_in(words, pa.array(["false", "true"]))
    return pc.coalesce(pc.cast(flags, pa.string()), cells)
