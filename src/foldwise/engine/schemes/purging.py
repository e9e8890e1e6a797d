"""Keep train bars away from the test bars whose outcome they share.

Source: López de Prado, Advances in Financial Machine Learning (2018), chapter 7.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Ints
from foldwise.data.frames import as_dates
from foldwise.engine.lengths import Window, length_on, parse_window
from foldwise.engine.schemes.base import Scheme
from foldwise.engine.timeline import Timeline
from foldwise.errors import InputError


@dataclass(frozen=True, kw_only=True, repr=False)
class PurgingScheme(Scheme):
    """A scheme that knows how far each bar's label reaches into the future."""

    label_horizon: Window = 0
    """The label of bar i spans bars i to i + ``label_horizon``, both included."""
    label_ends: Any = field(default=None, repr=False, hash=False)
    """Or, for every row, the time at which its label ends, in the units of the dates."""

    def __post_init__(self) -> None:
        horizon = parse_window(self.label_horizon, "label_horizon", zero_ok=True)
        if horizon != 0 and self.label_ends is not None:
            raise InputError("Give label_horizon= or label_ends=, not both.")

    def label_reach(self, timeline: Timeline) -> Ints | None:
        """The last bar that each bar's label touches, or ``None`` if labels do not overlap."""
        if self.label_ends is not None:
            return _reach_of_ends(self.label_ends, timeline)
        if self.label_horizon == 0:
            return None
        return length_on(timeline, self.label_horizon, "label_horizon", zero_ok=True).reach()


def _reach_of_ends(label_ends: Any, timeline: Timeline) -> Ints:
    bar_of_row = np.arange(len(timeline)) if timeline.bar_of_row is None else timeline.bar_of_row
    ends = _ends_by_row(label_ends, timeline, bar_of_row)
    try:
        known = ends.dropna()
        # Rounding up to the finer unit lets dates in seconds meet dates in nanoseconds.
        times = timeline.index.as_unit("ns") if timeline.dated else timeline.index
        last_bars = times.searchsorted(known, side="right") - 1
    except TypeError as error:
        raise InputError(
            "label_ends= must be in the units of the rows' dates: dates in the same time zone, or "
            "row numbers where there are no dates."
        ) from error
    # A label with no end is still open.
    row_reach = np.full(len(ends), len(timeline) - 1)
    row_reach[~ends.isna()] = last_bars
    if (row_reach < bar_of_row).any():
        row = int(np.argmax(row_reach < bar_of_row))
        raise InputError(f"The label of row {row} ends before it begins. Correct label_ends=.")
    reach = np.arange(len(timeline))
    np.maximum.at(reach, bar_of_row, row_reach)
    return reach


def _ends_by_row(label_ends: Any, timeline: Timeline, bar_of_row: Ints) -> pd.Index:
    """A dated Series is matched by date, so it still fits after rows were trimmed or sorted."""
    row_times = timeline.index[bar_of_row]
    if isinstance(label_ends, pd.Series) and label_ends.index.is_unique:
        same_kind = isinstance(label_ends.index, pd.DatetimeIndex) == timeline.dated
        if same_kind and row_times.isin(label_ends.index).all():
            label_ends = label_ends.reindex(row_times)
    ends = pd.Index(label_ends)
    if len(ends) != len(bar_of_row):
        raise InputError(
            f"label_ends= has {len(ends):,} values for {len(bar_of_row):,} rows. Give one a row."
        )
    dates = as_dates(ends)
    if (dates is not None) != timeline.dated:
        raise InputError("label_ends= must hold dates if the rows have them, and numbers if not.")
    return ends if dates is None else dates
