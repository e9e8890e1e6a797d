"""Score many runs at once with the engine's own parts.

Each history is reduced to its windows' moments while it is still in the cache. Runs that share
windows and a grid are then stacked, so that NumPy's overhead is paid once a group.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.grid import Grid
from foldwise.engine.crossval import deployment_scores
from foldwise.engine.diagnostics import FoldStatistics, instability, mean_of_defined, ratio
from foldwise.engine.moments import Moments
from foldwise.engine.ranking import best_columns, rank_correlations
from foldwise.engine.rules import Chunk, Rule
from foldwise.study.procedures import Layout
from foldwise.study.worlds import History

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


class Reduced(NamedTuple):
    """All that scoring needs of one history under one procedure."""

    mean: Floats
    squares: Floats
    """With ``mean``, the moments of each window and configuration."""
    forward: Floats
    scores: Floats | None
    """What the selection rule gave, unless that is the Sharpe ratio."""


def rule_scores(rule: Rule, history: History, layout: Layout, moments: Moments) -> Floats:
    """The rule's scores in the windows that pick, by the two steps of ``cross_validate``."""
    windows, scored = layout.windows.first(layout.n_scored), moments[: layout.n_scored]
    chunk = Chunk(history.returns, windows, scored, scored.sharpe, history.periods_per_year)
    return rule.compare(rule.measure(chunk), history.trials, windows)


def score(runs: Sequence[Reduced], layout: Layout, grid: Grid, periods_per_year: float) -> Floats:
    """A row for each run, with the columns of ``MEASURES``. NaN where one is undefined."""
    n_runs, n_folds, n_scored = len(runs), layout.n_folds, layout.n_scored
    moments = Moments(
        layout.counts, np.array([run.mean for run in runs]), np.array([run.squares for run in runs])
    )
    sharpe = moments.sharpe
    ruled = runs[0].scores is not None
    scores = np.array([run.scores for run in runs]) if ruled else sharpe[:, :n_scored]
    picks = best_columns(_rows(scores[:, :n_folds]), grid.precedence).reshape(n_runs, n_folds)
    deployed = best_columns(
        _rows(deployment_scores(scores[:, n_folds:].swapaxes(0, 1))), grid.precedence
    )
    folds = FoldStatistics(
        _of_picks(moments, 0, picks),
        _of_picks(moments, n_scored, picks),
        layout.train_bars,
        layout.test_bars,
        periods_per_year,
    )
    agreement = rank_correlations(_rows(sharpe[:, :n_folds]), _rows(sharpe[:, n_scored:]))
    forward = np.array([run.forward for run in runs])
    achieved = forward[np.arange(n_runs), deployed]
    can_move = n_folds > 1 and grid.varying_axes
    found = {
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
        table[:, place] = found[name]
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
