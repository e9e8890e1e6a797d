"""The one bootstrap that the Reality Check, SPA, StepM and the confidence set share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Floats, Ints, Seed
from foldwise.data.frames import counted
from foldwise.data.tables import aligned_benchmark
from foldwise.data.trials import Trials
from foldwise.errors import InputError, check_count, check_number
from foldwise.overfit.bootstrap import Singles, block_lengths, resampled_counts
from foldwise.overfit.excess import Excess, Steps, resampled_errors
from foldwise.overfit.parts import Undefined
from foldwise.overfit.survey import Survey

REPS = 1_000
MOST_REPS = 100_000
FEWEST_BARS = 20
MOST_KEPT = 2_000
"""Resamples are kept for this many columns. The others leave only their maximum."""

_MOST_STEPS = 10_000
_FEWEST_STEPS = 250
_MOST_CELLS = 50_000_000
_MOST_PRODUCTS = 200_000_000_000
_BATCH_CELLS = 2_000_000
_PROBED = 16


@dataclass(frozen=True, eq=False)
class Settings:
    """The checked options of a bootstrap."""

    benchmark: Floats | None
    reps: int
    block_length: float | None
    rng: np.random.Generator

    @classmethod
    def of(
        cls, trials: Trials, benchmark: Any, reps: int, block_length: float | None, rng: Seed
    ) -> "Settings":
        check_count("reps", reps, least=20, most=MOST_REPS)
        given = block_length is not None
        if given and check_number("block_length", block_length, least=1) > max(
            trials.n_bars / 2, 1
        ):
            raise InputError(
                f"block_length={block_length!r} is more than half of the {trials.n_bars:,} bars, "
                "so the resamples would hardly differ. Shorten it, or leave it automatic."
            )
        market = None if benchmark is None else aligned_benchmark(benchmark, trials)
        return cls(market, int(reps), block_length, np.random.default_rng(rng))


class Resamples:
    """Each column's mean excess return, and what luck makes of it in each resample.

    Whatever has a row per resample is centred as under the null. ``t`` is a mean over its
    standard error, which each resample estimates anew.
    """

    def __init__(self, found: Survey, settings: Settings) -> None:
        self.trials = trials = found.trials
        if trials.n_bars < FEWEST_BARS:
            raise Undefined(f"the bootstrap needs at least {FEWEST_BARS} bars")
        self.reps, width = settings.reps, trials.n_configurations
        self.steps = Steps.of(trials.n_bars, _step_count(self.reps, width), settings.benchmark)
        ranked = np.lexsort(
            [trials.grid.precedence, -np.nan_to_num(found.whole.sharpe, nan=-np.inf)]
        )
        self.block = self._block(ranked, settings.block_length)
        """The mean block length, in steps."""
        self._counts = resampled_counts(len(self.steps), self.block, self.reps, settings.rng)
        self.kept = np.sort(ranked[: min(MOST_KEPT, _MOST_CELLS // self.reps)])
        self.mean, self.tstat = np.empty(width), np.empty(width)
        """Of each column's excess return. ``tstat`` is NaN where that never varies."""
        self.kept_means, self.kept_tstats = np.empty((2, self.reps, len(self.kept)), np.float32)
        self.highest_mean, self.lower_tstat, self.upper_tstat, self.unkept_tstat = np.full(
            (4, self.reps), -np.inf
        )
        """Maxima over the columns. The bounds differ in which losers they count as break-even."""
        self.leader = int(np.argmax(found.whole.mean))
        self.gap_errors = np.zeros(width if width > len(self.kept) else 0)
        """Where not all are kept, the standard error of each column's gap to the highest mean."""
        self._read()

    @property
    def block_length(self) -> float:
        """The mean block length, in bars."""
        return self.block * self.steps.bars

    @property
    def notes(self) -> tuple[str, ...]:
        if self.steps.bars == 1:
            return ()
        return (f"The bootstrap moves {counted(self.steps.bars, 'bar')} in a row as one.",)

    def _block(self, ranked: Ints, given: float | None) -> float:
        """The longest that is best for any probed column: the leaders, and a spread of the rest."""
        if given is not None:
            return max(given / self.steps.bars, 1.0)
        spread = np.linspace(0, len(ranked) - 1, _PROBED).astype(np.int64)
        chunks = self.steps.read(self.trials, np.union1d(ranked[:_PROBED], ranked[spread]))
        standard = np.hstack([chunk.standard for chunk in chunks]).astype(np.float64)
        return float(block_lengths(standard).max())

    def _read(self) -> None:
        leader_means = None
        if len(self.gap_errors):
            (leader,) = self.steps.read(self.trials, np.array([self.leader]))
            leader_means = self._means(leader) * leader.deviation.astype(np.float32)
        start = 0
        for chunk in self.trials.source.map_chunks(self.steps):
            for excess in _batches(chunk, max(1, _BATCH_CELLS // self.reps)):
                columns = slice(start, start + len(excess.mean))
                means = self._add(columns, excess)
                if leader_means is not None:
                    self.gap_errors[columns] = np.sqrt(np.square(means - leader_means).mean(axis=0))
                start = columns.stop
        del self._counts

    def _means(self, excess: Excess) -> Singles:
        return self._counts @ excess.standard / np.float32(len(self.steps))

    def _add(self, columns: slice, excess: Excess) -> Singles:
        """Record some columns, and give their resampled means."""
        means = self._means(excess)
        error, errors = resampled_errors(excess.standard, self._counts, means, self.block)
        centre = excess.mean / np.where(excess.varies, excess.deviation, np.nan)
        self.mean[columns], self.tstat[columns] = excess.mean, centre / error
        # Hansen: a column that is clearly worse than the benchmark is not credited with a zero.
        poor = self.tstat[columns] < -np.sqrt(2 * np.log(np.log(len(self.steps))))

        def tstats(handicap: Floats | float) -> Singles:
            return (means + np.where(excess.varies, handicap, -np.inf).astype("f4")) / errors

        consistent = tstats(np.where(poor, centre, 0.0))
        _raise_to(self.lower_tstat, tstats(np.minimum(centre, 0.0)))
        _raise_to(self.upper_tstat, tstats(0.0))
        means *= excess.deviation.astype(np.float32)
        _raise_to(self.highest_mean, means + np.where(excess.varies, 0, -np.inf).astype("f4"))
        slots = slice(*np.searchsorted(self.kept, [columns.start, columns.stop]))
        kept = self.kept[slots] - columns.start
        self.kept_means[:, slots] = means.take(kept, axis=1)
        self.kept_tstats[:, slots] = consistent.take(kept, axis=1)
        if len(kept) < len(error):
            consistent[:, kept] = -np.inf
            _raise_to(self.unkept_tstat, consistent)
        return means


def _step_count(reps: int, width: int) -> int:
    """Summing bars into longer steps bounds the work, and leaves every mean as it was."""
    affordable = min(_MOST_STEPS, _MOST_CELLS // reps, _MOST_PRODUCTS // (reps * width))
    return max(affordable, _FEWEST_STEPS)


def _batches(excess: Excess, size: int) -> Iterator[Excess]:
    for start in range(0, len(excess.mean), size):
        part = slice(start, start + size)
        standard = np.ascontiguousarray(excess.standard[:, part])
        yield Excess(excess.mean[part], excess.deviation[part], standard)


def _raise_to(highest: Floats, resampled: Singles) -> None:
    np.maximum(highest, resampled.max(axis=1), out=highest)
