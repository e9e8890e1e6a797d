"""Score many runs at once with the engine's own parts.

Each history is reduced to its windows' moments while it is still in the cache. Runs with one
grid and as many windows are then stacked, so that NumPy's overhead is paid once a group.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.grid import Grid
from foldwise.engine.crossval import deployment_scores
from foldwise.engine.diagnostics import FoldStatistics, instability, mean_of_defined, ratio
from foldwise.engine.moments import Moments
from foldwise.engine.rules import Chunk, Rule, best_columns, rank_correlations
from foldwise.errors import InputError
from foldwise.study.histories import History
from foldwise.study.procedures import FoldWindows

COUNTS = ("folds", "deployed")
TRUTHS = ("forward_sharpe", "regret")
DIAGNOSTICS = (
    "oos_sharpe",
    "oos_tstat",
    "is_sharpe",
    "wfer",
    "wfer_raw",
    "sharpe_efficiency",
    "rank_correlation",
    "win_rate",
    "instability",
    "denominator_z",
    "weakest_fold_z",
    "largest_fold_wfer_raw",
)
MEASURES = (*COUNTS, *TRUTHS, *DIAGNOSTICS)

# A group of this many numbers hides NumPy's overhead. The arrays of a larger one go back to the
# system when they are freed, and faulting their pages in again costs more than it saves.
_GROUP_CELLS = 30_000
_MOST_WAITING_CELLS = 4_000_000


class Scorer:
    """Takes histories' moments one at a time, and scores them in groups."""

    def __init__(self, n_rows: int, rule: Rule | None) -> None:
        """With no ``rule``, picks go by the Sharpe ratio, which needs nothing but moments."""
        self._table, self._rule = np.empty((n_rows, len(MEASURES))), rule
        self._groups: dict[_Shared, _PendingRuns] = defaultdict(_PendingRuns)
        self._added = self._waiting_cells = 0

    def add(self, history: History, layout: FoldWindows, mean: Floats, squares: Floats) -> None:
        """Queue the next row: a history's moments in the windows of one layout."""
        shared = history.grid, history.periods_per_year, layout.n_folds, layout.n_scored
        group = self._groups[shared]
        group.rows.append(self._added)
        group.layouts.append(layout)
        group.means.append(mean)
        group.squares.append(squares)
        group.forwards.append(history.forward)
        if self._rule is not None:
            moments = Moments(layout.counts, mean, squares)
            group.scores.append(_rule_scores(self._rule, history, layout, moments))
        self._added += 1
        self._waiting_cells += mean.size
        if len(group.rows) * mean.size > _GROUP_CELLS:
            self._settle(shared)
        if self._waiting_cells > _MOST_WAITING_CELLS:
            self.table()

    def table(self) -> Floats:
        """The rows in the order added, with the columns of ``MEASURES``. NaN is undefined."""
        for shared in list(self._groups):
            self._settle(shared)
        return self._table

    def _settle(self, shared: "_Shared") -> None:
        group = self._groups.pop(shared)
        self._table[group.rows] = _score(group, *shared)
        self._waiting_cells -= len(group.rows) * group.means[0].size


_Shared = tuple[Grid, float, int, int]
"""What the runs of a group have in common: the later arguments of ``_score``."""


@dataclass
class _PendingRuns:
    """An entry for each run that waits to be scored."""

    rows: list[int] = field(default_factory=list)
    layouts: list[FoldWindows] = field(default_factory=list)
    means: list[Floats] = field(default_factory=list)
    squares: list[Floats] = field(default_factory=list)
    forwards: list[Floats] = field(default_factory=list)
    scores: list[Floats] = field(default_factory=list)


def _rule_scores(rule: Rule, history: History, layout: FoldWindows, moments: Moments) -> Floats:
    """The rule's scores in the windows that pick, by the two steps of ``cross_validate``."""
    windows, scored = layout.windows.first(layout.n_scored), moments[: layout.n_scored]
    chunk = Chunk(history.returns, windows, scored, scored.sharpe, history.periods_per_year)
    return rule.compare(rule.measure(chunk), history.trials, windows)


def _score(
    group: _PendingRuns, grid: Grid, periods_per_year: float, n_folds: int, n_scored: int
) -> Floats:
    n_runs, counts = len(group.rows), np.array([layout.counts for layout in group.layouts])
    # Like the moments, these have an entry for each run, and broadcast with them.
    train_bars, test_bars = np.array([(of.train_bars, of.test_bars) for of in group.layouts]).T
    moments = Moments(counts, np.array(group.means), np.array(group.squares))
    forward = np.array(group.forwards)
    # A blank return spoils its windows' means, which are far fewer to check.
    if not (np.isfinite(moments.mean).all() and np.isfinite(forward).all()):
        raise InputError("A world's returns and forward Sharpe ratios must all be finite numbers.")
    sharpe = moments.sharpe
    scores = np.array(group.scores) if group.scores else sharpe[:, :n_scored]
    picks = best_columns(_rows(scores[:, :n_folds]), grid.precedence).reshape(n_runs, n_folds)
    deployed = best_columns(
        _rows(deployment_scores(scores[:, n_folds:].swapaxes(0, 1))), grid.precedence
    )
    folds = FoldStatistics(
        _of_picks(moments, 0, picks),
        _of_picks(moments, n_scored, picks),
        train_bars,
        test_bars,
        periods_per_year,
    )
    agreement = rank_correlations(_rows(sharpe[:, :n_folds]), _rows(sharpe[:, n_scored:]))
    achieved = forward[np.arange(n_runs), deployed]
    can_move = n_folds > 1 and grid.varying_axes
    measures = {
        "folds": n_folds,
        "deployed": deployed,
        "forward_sharpe": achieved,
        "regret": forward.max(axis=1) - achieved,
        "rank_correlation": mean_of_defined(agreement.reshape(n_runs, n_folds)),
        "instability": instability(grid.varying_axes, picks) if can_move else np.nan,
        **_fold_measures(folds),
    }
    table = np.empty((n_runs, len(MEASURES)))
    for place, name in enumerate(MEASURES):
        table[:, place] = measures[name]
    return table


def _fold_measures(folds: FoldStatistics) -> dict[str, Floats]:
    """The ratios are plain quotients here: how they behave unguarded is what is being studied."""
    oos_sharpe, is_sharpe = folds.oos_sharpe, folds.is_sharpe
    by_fold = np.abs(ratio(folds.test.total, folds.train.total))
    return {
        "oos_sharpe": oos_sharpe,
        "oos_tstat": folds.oos_tstat,
        "is_sharpe": is_sharpe,
        "wfer": folds.wfer,
        "wfer_raw": folds.wfer_raw,
        "sharpe_efficiency": ratio(oos_sharpe, is_sharpe),
        "win_rate": folds.win_rate,
        "denominator_z": folds.denominator_z,
        "weakest_fold_z": folds.weakest_fold_z,
        "largest_fold_wfer_raw": np.fmax.reduce(by_fold, axis=-1),
    }


def _of_picks(moments: Moments, first: int, picks: Ints) -> Moments:
    """Each pick's moments in its own fold's window. The folds' windows start at ``first``."""
    n_runs, n_folds = picks.shape
    return moments[np.arange(n_runs)[:, None], np.arange(first, first + n_folds), picks]


def _rows(values: Floats) -> Floats:
    return np.ascontiguousarray(values).reshape(-1, values.shape[-1])
