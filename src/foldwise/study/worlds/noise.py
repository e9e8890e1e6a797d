"""Noise for simulated returns. Each kind has mean zero and variance one in every column."""

import math

import numpy as np

from foldwise.arrays import Floats
from foldwise.compiled import kernel

_TAIL_DEGREES = 5
_VOLATILITY_MEMORY = 0.97
_LOG_VOLATILITY_DEVIATION = 0.35


@kernel
def factor_noise(rng: np.random.Generator, n_bars: int, n_columns: int, share: float) -> Floats:
    """Normal noise of which ``share`` is common to all columns: the paper's equation 4.

    The factor is drawn first, then the columns' own noise row by row, from NumPy's own stream.
    """
    common, noise = np.empty(n_bars), np.empty((n_bars, n_columns))
    for bar in range(n_bars):
        common[bar] = math.sqrt(share) * rng.standard_normal()
    own = math.sqrt(1 - share)
    for bar in range(n_bars):
        for column in range(n_columns):
            noise[bar, column] = common[bar] + own * rng.standard_normal()
    return noise


def autoregressive(noise: Floats, correlation: float) -> Floats:
    """Independent rows made into a stationary AR(1) series, of the same variance."""
    return _autoregress(np.array(noise, order="C").reshape(len(noise), -1), correlation).reshape(
        noise.shape
    )


def turbulence(rng: np.random.Generator, n_bars: int) -> Floats:
    """A scale for each bar, with mean square one, that gives fat tails and clustered volatility.

    It is the product of a log-normal AR(1) volatility and the divisor of a Student-t(5).
    """
    spread = _LOG_VOLATILITY_DEVIATION
    log_volatility = spread * autoregressive(rng.standard_normal(n_bars), _VOLATILITY_MEMORY)
    tails = np.sqrt((_TAIL_DEGREES - 2) / rng.chisquare(_TAIL_DEGREES, n_bars))
    return np.exp(log_volatility - spread**2) * tails


@kernel
def _autoregress(series: Floats, correlation: float) -> Floats:
    fresh = math.sqrt(1 - correlation**2)
    for row in range(1, len(series)):
        for column in range(series.shape[1]):
            series[row, column] = (
                correlation * series[row - 1, column] + fresh * series[row, column]
            )
    return series
