"""Time as a scheme sees it: a table's distinct moments, sets of them, and the lengths of windows.

Users give a length in bars (``252``), as a share (``0.3``) or as a span (``"6mo"``).
"""

import datetime
import re
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Ints
from foldwise.data.calendar import DAYS_IN_YEAR
from foldwise.data.frames import as_dates, as_frame
from foldwise.engine.panels import refuse_panel
from foldwise.errors import InputError, setting

Window: TypeAlias = int | float | str | datetime.timedelta
_TEXT = re.compile(r"(\d+(?:\.\d*)?|\.\d+)\s*([a-z%]*?)s?")
_MONTHS = {"y": 12, "yr": 12, "year": 12, "q": 3, "quarter": 3, "mo": 1, "month": 1}
_MINUTES = {"w": 10080, "week": 10080, "d": 1440, "day": 1440, "h": 60, "hour": 60, "min": 1}
_MONTH = pd.Timedelta(days=DAYS_IN_YEAR / 12)
_LONGEST_MONTHS = 200 * 12
_MOST_BARS = 10**12


@dataclass(frozen=True, eq=False)
class Bars:
    """A set of bars by position, held as ascending runs ``[start, stop)`` that do not overlap.

    >>> Bars.where(np.array([True, True, False, True])).runs.tolist()
    [[0, 2], [3, 4]]
    """

    runs: Ints

    @classmethod
    def between(cls, start: int, stop: int) -> "Bars":
        """The bars from ``start`` up to, but not including, ``stop``."""
        return cls(np.array([[start, stop]] if stop > start else np.empty((0, 2)), dtype=np.int64))

    @classmethod
    def where(cls, mask: Bools) -> "Bars":
        """The bars at which ``mask`` is true."""
        padded = np.zeros(len(mask) + 2, dtype=bool)
        padded[1:-1] = mask
        return cls((padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2))

    def __len__(self) -> int:
        if len(self.runs) == 1:
            return self.stop - self.start
        return int((self.runs[:, 1] - self.runs[:, 0]).sum())

    @property
    def start(self) -> int:
        """The first bar."""
        return int(self.runs[0, 0])

    @property
    def stop(self) -> int:
        """One past the last bar."""
        return int(self.runs[-1, 1])

    @property
    def rows(self) -> slice | Ints:
        """An index that takes these bars from an array, with no copy where they are one run."""
        return slice(self.start, self.stop) if len(self.runs) == 1 else self.positions

    @property
    def positions(self) -> Ints:
        """Every bar in the set, ascending."""
        return np.flatnonzero(self.mask(self.stop if len(self.runs) else 0))

    def mask(self, n_bars: int) -> Bools:
        """Whether each of ``n_bars`` bars is in the set."""
        edges = np.concatenate([[0], self.runs.ravel(), [n_bars]])
        return np.repeat(np.arange(len(edges) - 1) % 2 == 1, edges[1:] - edges[:-1])


@dataclass(frozen=True, eq=False)
class Fold:
    """The bars on which a configuration is picked, and those on which the pick is scored."""

    train: Bars
    test: Bars


def covered(runs: Ints, n_bars: int) -> Bools:
    """Whether each bar lies in any of the ``runs``, which may overlap or pass either end."""
    starts, stops = np.clip(runs, 0, n_bars).T
    depth = np.bincount(starts, minlength=n_bars + 1) - np.bincount(stops, minlength=n_bars + 1)
    return np.cumsum(depth[:n_bars]) > 0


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
    raise InputError(
        "No level of the index holds dates. Pass each row's date as groups=.", "groups"
    )


def _as_times(labels: pd.Index) -> pd.Index | None:
    return labels if labels.dtype.kind in "iuf" else as_dates(labels)


def row_count(table: Any) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)


class Length(Protocol):
    """A window's length on one timeline."""

    def after(self, start: int, times: int = 1) -> int:
        """The bar that is ``times`` lengths after ``start``. Past the end if it does not fit."""

    def before(self, stop: int) -> int:
        """The first bar of the window that ends at ``stop``, or 0 if it does not fit."""

    def reach(self) -> Ints:
        """For every bar, the last one that is at most this length later."""


def length_on(timeline: Timeline, window: Window, name: str, *, zero_ok: bool = False) -> Length:
    """The length that ``window`` has on ``timeline``. ``name`` is the option that gave it."""
    size = parse_window(window, name, zero_ok=zero_ok)
    if isinstance(size, _Span):
        length = _span_on(timeline, size, name, window)
    else:
        length = _Count(size if isinstance(size, int) else round(size * len(timeline)), timeline)
    if isinstance(length, _Count) and length.bars == 0 and not zero_ok:
        raise InputError(
            setting(name, window) + " is less than one bar here. Make it longer.", name
        )
    return length


def bars_in(timeline: Timeline, window: Window, name: str) -> int:
    """The usual number of bars in ``window``, which may be longer than the timeline."""
    size = parse_window(window, name)
    # Hours and days hold more bars than their share of a year, in which markets also close.
    if isinstance(size, _Span) and timeline.periods_per_year and size.years >= 7 / DAYS_IN_YEAR:
        return max(1, round(size.years * timeline.periods_per_year))
    return length_on(timeline, window, name).after(0)


def parse_window(window: Window, name: str, *, zero_ok: bool = False) -> "int | float | _Span":
    """A window as a count of bars, a share or a span. Anything else is refused."""
    size = _parse_text(window) if isinstance(window, str) else _parse_value(window)
    if size is None or (size == 0 and not zero_ok):
        raise InputError(
            setting(name, window)
            + " is not a window. Give bars (252), a share of the history between 0 and 1 (0.3), or "
            "a span in y, mo, w, d, h or min ('6mo').",
            name,
        )
    return size


@dataclass(frozen=True)
class _Span:
    months: int = 0
    duration: pd.Timedelta = pd.Timedelta(0)  # noqa: RUF009 - immutable

    @property
    def years(self) -> float:
        return self.months / 12 + self.duration / pd.Timedelta(days=DAYS_IN_YEAR)

    def times(self, count: int) -> pd.DateOffset | pd.Timedelta:
        return pd.DateOffset(months=self.months * count) if self.months else self.duration * count


@dataclass(frozen=True)
class _Count:
    bars: int
    timeline: Timeline

    def after(self, start: int, times: int = 1) -> int:
        return start + times * self.bars

    def before(self, stop: int) -> int:
        return max(stop - self.bars, 0)

    def reach(self) -> Ints:
        return np.minimum(np.arange(len(self.timeline)) + self.bars, len(self.timeline) - 1)


@dataclass(frozen=True)
class _Calendar:
    span: _Span
    clock: pd.DatetimeIndex

    def after(self, start: int, times: int = 1) -> int:
        if start >= len(self.clock):
            return start
        return int(self.clock.searchsorted(self.clock[start] + self.span.times(times)))

    def before(self, stop: int) -> int:
        return int(self.clock.searchsorted(self.clock[stop] - self.span.times(1)))

    def reach(self) -> Ints:
        bars = self.clock[:-1]
        return bars.searchsorted(bars + self.span.times(1), side="right") - 1


def _span_on(timeline: Timeline, span: _Span, name: str, window: Window) -> Length:
    if not timeline.dated:
        if timeline.periods_per_year is None:
            raise InputError(
                setting(name, window) + " is a span, but the rows have no dates. Give it in bars.",
                name,
            )
        return _Count(round(span.years * timeline.periods_per_year), timeline)
    # Months end on uneven days, so calendar sums would give monthly windows a bar more or less.
    if timeline.spacing >= pd.Timedelta(days=28):
        return _Count(round(span.years * 12 / round(timeline.spacing / _MONTH)), timeline)
    if not span.months and span.duration < timeline.spacing:
        return _Count(0, timeline)
    return _Calendar(span, timeline.clock)


def _parse_value(value: object) -> int | float | _Span | None:
    if isinstance(value, datetime.timedelta):
        return _parse_span(value / datetime.timedelta(minutes=1), "min")
    if isinstance(value, bool) or not isinstance(value, Real):
        return None
    number = float(value)
    if 0 < number < 1:
        return number
    # 1.0 could be one bar or the whole history.
    is_count = 0 <= number <= _MOST_BARS and number.is_integer()
    is_count &= not (isinstance(value, float) and value == 1)
    return int(number) if is_count else None


def _parse_text(text: str) -> int | float | _Span | None:
    match = _TEXT.fullmatch(text.strip().lower())
    if match is None:
        return None
    digits, unit = match.groups()
    if unit == "%":
        return _parse_value(float(digits) / 100) if float(digits) < 100 else None
    if unit == "bar" or match.end(1) == match.end():
        return _parse_value(int(digits) if digits.isdigit() else float(digits))
    return _parse_span(float(digits), unit)


def _parse_span(amount: float, unit: str) -> int | _Span | None:
    months = amount * _MONTHS.get(unit, 0)
    minutes = amount * _MINUTES.get(unit, 0)
    if amount == 0:
        return 0
    if 0 < months <= _LONGEST_MONTHS:
        return _Span(months=int(months)) if months.is_integer() else _Span(0, months * _MONTH)
    if 0 < minutes <= _LONGEST_MONTHS * 31 * _MINUTES["d"]:
        return _Span(0, pd.Timedelta(minutes=minutes))
    return None
