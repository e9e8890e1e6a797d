"""Notice figures that cannot be the simple returns they would be taken for."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data import calendar
from foldwise.data.calendar import show_date
from foldwise.data.sizes import ENOUGH_BARS, is_running_total, too_large_for_fractions
from foldwise.errors import InputError
from foldwise.files.options import Question
from foldwise.files.table import Table
from foldwise.files.wording import quoted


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
