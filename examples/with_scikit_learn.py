"""Sweep a scikit-learn model's settings. It is fitted once a year, on the past alone."""

import numpy as np
import pandas as pd
from skfolio.datasets import load_sp500_index
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw


def ridge(close, lags, alpha, train=504, refit=252):
    """Long when the model expects the next return to be positive, and otherwise short."""
    returns = close.pct_change()
    features = pd.concat([returns.shift(lag) for lag in range(lags)], axis=1).to_numpy()
    following = returns.shift(-1).to_numpy()
    positions = np.full(len(close), np.nan)
    for start in range(lags + train, len(close), refit):
        # The last label is bar `start`'s own return, which is known when that bar decides.
        past, ahead = slice(start - train, start), slice(start, start + refit)
        model = make_pipeline(StandardScaler(), Ridge(alpha)).fit(features[past], following[past])
        positions[ahead] = np.sign(model.predict(features[ahead]))
    return positions


def run(close):
    # Positions, not returns, so that foldwise does the fills and costs and can audit them.
    return fw.sweep(close, ridge, {"lags": [2, 5, 10], "alpha": [10, 1000]})


if __name__ == "__main__":
    print(fw.cross_validate(run(load_sp500_index()["SP500"])))
