"""Forecasts for the columns that a table too wide for the models left out of their sample."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logsumexp

from foldwise.arrays import Floats, Ints
from foldwise.data.grid import Grid
from foldwise.forecasting import prior
from foldwise.forecasting.layout import places, telling_axes
from foldwise.forecasting.mixture import Mixture
from foldwise.forecasting.model import Model
from foldwise.forecasting.screen import Screen

_NEIGHBOURS = 4


def extended(model: Model, grid: Grid, screened: Screen, sample: Ints, others: Ints) -> Mixture:
    """A forecast for each of ``others``: no edge, or what the ``sample`` implies if there is one.

    A regression on the sample says how much a column's own record and its neighbours' forecasts
    count. The sample was random, so the luckiest of the others is shrunk like any other.
    """
    nothing, edge = model.posterior[:1], model.posterior[1:]
    columns = np.concatenate([sample, others])
    features = [np.ones(len(columns)), screened.sharpe[columns], screened.recent[columns]]
    if (nearest := _nearest_sampled(grid.take(columns), len(sample))) is not None:
        features.append(edge.mean[nearest].mean(axis=1))
    known, wanted = np.split(np.transpose(features), [len(sample)])
    slopes = np.linalg.lstsq(known, edge.mean)[0]
    # The best forecast is often among the least sure, and it is the one that gets deployed.
    doubt = max(edge.variance.mean(), edge.variance[edge.mean.argmax()])
    pooled = Mixture(
        evidence=np.array([nothing.evidence[0], logsumexp(edge.evidence)]),
        moving=np.zeros(2, dtype=bool),
        means=np.array([np.full(len(others), nothing.mean[0]), wanted @ slopes]),
        variances=np.array([[nothing.variance[0]], [doubt + (edge.mean - known @ slopes).var()]]),
    )
    noise = model.history.inflation.max() / model.history.years
    return _with_lone_columns(pooled, screened.sharpe[others], noise)


def _with_lone_columns(pooled: Mixture, observed: Floats, noise: float) -> Mixture:
    """Allow for a column that stands alone, which no sample shows. The odds count them all."""
    height, deviation, chance = prior.HEIGHTS[-1]
    surprise, usual = observed - pooled.means, noise + pooled.variances
    total = usual + deviation**2
    odds = (surprise**2 / usual - (surprise - height) ** 2 / total - np.log(total / usual)) / 2
    alone = expit(odds + np.log(prior.LONE_COLUMN * chance / len(observed)))
    rise = height + (surprise - height) * deviation**2 / total
    doubt = alone * (deviation**2 * usual / total + (1 - alone) * rise**2)
    return replace(pooled, means=pooled.means + alone * rise, variances=pooled.variances + doubt)


def _nearest_sampled(grid: Grid, n_sampled: int) -> Ints | None:
    """For each column, the nearest others among the first ``n_sampled``."""
    from scipy.spatial import KDTree

    axes = telling_axes(grid)
    if not axes:
        return None
    points: Floats = np.transpose([places(axis) for axis in axes])
    nearest = KDTree(points[:n_sampled]).query(points, _NEIGHBOURS + 1)[1]
    return np.concatenate([nearest[:n_sampled, 1:], nearest[n_sampled:, :-1]])
