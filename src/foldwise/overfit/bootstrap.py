"""The stationary bootstrap (Politis and Romano, 1994), and its automatic block length.

A resample starts at a random bar and walks on, round from the last bar to the first. At each bar
it jumps to a random one with probability ``1 / block``. Applied to whole rows, it keeps the
correlation between columns as well as their autocorrelation.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from foldwise.arrays import Floats, Ints
from foldwise.compiled import kernel

Singles: TypeAlias = NDArray[np.float32]

_QUIET_LAGS = 5
_FEWEST_BARS = 2 * _QUIET_LAGS
_BATCH_CELLS = 100_000


def resampled_bars(n_bars: int, block: float, reps: int, rng: np.random.Generator) -> Ints:
    """The bars of ``reps`` resamples, a row each. ``block`` is the mean block length, from 1.

    >>> resampled_bars(5, 1e9, 1, np.random.default_rng(0)).tolist()
    [[3, 4, 0, 1, 2]]
    """
    return _walk(rng.random((reps, n_bars)), float(block))


def resampled_counts(n_bars: int, block: float, reps: int, rng: np.random.Generator) -> Singles:
    """How often each resample (rows) holds each bar. ``counts @ returns`` gives their sums."""
    counts = np.zeros((reps, n_bars), dtype=np.float32)
    batch = max(1, _BATCH_CELLS // n_bars)
    for start in range(0, reps, batch):
        rows = counts[start : start + batch]
        _tally(resampled_bars(n_bars, block, len(rows), rng), rows)
    return counts


def block_lengths(values: Floats) -> Floats:
    """The mean block length that best estimates the variance of each column's mean, at least 1.

    It is ``(n * (G / g)**2) ** (1/3)``, where g sums the autocovariances under a flat-top window
    and G weights them by their lags. The window is twice as wide as the first lag from which five
    in a row are insignificant. Sources: Politis and White (2004); Patton, Politis and White (2009).
    """
    n_bars = len(values)
    if n_bars < _FEWEST_BARS:
        return np.ones(values.shape[1])
    widest = min(int(np.ceil(np.sqrt(n_bars))) + _QUIET_LAGS, n_bars - 1)
    covariances = _autocovariances(values, widest)
    quiet = np.abs(covariances) < 2 * np.sqrt(np.log10(n_bars) / n_bars) * covariances[0]
    settled = np.lib.stride_tricks.sliding_window_view(quiet, _QUIET_LAGS, axis=0).all(axis=-1)
    width = np.where(settled.any(axis=0), np.minimum(2 * settled.argmax(axis=0), widest), widest)
    lags = np.arange(1, widest + 1)[:, None]
    weighted = 2 * np.clip(2 - 2 * lags / width, 0, 1) * covariances[1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        reach = (lags * weighted).sum(axis=0) / (covariances[0] + weighted.sum(axis=0))
    longest = np.ceil(min(3 * np.sqrt(n_bars), n_bars / 3))
    return np.clip(np.cbrt(n_bars * np.where(np.isnan(reach), 0.0, reach) ** 2), 1, longest)


def _autocovariances(values: Floats, last_lag: int) -> Floats:
    series = np.ascontiguousarray((values - values.mean(axis=0)).T)
    size = 1 << (len(values) + last_lag).bit_length()
    spectrum = np.fft.rfft(series, size)
    products = np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size)
    return products[:, : last_lag + 1].T / len(values)


@kernel
def _walk(uniforms: Floats, block: float) -> Ints:
    reps, n_bars = uniforms.shape
    bars = np.empty((reps, n_bars), dtype=np.int64)
    for rep in range(reps):
        bar = bars[rep, 0] = int(uniforms[rep, 0] * n_bars)
        for place in range(1, n_bars):
            # One draw says whether to jump and where: it lands on a bar once in ``block`` times.
            landing = int(uniforms[rep, place] * block * n_bars)
            following = bar + 1 if bar + 1 < n_bars else 0
            bar = bars[rep, place] = landing if landing < n_bars else following
    return bars


@kernel
def _tally(bars: Ints, counts: Singles) -> None:
    for rep in range(len(bars)):
        for bar in bars[rep]:
            counts[rep, bar] += 1
