"""Check a user's table of returns and make trials of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data import calendar
from foldwise.data.calendar import show_date
from foldwise.data.frames import NOTES, as_frame, as_numbers, counted, in_date_order
from foldwise.data.grid import Grid
from foldwise.data.trials import InMemory, Trials, column_chunks
from foldwise.errors import InputError
from foldwise.parallel import thread_map

Table = np.ndarray[Any, Any]


def as_trials(trials: Any, *, periods_per_year: float | None = None) -> Trials:
    """Trials from a pandas or Polars frame, a Series or an array of simple returns.

    Dates are sorted. Empty rows are dropped, rows before every column has begun are trimmed, and a
    later blank is a flat bar; ``.notes`` gives the counts. ``periods_per_year`` is needed where
    there are no dates, and overrides them where there are.

    >>> as_trials([0.01, -0.02, 0.03], periods_per_year=12).n_bars
    3
    """
    if isinstance(trials, Trials):
        if periods_per_year is None:
            return trials
        return replace(
            trials, periods_per_year=calendar.periods_per_year(trials.index, periods_per_year)
        )
    frame = as_frame(trials, "returns")
    notes = list(frame.attrs.get(NOTES, ()))
    if periods_per_year is None:
        periods_per_year = frame.attrs.get("periods_per_year")
    frame, sorting = in_date_order(frame, "returns")
    notes += sorting
    values, index, labels = as_numbers(frame, "returns"), frame.index, frame.columns
    if not _all_finite(values):
        refuse_infinities(values, index, labels)
        values, index, labels, filling = _without_blanks(values, index, labels)
        notes += filling
    if len(index) < 2:
        raise InputError(
            f"The returns have {counted(len(index), 'usable bar')}. Give more history."
        )
    bars_a_year = calendar.periods_per_year(index, periods_per_year)
    refuse_prices(values, labels, bars_a_year)
    _refuse_shared_labels(values, labels)
    return Trials(
        index=index,
        grid=Grid(labels),
        periods_per_year=bars_a_year,
        notes=tuple(notes),
        source=InMemory(values),
    )


def as_series(returns: Any, what: str, *, periods_per_year: float | None = None) -> Trials:
    """As :func:`as_trials`, for a call that takes one series."""
    trials = as_trials(returns, periods_per_year=periods_per_year)
    if trials.n_configurations != 1:
        raise InputError(
            f"The {what} must be one series, not {trials.n_configurations:,} columns. Choose one."
        )
    return trials


def aligned_benchmark(benchmark: Any, trials: Trials) -> Floats:
    """A benchmark's return on each bar of ``trials``.

    Dated returns are compounded onto the trials' dates, so a benchmark on another calendar loses
    nothing. Undated returns must have one value a bar.
    """
    frame = as_frame(benchmark, "benchmark returns")
    dated = isinstance(frame.index, pd.DatetimeIndex) and isinstance(trials.index, pd.DatetimeIndex)
    market = as_series(frame, "benchmark", periods_per_year=trials.periods_per_year)
    if market.index.equals(trials.index) or (not dated and market.n_bars == trials.n_bars):
        return market.column(0)
    if dated:
        return _compound_onto(market.column(0), market.index, trials.index)
    if market.index.is_unique and trials.index.isin(market.index).all():
        return market.column(0)[market.index.get_indexer(trials.index)]
    raise InputError(
        f"The benchmark has {market.n_bars:,} bars and the returns have {trials.n_bars:,}. "
        "Give both dates, or the same length."
    )


def _compound_onto(returns: Floats, dates: pd.DatetimeIndex, bars: pd.DatetimeIndex) -> Floats:
    times, bar_ends = calendar.on_one_scale(dates, bars)
    # The first bar is taken to be as long as the usual one.
    opening = bar_ends[0] - np.median(np.diff(bar_ends))
    bar_of = bar_ends.searchsorted(times)
    inside = (times > opening) & (bar_of < len(bars))
    covered = np.bincount(bar_of[inside], minlength=len(bars)) > 0
    slack = 5 if len(bars) > 250 else 2  # Holidays may differ at either end.
    if covered.mean() < 0.8 or not (covered[:slack].any() and covered[-slack:].any()):
        raise InputError(
            f"The benchmark ({show_date(dates[0])} to {show_date(dates[-1])}) has returns for only "
            f"{covered.sum():,} of the {len(bars):,} bars from {show_date(bars[0])} to "
            f"{show_date(bars[-1])}. Give one that covers them, with bars at least as frequent."
        )
    growth = np.ones(len(bars))
    np.multiply.at(growth, bar_of[inside], 1 + returns[inside])
    return growth - 1


def _all_finite(values: Table) -> bool:
    """One pass in memory order, with no temporary: a NaN or an infinity poisons a sum."""
    lines = values.T if values.flags.f_contiguous else values
    parts = [lines[part] for part in column_chunks(lines.shape[1], len(lines))]
    return all(thread_map(_sums_to_a_number, parts))


def _sums_to_a_number(part: Table) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        return bool(np.isfinite(np.einsum("ij->", part)))


def refuse_infinities(values: Table, index: pd.Index, labels: pd.Index) -> None:
    """Refuse an infinite return, by its column and date."""
    infinite = np.isinf(values)
    if infinite.any():
        row, column = np.argwhere(infinite)[0]
        raise InputError(
            f"Column {Grid(labels).label(column)!r} has an infinite return at "
            f"{show_date(index[row])}, as a price of zero would give. Correct it or blank it."
        )


@dataclass(frozen=True, eq=False)
class Blanks:
    """What to keep of a table with blanks, from counts that a streaming pass can also gather."""

    starts: Ints
    """Each column's first row with a number, or -1 if it has none."""
    filled: Ints
    """How many numbers each row has."""
    labels: pd.Index

    def __post_init__(self) -> None:
        if not self.kept_columns.any():
            raise InputError("The returns are all blank. Give a table with numbers in it.")

    @property
    def kept_columns(self) -> Bools:
        return self.starts >= 0

    @property
    def kept_rows(self) -> Bools:
        return (self.filled > 0) & (np.arange(len(self.filled)) >= self.starts.max())

    @property
    def flat_bars(self) -> int:
        return int((self.kept_columns.sum() - self.filled[self.kept_rows]).sum())

    @property
    def notes(self) -> list[str]:
        latest = Grid(self.labels).label(int(self.starts.argmax()))
        trimmed = (self.filled > 0) & ~self.kept_rows
        changes = (
            ((~self.kept_columns).sum(), "empty column", "Dropped {}."),
            ((self.filled == 0).sum(), "empty row", "Dropped {}."),
            (trimmed.sum(), "row", "Trimmed {} before the last column ({}) begins."),
            (self.flat_bars, "blank value", "Counted {} as flat bars."),
        )
        return [text.format(counted(int(n), noun), latest) for n, noun, text in changes if n]


def _without_blanks(
    values: Table, index: pd.Index, labels: pd.Index
) -> tuple[Table, pd.Index, pd.Index, list[str]]:
    filled = ~np.isnan(values)
    starts = np.where(filled.any(axis=0), filled.argmax(axis=0), -1)
    blanks = Blanks(starts, np.count_nonzero(filled, axis=1), labels)
    values = values[np.ix_(blanks.kept_rows, blanks.kept_columns)]
    values[np.isnan(values)] = 0.0
    return values, index[blanks.kept_rows], labels[blanks.kept_columns], blanks.notes


def refuse_prices(values: Table, labels: pd.Index, bars_a_year: float) -> None:
    """Refuse a column that contradicts being returns."""
    for column in np.flatnonzero((values[:32] > 0).all(axis=0)).tolist():
        if _behaves_as_a_price(values[:, column].astype(np.float64), bars_a_year):
            raise InputError(
                f"Column {Grid(labels).label(column)!r} never loses and stays near its last value, "
                "as prices or an equity curve do, where returns are expected. Convert it with "
                "pct_change() (subtract 1 from growth factors), or sweep a strategy over it."
            )


def _behaves_as_a_price(series: Floats, bars_a_year: float) -> bool:
    """A positive level that creeps, and as returns would earn more than any bill rate."""
    level, steps = float(series.mean()), np.abs(np.diff(series))
    if series.min() <= 0 or level * bars_a_year < 1 or series.std() < 1e-5 * level:
        return False
    wanders = steps.mean() < 0.5 * series.std()
    return bool(np.median(steps) < 0.2 * level and (wanders or level > 0.5))


def _refuse_shared_labels(values: Table, labels: pd.Index) -> None:
    if labels.is_unique:
        return
    codes, _ = pd.factorize(labels, use_na_sentinel=False)
    first = np.unique(codes, return_index=True)[1][codes]
    for column in np.flatnonzero(labels.duplicated()).tolist():
        if not np.array_equal(values[:, column], values[:, first[column]]):
            raise InputError(
                f"Two columns with different returns are both labelled "
                f"{Grid(labels).label(column)!r}, so a pick could mean either. Rename one."
            )
