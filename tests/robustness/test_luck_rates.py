from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import foldwise as fw
from foldwise.engine.exposure import exposure_weights
from foldwise.robustness import robustness_checks, window_matrix
from tests.overfit.samples import daily, noise, sharpe

EDGES = range(300, 1200, 60)


def slow_rules(values):
    """The five rules for a rolling 300/60 walk, bar by bar."""
    picks = [sharpe(values[edge - 300 : edge]).argmax() for edge in EDGES]
    train = np.array([values[e - 300 : e, pick] for e, pick in zip(EDGES, picks, strict=True)])
    test = np.array([values[e : e + 60, pick] for e, pick in zip(EDGES, picks, strict=True)])
    wealth, profits = np.cumprod(np.append(1, 1 + test)), test.sum(axis=1)
    return [
        profits.sum() > 0,
        train.mean() > 0 and test.mean() / train.mean() >= 0.5,
        (profits > 0).mean() >= 0.5,
        profits.sum() > 0 and profits.max() < profits.sum() / 2,
        (wealth / np.maximum.accumulate(wealth)).min() >= 0.6,
    ]


def checklist(trials):
    result = fw.cross_validate(trials, fw.Rolling(train=300, test=60))
    return robustness_checks(trials, result).checklist


def test_every_cell_matches_a_plain_loop_on_common_bars():
    values = noise(1, 700, 9)
    result = window_matrix(daily(values), train=[100, "1y"], test=[0.1, 33], gap=4)
    assert (result.sharpes.index.tolist(), result.sharpes.columns.tolist()) == (
        [100, 252],
        [33, 70],
    )
    assert result.start == 256
    for (train, test), found in result.sharpes.stack().items():
        record = [
            values[edge : edge + test, sharpe(values[edge - 4 - train : edge - 4]).argmax()]
            for edge in range(256, 700, test)
        ]
        assert found == pytest.approx(sharpe(np.concatenate(record)))
    assert result.sharpes.stack().idxmax() == (result.best_train, result.best_test)


@pytest.mark.parametrize("persistence", [0, 0.4])
def test_the_lucky_best_cell_is_that_of_fresh_histories(persistence):
    tables = (noise(n, 600, 8, persistence=persistence, shared=0.4) for n in range(100))
    results = [window_matrix(daily(table), train=[100, 300], test=[30, 100]) for table in tables]
    best, rates = np.array([(result.best_sharpe, result.luck_rate) for result in results]).T
    lucky = np.mean([result.luck_sharpe for result in results])
    assert lucky == pytest.approx(np.median(best), abs=0.35 * best.std())
    assert np.quantile(rates, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.12)


def test_a_real_edge_is_seldom_matched_by_luck():
    assert window_matrix(daily(noise(2, 1000, 10, mean=np.linspace(0, 0.003, 10)))).luck_rate < 0.01


@pytest.mark.parametrize(
    "lengths", [{"train": [900]}, {"train": 100}, {"test": []}, {"test": "1y"}, {"train": [1]}]
)
def test_unusable_lengths_are_refused(lengths):
    with pytest.raises(fw.InputError, match=next(iter(lengths))):
        window_matrix(daily(noise(3, 500, 3)), **lengths)


def test_the_rules_match_the_slow_way():
    tables = [1.7 * noise(seed, 1200, 5, mean=seed * 4e-5, shared=0.5) for seed in range(20)]
    expected = np.array([slow_rules(table) for table in tables])
    found = [checklist(daily(table)) for table in tables]
    assert (expected.any(axis=0) & ~expected.all(axis=0)).all()
    assert [result.rules["passed"].tolist() for result in found] == expected.tolist()
    assert [result.passed for result in found] == expected.all(axis=1).tolist()


def test_the_checklist_luck_rates_are_those_of_fresh_histories():
    fresh = np.array([slow_rules(1.5 * noise(seed, 1200, 6, shared=0.6)) for seed in range(1000)])
    found = [checklist(daily(1.5 * noise(n, 1200, 6, mean=0.001, shared=0.6))) for n in range(6)]
    by_rule = np.mean([result.rules["luck_rate"] for result in found], axis=0)
    assert by_rule.tolist() == pytest.approx(fresh.mean(axis=0), abs=0.05)
    overall = np.mean([result.luck_rate for result in found])
    assert overall == pytest.approx(fresh.all(axis=1).mean(), abs=0.03)


def long_or_flat(market):
    close = pd.Series(np.cumprod(1 + market))
    long = [
        (close > close.rolling(bars).mean()).shift(fill_value=False) for bars in (10, 20, 50, 99)
    ]
    return (np.column_stack(long) * market[:, None])[100:]


def test_luck_keeps_the_drift_that_long_or_flat_rules_earn_without_skill():
    markets = noise(4, 1300, 400, mean=0.0008).T
    truth = np.mean([all(slow_rules(long_or_flat(market))) for market in markets])
    markets = markets[:5] - markets[:5, 100:].mean(axis=1, keepdims=True) + 0.0008
    bare = [daily(long_or_flat(market)) for market in markets]
    known = [replace(t, buy_and_hold=m[100:]) for t, m in zip(bare, markets, strict=True)]
    # In a market this strong, a trend rule's profits cluster over more bars than a block holds.
    # The resamples are then steadier than the truth, and pass about 9 points more often.
    assert truth < np.mean([checklist(trials).luck_rate for trials in known]) < truth + 0.15
    assert np.mean([checklist(trials).luck_rate for trials in bare]) < truth / 2


def test_exposure_is_the_average_position_even_if_it_avoids_volatile_times():
    calm = np.arange(4000) % 400 < 280
    market = noise(5, 4000, 1, mean=0.0003)[:, 0] * np.where(calm, 1, 2.5)
    assert exposure_weights(market) @ (calm * market) == pytest.approx(0.7, abs=0.06)
    assert exposure_weights(market) @ (0.01 - 2 * market) == pytest.approx(-2)
