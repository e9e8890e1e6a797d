import numpy as np
import pytest
from arch.bootstrap import optimal_block_length
from scipy.signal import lfilter

from foldwise.overfit.bootstrap import block_lengths, resampled_bars, resampled_counts


@pytest.mark.parametrize("block", [1, 2.5, 20])
def test_blocks_have_the_asked_mean_length_and_every_bar_is_as_likely(block):
    bars = resampled_bars(200, block, 4000, np.random.default_rng(1))
    walks_on = np.diff(bars) % 200 == 1
    assert walks_on.mean() == pytest.approx(1 - 1 / block + 1 / block / 200, abs=0.003)
    assert np.bincount(bars.ravel()) / 4000 == pytest.approx(np.ones(200), abs=0.07)


def test_counts_tally_the_same_resamples_across_batches():
    bars = resampled_bars(3000, 4, 80, np.random.default_rng(2))
    counts = resampled_counts(3000, 4, 80, np.random.default_rng(2))
    assert np.array_equal(counts, [np.bincount(row, minlength=3000) for row in bars])


@pytest.mark.parametrize("persistence", [-0.3, 0, 0.3, 0.8])
def test_block_lengths_agree_with_arch(persistence):
    shocks = np.random.default_rng(3).normal(size=(2000, 21))
    values = lfilter([1], [1, -persistence], shocks, axis=0)
    expected = np.maximum(optimal_block_length(values)["stationary"], 1)
    # arch scales its autocorrelations a little differently, which can move a borderline lag.
    assert np.isclose(block_lengths(values), expected).mean() > 0.9


@pytest.mark.parametrize("values", [np.zeros((50, 2)), np.arange(8.0).reshape(4, 2)])
def test_flat_or_very_short_columns_get_single_bars(values):
    assert block_lengths(values).tolist() == [1, 1]
