"""Pick a configuration in each train window, and follow the picks through the test windows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import DEFAULT_SEED, Floats, Ints, generator
from foldwise.data.grid import Grid
from foldwise.data.trials import Trials, column_chunks
from foldwise.engine.diagnostics import Measured, instability, mean_of_defined
from foldwise.engine.moments import Moments, Windows
from foldwise.engine.ranking import best_columns, rank_correlations
from foldwise.engine.record import CrossValidation, Picks, Plan, report
from foldwise.engine.rules import Chunk, Rule
from foldwise.engine.schemes import Scheme
from foldwise.engine.timeline import Timeline
from foldwise.errors import InputError
from foldwise.wording import counted

MOST_RANKED = 50_000
"""Beyond this many configurations, the rank correlation uses a random sample of them."""


def cross_validate(trials: Trials, scheme: Scheme, rule: Rule) -> CrossValidation:
    """The engine behind :func:`foldwise.cross_validate`. It reads the table once."""
    plan = Plan.of(scheme, Timeline(trials.index, trials.periods_per_year))
    n_folds, grid = len(plan.folds), trials.grid
    scored = [*(fold.train for fold in plan.folds), *plan.deployment]
    if min(map(len, scored[:n_folds])) < 2:
        raise InputError(f"{scheme!r} trains on a single bar here. Use a longer train window.")
    windows = Windows.of([*scored, *(fold.test for fold in plan.folds)])
    scores, sharpes = _scan(trials, _Scorer(windows, len(scored), rule, trials.periods_per_year))
    scores = rule.compare(scores, trials, windows.first(len(scored)))
    scores[n_folds] = deployment_scores(scores[n_folds:])
    columns = best_columns(scores[: n_folds + 1], grid.precedence)
    train, returns = _read_picks(trials, plan, columns[:n_folds], windows.first(n_folds))
    picks = Picks(
        select=rule.name,
        labels=grid.labels_of(columns[:n_folds]),
        train=train,
        deploy=grid.label(columns[-1]),
        params=grid.params(columns[-1]),
        rank_correlation=_rank_correlation(sharpes[:n_folds], sharpes[len(scored) :]),
        instability=_instability(grid, columns[:n_folds]),
        columns=columns,
    )
    notes = [*trials.notes, *_notes(trials, plan, columns, scores)]
    if trials.book is None or not scheme.keeps_order:
        return report(plan, picks, returns, notes=notes)
    held = np.where(plan.trading_paths >= 0, columns[plan.trading_paths], -1)
    followed = [trials.book.follow(path) for path in held]
    return report(plan, picks, followed, buy_and_hold=trials.buy_and_hold, notes=notes)


def deployment_scores(scores: Floats) -> Floats:
    """The mean score over the deployment windows (the first axis). Idle windows count as zero."""
    idle = np.isnan(scores)
    with np.errstate(invalid="ignore"):
        return np.where(idle.all(axis=0), np.nan, np.where(idle, 0.0, scores).mean(axis=0))


@dataclass(frozen=True)
class _Scorer:
    """Summarises a chunk of columns: scores in the first windows, Sharpe ratios in all."""

    windows: Windows
    n_scored: int
    rule: Rule
    periods_per_year: float

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        moments, scored = self.windows.moments(values), slice(self.n_scored)
        sharpe, windows = moments.sharpe, self.windows.first(self.n_scored)
        chunk = Chunk(values, windows, moments[scored], sharpe[scored], self.periods_per_year)
        return self.rule.measure(chunk), sharpe


def _scan(trials: Trials, scorer: _Scorer) -> tuple[Floats, Floats]:
    n_columns = trials.n_configurations
    ranked = np.arange(n_columns)
    if n_columns > MOST_RANKED:
        ranked = np.sort(generator(DEFAULT_SEED).choice(n_columns, MOST_RANKED, replace=False))
    scores = np.empty((scorer.n_scored, n_columns))
    sharpes, start = np.empty((len(scorer.windows), len(ranked))), 0
    for chunk_scores, chunk_sharpes in trials.source.map_chunks(scorer):
        stop = start + chunk_scores.shape[1]
        kept = slice(*np.searchsorted(ranked, [start, stop]))
        whole = len(ranked) == n_columns
        scores[:, start:stop] = chunk_scores
        sharpes[:, kept] = chunk_sharpes if whole else chunk_sharpes[:, ranked[kept] - start]
        start = stop
    return scores, sharpes


def _read_picks(trials: Trials, plan: Plan, picks: Ints, trains: Windows) -> tuple[Moments, Floats]:
    """Each pick's moments in its train window, and the picks' own returns along each path."""
    train, returns = np.empty((3, len(picks))), np.zeros(plan.paths.shape)
    distinct, place = np.unique(picks, return_inverse=True)
    for chunk in column_chunks(trials.n_bars, len(distinct)):
        values = trials.source.columns(distinct[chunk])
        here = (place >= chunk.start) & (place < chunk.stop)
        folds = np.flatnonzero(here)
        moments = trains.moments(values)[folds, place[folds] - chunk.start]
        train[:, folds] = moments.count, moments.mean, moments.squares
        paths, bars = np.nonzero((plan.paths >= 0) & here[plan.paths])
        returns[paths, bars] = values[bars, place[plan.paths[paths, bars]] - chunk.start]
    return Moments(*train), returns


def _rank_correlation(train: Floats, test: Floats) -> Measured:
    value = float(mean_of_defined(rank_correlations(train, test)))
    return Measured(value, "no fold has two configurations whose Sharpe ratios can be ranked")


def _instability(grid: Grid, picks: Ints) -> Measured:
    if not grid.varying_axes:
        return Measured(np.nan, "the columns have no parameters that vary")
    value = float(instability(grid.varying_axes, picks)) if len(picks) > 1 else np.nan
    return Measured(value, "there is only one fold")


def _notes(trials: Trials, plan: Plan, columns: Ints, scores: Floats) -> Iterator[str]:
    if len(np.unique(columns[:-1])) > 1 and (trials.book is None or not plan.scheme.keeps_order):
        why = "shuffled bars cannot be traded" if trials.book else "the positions are unknown"
        yield f"Costs of switching between configurations are left out, since {why}."
    unscored = np.isnan(scores[np.arange(len(columns)), columns])
    if unscored[:-1].any() and trials.n_configurations > 1:
        yield (
            f"In {counted(int(unscored[:-1].sum()), 'train window')} no configuration had a score, "
            "as when none trades, so the first was used."
        )
    if unscored[-1] and trials.n_configurations > 1:
        yield "No configuration has a score in the deployment window, so the first is named."
    if trials.n_configurations > MOST_RANKED:
        yield f"The rank correlation uses a random sample of {MOST_RANKED:,} configurations."
