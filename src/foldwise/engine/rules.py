"""Selection rules: how a train window scores the configurations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data.grid import Grid
from foldwise.data.trials import Trials, has_ended, partial_columns, spans, zero_filled
from foldwise.engine.drawdown import annual_growth, growth_and_drawdown
from foldwise.engine.moments import Moments, Windows
from foldwise.errors import InputError
from foldwise.progress import track

_ENOUGH_YEARS = 5


@dataclass(frozen=True)
class Chunk:
    """Some columns of the table, with their moments in each window that is to be scored."""

    values: Floats
    windows: Windows
    moments: Moments
    sharpe: Floats
    periods_per_year: float

    def eligible(self, known: Ints) -> Bools:
        """Whether each column was alive on each window's ``known`` bar, with enough history.

        That is half of the window, or five years of a longer one.
        """
        if not partial_columns(self.values).any():
            return np.ones(self.sharpe.shape, dtype=bool)
        start, stop = spans(self.values)
        bars = np.array([[len(self.windows.bars(window))] for window in range(len(known))])
        enough = np.minimum(bars / 2, _ENOUGH_YEARS * self.periods_per_year)
        alive = (start <= known[:, None]) & ~has_ended(stop, known[:, None], self.periods_per_year)
        return alive & (self.moments.count >= enough)


class Rule:
    """Picks the highest Sharpe ratio. Other rules override one of the two steps.

    Scores have a row per window and a column per configuration. Higher is better, and NaN is
    never picked while anything else can be. A window's scores must use that window's bars alone.
    """

    name = "sharpe"

    def measure(self, chunk: Chunk) -> Floats:
        """Score each column on its own. This runs in the one pass over the table."""
        return chunk.sharpe

    def compare(self, scores: Floats, trials: Trials, windows: Windows) -> Floats:
        """Revise the scores with the whole table in view."""
        return scores


class MeanReturn(Rule):
    """The highest mean return."""

    name = "mean"

    def measure(self, chunk: Chunk) -> Floats:
        return _if_it_trades(chunk.moments.mean, chunk)


class Sortino(Rule):
    """The highest mean over the root mean square of the losses. No losses beats everything."""

    name = "sortino"

    def measure(self, chunk: Chunk) -> Floats:
        losses = chunk.windows.moments(chunk.values, ceiling=0.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            downside = np.sqrt(losses.squares / losses.count + losses.mean**2)
            return _if_it_trades(chunk.moments.mean / downside, chunk)


class Calmar(Rule):
    """The highest annual growth over the deepest drawdown. No drawdown beats everything."""

    name = "calmar"

    def measure(self, chunk: Chunk) -> Floats:
        values = np.ascontiguousarray(zero_filled(chunk.values))
        scores = np.empty_like(chunk.sharpe)
        for window in range(len(chunk.windows)):
            bars = values[chunk.windows.bars(window).rows]
            log_growth, drawdown = growth_and_drawdown(bars)
            own_bars = np.maximum(chunk.moments.count[window], 1)
            growth = annual_growth(log_growth, own_bars, chunk.periods_per_year)
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                scores[window] = growth / np.abs(drawdown)
        return _if_it_trades(scores, chunk)


class Plateau(Rule):
    """The highest mean Sharpe ratio of a configuration and its neighbours on the grid.

    Neighbours are one step apart on one numeric parameter. One that never trades counts as zero.
    """

    name = "plateau"

    def compare(self, scores: Floats, trials: Trials, windows: Windows) -> Floats:
        if trials.n_configurations == 1:
            return scores
        point_of, pairs = _neighbours(trials.grid)
        copies = np.bincount(point_of)
        members = 1 + np.bincount(pairs[0], minlength=len(copies))
        smoothed = np.empty_like(scores)
        for window, row in enumerate(scores):
            own = np.bincount(point_of, np.nan_to_num(row)) / copies
            around = np.bincount(pairs[0], own[pairs[1]], minlength=len(own))
            smoothed[window] = np.where(np.isnan(row), np.nan, ((own + around) / members)[point_of])
        return smoothed


class UserFunction(Rule):
    """A function of the train window's returns that gives a score for each column, or a label."""

    def __init__(self, function: Callable[[pd.DataFrame], Any]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def compare(self, scores: Floats, trials: Trials, windows: Windows) -> Floats:
        labels = trials.grid.labels
        answers = np.empty_like(scores)
        for window in track(range(len(windows)), "Selecting", len(windows)):
            rows = windows.bars(window).rows
            train = pd.DataFrame(trials.values[rows], trials.index[rows], labels, copy=True)
            try:
                answer = self.function(train)
            except (Exception, SystemExit) as error:
                raise InputError(
                    f"The select function raised {type(error).__name__}: {error}. It is called "
                    "with a frame of the train window's returns, a column for each configuration."
                ) from error
            answers[window] = _as_scores(answer, labels)
        # A ratio such as mean / deviation makes an infinity of a column that never varies.
        return np.where(np.isnan(scores) & np.isinf(answers), np.nan, answers)


def _if_it_trades(scores: Floats, chunk: Chunk) -> Floats:
    return np.where(np.isnan(chunk.sharpe), np.nan, scores)


def _neighbours(grid: Grid) -> tuple[Ints, Ints]:
    """Each column's point on the grid, and every pair of neighbouring points, both ways round."""
    pairs = [np.empty((2, 0), dtype=np.int64)]
    ranks = np.array([axis.ranks for axis in grid.label_axes]).reshape(-1, len(grid))
    points, point_of = np.unique(ranks, axis=1, return_inverse=True)
    for place, axis in enumerate(grid.label_axes):
        if axis.ordered:
            others = np.delete(points, place, axis=0)
            line = np.lexsort([points[place], *others])
            same_line = (np.diff(others[:, line]) == 0).all(axis=0)
            steps = np.flatnonzero(same_line & (np.diff(points[place, line]) == 1))
            pairs += [line[[steps, steps + 1]], line[[steps + 1, steps]]]
    if not any(pair.size for pair in pairs):
        raise InputError(
            "select='plateau' needs neighbours on a grid, and these columns have none. Label them "
            "with numeric parameters, such as 'fast=5,slow=20', or use select='sharpe'."
        )
    return point_of.ravel(), np.concatenate(pairs, axis=1)


def _as_scores(answer: Any, labels: pd.Index) -> Floats:
    reordered = isinstance(answer, pd.Series) and not answer.index.equals(labels)
    if reordered and answer.index.is_unique and answer.index.isin(labels).all():
        answer = answer.reindex(labels)
    if isinstance(answer, pd.Series | np.ndarray | list) and np.shape(answer) == labels.shape:
        scores = pd.to_numeric(pd.Series(answer), errors="coerce")
        if scores.notna().any() or pd.isna(np.asarray(answer)).all():
            return scores.to_numpy(dtype=np.float64, na_value=np.nan)
    elif pd.api.types.is_hashable(answer) and answer in labels.to_flat_index():
        return np.array([label == answer for label in labels.tolist()], dtype=np.float64)
    raise InputError(
        f"The select function must return a score for each of the {len(labels):,} columns, or one "
        f"column's label. It returned {type(answer).__name__} of shape {np.shape(answer)}."
    )
