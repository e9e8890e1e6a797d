"""The one pass over the table that all the checks share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.trials import Trials
from foldwise.engine.bars import Bars, Fold
from foldwise.engine.moments import Moments, Windows
from foldwise.engine.ranking import best_columns
from foldwise.engine.rules import Chunk, Rule
from foldwise.errors import InputError
from foldwise.overfit.parts import sample_columns
from foldwise.overfit.survey import side_by_side
from foldwise.robustness.chance import NoEdge, exposure_weights, step_edges
from foldwise.robustness.records import Walk

MOST_COLUMNS = 10_000
"""Beyond this many configurations, the checks pick among a random sample of them."""
_MOST_SCORES = 25_000_000
_MOST_SAMPLED_CELLS = 50_000_000
_FEWEST_SAMPLED = 25


@dataclass(frozen=True, eq=False)
class Reading:
    """What the pass found. Picks are columns of the whole table, keyed by their train window."""

    by_rule: Mapping[bytes, int]
    """Empty where the rule could not pick from a sample."""
    by_sharpe: Mapping[bytes, int]
    grid_mean: Floats
    """The return on each bar of holding every configuration equally."""
    no_edge: NoEdge
    notes: tuple[str, ...]

    @staticmethod
    def walk(folds: Sequence[Fold], picks: Mapping[bytes, int]) -> Walk:
        return Walk(folds, np.array([picks[fold.train.runs.tobytes()] for fold in folds]))


def read(
    trials: Trials,
    rule: Rule,
    *,
    by_rule: Sequence[Sequence[Fold]],
    by_sharpe: Sequence[Sequence[Fold]],
    shortest_test: int,
    market: Floats | None,
    rng: np.random.Generator,
) -> Reading:
    """Pick in every train window of some walks by ``rule``, and of others by Sharpe ratio."""
    ruled, ranked = _train_windows(by_rule), _train_windows(by_sharpe)
    edges = step_edges(trials.n_bars, shortest_test)
    steps = [Bars(span[None]) for span in np.column_stack([edges[:-1], edges[1:]])]
    windows = Windows.of([*ruled.values(), *ranked.values(), *steps])
    columns = _columns(trials, len(windows), rng)
    sampled = len(columns) < trials.n_configurations
    table = trials.take(columns) if sampled else trials
    weights = exposure_weights(market)
    reader = _Reader(windows, len(ruled), len(ranked), rule, trials.periods_per_year, weights)
    total, chunks = np.zeros(trials.n_bars), []
    for *chunk, row_sums in table.source.map_chunks(reader):
        total += row_sums
        chunks.append(chunk)
    scores, sharpes, step_moments, exposures = zip(*chunks, strict=True)
    compared = np.hstack(scores)
    try:
        if ruled:
            compared = rule.compare(compared, table, windows.first(len(ruled)))
    except InputError:
        if not sampled:
            raise
        # A rule can need the whole grid, as the plateau needs neighbours.
        ruled, compared = {}, compared[:0]

    def picks(keys: Iterable[bytes], scored: Floats) -> dict[bytes, int]:
        best = best_columns(np.ascontiguousarray(scored), table.grid.precedence)
        return dict(zip(keys, columns[best].tolist(), strict=True))

    drift = None if market is None or weights is None else np.hstack(exposures) * market.mean()
    note = (
        f"The robustness checks pick among a random sample of {len(columns):,} configurations, so "
        "their Sharpe ratios compare with each other, not with the main record."
    )
    return Reading(
        by_rule=picks(ruled, compared),
        by_sharpe=picks(ranked, np.hstack(sharpes)),
        grid_mean=total / len(columns),
        no_edge=NoEdge.of(edges, side_by_side(step_moments), drift, rng),
        notes=(note,) if sampled else (),
    )


@dataclass(frozen=True)
class _Reader:
    """Summarises a chunk. Its windows are those for the rule, those for Sharpe, then the steps."""

    windows: Windows
    n_ruled: int
    n_ranked: int
    rule: Rule
    periods_per_year: float
    exposure_weights: Floats | None

    def __call__(self, values: Floats) -> tuple[Floats, Floats, Moments, Floats | None, Floats]:
        moments, trained = self.windows.moments(values), self.n_ruled + self.n_ranked
        sharpe, ruled = moments[:trained].sharpe, slice(self.n_ruled)
        scores = sharpe[ruled]
        if self.n_ruled:
            windows = self.windows.first(self.n_ruled)
            scores = self.rule.measure(
                Chunk(values, windows, moments[ruled], scores, self.periods_per_year)
            )
        weights = self.exposure_weights
        exposures = None if weights is None else np.einsum("i,ij->j", weights, values)
        return scores, sharpe[self.n_ruled :], moments[trained:], exposures, values.sum(axis=1)


def _train_windows(walks: Sequence[Sequence[Fold]]) -> dict[bytes, Bars]:
    return {fold.train.runs.tobytes(): fold.train for folds in walks for fold in folds}


def _columns(trials: Trials, n_windows: int, rng: np.random.Generator) -> Ints:
    most = min(MOST_COLUMNS, _MOST_SCORES // n_windows)
    if trials.n_configurations > most:  # A sample is held in memory.
        most = max(min(most, _MOST_SAMPLED_CELLS // trials.n_bars), _FEWEST_SAMPLED)
    return sample_columns(trials.grid, most, rng)
