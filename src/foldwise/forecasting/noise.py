"""The noise in the columns' mean returns: how it persists in time, and how columns share it."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from foldwise.arrays import Floats

_MOST_LAGS = 250
_SMALLEST_VARIANCE = 0.005
"""No mix of columns is trusted to be quieter than this share of one column's variance."""
_BARS_PER_DIRECTION = 5


def with_long_run_variance(shocks: Floats) -> Floats:
    """Rescale centred columns so that their variance is that of their means, times the rows.

    What the columns share and what is each one's own may persist differently, so the two are
    scaled apart. Negative autocorrelation earns no credit.
    """
    common = shocks.mean(axis=1, keepdims=True)
    size = float((common**2).mean())
    if shocks.shape[1] == 1 or size < 1e-6:
        return shocks * np.sqrt(_inflation(shocks))
    loadings = common.T @ shocks / (size * len(shocks))
    own = shocks - common * loadings
    return common * (loadings * np.sqrt(_inflation(common))) + own * np.sqrt(_inflation(own))


def _inflation(series: Floats) -> Floats:
    """Each column's long-run variance over its variance: the average, or its own if more."""
    n_rows = len(series)
    lags = min(max(n_rows // 8, 1), _MOST_LAGS)
    size = fft.next_fast_len(n_rows + lags, real=True)
    spectrum = fft.rfft(np.ascontiguousarray(series.T, dtype=np.float32), size)
    covariances = fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[:, : lags + 1]
    own = covariances[:, 1:] / np.maximum(covariances[:, :1], 1e-20)
    pooled = covariances[:, 1:].sum(axis=0, keepdims=True) / max(covariances[:, 0].sum(), 1e-20)
    # Far lags hold little but noise, so they show how much the pooling has removed.
    far = float(np.sqrt((pooled[0, lags // 2 :] ** 2).mean())) if lags >= 20 else np.inf
    error = 1 / np.sqrt(n_rows)
    shared = _summed_while_clear(pooled, 1.5 * min(far, error), n_rows)
    return np.maximum(shared, _summed_while_clear(own, 2.5 * error, n_rows)).astype(np.float64)


def _summed_while_clear(correlations: Floats, clear: float, n_rows: int) -> Floats:
    """One plus twice the autocorrelations up to twice the last clear lag (after Politis, 2003)."""
    rows, most = np.arange(len(correlations)), correlations.shape[1]
    last = np.cumprod(correlations > clear, axis=1).sum(axis=1)
    sums = np.cumsum(np.column_stack([np.ones(len(rows)), 2 * correlations]), axis=1)
    reach = np.minimum(2 * last, most)
    # Removing the mean biases every lag downwards.
    return np.maximum(sums[rows, last], sums[rows, reach]) * (1 + 2 * reach / n_rows)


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
    def of(cls, shocks: Floats) -> "Noise":
        """Estimate it from centred rows, shrunk to equal correlations (Ledoit and Wolf, 2004)."""
        n_rows = len(shocks)
        covariance = shocks.T @ shocks / (n_rows - 1)
        scales = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
        correlation, kept = _shrunk(covariance / scales, n_rows)
        variances, components = np.linalg.eigh(correlation * scales)
        variances = variances.clip(min=0)
        # With few rows for so many columns, the quietest directions are flukes.
        ridges = _SMALLEST_VARIANCE * variances.mean() * 2.0 ** np.arange(20)
        used = kept * (variances / (variances + ridges[:, None])).sum(axis=1) / n_rows
        enough = int(np.argmax(used <= 1 / _BARS_PER_DIRECTION))
        return cls(correlation, variances + ridges[enough], components, float(used[enough]))

    def whiten(self, surfaces: Floats) -> Floats:
        """Rows over the columns, as rows over directions whose noise is independent and one."""
        return surfaces @ self.components / np.sqrt(self.variances)

    def portfolios(self, whitened: Floats) -> Floats:
        """The weights on the columns that best detect each whitened surface."""
        return whitened / np.sqrt(self.variances) @ self.components.T


def _shrunk(correlation: Floats, n_rows: int) -> tuple[Floats, float]:
    """The shrunk matrix, and the weight that the sample keeps in it."""
    pairs = correlation[~np.eye(len(correlation), dtype=bool)]
    if len(pairs) <= 2:
        return correlation, 1.0
    error = ((1 - pairs**2) ** 2).mean() / n_rows
    kept = 1 - error / max(pairs.var(), error, 1e-300)
    shrunk = kept * correlation + (1 - kept) * pairs.mean()
    np.fill_diagonal(shrunk, 1.0)
    return shrunk, float(kept)
