"""Returns over a benchmark, in the form that the bootstrap tests resample."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.compiled import kernel
from foldwise.data.trials import Trials, column_chunks
from foldwise.engine.moments import Moments, Windows
from foldwise.overfit.bootstrap import Singles


@dataclass(frozen=True, eq=False)
class Excess:
    """Some columns' excess returns, a row per step. A step is a bar, or several in a row."""

    mean: Floats
    deviation: Floats
    """Of one step's mean return. Zero where the excess never varies."""
    standard: Singles
    """Less the mean and over the deviation, so that single precision loses nothing that counts."""

    @property
    def varies(self) -> Bools:
        return self.deviation > 0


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
        standard *= np.divide(1, deviation, out=np.zeros_like(mean), where=deviation > 0).astype(
            "f4"
        )
        if self.bars > 1:
            standard *= weights[:, None].astype(np.float32)
        return Excess(mean, deviation, standard)

    def read(self, trials: Trials, columns: Ints) -> list[Excess]:
        """The excess returns of a few columns, in chunks."""
        chunks = column_chunks(trials.n_bars, len(columns))
        return [self(trials.source.columns(columns[chunk])) for chunk in chunks]


def resampled_errors(
    standard: Singles, counts: Singles, means: Singles, block: float
) -> tuple[Floats, Singles]:
    """The standard error of each column's mean, and its estimate in each resample (rows).

    The long-run variance sums the autocovariances with weights ``(1 - 1 / block) ** lag``, which
    is the variance that the bootstrap implies. It is a mean of one term a step, so a product with
    the counts gives it for every resample. ``means`` are the resamples' means of ``standard``.
    """
    n_steps, stay = len(standard), 1 - 1 / block
    terms, (variance, broken) = _variance_terms(standard, stay)
    # A resample keeps two bars at a given lag together with chance ``stay ** lag``, so it sees
    # less autocorrelation than the data, just as the data see less than the truth. ``broken`` is
    # what it would see, and each ``width`` prices the loss from measuring about its own mean.
    width, broken_width = (1 + stay) / (1 - stay), (1 + stay**2) / (1 - stay**2)
    variance = np.where(variance > 0, variance, 1.0)
    level = np.maximum(broken / variance - (width - broken_width) / n_steps, 0.25)
    resampled = counts @ terms
    resampled *= (level / n_steps).astype(np.float32)
    resampled -= np.float32(broken_width) * means * means
    # A resample that misses every trade of a column has no scale of its own.
    np.copyto(
        resampled, variance.astype(np.float32), where=resampled < 1e-5 * variance.astype("f4")
    )
    resampled /= n_steps
    return np.sqrt(variance / n_steps), np.sqrt(resampled, out=resampled)


def _means(values: Floats, edges: Ints) -> Floats:
    return values if len(edges) > len(values) else Windows.between(edges).moments(values).mean


@kernel
def _variance_terms(standard: Singles, stay: float) -> tuple[Singles, Floats]:
    """Each step's term at the decay ``stay``, and the mean term at ``stay`` and its square."""
    n_steps, width = standard.shape
    terms = np.empty((n_steps, width), dtype=np.float32)
    past, near_past, means = np.zeros(width), np.zeros(width), np.zeros((2, width))
    total, near_total = means[0], means[1]
    for step in range(n_steps):
        for column in range(width):
            value = np.float64(standard[step, column])
            term = value * (value + 2 * past[column])
            terms[step, column] = term
            total[column] += term / n_steps
            near_total[column] += value * (value + 2 * near_past[column]) / n_steps
            past[column] = stay * (past[column] + value)
            near_past[column] = stay * stay * (near_past[column] + value)
    return terms, means
