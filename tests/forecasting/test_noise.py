import numpy as np
import pytest
from scipy.signal import lfilter

from foldwise import as_trials
from foldwise.forecasting.history import History
from foldwise.forecasting.noise import Noise, Shocks


def normals(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def inflation(values):
    centred = values - values.mean(axis=0)
    return Shocks.of(centred).values.var(axis=0) / centred.var(axis=0)


@pytest.mark.parametrize(
    ("moving", "recursive", "expected"),
    [([1], [1], 1), ([1], [1, -0.5], 3), ([1] * 10, [1], 10), ([1], [1, 0.5], 1)],
    ids=["independent", "autoregressive", "overlapping", "negative earns no credit"],
)
def test_long_run_variance(moving, recursive, expected):
    values = lfilter(moving, recursive, normals(6000, 8), axis=0)
    assert inflation(values) == pytest.approx(expected, rel=0.12)


def test_one_smoothed_column_is_told_from_the_rest():
    values = normals(4000, 20)
    values[:, 7] = lfilter([0.8], [1, -0.6], values[:, 7])
    found = inflation(values)
    assert found[7] == pytest.approx(4, rel=0.25)
    assert np.delete(found, 7).max() < 1.3


def test_a_persistent_factor_inflates_the_average_more_than_any_column():
    noise = normals(6000, 21)
    values = noise[:, 1:] + lfilter([0.5], [1, -0.5], noise[:, :1], axis=0)
    average = Shocks.of(values - values.mean(axis=0)).values.mean(axis=1)
    assert average.var() == pytest.approx(1 + 1 / 20, rel=0.15)


def test_a_changed_mean_is_not_taken_for_endless_persistence():
    values = normals(2000, 1) + np.where(np.arange(2000) < 1000, 0.5, -0.5)[:, None]
    assert inflation(values)[0] < 10


def test_shrinkage_keeps_real_structure_and_removes_noise():
    noise = normals(500, 31)
    equal = Noise.of(Shocks(noise[:, 1:] + noise[:, :1], 499, 500)).correlation
    assert equal[np.triu_indices(30, 1)].std() < 0.01
    chain = np.cumsum(noise, axis=1)
    assert Noise.of(Shocks(chain, 499, 500)).correlation == pytest.approx(
        np.corrcoef(chain.T), abs=0.03
    )


def test_summing_many_bars_into_rows_keeps_sharpe_ratios_and_their_errors():
    values = lfilter([0.001], [1, -0.3], normals(50_001, 3) + 0.02, axis=0)
    history = History.of(as_trials(values, periods_per_year=10_000), np.arange(3))
    assert history.n_rows < 10_000
    sharpes = values.mean(axis=0) / values.std(axis=0, ddof=1) * 100
    assert history.gains.sum(axis=0) / history.years == pytest.approx(sharpes, abs=1e-3)
    assert history.inflation == pytest.approx(1.3 / 0.7, rel=0.1)
