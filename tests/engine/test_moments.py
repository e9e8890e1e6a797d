from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from foldwise.engine.long_run import sharpe_influence, variance_inflation
from foldwise.engine.moments import Moments, Windows
from foldwise.engine.rules import best_columns, rank_correlations
from foldwise.engine.timeline import Bars

LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    lambda x: np.pad(x, 3)[3:-3, 3:-3],
    lambda x: np.asfortranarray(np.pad(x, 3))[3:-3, 3:-3],
    lambda x: x[::-1].copy()[::-1],
    lambda x: np.asfortranarray(x[:, ::-1])[:, ::-1],
]


@given(st.integers(0, 10**6), st.sampled_from(LAYOUTS))
def test_window_moments_match_numpy(seed, layout):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(120, 5))
    masks = np.repeat(rng.random((6, 24)) < 0.6, 5, axis=1)
    masks[:, 40:43] = True
    moments = Windows.of([Bars.where(mask) for mask in masks]).moments(layout(values))
    for row, mask in enumerate(masks):
        np.testing.assert_allclose(moments.mean[row], values[mask].mean(axis=0), atol=1e-14)
        np.testing.assert_allclose(moments.deviation[row], values[mask].std(axis=0, ddof=1))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_moments_stay_accurate_where_the_mean_dwarfs_the_deviation(layout):
    values = 0.5 + 1e-10 * np.random.default_rng(0).normal(size=(300, 2))
    windows = Windows.of([Bars.between(start, start + 200) for start in range(0, 100, 7)])
    exact = [Fraction(value) for value in values[:200, 0]]
    mean = sum(exact) / 200
    squares = float(sum((value - mean) ** 2 for value in exact))
    assert windows.moments(layout(values)).squares[0, 0] == pytest.approx(squares, rel=1e-6, abs=0)


def test_a_quiet_window_after_a_wild_one_is_exactly_flat():
    values = np.concatenate([np.random.default_rng(0).normal(size=50) * 1e3, np.full(50, 1e-4)])
    moments = Windows.of([Bars.between(0, 70), Bars.between(50, 100)]).moments(values[:, None])
    assert moments.squares[1, 0] == 0
    assert moments.flat.ravel().tolist() == [False, True]


def test_interest_read_back_from_prices_is_flat_despite_rounding():
    prices = 1.0002 ** np.arange(500)
    assert Moments.of(prices[1:] / prices[:-1] - 1).flat


def test_rank_correlations_match_scipy_with_ties_and_gaps():
    rng = np.random.default_rng(0)
    first, second = rng.integers(-4, 5, (2, 30, 12)).astype(float)
    first[rng.random(first.shape) < 0.2] = np.nan
    expected = [
        stats.spearmanr(a, b, nan_policy="omit")[0] for a, b in zip(first, second, strict=True)
    ]
    np.testing.assert_allclose(rank_correlations(first, second), expected, atol=1e-12)


def test_the_best_column_ignores_undefined_scores_and_rounding():
    scores = np.array(
        [[np.nan, -2, -1], [np.nan] * 3, [0.3, 0.3 + 1e-16, 0.1], [np.inf, 1, np.inf], [-1, -1, -1]]
    )
    assert best_columns(scores, np.array([1, 2, 0])).tolist() == [2, 2, 0, 2, 2]


@pytest.mark.parametrize("persistence", [-0.3, 0.0, 0.3, 0.7])
def test_variance_inflation_matches_an_autoregression_s_closed_form(persistence):
    from scipy.signal import lfilter

    series = lfilter([1], [1, -persistence], np.random.default_rng(0).normal(size=200_000))
    expected = (1 + persistence) / (1 - persistence)
    assert variance_inflation(series) == pytest.approx(expected, rel=0.05)


def test_variance_inflation_sees_a_lag_that_the_filter_does_not():
    shocks = np.random.default_rng(0).normal(size=200_000)
    assert variance_inflation(shocks[2:] + shocks[:-2]) == pytest.approx(2, rel=0.08)


def test_scattered_windows_share_blocks_and_keep_their_bars():
    rng = np.random.default_rng(0)
    values, masks = rng.normal(size=(500, 3)), rng.random((4, 500)) < 0.5
    windows = Windows.of([Bars.where(mask) for mask in masks])
    assert len(windows.edges) <= 2**4 + 1
    for row, mask in enumerate(masks):
        assert windows.bars(row).positions.tolist() == np.flatnonzero(mask).tolist()
        np.testing.assert_allclose(windows.moments(values).mean[row], values[mask].mean(axis=0))


def test_the_sharpe_ratio_s_influence_matches_leaving_each_bar_out():
    series = np.random.default_rng(0).exponential(size=2_000) - 0.5
    sharpe = series.mean() / series.std(ddof=1)
    without = [np.delete(series, bar) for bar in range(50)]
    jackknife = [1_999 * (sharpe - rest.mean() / rest.std(ddof=1)) for rest in without]
    np.testing.assert_allclose(sharpe_influence(series)[:50], jackknife, atol=0.03)
