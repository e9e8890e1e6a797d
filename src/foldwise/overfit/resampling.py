"""The one bootstrap that the Reality Check, SPA, StepM and the confidence set share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Floats, Ints, Seed, generator
from foldwise.data.trials import Trials
from foldwise.engine.benchmark import aligned_benchmark
from foldwise.errors import InputError, check_count, check_number
from foldwise.overfit.bootstrap import Singles, block_lengths, resampled_counts
from foldwise.overfit.excess import Excess, Steps
from foldwise.overfit.long_run import standard_errors
from foldwise.overfit.parts import Undefined
from foldwise.overfit.survey import Survey

REPS = 1_000
MOST_REPS = 100_000
FEWEST_BARS = 30
MOST_KEPT = 2_000
"""Resamples are kept for this many columns. The others leave only their maximum."""

_FEWEST_STEPS, _MOST_STEPS = 250, 10_000
_MOST_CELLS = 50_000_000
_MOST_PRODUCTS = 200_000_000_000
_BATCH_CELLS = 2_000_000
_PROBED = 12
_STRETCH = 1.5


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
        longest = max(trials.n_bars / 3, 1)
        if (
            block_length is not None
            and check_number("block_length", block_length, least=1) > longest
        ):
            raise InputError(
                f"block_length={block_length!r} is over a third of the {trials.n_bars:,} bars, "
                "so the resamples would hardly differ. Shorten it, or leave it automatic."
            )
        market = None if benchmark is None else aligned_benchmark(benchmark, trials)
        return cls(market, int(reps), block_length, generator(rng))


class Resamples:
    """Each column's mean excess return, and what luck makes of it, from one pass over the table.

    Whatever has a row per resample is centred as the null hypothesis asks.
    """

    mean: Floats
    tstat: Floats
    """Each column's mean over its standard error. NaN where it cannot be tested."""
    captured: Floats
    """The share of each column's true variance that its resampled means have."""
    block: float
    """The mean block length, in steps."""
    kept: Ints
    """The columns whose resamples are kept: all, or those with the highest Sharpe ratios."""
    kept_means: Singles
    kept_tstats: Singles
    """Each is over the resample's own standard error, and centred as Hansen's consistent test."""
    unkept_tstat: Floats
    """For each resample, the highest such t-statistic of the other columns."""
    lower_tstat: Floats
    upper_tstat: Floats
    """The highest of all, where no loser is taken to break even, and where every one is."""
    highest_mean: Floats
    leader: int
    gap_errors: Floats
    """Where not all are kept, the standard error of each mean's gap to the highest, ``leader``."""

    def __init__(self, found: Survey, settings: Settings) -> None:
        self.trials = trials = found.trials
        if trials.n_bars < FEWEST_BARS:
            raise Undefined(f"the bootstrap needs at least {FEWEST_BARS} bars")
        self.reps, width = settings.reps, trials.n_configurations
        self.steps = Steps.of(trials.n_bars, _step_count(self.reps, width), settings.benchmark)
        sharpe = np.nan_to_num(found.whole.sharpe, nan=-np.inf)
        ranked = np.lexsort([trials.grid.precedence, -sharpe])
        self.leader = int(ranked[found.whole.mean[ranked].argmax()])
        self.kept = np.sort(ranked[: min(MOST_KEPT, _MOST_CELLS // self.reps)])
        given = settings.block_length
        self.block = self._best_block(ranked) if given is None else max(given / self.steps.bars, 1)
        self.mean, self.tstat, self.captured = np.empty((3, width))
        self.kept_means, self.kept_tstats = np.empty((2, self.reps, len(self.kept)), np.float32)
        maxima = np.full((4, self.reps), -np.inf)
        self.unkept_tstat, self.lower_tstat, self.upper_tstat, self.highest_mean = maxima
        self.gap_errors = np.zeros(width if width > len(self.kept) else 0)
        self._read(resampled_counts(len(self.steps), self.block, self.reps, settings.rng))

    @property
    def block_length(self) -> float:
        """The mean block length, in bars."""
        return float(self.block * self.steps.bars)

    @property
    def notes(self) -> tuple[str, ...]:
        if self.steps.bars == 1:
            return ()
        return (f"The bootstrap moves {self.steps.bars:,} bars in a row as one.",)

    def _best_block(self, ranked: Ints) -> float:
        """Long enough for most of the probed columns, and for the one that decides the test."""
        spread = np.linspace(0, len(ranked) - 1, _PROBED).astype(np.int64)
        probed = np.unique([self.leader, *ranked[:_PROBED], *ranked[spread]])
        chunks = self.steps.read(self.trials, probed)
        testable = np.hstack([chunk.testable for chunk in chunks])
        if not testable.any():
            return 1.0
        standard = np.hstack([chunk.standard for chunk in chunks])[:, testable]
        lengths = block_lengths(standard.astype(np.float64))
        strongest = np.hstack([_centre(chunk) for chunk in chunks])[testable].argmax()
        longest = max(np.quantile(lengths, 0.75), lengths[strongest])
        # Those lengths trade a variance's bias against its noise. The tests allow for the noise,
        # so they keep their level better with less bias.
        return float(min(1 + _STRETCH * (longest - 1), len(self.steps) / 3))

    def _read(self, counts: Singles) -> None:
        if len(self.gap_errors):
            (leader,) = self.steps.read(self.trials, np.array([self.leader]))
            leader_means = _means(leader, counts) * leader.deviation.astype(np.float32)
        start, batch = 0, max(1, _BATCH_CELLS // self.reps)
        for chunk in self.trials.source.map_chunks(self.steps):
            for offset in range(0, len(chunk.mean), batch):
                excess = chunk[offset : offset + batch]
                columns = slice(start, start + len(excess.mean))
                means = self._add(columns, excess, counts)
                if len(self.gap_errors):
                    self.gap_errors[columns] = np.sqrt(np.square(means - leader_means).mean(axis=0))
                start = columns.stop

    def _add(self, columns: slice, excess: Excess, counts: Singles) -> Singles:
        """Record some columns, and give their resampled means."""
        means, centre = _means(excess, counts), _centre(excess)
        errors = standard_errors(excess, counts, means, self.block)
        self.mean[columns], self.captured[columns] = excess.mean, errors.captured
        self.tstat[columns] = centre / errors.observed

        def shifted(by: Floats | float) -> Singles:
            return means + np.where(excess.testable, by, -np.inf).astype(np.float32)

        # Hansen: a column that is clearly worse than the benchmark is not credited with a zero.
        poor = self.tstat[columns] < -np.sqrt(2 * np.log(np.log(len(self.steps))))
        consistent = shifted(np.where(poor, centre, 0.0)) / errors.resampled
        _raise_to(self.lower_tstat, shifted(np.minimum(centre, 0.0)) / errors.resampled)
        _raise_to(self.upper_tstat, shifted(0.0) / errors.resampled)
        means *= excess.deviation.astype(np.float32)
        # White's test has no scale of its own to make up for the variance that resampling loses.
        scale: Singles = np.sqrt(errors.captured).astype(np.float32)
        _raise_to(self.highest_mean, shifted(0.0) / scale)
        slots = slice(*np.searchsorted(self.kept, [columns.start, columns.stop]))
        kept = self.kept[slots] - columns.start
        self.kept_means[:, slots] = means.take(kept, axis=1)
        self.kept_tstats[:, slots] = consistent.take(kept, axis=1)
        if len(kept) < len(centre):
            consistent[:, kept] = -np.inf
            _raise_to(self.unkept_tstat, consistent)
        return means


def _step_count(reps: int, width: int) -> int:
    """Summing bars into longer steps bounds the work, and leaves every mean as it was."""
    affordable = min(_MOST_STEPS, _MOST_CELLS // reps, _MOST_PRODUCTS // (reps * width))
    return max(affordable, _FEWEST_STEPS)


def _centre(excess: Excess) -> Floats:
    return excess.mean / np.where(excess.testable, excess.deviation, np.nan)


def _means(excess: Excess, counts: Singles) -> Singles:
    return counts @ excess.standard / np.float32(counts.shape[1])


def _raise_to(highest: Floats, resampled: Singles) -> None:
    np.maximum(highest, resampled.max(axis=1), out=highest)
