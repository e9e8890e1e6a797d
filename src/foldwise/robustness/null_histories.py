"""Walk forward through histories like the user's own in which no configuration has an edge.

The history is summed into a few hundred steps, each column's edge is taken out, and whole rows of
steps are resampled in blocks. That keeps the volatility, the tails, the correlation between
columns and their autocorrelation. Where the market is known, each column also keeps what its
average exposure earns from the market's drift, since that takes no skill.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints, evenly_spread
from foldwise.compiled import kernel
from foldwise.engine.long_run import captured_share
from foldwise.engine.moments import Moments
from foldwise.engine.rules import first_highest
from foldwise.engine.timeline import Fold
from foldwise.overfit.bootstrap import NO_VARIATION, block_lengths, resampled_bars
from foldwise.parallel import thread_map
from foldwise.results import Undefined

_FEWEST_STEPS, _MOST_STEPS = 240, 2_400
_FEWEST_REPS, _MOST_REPS = 200, 500
_MOST_CELLS = 250_000_000
_TASK_CELLS = 5_000_000
_PROBED = 32
_SHORTEST_BLOCK = 4


@dataclass(frozen=True, eq=False)
class Sums:
    """Counts of bars, sums of returns and sums of their squares. Resamples are the first axis."""

    count: Floats
    total: Floats
    squares: Floats

    def moments(self, starts: Ints | None = None) -> Moments:
        """Of each entry, or else of the runs of entries that begin at ``starts``."""
        count, total, squares = (
            part if starts is None else np.add.reduceat(part, starts, axis=1)
            for part in (self.count, self.total, self.squares)
        )
        return Moments(count, total / count, np.maximum(squares - total * total / count, 0.0))


@dataclass(frozen=True, eq=False)
class LuckyWalk:
    """One design, walked through every resample."""

    train: Sums
    """Of each fold's pick."""
    test: Sums
    """Of each tested step."""
    fold_starts: Ints
    """Where each fold begins among the tested steps."""


@dataclass(frozen=True, eq=False)
class NoEdge:
    """The table with its edges removed, a row per step, and the resamples of those rows."""

    edges: Ints
    terms: Floats
    """Steps by (sum, sum of squares) by columns."""
    orders: Ints
    keeps_drift: bool

    @classmethod
    def of(
        cls, edges: Ints, steps: Moments, drift: Floats | None, rng: np.random.Generator
    ) -> "NoEdge":
        """``drift`` is the mean return that each column may keep."""
        whole = steps.pooled(axis=0)
        varies = ~whole.flat
        count, mean, squares = steps.count[:, :1], steps.mean[:, varies], steps.squares[:, varies]
        # Time out of the market must go on earning nothing, or idle folds would win and lose.
        active = (mean != 0) | (squares > 0)
        share = active * (edges[-1] / (active * count).sum(axis=0))
        shocks = mean - share * whole.mean[varies]
        block, captured = _dependence(count * shocks[:, :: max(1, shocks.shape[1] // _PROBED)])
        mean = shocks / np.sqrt(captured) + (0.0 if drift is None else share * drift[varies])
        terms = np.ascontiguousarray(np.stack([count * mean, squares + count * mean**2], axis=1))
        reps = int(np.clip(_MOST_CELLS // max(mean.size, 1), _FEWEST_REPS, _MOST_REPS))
        return cls(edges, terms, resampled_bars(len(mean), block, reps, rng), drift is not None)

    @property
    def reps(self) -> int:
        return len(self.orders)

    def walk(self, designs: Sequence[Sequence[Fold]]) -> Iterator[LuckyWalk]:
        """Pick by Sharpe ratio in each fold of each design, with its edges moved to whole steps."""
        if not self.terms.size:
            raise Undefined(NO_VARIATION)
        spans = [self._in_steps(folds) for folds in designs]
        trains, place = np.unique(np.vstack(spans)[:, :2], axis=0, return_inverse=True)
        picks, sums = self._pick(np.ascontiguousarray(trains))
        bars = np.diff(self.edges).astype(np.float64)[self.orders]
        elapsed = np.cumulative_sum(bars, axis=1, include_initial=True)
        places = np.split(place.ravel(), np.cumsum([len(span) for span in spans])[:-1])
        totals, squares = self.terms[:, 0].ravel(), self.terms[:, 1].ravel()
        row_starts = self.orders * self.terms.shape[2]
        for span, windows in zip(spans, places, strict=True):
            lengths = span[:, 3] - span[:, 2]
            tested = np.concatenate([np.arange(*test) for test in span[:, 2:]])
            cells = row_starts.take(tested, axis=1) + picks.take(windows.repeat(lengths), axis=1)
            yield LuckyWalk(
                Sums(elapsed[:, span[:, 1]] - elapsed[:, span[:, 0]], *sums[:, :, windows]),
                Sums(bars.take(tested, axis=1), totals.take(cells), squares.take(cells)),
                np.cumsum(lengths) - lengths,
            )

    def _in_steps(self, folds: Sequence[Fold]) -> Ints:
        """A row per fold: the start and stop of its train window, then of its test window."""
        bars = np.array([(f.train.start, f.train.stop, f.test.start, f.test.stop) for f in folds])
        spans = np.rint(bars * (len(self.terms) / self.edges[-1])).astype(np.int64)
        tested = spans[:, 3] > spans[:, 2]
        if tested.mean() < 0.5 or (spans[:, 1] <= spans[:, 0]).any():
            raise Undefined(f"the windows are shorter than 1/{_MOST_STEPS:,} of the history")
        return spans[tested]

    def _pick(self, trains: Ints) -> tuple[Ints, Floats]:
        picks = np.empty((self.reps, len(trains)), dtype=np.int64)
        sums = np.empty((self.reps, len(trains), 2))
        size = max(10, _TASK_CELLS // self.terms.size)

        def run(start: int) -> None:
            part = slice(start, start + size)
            _pick_best(self.terms, self.orders[part], trains, picks[part], sums[part])

        list(thread_map(run, range(0, self.reps, size)))
        return picks, np.moveaxis(sums, -1, 0)


def step_edges(n_bars: int, shortest_test: int) -> Ints:
    """Steps of nearly equal length, about four to the shortest test window that will be walked."""
    count = min(
        int(np.clip(4 * n_bars // max(shortest_test, 1), _FEWEST_STEPS, _MOST_STEPS)), n_bars
    )
    return evenly_spread(n_bars + 1, count + 1)


def _dependence(shocks: Floats) -> tuple[float, float]:
    """A block length, and the share of long-run variance that survives cutting into blocks."""
    if not shocks.size or len(shocks) < 10 * _SHORTEST_BLOCK:
        return 1.0, 1.0
    # A few hundred steps are too few for mild autocorrelation to show as significant.
    block = max(float(block_lengths(shocks).mean()), _SHORTEST_BLOCK)
    return block, min(captured_share(shocks, block), 1.0)


@kernel
def _pick_best(terms: Floats, orders: Ints, trains: Ints, picks: Ints, sums: Floats) -> None:
    n_steps, _, width = terms.shape
    flat_terms = terms.reshape(n_steps, 2 * width)
    running, keys = np.zeros((n_steps + 1, 2 * width)), np.empty(width)
    for rep in range(len(orders)):
        for step in range(n_steps):
            before, after, added = running[step], running[step + 1], flat_terms[orders[rep, step]]
            for cell in range(2 * width):
                after[cell] = before[cell] + added[cell]
        for window in range(len(trains)):
            first, last = running[trains[window, 0]], running[trains[window, 1]]
            first_squares, last_squares = first[width:], last[width:]
            for column in range(width):
                total = last[column] - first[column]
                squares = last_squares[column] - first_squares[column]
                # This rises with the Sharpe ratio, as every column has the same number of bars.
                key = total * abs(total) / squares
                keys[column] = key if squares > 0 else -np.inf
            pick = picks[rep, window] = first_highest(keys)
            sums[rep, window, 0] = last[pick] - first[pick]
            sums[rep, window, 1] = last_squares[pick] - first_squares[pick]
