"""The closed forms, against the same models written as one dense multivariate normal."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp

from foldwise import as_trials
from foldwise.forecasting import peaks, prior, surfaces
from foldwise.forecasting.history import History
from foldwise.forecasting.layout import Bumps
from foldwise.forecasting.mixture import Mixture
from foldwise.forecasting.paths import Paths, lifetimes
from tests.forecasting.tables import bump, table

HORIZON = 1.5


@pytest.fixture(scope="module")
def history():
    returns = table(3, bump(1, n_columns=4, width=1), n_bars=509)
    returns[3] += returns[2]
    return History.of(as_trials(returns), np.arange(4))


def conditioned(history, chance, mean, covariance):
    """A model's evidence and forecast, from its prior on the blocks and then the horizon."""
    noise, seen = history.noise, (history.gains / history.lengths[:, None]).ravel()
    errors = np.kron(
        np.diag(1 / history.lengths), noise.components * noise.variances @ noise.components.T
    )
    n = len(seen)
    total, cross = covariance[:n, :n] + errors, covariance[n:, :n]

    def density(gap, matrix):
        return -(gap @ np.linalg.solve(matrix, gap) + np.linalg.slogdet(matrix)[1]) / 2

    evidence = np.log(chance) + density(seen - mean[:n], total) - density(seen, errors)
    gain = np.linalg.solve(total, cross.T).T
    forecast = mean[n:] + gain @ (seen - mean[:n])
    return evidence, forecast, np.diag(covariance[n:, n:] - gain @ cross.T)


def assert_same(mixture, models):
    evidence, means, variances = map(np.array, zip(*models, strict=True))
    weights = np.exp(evidence - logsumexp(evidence))
    mean = weights @ means
    assert logsumexp(mixture.evidence) == pytest.approx(logsumexp(evidence))
    assert mixture.mean == pytest.approx(mean)
    assert mixture.variance == pytest.approx(weights @ (variances + (means - mean) ** 2))


def peak_models(history, courses):
    for (chance, course), height, floor in product(courses, prior.HEIGHTS, prior.FLOORS):
        shape = course.ravel()
        covariance = height[1] ** 2 * np.outer(shape, shape) + floor[1] ** 2
        mean = height[0] * shape + floor[0]
        yield conditioned(history, chance * height[2] * floor[2], mean, covariance)


def surface_models(history, kernels):
    ahead = 1 + np.array([1, 3, 5, 7]) / 8 * HORIZON / history.years
    times = np.concatenate([history.times, ahead])
    averaging = np.eye(len(history.times) + 1, len(times))
    averaging[-1, -4:] = 1 / 4
    every = product(kernels, prior.SCALES.items(), prior.MEMORIES, prior.FLOORS)
    for (chance, kernel), (scale, scale_chance), (lasting, memory, time_chance), floor in every:
        in_time = lasting + (1 - lasting) * np.exp(-abs(times[:, None] - times) / memory)
        covariance = scale**2 * np.kron(averaging @ in_time @ averaging.T, kernel) + floor[1] ** 2
        mean = np.full(len(covariance), floor[0])
        yield conditioned(history, chance * scale_chance * time_chance * floor[2], mean, covariance)


def moments(history):
    return np.append(history.times, 1 + HORIZON / 2 / history.years)


def test_roaming_peaks(history, monkeypatch):
    monkeypatch.setattr(prior, "WIDTHS", {0.3: 0.7})
    monkeypatch.setattr(prior, "PLATEAUS", {0.2: 0.3})
    bumps = Bumps.on_parameters(history)
    paths = Paths.roaming(bumps.apart, moments(history))
    courses = [
        (shape_chance * chance, heights[centres] * strengths[:, None])
        for shape_chance, heights in zip(bumps.chances, bumps.heights, strict=True)
        for chance, centres, strengths in zip(
            paths.chances, paths.centres, paths.strengths, strict=True
        )
    ]
    assert_same(peaks.roaming(history, bumps, HORIZON), peak_models(history, courses))


def test_peaks_in_place(history):
    lives, chances = lifetimes(moments(history))
    heights = history.noise.correlation
    courses = [
        (chance / chances.sum() / 4, np.outer(life, row))
        for life, chance in zip(lives, chances, strict=True)
        for row in heights
    ]
    assert_same(peaks.in_place(history, heights, HORIZON), peak_models(history, courses))


def test_surfaces(history):
    clock, noise = surfaces.Clock.of(history, HORIZON), history.noise
    covariance = noise.components * noise.variances @ noise.components.T
    alike = [(1, covariance / np.diag(covariance).mean())]
    assert_same(surfaces.on_likeness(history, clock), surface_models(history, alike))
    level = [(1, np.ones((4, 4)))]
    assert_same(surfaces.of_the_level(history, clock), surface_models(history, level))

    kernels, places = [], np.arange(4) / 4
    for width, chance in prior.WIDTHS.items():
        features = np.exp(-((places[:, None] - places) ** 2) / (2 * width**2))
        kernel = features @ features.T
        kernels.append((chance, kernel / np.sqrt(np.outer(np.diag(kernel), np.diag(kernel)))))
    fitted = surfaces.on_parameters(history, Bumps.on_parameters(history), clock)
    assert_same(fitted, surface_models(history, kernels))


def test_moving_peaks_end_at_their_centre_and_drifts_carry_on():
    places = np.arange(41) / 40
    paths = Paths.roaming((places[:, None] - places) ** 2, np.array([0, 0.5, 1, 1.25]))
    assert paths.chances.sum() == pytest.approx(1)
    assert (paths.centres[:, 2] == np.arange(len(paths.centres)) % 41).all()
    start, middle, now, later = paths.centres[-12 * 41 :].T
    assert (start != now).all()
    assert np.abs(middle - (start + now) / 2).max() <= 0.5
    assert np.abs(later - (now + (now - start) / 4).clip(0, 40)).max() <= 0.5


@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_intervals_are_the_mixtures_quantiles(noise):
    weights, means, deviations = np.array([[0.5, 0.375, 0.125], [0, 1, 3], [0.04, 0.4, 0.3]])
    mixture = Mixture(np.log(weights), np.zeros(3, bool), means[:, None], deviations[:, None] ** 2)

    def excess(value, level):
        return weights @ stats.norm.cdf(value, means, np.sqrt(deviations**2 + noise)) - level

    ends = [optimize.brentq(excess, -9, 9, args=(level,)) for level in (0.05, 0.95)]
    assert mixture.interval(0.9, noise)[:, 0] == pytest.approx(ends, abs=2e-3)
    assert mixture.below(0)[0] == pytest.approx(weights @ stats.norm.cdf(0, means, deviations))
