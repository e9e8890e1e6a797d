from importlib import import_module
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from purgedcv import probability_of_backtest_overfitting
from scipy.stats import rankdata

from foldwise import InputError, pbo
from foldwise.engine.rules import first_highest
from tests.overfit.samples import daily, noise, sharpe


def slow_splits(values, blocks):
    """Each split's logit and Sharpe ratios. An idle half cannot be picked, and scores zero."""
    parts, rows = np.array_split(np.arange(len(values)), blocks), []
    for chosen in combinations(range(blocks), blocks // 2):
        train = np.concatenate([parts[block] for block in chosen])
        with np.errstate(invalid="ignore"):
            trained, tested = sharpe(values[train]), sharpe(np.delete(values, train, axis=0))
        if not np.isnan(trained).all():
            pick, tested = np.nanargmax(trained.round(9)), np.nan_to_num(tested)
            share = rankdata(tested.round(9))[pick] / (len(tested) + 1)
            rows.append((np.log(share / (1 - share)), trained[pick], tested[pick]))
    return np.sort(rows, axis=0)


def splits_of(result):
    return np.sort(np.column_stack([result.logits, result.is_sharpes, result.oos_sharpes]), axis=0)


@pytest.mark.parametrize(
    ("first", "last", "value", "logit"),
    [([3, 5, 3, 5], [1, 3, 1, 3], 0, 1.098612), ([3, 5, 1, 3], [1, 3, 3, 5], 1, -1.098612)],
)
def test_the_best_and_worst_ranks_have_finite_logits(first, last, value, logit):
    table = pd.DataFrame({"A": first, "B": [2, 4, 2, 4], "C": last}) / 100
    result = pbo(table, blocks=2, periods_per_year=12)
    assert result.value == value
    assert result.logits == pytest.approx([logit, logit], abs=1e-6)


@pytest.mark.parametrize(("n_bars", "n_columns", "blocks"), [(240, 10, 8), (103, 7, 6), (50, 2, 4)])
def test_agrees_with_purgedcv(n_bars, n_columns, blocks):
    values = noise(n_bars, n_bars, n_columns, mean=np.linspace(0, 0.002, n_columns))
    ours, theirs = (
        pbo(daily(values), blocks=blocks),
        probability_of_backtest_overfitting(values.T, blocks),
    )
    assert ours.value == pytest.approx(theirs.pbo)
    assert np.sort(ours.logits) == pytest.approx(np.sort(theirs.logits))
    assert ours.degradation_slope == pytest.approx(theirs.slope, rel=1e-3)
    assert ours.p_loss == pytest.approx((theirs.is_oos_performance[:, 1] < 0).mean())


@given(st.integers(0, 10_000), st.integers(24, 60), st.integers(2, 9), st.sampled_from([2, 4, 6]))
def test_idle_stretches_losers_and_twins_match_the_slow_way(seed, n_bars, n_columns, blocks):
    values = noise(seed, n_bars, n_columns, mean=-0.004 * (seed % 3))
    values[: n_bars * 2 // 3, :: 1 + seed % 2] = 0.0
    values = np.column_stack([values, values[:, 0]])
    result, expected = pbo(daily(values), blocks=blocks), slow_splits(values, blocks)
    if result.value is None:
        assert not expected[:, 0].any()
    else:
        assert splits_of(result) == pytest.approx(expected)


def test_stays_accurate_where_the_mean_dwarfs_the_deviation():
    values = 1e-3 + 1e-8 * noise(1, 80, 6)
    assert splits_of(pbo(daily(values), blocks=4)) == pytest.approx(
        slow_splits(values, 4), rel=1e-6
    )


def test_the_degradation_line_is_least_squares():
    result = pbo(daily(noise(2, 300, 12)), blocks=8)
    line = np.polyfit(result.is_sharpes, result.oos_sharpes, 1)
    assert [result.degradation_slope, result.degradation_intercept] == pytest.approx(line)


def test_each_number_of_blocks_is_what_asking_for_it_gives():
    trials = daily(noise(3, 333, 12))
    compared = pbo(trials, blocks=14).by_blocks
    assert compared.index.tolist() == [4, 6, 8, 10, 12, 14, 16]
    assert compared.tolist() == [pbo(trials, blocks=count).value for count in compared.index]


def test_a_column_that_never_trades_is_no_rival():
    values = noise(4, 200, 6, mean=-0.002)
    padded = pbo(daily(np.column_stack([np.zeros((200, 3)), values])), blocks=6)
    assert splits_of(padded) == pytest.approx(splits_of(pbo(daily(values), blocks=6)))
    assert "3 configurations" in padded.notes[0]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (noise(5, 100, 1), "fewer than two"),
        (np.zeros((100, 4)), "fewer than two"),
        (np.tile(noise(5, 100, 1), 5), "cannot be told apart"),
        (noise(5, 15, 4), "at least 16 bars"),
    ],
)
def test_undefined_with_a_reason(values, reason):
    result = pbo(daily(values))
    assert result.value is None
    assert reason in result.undefined["value"]


@pytest.mark.parametrize(
    ("blocks", "message"), [(7, "even"), (0, "at least 2"), (40, "limit is 24"), (24, "too many")]
)
def test_unusable_numbers_of_blocks_are_refused(blocks, message):
    with pytest.raises(InputError, match=message):
        pbo(daily(noise(6, 50, 1000)), blocks=blocks)


def test_a_sample_says_so_and_ignores_column_order(monkeypatch):
    monkeypatch.setattr(import_module("foldwise.overfit.pbo"), "MOST_COLUMNS", 10)
    values = noise(7, 100, 40)
    result, mirrored = pbo(daily(values)), pbo(daily(values[:, ::-1], range(39, -1, -1)))
    assert "sample of 10" in result.notes[0]
    assert result.logits.max() == pytest.approx(np.log(10))
    assert np.array_equal(result.logits, mirrored.logits)


@given(
    st.lists(st.sampled_from([-np.inf, -3.0, -0.5, -0.0, 0.0, 0.25, 7.0]), min_size=1, max_size=70)
)
def test_first_highest_is_argmax(keys):
    assert first_highest(np.array(keys)) == np.argmax(keys)
