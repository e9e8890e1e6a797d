"""Data that a strategy holds itself, in a table, a cache or a file, where no future can change it.

Such data show in two ways. The strategy's code reaches them. Or its positions cling to the dates or
the row numbers: they move when the same prices come under other dates, or without their first rows.
"""

import datetime
import dis
import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from numbers import Number
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from foldwise import identity
from foldwise.arrays import Ints
from foldwise.leakage.search import Leak, Probe, moved_bars

# A rule that counts down to the end of a quarter moves no more bars than this.
_CALENDAR_BARS = 70
# Weekdays, months and leap days repeat after 400 years, and from 1901 to 2099 after 28.
_DAYS_IN_28_YEARS, _DAYS_IN_400_YEARS = 10_227, 146_097
# Fewer numbers are settings: one for each day of a month, or the weights of a filter.
_CALENDAR_SETTINGS, _FILTER_WEIGHTS = 31, 250
_FEWEST_DATED_ROWS = 5
# Of the usual position. A rule with a long memory, started later, ends up closer than this.
_MISALIGNED = 0.2
_DEEPEST = 16
_READERS = re.compile(
    r"(read|scan)_(csv|database|excel|feather|hdf|ipc|json|parquet|pickle|prices|returns|sql|table)"
    r"|read(_bytes|_text|lines)?|load(txt)?|genfromtxt|fromfile|memmap|download"
)


@dataclass(frozen=True)
class Held:
    """Numbers that code reaches without being given them."""

    name: str
    rows: float
    """Infinite for a dated table, a file or a fitted model, whose size says nothing."""
    is_state: bool
    """Whether the code writes them as it runs, so that they may be only a record of its work."""


def data_held(code: Mapping[str, Any]) -> list[Held]:
    """The tables, files and fitted models that the named functions or values reach."""
    walk = _Walk()
    held = [item for name, value in code.items() for item in walk.visit(name, value, False, 0)]
    refits = any(re.fullmatch(r"(partial_)?fit(_\w+)?", name) for name in walk.names)
    return held if refits else held + walk.models


def follows_the_calendar(probe: Probe, held: list[Held]) -> bool:
    """Whether positions that ignore the prices are shown to come from the calendar alone.

    They must be the same on other prices and on dates that no table holds, and the same for each
    date when the rows are numbered differently. A table by day of the year would still do that, so
    the code must also reach no data.
    """
    if any(item.rows > _CALENDAR_SETTINGS for item in held):
        return False
    evidence, n_bars = probe.evidence, probe.n_bars
    other = evidence.under(evidence.futures.after(0))
    # Without dates to move there is no calendar, and only a constant position qualifies.
    undated = evidence.redated(other, partial(_a_moment_later, after=None)) is other
    if undated and np.ptp(probe.positions, axis=0).any():
        return False
    if probe.differs(lambda: evidence.redated(other, _in_another_era)):
        return False
    # A month that is cut short has other first and last days, so the ends are not compared.
    start, stop = n_bars // 30 + 1, n_bars - n_bars // 50 - 2
    margin = min(max(n_bars // 10, _CALENDAR_BARS), n_bars // 4)
    positions = probe.attempt(lambda: evidence.excerpt(other, start, stop))
    inside = slice(margin, stop - start - margin)
    return positions is not None and not probe.gap(positions, start)[inside].any()


def uses_own_data(probe: Probe, held: list[Held]) -> list[str] | None:
    """For positions that follow the prices: what else they may rest on, by name where it is known.

    ``None`` if there is no sign of anything else.
    """
    large = [item for item in held if item.rows > min(_FILTER_WEIGHTS, probe.n_bars // 2)]
    if given := [item.name for item in large if not item.is_state]:
        return given
    evidence = probe.evidence
    if probe.differs(lambda: evidence.redated(evidence.real(), _in_another_era)):
        # A rule that starts on a certain date moves too, but not when the dates are a moment off.
        nudged = partial(_a_moment_later, after=None)
        if large or probe.differs(lambda: evidence.redated(evidence.real(), nudged)):
            return [item.name for item in large]
    return [item.name for item in large] if large and _depends_on_rows(probe) else None


def _depends_on_rows(probe: Probe) -> bool:
    """Whether a shorter history gives other positions, as it does with a stale cache."""
    evidence, n_bars = probe.evidence, probe.n_bars
    if probe.differs(lambda: evidence.excerpt(evidence.real(), 0, 2 * n_bars // 3)):
        return True
    start = n_bars // 10 + 1
    positions = probe.attempt(lambda: evidence.excerpt(evidence.real(), start, n_bars))
    if positions is None:
        return True
    late = slice(-(n_bars // 3), None)
    gap, usual = probe.gap(positions, start)[late].mean(), np.abs(probe.positions[late]).mean()
    return bool(gap > _MISALIGNED * usual)


def cut_off(probe: Probe) -> tuple[Leak | None, int | None]:
    """End the history early, for a leak, or else a bar long before the end that moved, or neither.

    Positions that move prove little: the last bar also looks like a month's end, and a split at a
    share of the sample moves. They are a leak only if they also move when the later dates stay, but
    are a moment off and so find nothing in a table.
    """
    evidence, first, distant = probe.evidence, probe.n_bars // 2, None
    held = probe.positions[first : 3 * probe.n_bars // 4].sum(axis=1)
    for cut in sorted({first + int(held.argmax()), first + int(held.argmin())}):
        moved = moved_bars(probe.distance(evidence.excerpt(evidence.real(), 0, cut + 1)))
        if not len(moved):
            continue
        if isinstance(evidence.index, pd.DatetimeIndex) and (leak := _looked_up(probe, cut, moved)):
            return leak, None
        if moved[0] < cut - max(probe.n_bars // 10, _CALENDAR_BARS):
            distant = int(moved[0])
    return None, distant


def _looked_up(probe: Probe, cut: int, moved: Ints) -> Leak | None:
    moved = np.intersect1d(moved, moved_bars(probe.distance(_unmatched(probe, cut))))
    # A calendar rule is as it was when all the dates are a moment off. A look-up is not.
    if not len(moved) or not probe.distance(_unmatched(probe, None)).any():
        return None
    if moved[0] == cut and _reads_the_gap(probe, cut):
        return None
    probe.confirm(partial(_unmatched, probe, cut))
    return Leak(int(moved[0]), cut, outside=True)


def _reads_the_gap(probe: Probe, cut: int) -> bool:
    """Whether the same position stays put where the next bar is another length of time away."""
    gaps, sides = np.diff(probe.evidence.index.asi8), np.sign(probe.positions[:-1].sum(axis=1))
    others = np.flatnonzero(gaps != gaps[cut])
    alike = others[sides[others] == sides[cut]]
    if not len(alike):
        return bool(len(others))
    bar = int(alike[len(alike) // 2])
    return not probe.distance(_unmatched(probe, bar))[bar].any()


def _unmatched(probe: Probe, bar: int | None) -> Any:
    """The real data, with the dates after ``bar``, or all of them, a moment off."""
    evidence = probe.evidence
    after = None if bar is None else evidence.index[bar]
    return evidence.redated(evidence.real(), partial(_a_moment_later, after=after))


def _a_moment_later(dates: pd.DatetimeIndex, after: pd.Timestamp | None) -> pd.DatetimeIndex:
    later = dates + pd.Timedelta(1, "s" if dates.unit == "s" else "ms").as_unit(dates.unit)
    return later if after is None else later.where(dates > after, dates)


def _in_another_era(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The same weekdays, days of the month and local times, decades or centuries later."""
    local = dates.tz_localize(None)
    if local.min().year > 1900 and local.max().year + 28 < 2100:
        moved = local + np.timedelta64(_DAYS_IN_28_YEARS, "D")
    else:
        moved = local.as_unit("us") + np.timedelta64(_DAYS_IN_400_YEARS, "D")
    if dates.tz is not None:
        offsets = local.asi8 - dates.asi8
        summer = offsets > offsets.min()
        moved = moved.tz_localize(dates.tz, ambiguous=summer, nonexistent="shift_forward")
    return moved if dates.freq is None else pd.DatetimeIndex(moved, freq="infer")


@dataclass
class _Walk:
    """Follows the user's code through its globals, closures, attributes and modules."""

    names: set[str] = field(default_factory=set)
    models: list[Held] = field(default_factory=list)
    seen: dict[int, Any] = field(default_factory=dict)

    def visit(self, name: str, value: Any, state: bool, depth: int) -> Iterator[Held]:
        if isinstance(value, str | bytes | Number) or id(value) in self.seen or depth > _DEEPEST:
            return
        self.seen[id(value)] = value
        if rows := _rows_of(value):
            yield Held(name, rows, state)
            return
        if isinstance(value, FunctionType):
            yield from self._reading(value)
        elif hasattr(type(value), "get_params") and hasattr(value, "n_features_in_"):
            self.models.append(Held(name, np.inf, state))
            return
        for inner, item, writes in _reached(value):
            yield from self.visit(inner or name, item, state or writes, depth + 1)

    def _reading(self, function: FunctionType) -> Iterator[Held]:
        if identity.is_library(function.__module__):
            if _READERS.fullmatch(function.__name__) or function.__name__.startswith("load_"):
                yield Held(f"{function.__name__}()", np.inf, False)
            return
        names = identity.names_used(function)
        self.names |= names
        own = names & function.__globals__.keys()
        for name in sorted(filter(_READERS.fullmatch, names - own)):
            yield Held(f"{name}()", np.inf, False)
        if "open" in _globals_read(function):  # The file may be only a log.
            yield Held("open()", np.inf, True)


def _reached(value: Any) -> Iterator[tuple[str, Any, bool]]:
    """What ``value`` refers to: its name if it has one, itself, and whether it is written to."""
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        items = value.values() if isinstance(value, Mapping) else value
        yield from (("", item, False) for item in list(items))
    elif isinstance(value, functools.partial):
        yield from (("", item, False) for item in (value.func, value.args))
        yield from ((name, item, False) for name, item in value.keywords.items())
    elif isinstance(value, MethodType):
        yield from (("", item, False) for item in (value.__func__, value.__self__))
    elif isinstance(value, FunctionType):
        yield from _reached_by_function(value)
    elif not isinstance(value, ModuleType):
        yield from _reached_by_object(value)


def _reached_by_function(function: FunctionType) -> Iterator[tuple[str, Any, bool]]:
    if identity.is_library(function.__module__) and not hasattr(function, "__wrapped__"):
        return
    scope, state = function.__globals__, identity.state_variables(function)
    used = identity.enclosed(function) | vars(function) | (function.__kwdefaults__ or {})
    used |= dict(zip(_last_arguments(function), (function.__defaults__ or ())[::-1], strict=False))
    if not identity.is_library(scope.get("__name__")):
        used |= {name: scope[name] for name in sorted(_globals_read(function) & scope.keys())}
    logs = identity.write_only_variables(function)
    yield from ((name, item, name in state) for name, item in used.items() if name not in logs)
    modules = [item for item in used.values() if isinstance(item, ModuleType)]
    for module in (*modules, *identity.imported_inside(function)):
        if not identity.is_library(module.__name__):
            for name in sorted(identity.names_used(function) & vars(module).keys()):
                yield name, vars(module)[name], False


def _reached_by_object(value: Any) -> Iterator[tuple[str, Any, bool]]:
    kind = value if isinstance(value, type) else type(value)
    if identity.is_library(kind.__module__):
        # A library's object is opened only for the function or the table that it wraps.
        members = {} if value is kind else getattr(value, "__dict__", {})
        yield from (("", item, False) for item in members.values() if _rows_of(item))
        yield "", identity.function_of(value), False
        return
    state = identity.state_attributes(kind)
    members = dict(vars(kind)) if value is kind else identity.attributes(value)
    yield from ((name, item, name in state) for name, item in members.items())
    yield from (("", base, False) for base in kind.__mro__)


def _last_arguments(function: FunctionType) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount][::-1]


def _globals_read(function: FunctionType) -> set[str]:
    """Without the names of attributes: ``prices.close`` does not read a global ``close``."""
    return {
        step.argval
        for code in identity.nested_code(function.__code__)
        for step in dis.get_instructions(code)
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    }


def _rows_of(value: Any) -> float:
    """How many rows of numbers a table has, or 0 for anything else."""
    if isinstance(value, pd.Series | pd.DataFrame):
        levels = [value.index.get_level_values(n) for n in range(value.index.nlevels)]
        if any(isinstance(level, pd.DatetimeIndex | pd.PeriodIndex) for level in levels):
            return np.inf if len(value) >= _FEWEST_DATED_ROWS else 1
        return 1 if isinstance(value, pd.Series) and _is_by_name(value.index) else len(value)
    if isinstance(value, np.ndarray | pd.Index):
        return max(value.shape, default=1) if value.dtype.kind in "biufM" else 1
    if isinstance(value, Mapping):
        return 0 if _is_by_name(value) else _rows_of(list(value.values()))
    if isinstance(value, list | tuple | set | frozenset):
        plain = all(isinstance(item, Number | np.bool_ | datetime.date) for item in value)
        return len(value) if plain else 0
    if type(value).__module__.partition(".")[0] in ("polars", "pyarrow"):
        lazy = hasattr(type(value), "collect")
        return np.inf if lazy else len(value) if hasattr(type(value), "to_numpy") else 0
    return 0


def _is_by_name(labels: Any) -> bool:
    """Whether the labels are words, as those of a value for each asset are, and not dates."""
    return all(isinstance(label, str) and not re.match(r"\d+[-/]\d", label) for label in labels)
