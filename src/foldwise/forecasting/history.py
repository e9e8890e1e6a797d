"""What the models see: Sharpe ratios in blocks of time, their noise and the columns' places."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.grid import Grid
from foldwise.data.trials import Trials, column_chunks
from foldwise.engine.moments import Moments
from foldwise.forecasting.noise import Noise, Shocks
from foldwise.forecasting.screen import net_of_beta

MOST_COLUMNS = 1_000
"""The models are cubic in the columns, so beyond this many they see a random sample."""
_MOST_ROWS = 6_000


@dataclass(frozen=True, eq=False)
class History:
    """Some columns of a table, each in units of its own deviation."""

    grid: Grid
    years: float
    gains: Floats
    """A row for each block: its Sharpe ratios, times its length in years."""
    edges: Ints
    """Block b holds the rows of ``shocks`` from ``edges[b]`` up to ``edges[b + 1]``."""
    shocks: Shocks
    """A row for each bar. Very many bars are summed into fewer rows."""

    @classmethod
    def of(cls, trials: Trials, columns: Ints, market: Floats | None = None) -> "History":
        """The history of ascending columns that vary, net of their beta to any ``market``."""
        n_bars, years = trials.n_bars, trials.n_bars / trials.periods_per_year
        bars = _even_edges(n_bars, min(n_bars, _MOST_ROWS))
        chunks = column_chunks(n_bars, len(columns), cells=20_000_000)
        read = (net_of_beta(trials.source.columns(columns[chunk]), market) for chunk in chunks)
        rows = np.concatenate([_standardised(values, bars) for values in read], axis=1)
        n_blocks = min(int(np.clip(2 * years, 12, 24)), len(rows) // 2)
        edges = _even_edges(len(rows), n_blocks)
        gains = np.add.reduceat(rows, edges[:-1]) / np.sqrt(trials.periods_per_year)
        rows -= np.diff(bars)[:, None] * (rows.sum(axis=0) / n_bars)
        rows *= np.sqrt(len(rows) / n_bars)
        grid = trials.grid if len(columns) == len(trials.grid) else trials.grid.take(columns)
        gains += np.outer(np.diff(edges) / len(rows), _skew_bias(rows) * np.sqrt(years))
        if market is not None:
            # An error in beta is an error in alpha, in step with the market's own Sharpe ratio.
            rows *= np.hypot(1, Moments.of(market).sharpe)
        return cls(grid, years, gains, edges, Shocks.of(rows))

    @property
    def n_rows(self) -> int:
        return int(self.edges[-1])

    @property
    def n_columns(self) -> int:
        return self.gains.shape[1]

    @cached_property
    def lengths(self) -> Floats:
        """Of the blocks, in years."""
        return np.diff(self.edges) / self.n_rows * self.years

    @cached_property
    def times(self) -> Floats:
        """The middle of each block, as a share of the history."""
        return (self.edges[1:] + self.edges[:-1]) / (2 * self.n_rows)

    @cached_property
    def inflation(self) -> Floats:
        """The variance of each column's Sharpe ratio over one year: one for independent bars."""
        return np.einsum("ij,ij->j", self.shocks.values, self.shocks.values) / (self.n_rows - 1)

    @cached_property
    def noise(self) -> Noise:
        return Noise.of(self.shocks)

    @cached_property
    def whitened(self) -> Floats:
        """``gains`` in directions of independent noise, with the block's length as variance."""
        return self.noise.whiten(self.gains)

    @cached_property
    def level(self) -> Floats:
        """A Sharpe ratio of one in every column, whitened."""
        return self.noise.whiten(np.ones(self.n_columns))


def sampled(columns: Ints, rng: np.random.Generator) -> Ints:
    """At most ``MOST_COLUMNS`` of ``columns``, chosen with no regard to their returns."""
    if len(columns) <= MOST_COLUMNS:
        return columns
    return np.sort(rng.choice(columns, MOST_COLUMNS, replace=False))


def _skew_bias(centred: Floats) -> Floats:
    """What to add to each t-statistic, which rare large losses flatter: half skew over root rows.

    A history that misses such losses has both a higher mean and a lower deviation. The bias is
    small in one column, but pooling many would not average it away.
    """
    squares = np.einsum("ij,ij->j", centred, centred).clip(min=1e-30)
    return np.einsum("ij,ij,ij->j", centred, centred, centred).clip(max=0) / squares**1.5 / 2


def _even_edges(length: int, parts: int) -> Ints:
    return np.arange(parts + 1) * length // parts


def _standardised(values: Floats, bars: Ints) -> Floats:
    sums = values if len(bars) > len(values) else np.add.reduceat(values, bars[:-1])
    return sums / Moments.of(values).deviation
