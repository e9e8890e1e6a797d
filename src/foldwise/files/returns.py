"""Make a frame of simple returns from a table, whatever kind of figures it holds."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.files import names, profits
from foldwise.files.arrange import Stack, arrange, find_stack, with_parameters
from foldwise.files.columns import Column
from foldwise.files.kinds import choose_returns, lists_trades
from foldwise.files.labels import labels_from, literal
from foldwise.files.options import Question
from foldwise.files.reading import Reading
from foldwise.files.table import SMALLEST_PRICE, Table
from foldwise.files.units import Figures, question_units
from foldwise.files.wording import listed, quoted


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
