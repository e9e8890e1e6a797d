import numpy as np
import pandas as pd
from scipy.signal import lfilter

from foldwise import as_trials


def noise(seed, n_bars, n_columns, *, mean=0.0, persistence=0.0, shared=0.0):
    """Daily returns with 1% volatility. ``shared`` is the correlation between columns."""
    rng = np.random.default_rng(seed)
    own, common = rng.normal(size=(n_bars, n_columns)), rng.normal(size=(n_bars, 1))
    shocks = np.sqrt(1 - shared) * own + np.sqrt(shared) * common
    scale = 0.01 * np.sqrt(1 - persistence**2)
    return mean + lfilter([scale], [1, -persistence], shocks, axis=0)


def daily(values, columns=None):
    return as_trials(pd.DataFrame(values, columns=columns), periods_per_year=252)


def sharpe(values):
    return values.mean(axis=0) / values.std(axis=0, ddof=1) * np.sqrt(252)
