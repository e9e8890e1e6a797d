"""The closed forms, against the same models written as one dense multivariate normal."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp

from foldwise.forecasting.models import peaks, prior, surfaces
from foldwise.forecasting.models.alone import alone
from foldwise.forecasting.models.mixture import Mixture
from foldwise.forecasting.shapes import Bumps, Paths, lifetimes
from tests.forecasting.tables import bump, panel_of, table

HORIZON = 1.5


@pytest.fixture(scope="module")
def panel():
    returns = table(3, bump(1, n_columns=4, width=1), n_bars=509)
    returns[3] += returns[2]
    return panel_of(returns)


def conditioned(panel, chance, mean, covariance):
    """A model's evidence and forecast, from its prior on the blocks and then the horizon."""
    noise, seen = panel.noise, (panel.gains / panel.lengths[:, None]).ravel()
    errors = np.kron(
        np.diag(1 / panel.lengths), noise.components * noise.variances @ noise.components.T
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


def peak_models(panel, courses):
    for (chance, course), height, floor in product(courses, prior.HEIGHTS, prior.FLOORS):
        shape = course.ravel()
        covariance = height[1] ** 2 * np.outer(shape, shape) + floor[1] ** 2
        mean = height[0] * shape + floor[0]
        yield conditioned(panel, chance * height[2] * floor[2], mean, covariance)


def surface_models(panel, kernels):
    ahead = 1 + np.array([1, 3, 5, 7]) / 8 * HORIZON / panel.years
    times = np.concatenate([panel.times, ahead])
    averaging = np.eye(len(panel.times) + 1, len(times))
    averaging[-1, -4:] = 1 / 4
    every = product(kernels, prior.SCALES.items(), prior.MEMORIES, prior.FLOORS)
    for (chance, kernel), (scale, scale_chance), (lasting, memory, time_chance), floor in every:
        in_time = lasting + (1 - lasting) * np.exp(-abs(times[:, None] - times) / memory)
        covariance = scale**2 * np.kron(averaging @ in_time @ averaging.T, kernel) + floor[1] ** 2
        mean = np.full(len(covariance), floor[0])
        yield conditioned(panel, chance * scale_chance * time_chance * floor[2], mean, covariance)


def moments(panel):
    return np.append(panel.times, 1 + HORIZON / 2 / panel.years)


def test_roaming_peaks(panel):
    bumps = Bumps.on_parameters(panel, replace(prior.PEAKS, widths={0.3: 0.7}, plateaus={0.2: 0.3}))
    paths = Paths.roaming(bumps.apart, moments(panel), prior.PEAKS)
    courses = [
        (shape_chance * chance, heights[centres] * strengths[:, None])
        for shape_chance, heights in zip(bumps.chances, bumps.heights, strict=True)
        for chance, centres, strengths in zip(
            paths.chances, paths.centres, paths.strengths, strict=True
        )
    ]
    assert_same(peaks.roaming(panel, bumps, HORIZON), peak_models(panel, courses))


def test_peaks_in_place(panel):
    lives, chances = lifetimes(moments(panel), prior.PEAKS)
    heights = panel.noise.correlation
    courses = [
        (chance / chances.sum() / 4, np.outer(life, row))
        for life, chance in zip(lives, chances, strict=True)
        for row in heights
    ]
    mixture = peaks.in_place(panel, heights, panel.noise.whiten(heights), HORIZON)
    assert_same(mixture, peak_models(panel, courses))


def test_surfaces(panel):
    clock, noise = surfaces.Clock.of(panel, HORIZON), panel.noise
    covariance = noise.components * noise.variances @ noise.components.T
    alike = [(1, covariance / np.diag(covariance).mean())]
    assert_same(surfaces.on_likeness(panel, clock), surface_models(panel, alike))
    level = [(1, np.ones((4, 4)))]
    assert_same(surfaces.of_the_level(panel, clock), surface_models(panel, level))

    kernels, places = [], np.arange(4) / 4
    for width, chance in prior.PEAKS.widths.items():
        features = np.exp(-((places[:, None] - places) ** 2) / (2 * width**2))
        kernel = features @ features.T
        kernels.append((chance, kernel / np.sqrt(np.outer(np.diag(kernel), np.diag(kernel)))))
    fitted = surfaces.on_parameters(panel, Bumps.on_parameters(panel, prior.PEAKS), clock)
    assert_same(fitted, surface_models(panel, kernels))


def test_moving_peaks_end_at_their_centre_and_drifts_carry_on():
    places = np.arange(41) / 40
    paths = Paths.roaming((places[:, None] - places) ** 2, np.array([0, 0.5, 1, 1.25]), prior.PEAKS)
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


def test_a_column_alone_is_the_dense_normal_of_its_own_blocks():
    lengths = np.array([0, 0, 0.2, 0.5, 0.5, 0.5])
    gains, seen = lengths * [0, 0, 2.5, 0.3, 1.9, -0.4], lengths > 0
    lives, chances = lifetimes(np.append((np.arange(6) + 0.5) / 6, 1.1), prior.PEAKS)
    errors, observed = np.diag(1.3 / lengths[seen]), gains[seen] / lengths[seen]
    weights = [prior.NO_EDGE_ALONE * stats.multivariate_normal.pdf(observed, cov=errors)]
    means = [prior.NO_EDGE_LEVEL[0]]
    every = product(zip(lives, chances / chances.sum(), strict=True), prior.LEVELS_ALONE)
    for (life, life_chance), (mean, deviation, chance) in every:
        past = life[:-1][seen]
        total = deviation**2 * np.outer(past, past) + errors
        density = stats.multivariate_normal.pdf(observed, mean * past, total)
        weights.append((1 - prior.NO_EDGE_ALONE) * life_chance * chance * density)
        level = mean + deviation**2 * past @ np.linalg.solve(total, observed - mean * past)
        means.append(life[-1] * level)
    posterior = alone(gains[:, None], lengths[:, None], np.array([1.3]), 0.2)
    assert posterior.mean[0] == pytest.approx(np.average(means, weights=weights))
