"""The set-up page's two sketches, as SVG paths on a square that the page stretches to fit."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.data.calendar import show_date
from foldwise.engine.record import Plan
from foldwise.engine.timeline import Bars
from foldwise.report.charts import evenly, extremes
from foldwise.wording import percent

SIDE = 1000

_MOST_FOLDS, _MOST_RUNS = 30, 120
_MOST_LINES, _MOST_POINTS = 24, 1_000


@dataclass(frozen=True)
class FoldSketch:
    """A row for each fold, or for an even selection of them."""

    rows: int
    train: str
    test: str
    ticks: Sequence[str]

    @classmethod
    def of(cls, plan: Plan) -> "FoldSketch":
        folds = [plan.folds[place] for place in evenly(len(plan.folds), _MOST_FOLDS)]
        n_bars = len(plan.timeline)
        train = _rows([fold.train for fold in folds], n_bars)
        test = _rows([fold.test for fold in folds], n_bars)
        return cls(len(folds), train, test, _ticks(plan.timeline.index))


@dataclass(frozen=True)
class LineSketch:
    """A line for each series, or for an even selection of them."""

    lines: Sequence[tuple[Hashable, str]]
    """Each one's label and path."""
    levels: Sequence[str]
    """The highest value and the lowest."""
    ticks: Sequence[str]

    @classmethod
    def of_prices(cls, closes: pd.DataFrame) -> "LineSketch":
        """On a logarithmic scale."""
        return cls._of(np.log(_some(closes)), lambda level: _price(np.exp(level)))

    @classmethod
    def of_returns(cls, returns: pd.DataFrame) -> "LineSketch":
        """Summed, since returns that were read in the wrong unit would overflow if compounded."""
        return cls._of(_some(returns).cumsum(), lambda level: percent(level, 0))

    @classmethod
    def _of(cls, table: pd.DataFrame, spell: Callable[[float], str]) -> "LineSketch":
        top, bottom = table.max().max(), table.min().min()
        heights = SIDE * (top - table.to_numpy()) / (top - bottom or 1)
        lines = list(zip(table.columns.tolist(), map(_line, heights.T), strict=True))
        return cls(lines, (spell(top), spell(bottom)), _ticks(table.index))


def _ticks(index: pd.Index) -> list[str]:
    return [show_date(index[place]) for place in evenly(len(index), 3)]


def _rows(windows: Sequence[Bars], n_bars: int) -> str:
    """One path, with a box for each run of bars."""
    pitch = SIDE / len(windows)
    return "".join(
        f"M{left:.1f} {(row + 0.11) * pitch:.1f}H{right:.1f}v{0.78 * pitch:.1f}H{left:.1f}z"
        for row, bars in enumerate(windows)
        for left, right in (SIDE * _shares(bars, n_bars)).tolist()
    )


def _shares(bars: Bars, n_bars: int) -> Floats:
    """Where runs start and stop, from 0 to 1. Bars too scattered to draw are sampled."""
    if len(bars.runs) <= _MOST_RUNS:
        return bars.runs / n_bars
    sampled = bars.mask(n_bars)[evenly(n_bars, _MOST_RUNS)]
    return Bars.where(sampled).runs / len(sampled)


def _some(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:, evenly(table.shape[1], _MOST_LINES)]


def _price(level: float) -> str:
    return f"{level:,.0f}" if level >= 1000 else f"{level:.4g}"


def _line(heights: Floats) -> str:
    known = np.flatnonzero(np.isfinite(heights))
    shown = known[extremes([heights[known]], _MOST_POINTS)]
    points = np.column_stack([shown * SIDE / max(len(heights) - 1, 1), heights[shown]])
    return "M" + " ".join(f"{x:.1f} {y:.0f}" for x, y in points.tolist()) if len(points) else ""
