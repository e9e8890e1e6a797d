"""The first pass over a table, which every luck test starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.trials import Trials
from foldwise.engine.moments import Moments, Windows
from foldwise.engine.ranking import best_columns
from foldwise.engine.schemes.kfold import even_edges
from foldwise.engine.uncertainty import variance_inflation
from foldwise.overfit.effective import EffectiveTrials
from foldwise.overfit.parts import NO_VARIATION, Undefined


@dataclass(frozen=True, eq=False)
class Survey:
    """Each column's moments over the whole history, and whatever else the pass was asked for."""

    trials: Trials
    whole: Moments
    sample: Ints
    blocks: Mapping[int, Moments]
    """By number of blocks, the moments of each block (rows) and column of ``sample``."""

    @cached_property
    def best(self) -> int:
        """The column with the highest Sharpe ratio."""
        if self.whole.flat.all():
            raise Undefined(NO_VARIATION)
        return int(best_columns(self.whole.sharpe[None], self.trials.grid.precedence)[0])

    @cached_property
    def best_returns(self) -> Floats:
        return np.ascontiguousarray(self.trials.column(self.best))

    @cached_property
    def effective_bars(self) -> float:
        """Independent bars' worth of evidence in the best column. Never more than its bars."""
        n_bars = self.trials.n_bars
        return max(n_bars / max(variance_inflation(self.best_returns), 1.0), 2.0)


def survey(
    trials: Trials,
    *,
    block_counts: Sequence[int] = (),
    sample: Ints | None = None,
    effective: EffectiveTrials | None = None,
) -> Survey:
    """Read the table once. ``effective`` is shown every column."""
    cuts = [even_edges(trials.n_bars, count) for count in (1, *block_counts)]
    if effective is not None:
        cuts.append(effective.edges)
    sample = np.arange(0) if sample is None else sample
    sampled = np.zeros(trials.n_configurations, dtype=bool)
    sampled[sample] = True
    pieces: list[list[Moments]] = []
    start = 0
    for whole, *parts in trials.source.map_chunks(partial(_moments_between, cuts)):
        if effective is not None:
            effective.add(parts.pop(), whole[0])
        chosen = sampled[start : start + whole.mean.shape[1]]
        pieces.append([whole, *(part[:, chosen] for part in parts)])
        start += len(chosen)
    whole, *blocks = map(side_by_side, zip(*pieces, strict=True))
    return Survey(trials, whole[0], sample, dict(zip(block_counts, blocks, strict=True)))


def side_by_side(chunks: Sequence[Moments]) -> Moments:
    """The moments of several chunks of columns, in the same windows, as one table."""
    count = next(chunk.count[:, :1] for chunk in chunks if chunk.mean.size)
    mean = np.hstack([chunk.mean for chunk in chunks])
    return Moments(count, mean, np.hstack([chunk.squares for chunk in chunks]))


def _moments_between(cuts: Sequence[Ints], values: Floats) -> list[Moments]:
    """For each set of edges, the moments of the blocks between them."""
    edges = np.unique(np.concatenate(cuts))
    spans = np.concatenate([np.column_stack([cut[:-1], cut[1:]]) for cut in cuts])
    windows = Windows(edges, np.searchsorted(edges, spans), np.arange(len(spans) + 1))
    moments = windows.moments(values)
    stops = np.cumsum([len(cut) - 1 for cut in cuts])
    parts = [moments[stop - len(cut) + 1 : stop] for cut, stop in zip(cuts, stops, strict=True)]
    # A view would keep every chunk's blocks alive for as long as its first row.
    return [Moments(part.count[:, :1], part.mean.copy(), part.squares.copy()) for part in parts]
