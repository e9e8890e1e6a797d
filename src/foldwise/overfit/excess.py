"""Returns over a benchmark, in the form that the bootstrap tests resample."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data.trials import Trials, column_chunks
from foldwise.engine.moments import Moments, Windows
from foldwise.overfit.bootstrap import Singles

FEWEST_ACTIVE = 10
"""A column that differs from the benchmark on fewer steps cannot show an edge."""
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Excess:
    """Some columns' excess returns, a row per step. A step is a bar, or several in a row."""

    mean: Floats
    deviation: Floats
    """Of one step's mean return. Zero where the excess never varies."""
    active: Ints
    """The number of steps in which it is not zero."""
    standard: Singles
    """Less the mean and over the deviation, so that single precision loses nothing that counts."""

    @property
    def testable(self) -> Bools:
        return (self.deviation > 0) & (self.active >= FEWEST_ACTIVE)

    def __getitem__(self, columns: slice) -> "Excess":
        standard = np.ascontiguousarray(self.standard[:, columns])
        return Excess(self.mean[columns], self.deviation[columns], self.active[columns], standard)


@dataclass(frozen=True, eq=False)
class Steps:
    """Turns chunks of a table into :class:`Excess`."""

    edges: Ints
    benchmark: Floats | None
    """Its mean return in each step, as a column."""

    @classmethod
    def of(cls, n_bars: int, most: int, benchmark: Floats | None) -> "Steps":
        """At most ``most`` steps, all of one length but the last."""
        edges = np.append(np.arange(0, n_bars, -(-n_bars // most)), n_bars)
        return cls(edges, None if benchmark is None else _means(benchmark[:, None], edges))

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def bars(self) -> int:
        """The number of bars in a step."""
        return int(self.edges[1])

    def __call__(self, values: Floats) -> Excess:
        excess = _means(values, self.edges)
        if self.benchmark is not None:
            excess = excess - self.benchmark
        weights = np.diff(self.edges) * len(self) / len(values)
        mean = np.einsum("i,ij->j", weights, excess) / len(self)
        moments = Moments.of(excess)
        deviation = np.where(moments.flat, 0.0, moments.deviation)
        standard = np.subtract(excess, mean, out=np.empty(excess.shape, dtype=np.float32))
        standard /= np.where(deviation > 0, deviation, np.inf).astype(np.float32)
        if self.bars > 1:
            standard *= weights[:, None].astype(np.float32)
        active = ((excess > _ROUNDING) | (excess < -_ROUNDING)).sum(axis=0)
        return Excess(mean, deviation, active, standard)

    def read(self, trials: Trials, columns: Ints) -> list[Excess]:
        """The excess returns of a few columns, in chunks."""
        chunks = column_chunks(trials.n_bars, len(columns))
        return [self(trials.source.columns(columns[chunk])) for chunk in chunks]


def _means(values: Floats, edges: Ints) -> Floats:
    return values if len(edges) > len(values) else Windows.between(edges).moments(values).mean
