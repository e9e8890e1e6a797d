"""How often luck alone would do as well."""

import numpy as np

from foldwise.forecasting.outlook import Fit


def pvalue_of(fit: Fit, reps: int, rng: np.random.Generator) -> float:
    """The chance that the best column or broad bump would do as well with the edge removed."""
    model, history = fit.model, fit.model.history
    weights = np.eye(history.n_columns)
    if model.bumps is not None:
        weights = np.concatenate([weights, *model.bumps.heights])
    series = history.shocks @ weights.T
    size = np.linalg.norm(series, axis=0)
    scores = weights @ history.gains.sum(axis=0) / size * np.sqrt(len(series) / history.years)
    luck = (rng.standard_normal((reps, len(series))) @ series / size).max(axis=1)
    return float((1 + (luck >= scores.max()).sum()) / (1 + reps))
