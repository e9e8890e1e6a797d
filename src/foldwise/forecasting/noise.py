"""The noise in the columns' mean returns: how it persists in time, and how columns share it."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from foldwise.arrays import Floats, Ints

_MOST_LAGS = 250
_LONGEST_MEMORY = 15
"""Over one less the first autocorrelation, in lags. What lasts longer is a changing mean."""
_SMALLEST_VARIANCE = 0.005
"""No mix of columns is trusted to be quieter than this share of one column's variance."""
_BARS_PER_DIRECTION = 5


@dataclass(frozen=True, eq=False)
class Shocks:
    """Centred returns, scaled so that each mean is as uncertain as independent rows would say."""

    values: Floats
    freedom: float
    """The degrees of freedom behind that uncertainty: fewer, the more lags it took."""
    worth: float
    """The independent normal rows that would measure a correlation equally well."""

    @classmethod
    def of(cls, centred: Floats) -> "Shocks":
        """What the columns share and what is each one's own may persist differently.

        So the two are scaled apart. Negative autocorrelation earns no credit.
        """
        n_rows, squares = len(centred), centred**2
        sizes = squares.mean(axis=0).clip(min=1e-30)
        tails = max(np.median(np.einsum("ij,ij->j", squares, squares) / sizes**2) / n_rows / 3, 1)
        common = centred.mean(axis=1, keepdims=True)
        size = float((common**2).mean())
        if centred.shape[1] == 1 or size < 1e-6:
            whole = _Memory.of(centred)
            return cls(centred * whole.scales, whole.freedom, n_rows / whole.overlap / tails)
        loadings = common.T @ centred / (size * n_rows)
        rest = centred - common * loadings
        shared, own = _Memory.of(common), _Memory.of(rest)
        rest *= own.scales
        rest += common * (loadings * shared.scales)
        return cls(rest, shared.freedom, n_rows / max(shared.overlap, own.overlap) / tails)


@dataclass(frozen=True, eq=False)
class _Memory:
    """The autocorrelation of some series."""

    scales: Floats
    """Each one's long-run deviation over its deviation: the average, or its own if more."""
    freedom: float
    overlap: float
    """The squared autocorrelations, summed over lags on both sides (Bartlett, 1935)."""

    @classmethod
    def of(cls, series: Floats) -> "_Memory":
        n_rows = len(series)
        lags = min(max(n_rows // 8, 1), _MOST_LAGS)
        size = fft.next_fast_len(n_rows + lags, real=True)
        spectrum = fft.rfft(np.ascontiguousarray(series.T, dtype=np.float32), size)
        covariances = fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[:, : lags + 1]
        own = covariances[:, 1:] / np.maximum(covariances[:, :1], 1e-20)
        pooled = covariances[:, 1:].sum(axis=0) / max(covariances[:, 0].sum(), 1e-20)
        # Far lags hold little but noise, so they show how much of it the pooling has removed.
        far = float(np.sqrt((pooled[lags // 2 :] ** 2).mean())) if lags >= 20 else np.inf
        error = 1 / np.sqrt(n_rows)
        shared, (reach,) = _summed_while_clear(pooled[None], 1.5 * min(far, error), n_rows)
        overlap = 1 + 2 * float((pooled[:reach] ** 2).sum())
        alone, _ = _summed_while_clear(own, 2.5 * error * np.sqrt(overlap), n_rows)
        return cls(np.sqrt(np.maximum(shared, alone)), (n_rows - 1) / (1 + 2 * reach), overlap)


def _summed_while_clear(correlations: Floats, clear: float, n_rows: int) -> tuple[Floats, Ints]:
    """One plus twice the autocorrelations, and the lags summed (after Politis, 2003).

    They run half as far again as the last lag that is clear of the noise.
    """
    rows = np.arange(len(correlations))
    memory = _LONGEST_MEMORY / (1 - correlations[:, 0]).clip(min=1e-3)
    most = np.minimum(memory, correlations.shape[1]).astype(np.int64)
    last = np.minimum(np.cumprod(correlations > clear, axis=1).sum(axis=1), most)
    sums = np.cumsum(np.column_stack([np.ones(len(rows)), 2 * correlations]), axis=1)
    reach = np.minimum(last + (last + 1) // 2, most)
    # Removing the mean biases every lag downwards.
    return np.maximum(sums[rows, last], sums[rows, reach]) * (1 + 2 * reach / n_rows), reach


@dataclass(frozen=True, eq=False)
class Noise:
    """The covariance of the columns' Sharpe ratios over one year, in principal components."""

    correlation: Floats
    variances: Floats
    """Of the components, ascending."""
    components: Floats
    """A row for each column, and a column for each component."""
    overfit: float
    """The share of the rows' freedom that estimating the covariance used up."""

    @classmethod
    def of(cls, shocks: Shocks) -> "Noise":
        """Estimate it, shrunk to equal correlations (Ledoit and Wolf, 2004)."""
        covariance = shocks.values.T @ shocks.values / (len(shocks.values) - 1)
        scales = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
        correlation, kept = _shrunk(covariance / scales, shocks.worth)
        variances, components = np.linalg.eigh(correlation * scales)
        variances = variances.clip(min=0)
        # With few rows for so many columns, the quietest directions are flukes.
        ridges = _SMALLEST_VARIANCE * variances.mean() * 2.0 ** np.arange(30)
        used = kept * (variances / (variances + ridges[:, None])).sum(axis=1) / shocks.worth
        enough = int(np.argmax(used <= 1 / _BARS_PER_DIRECTION))
        return cls(correlation, variances + ridges[enough], components, float(used[enough]))

    def whiten(self, surfaces: Floats) -> Floats:
        """Rows over the columns, as rows over directions whose noise is independent and one."""
        return surfaces @ self.components / np.sqrt(self.variances)

    def portfolios(self, whitened: Floats) -> Floats:
        """The weights on the columns that best detect each whitened surface."""
        return whitened / np.sqrt(self.variances) @ self.components.T


def _shrunk(correlation: Floats, n_rows: float) -> tuple[Floats, float]:
    """The shrunk matrix, and the weight that the sample keeps in it."""
    pairs = correlation[~np.eye(len(correlation), dtype=bool)]
    if len(pairs) <= 2:
        return correlation, 1.0
    error = ((1 - pairs**2) ** 2).mean() / n_rows
    kept = 1 - error / max(pairs.var(), error, 1e-300)
    shrunk = kept * correlation + (1 - kept) * pairs.mean()
    np.fill_diagonal(shrunk, 1.0)
    return shrunk, float(kept)
