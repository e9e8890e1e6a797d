"""Forecasts for the columns that a table too wide for the models left out of their sample."""

import numpy as np
from scipy.special import expit

from foldwise.arrays import Floats, Ints
from foldwise.data.grid import Grid
from foldwise.forecasting import prior
from foldwise.forecasting.layout import places, telling_axes
from foldwise.forecasting.mixture import Mixture
from foldwise.forecasting.model import Model
from foldwise.forecasting.screen import Screen

_NEIGHBOURS = 4


def extended(model: Model, grid: Grid, screened: Screen, sample: Ints, others: Ints) -> Mixture:
    """A normal forecast for each of ``others``, learnt from the forecasts for the ``sample``.

    A regression on the sample says how much a column's own record and its neighbours' forecasts
    count. The sample was random, so the luckiest of the others is shrunk like any other.
    """
    fitted = model.posterior
    columns = np.concatenate([sample, others])
    features = [np.ones(len(columns)), screened.sharpe[columns], screened.recent[columns]]
    if (nearest := _nearest_sampled(grid.take(columns), len(sample))) is not None:
        features.append(fitted.mean[nearest].mean(axis=1))
    known, wanted = np.split(np.transpose(features), [len(sample)])
    slopes = np.linalg.lstsq(known, fitted.mean)[0]
    mean = wanted @ slopes
    variance = fitted.variance.mean() + (fitted.mean - known @ slopes).var()

    # One of them may stand alone, which no sample would show. The odds allow for their number.
    error = model.history.inflation.max() / model.history.years + variance
    surprise = screened.sharpe[others] - mean
    height, deviation, chance = prior.HEIGHTS[-1]
    total = error + deviation**2
    odds = (surprise**2 / error - (surprise - height) ** 2 / total - np.log(total / error)) / 2
    alone = expit(odds + np.log(prior.LONE_COLUMN * chance / len(columns)))
    rise = height + (surprise - height) * deviation**2 / total
    variances = variance + alone * (deviation**2 * error / total + (1 - alone) * rise**2)
    return Mixture(np.zeros(1), np.array([False]), (mean + alone * rise)[None], variances[None])


def _nearest_sampled(grid: Grid, n_sampled: int) -> Ints | None:
    """For each column, the nearest others among the first ``n_sampled``."""
    from scipy.spatial import KDTree

    axes = telling_axes(grid)
    if not axes:
        return None
    points: Floats = np.transpose([places(axis) for axis in axes])
    nearest = KDTree(points[:n_sampled]).query(points, _NEIGHBOURS + 1)[1]
    return np.concatenate([nearest[:n_sampled, 1:], nearest[n_sampled:, :-1]])
