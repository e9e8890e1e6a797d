"""Selection rules: how a train window scores the configurations, and how scores are ranked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.compiled import kernel
from foldwise.data.grid import Grid
from foldwise.data.trials import Trials, has_ended, partial_columns, spans, zero_filled
from foldwise.engine.moments import Moments, Windows
from foldwise.engine.performance import annual_growth, growth_and_drawdown
from foldwise.errors import InputError, phrase
from foldwise.progress import track

_ENOUGH_YEARS = 5

TIE = 1e-11
"""Scores this close, relative to their size, are tied: equal positions differ by rounding."""
_UNRANKED = 1e300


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
                    "with a frame of the train window's returns, a column for each configuration.",
                    "select",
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
            phrase(
                "{select=plateau} needs neighbours on a grid, and these columns have none. Label "
                "them with numeric parameters, such as 'fast=5,slow=20', or use {select=sharpe}."
            ),
            "select",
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
        f"column's label. It returned {type(answer).__name__} of shape {np.shape(answer)}.",
        "select",
    )


@kernel
def best_columns(scores: Floats, precedence: Ints) -> Ints:
    """The column with the highest score in each row. Ties go to the lowest ``precedence``.

    NaN, an undefined score, loses to everything.
    """
    picks = np.empty(len(scores), dtype=np.int64)
    for row in range(len(scores)):
        line, top, defined = scores[row], -np.inf, 0
        for column in range(len(line)):
            defined += line[column] == line[column]
            if line[column] > top:
                top = line[column]
        good_enough = top * (1 - TIE) if top > 0 else top * (1 + TIE)
        pick = -1
        for column in range(len(line)):
            if line[column] >= good_enough or defined == 0:  # noqa: SIM102 - the rare case
                if pick < 0 or precedence[column] < precedence[pick]:
                    pick = column
        picks[row] = pick
    return picks


def rank_correlations(first: Floats, second: Floats) -> Floats:
    """Spearman's correlation of each row of ``first`` with that of ``second``.

    It covers the columns that are defined in both. NaN where either row is all ties.

    >>> rank_correlations(np.array([[1.0, 2.0, 3.0]]), np.array([[9.0, 4.0, 1.0]])).tolist()
    [-1.0]
    """
    both = np.stack([first, second])
    np.copyto(both, _UNRANKED, where=np.isnan(first) | np.isnan(second))
    # Sorting values that carry their column in their last bits takes a third of an argsort's time.
    # For the widest table that is ranked, it moves a value by about the size of a tie.
    last_bits = (1 << (first.shape[1] - 1).bit_length()) - 1
    keys = both.view(np.int64) & ~last_bits
    keys |= np.arange(first.shape[1])
    keys.view(np.float64).sort(axis=-1)
    keys &= last_bits
    return _correlate_ranks(both, keys)


@kernel
def _correlate_ranks(both: Floats, orders: Ints) -> Floats:
    correlations = np.empty(both.shape[1])
    ranks = np.empty((2, both.shape[2]))
    for row in range(both.shape[1]):
        for side in range(2):
            defined = _centred_ranks(both[side, row], orders[side, row], ranks[side])
        cross, left, right = 0.0, 0.0, 0.0
        for column in range(both.shape[2]):
            cross += ranks[0, column] * ranks[1, column]
            left += ranks[0, column] ** 2
            right += ranks[1, column] ** 2
        # Rounded as numpy.corrcoef rounds. Equal correlations are common, and the paper's ranking
        # of runs splits them by their last digit.
        each = 1 / (defined - 1)
        correlation = cross * each / np.sqrt(right * each) / np.sqrt(left * each)
        correlations[row] = np.sign(correlation) if abs(correlation) > 1 else correlation
    return correlations


@kernel
def _centred_ranks(values: Floats, order: Ints, ranks: Floats) -> int:
    """Ranks less their mean, with ties averaged and zero for the unranked. Returns how many."""
    defined = len(values)
    while defined and values[order[defined - 1]] == _UNRANKED:
        defined -= 1
        ranks[order[defined]] = 0.0
    start = 0
    while start < defined:
        value, stop = values[order[start]], start + 1
        while stop < defined and values[order[stop]] - value <= TIE * abs(value):
            stop += 1
        for place in range(start, stop):
            ranks[order[place]] = (start + stop - defined) / 2
        start = stop
    return defined


@kernel
def first_highest(keys: Floats) -> int:
    """The place of the first key that ties with the highest. No key may be NaN.

    A maximum of floats does not vectorise, so this compares their bits as integers. Those are in
    the same order for positive floats, and in reverse order for negative ones.
    """
    bits = keys.view(np.int64)
    most = least = bits[0]
    for place in range(len(bits)):
        most, least = max(most, bits[place]), min(least, bits[place])
    top = np.int64(most if most >= 0 else least).view(np.float64)
    good_enough, first = top - 2 * TIE * abs(top), len(keys)
    for place in range(len(keys)):
        first = min(first, place if keys[place] >= good_enough else len(keys))
    return first
