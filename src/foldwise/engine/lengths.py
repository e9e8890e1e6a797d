"""Window lengths as users give them: bars (``252``), shares (``0.3``) or spans (``"6mo"``)."""

import datetime
import re
from dataclasses import dataclass
from numbers import Real
from typing import Protocol, TypeAlias

import numpy as np
import pandas as pd

from foldwise.arrays import Ints
from foldwise.data.calendar import DAYS_IN_YEAR
from foldwise.engine.timeline import Timeline
from foldwise.errors import InputError

Window: TypeAlias = int | float | str | datetime.timedelta

_TEXT = re.compile(r"(\d+(?:\.\d*)?|\.\d+)\s*([a-z%]*?)s?")
_MONTHS = {"y": 12, "yr": 12, "year": 12, "q": 3, "quarter": 3, "mo": 1, "month": 1}
_MINUTES = {"w": 10080, "week": 10080, "d": 1440, "day": 1440, "h": 60, "hour": 60, "min": 1}
_MONTH = pd.Timedelta(days=DAYS_IN_YEAR / 12)
_LONGEST_MONTHS = 200 * 12
_MOST_BARS = 10**12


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
        length = _span_on(timeline, size, f"{name}={window!r}")
    else:
        length = _Count(size if isinstance(size, int) else round(size * len(timeline)), timeline)
    if isinstance(length, _Count) and length.bars == 0 and not zero_ok:
        raise InputError(f"{name}={window!r} is less than one bar here. Make it longer.")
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
            f"{name}={window!r} is not a window. Give bars (252), a share of the history between 0 "
            "and 1 (0.3), or a span in y, mo, w, d, h or min ('6mo')."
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


def _span_on(timeline: Timeline, span: _Span, option: str) -> Length:
    if not timeline.dated:
        if timeline.periods_per_year is None:
            raise InputError(f"{option} is a span, but the rows have no dates. Give it in bars.")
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
