"""The distinct moments in a table, which are what a scheme splits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Ints
from foldwise.data.frames import as_dates, as_frame
from foldwise.engine.bars import Bars
from foldwise.engine.panels import refuse_panel
from foldwise.errors import InputError


@dataclass(frozen=True, eq=False)
class Timeline:
    """Bars in order of time. Stacked rows that share a date are one bar."""

    index: pd.Index
    periods_per_year: float | None = None
    bar_of_row: Ints | None = None
    """Each row's bar, where the rows are stacked or out of order."""

    @classmethod
    def of_length(cls, n_bars: int, periods_per_year: float | None = None) -> "Timeline":
        """A timeline with no dates."""
        return cls(pd.RangeIndex(n_bars), periods_per_year)

    @classmethod
    def of_rows(cls, table: Any, groups: Any = None, target: Any = None) -> "Timeline":
        """The timeline of a scikit-learn ``X``: from ``groups``, its dates, or its row order."""
        if table is None and groups is None:
            raise InputError("This scheme's folds depend on the data. Pass X.")
        if groups is None:
            times = _times_of(table)
            if times.dtype.kind in "iu" and times.is_unique:  # Row numbers, which date nothing.
                refuse_panel(table, target)
        else:
            times = _as_times(pd.Index(groups))
            if times is None:
                raise InputError("groups= must hold each row's date, or a number that orders it.")
            if table is not None and len(times) != row_count(table):
                raise InputError(
                    f"groups= has {len(times):,} values for {row_count(table):,} rows. "
                    "Give one date a row."
                )
        if times.hasnans:
            raise InputError("Some rows have no date. Give them one, or remove them.")
        if times.is_monotonic_increasing and times.is_unique:
            return cls(times)
        bar_of_row, distinct = times.factorize(sort=True)
        return cls(distinct, bar_of_row=bar_of_row)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def dated(self) -> bool:
        return isinstance(self.index, pd.DatetimeIndex)

    @cached_property
    def clock(self) -> pd.DatetimeIndex:
        """Each bar's local time, and then the time at which the next bar is due.

        Local time keeps a window of weeks or months on the same hour through daylight saving.
        """
        local = pd.DatetimeIndex(np.maximum.accumulate(self.index.tz_localize(None).to_numpy()))
        due = local[-1] + self.spacing
        if due.day_of_week >= 5 and local.day_of_week.max() < 5:
            due += pd.Timedelta(days=7 - due.day_of_week)
        return local.append(pd.DatetimeIndex([due]))

    @cached_property
    def spacing(self) -> pd.Timedelta:
        """The usual time from one bar to the next."""
        gaps = self.index[1:] - self.index[:-1]
        return gaps.sort_values()[(len(gaps) - 1) // 2] if len(gaps) else pd.Timedelta(days=1)

    def rows(self, bars: Bars) -> Ints:
        """The positions of the rows that lie in ``bars``."""
        if self.bar_of_row is None:
            return bars.positions
        return np.flatnonzero(bars.mask(len(self))[self.bar_of_row])


def row_times(rows: Any) -> pd.Index:
    """Each row's date, from a table, an index, or the dates or numbers that order the rows."""
    if isinstance(rows, pd.MultiIndex):
        rows = pd.Series(0.0, rows)
    if isinstance(rows, pd.Series) and as_dates(pd.Index(rows)) is not None:
        rows = pd.Index(rows)
    if isinstance(rows, pd.Series) or np.ndim(rows) != 1:
        times = _times_of(rows) if np.ndim(rows) else None
        numbered = times is not None and times.dtype.kind in "iu" and times.is_unique
        times = None if numbered else times
    else:
        times = _as_times(pd.Index(rows))
    if times is None:
        raise InputError("with_dates needs each row's date: a dated table, its index or a column.")
    return times


def _times_of(table: Any) -> pd.Index:
    if hasattr(table, "columns"):
        table = as_frame(table, "rows")  # Its dates may be a column, as in any Polars frame.
    if not isinstance(table, pd.DataFrame | pd.Series):
        return pd.RangeIndex(row_count(table))
    if not isinstance(table.index, pd.MultiIndex):
        times = _as_times(table.index)
        return pd.RangeIndex(len(table)) if times is None else times
    for level in range(table.index.nlevels):
        dates = as_dates(table.index.get_level_values(level))
        if dates is not None:
            return dates
    raise InputError("No level of the index holds dates. Pass each row's date as groups=.")


def _as_times(labels: pd.Index) -> pd.Index | None:
    return labels if labels.dtype.kind in "iuf" else as_dates(labels)


def row_count(table: Any) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)
