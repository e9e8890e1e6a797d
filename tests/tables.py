"""Tables of returns for the tests."""

import numpy as np
import pandas as pd


def random_table(n_bars=400, n_columns=6, *, seed=0, mean=2e-4):
    """Daily returns with independent columns labelled 0, 1, 2 and so on."""
    values = np.random.default_rng(seed).normal(mean, 0.01, (n_bars, n_columns))
    return pd.DataFrame(values, pd.bdate_range("2015-01-01", periods=n_bars))


def annual_sharpe(returns, periods_per_year=252):
    return returns.mean(axis=0) / returns.std(axis=0, ddof=1) * np.sqrt(periods_per_year)
