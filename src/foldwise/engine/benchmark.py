"""The market that returns are judged against: on the same bars, and their exposure to it."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.data import calendar
from foldwise.data.calendar import show_date
from foldwise.data.frames import as_frame
from foldwise.data.tables import as_series
from foldwise.data.trials import Trials
from foldwise.engine.moments import Moments
from foldwise.errors import InputError


def market_of(trials: Trials, benchmark: Any) -> Floats | None:
    """The market's return on each bar: ``benchmark``'s, or else a sweep's buy-and-hold."""
    if benchmark is None:
        held = trials.buy_and_hold
        return None if held is None or Moments.of(held).flat else held
    market = aligned_benchmark(benchmark, trials)
    if Moments.of(market).flat:
        raise InputError(
            "The benchmark's returns never vary, so nothing has a beta to it. Give a market's "
            "returns, or subtract a fixed rate from the returns instead."
        )
    return market


def betas(values: Floats, market: Floats) -> Floats:
    """The least-squares slope of each column on ``market``, which must vary."""
    centred = market - market.mean()
    return centred @ values / (centred @ centred)


def aligned_benchmark(benchmark: Any, trials: Trials) -> Floats:
    """A benchmark's return on each bar of ``trials``.

    Dated returns are compounded onto the trials' dates, so a benchmark on another calendar loses
    nothing. Undated returns must have one value a bar.
    """
    market = _on_the_same_bars(benchmark, trials)
    _refuse_a_shift(market, trials)
    return market


def _refuse_a_shift(market: Floats, trials: Trials) -> None:
    """A benchmark that is one bar out has no beta, so exposure to it would pass as an edge."""
    if trials.n_bars < 30:
        return
    columns = np.unique(np.linspace(0, trials.n_configurations - 1, 8).astype(np.int64))
    shifted = np.array([market[:-2], market[1:-1], market[2:]])
    with np.errstate(invalid="ignore", divide="ignore"):
        sizes = np.abs(np.corrcoef(shifted, trials.source.columns(columns)[1:-1].T)[:3, 3:])
    before, same, after = np.nan_to_num(sizes).max(axis=1)
    if max(before, after) > max(2 * same, 0.3, 5 / np.sqrt(trials.n_bars)):
        side, step = ("previous", 1) if before > after else ("next", -1)
        raise InputError(
            f"The returns move with the benchmark's {side} bar (correlation "
            f"{max(before, after):.2f}) and hardly with the same bar ({same:.2f}). Date both in "
            f"one time zone and by the same end of the bar, or give benchmark.shift({step})."
        )


def _on_the_same_bars(benchmark: Any, trials: Trials) -> Floats:
    frame = as_frame(benchmark, "benchmark returns")
    dated = isinstance(frame.index, pd.DatetimeIndex) and isinstance(trials.index, pd.DatetimeIndex)
    market = as_series(frame, "benchmark", periods_per_year=trials.periods_per_year)
    if market.index.equals(trials.index) or (
        not dated and len(frame) == market.n_bars == trials.n_bars
    ):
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
