"""Each world has the property that it is named for, and its truth is true."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.ndimage import maximum_filter

import foldwise as fw
from foldwise.study import WORLDS, Bump, trend
from foldwise.study.histories import between, factor_noise, pick
from foldwise.study.worlds import VOLATILITY


def draw(name, regime="stationary", n_bars=60_000, seed=0):
    return WORLDS[name].draw(np.random.default_rng(seed), regime, n_bars)


def sharpe(returns, periods_per_year=252):
    return returns.mean(axis=0) / returns.std(axis=0, ddof=1) * np.sqrt(periods_per_year)


def autocorrelation(series, lag=1):
    return np.corrcoef(series[lag:], series[:-lag])[0, 1]


def test_the_quick_draws_follow_numpys_stream():
    ours, numpys = np.random.default_rng(1), np.random.default_rng(1)
    for _ in range(50):
        assert pick(ours, (25, 31, 41)) == numpys.choice((25, 31, 41))
        assert between(ours, -0.2, 0.7) == pytest.approx(numpys.uniform(-0.2, 0.7), abs=1e-15)
    found = factor_noise(ours, 2_000, 30, 0.36)
    factor, own = numpys.standard_normal((2_000, 1)), numpys.standard_normal((2_000, 30))
    np.testing.assert_allclose(found, 0.6 * factor + 0.8 * own, atol=1e-14)
    assert ours.permutation(99).tolist() == numpys.permutation(99).tolist()


@pytest.mark.parametrize("name", WORLDS)
def test_a_quarter_of_runs_have_no_edge(name):
    runs = list(WORLDS[name].histories(24, seed=9))
    null = [history.forward.max() for regime, history in runs if regime == "null"]
    assert len(null) == 6
    assert max(null) <= 0
    assert np.median([history.forward.max() for _, history in runs]) > 0.1
    later = next(WORLDS[name].histories(1, seed=9, start=23))[1]
    np.testing.assert_array_equal(later.returns, runs[-1][1].returns)


@pytest.mark.parametrize("name", WORLDS)
def test_an_unknown_regime_is_refused(name):
    with pytest.raises(fw.InputError, match="Unknown regime"):
        draw(name, "sideways", 100)


@pytest.mark.parametrize("name", sorted(WORLDS.keys() - {"fading", "trend-grid"}))
def test_a_long_stationary_history_earns_the_truth(name):
    history = draw(name, n_bars=150_000)
    # The standard error is 0.04, or up to 0.06 where the bars are autocorrelated.
    assert sharpe(history.returns, history.periods_per_year) == pytest.approx(
        history.forward, abs=0.17
    )


@pytest.mark.parametrize("regime", ["drift", "break"])
def test_the_moving_surface_is_the_papers_formula(regime):
    class Quiet(Bump):
        def noise(self, rng, n_bars, n_columns, constants):
            return np.zeros((n_bars, n_columns))

    history = Quiet(amplitude=(5, 6)).draw(np.random.default_rng(2), regime, 500)
    c = history.constants
    ends = c["first_centre"], c["last_centre"]
    jumped = np.where(np.arange(752) < round(c["break_share"] * 500), *ends)
    centre = np.linspace(*ends, 752) if regime == "drift" else jumped
    distance = np.linspace(0, 1, c["grid_size"]) - centre[:, None]
    truth = np.minimum(c["floor"] + c["amplitude"] * np.exp(-0.5 * (distance / c["width"]) ** 2), 4)
    np.testing.assert_allclose(history.returns / VOLATILITY * np.sqrt(252), truth[:500], atol=1e-12)
    np.testing.assert_allclose(history.forward, truth[500:].mean(axis=0), atol=1e-12)


def test_neighbours_share_noise_by_distance():
    history = draw("neighbours")
    distance = np.linspace(0, 1, len(history.grid))
    expected = np.exp(-distance / history.constants["noise_length"])
    assert np.corrcoef(history.returns.T)[0] == pytest.approx(expected, abs=0.02)


def test_fat_tails_cluster_but_cannot_be_predicted():
    returns = draw("fat-tails").returns[:, 0]
    assert stats.kurtosis(returns) > 4
    assert autocorrelation(np.abs(returns), lag=5) > 0.05
    assert abs(autocorrelation(returns)) < 0.02


def test_autocorrelated_returns():
    history = draw("autocorrelated")
    expected = history.constants["autocorrelation"]
    assert autocorrelation(history.returns[:, 3]) == pytest.approx(expected, abs=0.02)


def test_a_fading_edge_halves_each_half_life():
    history = draw("fading", n_bars=200_000)
    c, best = history.constants, history.forward.argmax()
    edge_now = history.forward[best] - c["floor"]
    assert edge_now == pytest.approx(c["amplitude"] * 0.5 ** (200_000 / c["half_life"]), rel=0.02)
    bars_ago = np.arange(200_000, 0, -1)
    mean_edge = (edge_now * 2 ** (bars_ago / c["half_life"])).mean()
    assert sharpe(history.returns[:, best]) == pytest.approx(c["floor"] + mean_edge, abs=0.12)


def test_most_peaks_worlds_have_several_peaks():
    counts = []
    for _, history in WORLDS["peaks"].histories(40, regime="stationary"):
        surface = history.forward.reshape([len(axis.values) for axis in history.grid.axes])
        counts.append((maximum_filter(surface, size=3) == surface).sum())
    assert np.mean(np.array(counts) > 1) > 0.7


def test_labels_overlap_for_exactly_the_horizon():
    labels = draw("overlapping").returns[:, 0]
    found = [autocorrelation(labels, lag) for lag in (1, 7, 14, 21)]
    assert found == pytest.approx([20 / 21, 2 / 3, 1 / 3, 0], abs=0.04)


def test_the_trend_grid_is_what_a_sweep_of_its_prices_gives():
    history = draw("trend-grid", "medium", 600)
    rng = np.random.default_rng(0)
    market = trend.market_returns(rng, 63, pick(rng, (1.0, 1.5, 2.0)), 600)
    prices = pd.Series(np.cumprod(1 + market))
    swept = fw.sweep(prices, fw.strategies.ma_cross, trend.PAIRS, periods_per_year=252)
    np.testing.assert_allclose(history.returns, swept.values, atol=1e-15)
    assert history.grid.labels.equals(swept.grid.labels)


@pytest.mark.parametrize("regime", ["brief", "null"])
def test_the_trend_grids_truth_is_what_trading_earns(regime):
    runs = [draw("trend-grid", regime, 40_000, seed) for seed in range(25)]
    errors = np.array([sharpe(history.returns) - history.forward for history in runs])
    assert np.abs(errors.mean(axis=0)).max() < 0.06
