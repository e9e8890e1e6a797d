import json

import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import MCS, SPA, StepM

import foldwise as fw
from foldwise.data import trials as trials_module
from foldwise.overfit import bootstrap
from foldwise.overfit.deflation import haircuts
from foldwise.overfit.luck_tests import luck_tests
from tests.overfit.samples import daily, noise

BOOTSTRAP_TESTS = [fw.reality_check, fw.spa, fw.stepm, fw.model_confidence_set]


def close_to(pvalue, reps=3000):
    """Within 3.5 standard errors of the difference of two estimates."""
    return pytest.approx(pvalue, abs=3.5 * np.sqrt(2 * max(pvalue * (1 - pvalue), 0.002) / reps))


@pytest.mark.parametrize(("persistence", "block"), [(0, 1), (0, 10), (0.3, 8)])
def test_spa_agrees_with_arch(persistence, block):
    values = noise(1, 600, 10, mean=np.linspace(-0.002, 0.0003, 10), persistence=persistence)
    values *= np.linspace(3, 1, 10)
    market = noise(2, 600, 1)[:, 0]
    table = daily(values + market[:, None])
    ours = fw.spa(table, benchmark=market, reps=3000, block_length=block)
    theirs = SPA(np.zeros(600), -values, block_size=block, reps=3000, seed=1)
    theirs.compute()
    assert 0.01 < ours.pvalue < 0.9
    assert [ours.lower, ours.pvalue, ours.upper] == [close_to(p) for p in theirs.pvalues]


@pytest.mark.parametrize("block", [1, 5])
def test_the_reality_check_agrees_with_arch(block):
    values = noise(3, 1000, 8, mean=0.0003) * np.linspace(1, 3, 8)
    ours = fw.reality_check(daily(values), reps=3000, block_length=block)
    theirs = SPA(np.zeros(1000), -values, block_size=block, reps=3000, studentize=False, seed=1)
    theirs.compute()
    assert ours.pvalue == close_to(theirs.pvalues["upper"])
    assert ours.best == values.mean(axis=0).argmax()
    assert ours.excess_return == pytest.approx(252 * values.mean(axis=0).max())


def with_tstats(seed, n_bars, tstats):
    values = noise(seed, n_bars, len(tstats))
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    return 0.01 * (standard + np.array(tstats) / np.sqrt(n_bars))


def test_stepm_steps_down_as_arch_does():
    # Among 20, a t-statistic of 2.4 fails. It passes once the 17 strong ones are set aside.
    values = with_tstats(4, 400, [*np.linspace(7, 5, 17), 2.4, 1.0, 0.0])
    theirs = StepM(np.zeros(400), pd.DataFrame(-values), block_size=1, reps=1000, seed=1)
    theirs.compute()
    selected = fw.stepm(daily(values), block_length=1).selected
    assert selected == list(range(18)) == sorted(theirs.superior_models)


def test_the_confidence_set_agrees_with_arch():
    values = noise(5, 2000, 9, mean=np.linspace(0, 0.001, 9), shared=0.4) * np.linspace(1.5, 1, 9)
    ours = fw.model_confidence_set(daily(values), reps=3000, block_length=2)
    theirs = MCS(pd.DataFrame(-values), size=0.05, block_size=2, reps=3000, seed=1)
    theirs.compute()
    assert ours.pvalues.tolist() == [close_to(p) for p in theirs.pvalues["Pvalue"].sort_index()]
    assert 1 < len(ours.selected) < 9
    assert sorted(ours.selected) == sorted(theirs.included)


def no_edge_runs(kind, count):
    rng = np.random.default_rng(6)
    for seed in range(count):
        if kind == "skewed":
            yield 0.01 * (1 - rng.exponential(size=(250, 15)))
        else:
            yield noise(seed, 400, 15, persistence=0.3, shared=0.3)


@pytest.mark.parametrize("kind", ["skewed", "autocorrelated"])
def test_no_edge_is_rejected_at_about_the_stated_rate(kind):
    runs = [luck_tests(daily(v), reps=99, rng=n) for n, v in enumerate(no_edge_runs(kind, 300))]
    # 300 runs put 2.5 standard errors above 5% at 8.2%. docs/luck.md has the precise rates.
    assert 0.015 < np.mean([run.spa.pvalue <= 0.05 for run in runs]) < 0.082
    assert 0.015 < np.mean([run.reality_check.pvalue <= 0.05 for run in runs]) < 0.082
    assert np.mean([len(run.confidence_set.selected) < 15 for run in runs]) < 0.082


def test_columns_that_seldom_trade_neither_win_nor_hide_an_edge():
    rng = np.random.default_rng(7)
    seldom = noise(7, 1000, 30) * (rng.random((1000, 30)) < np.linspace(0.001, 0.02, 30))
    result = fw.stepm(daily(np.column_stack([with_tstats(8, 1000, [4.5]), seldom])))
    assert result.selected == [0]
    once = np.zeros(1000)
    once[5] = 0.01
    assert fw.spa(daily(once)).pvalue is None


def test_every_or_no_configuration_being_superior():
    good, bad = (luck_tests(daily(noise(9, 500, 6, mean=mean))) for mean in (0.004, -0.004))
    assert sorted(good.stepm.selected) == list(range(6))
    assert good.spa.pvalue == good.reality_check.pvalue == 1 / 1001
    assert (bad.stepm.selected, bad.spa.pvalue, bad.reality_check.pvalue) == ([], 1, 1)


def test_copies_of_a_column_change_nothing():
    values = noise(10, 500, 1, mean=0.0005)
    one, many = luck_tests(daily(values)), luck_tests(daily(np.tile(values, 37)))
    assert many.spa.pvalue == pytest.approx(one.spa.pvalue, abs=0.002)
    assert (one.confidence_set.selected, many.confidence_set.selected) == ([0], list(range(37)))
    assert many.confidence_set.pvalues.min() == 1


def test_a_column_that_always_trails_another_leaves_the_set():
    values = noise(11, 300, 1)
    assert fw.model_confidence_set(daily(np.hstack([values - 1e-5, values]))).selected == [1]


def test_constant_columns_are_left_out_and_said_to_be():
    values = noise(12, 300, 4, mean=0.0005)
    padded = daily(np.column_stack([values, np.zeros(300), np.full(300, 0.002)]))
    for test in (fw.spa, fw.reality_check):
        assert test(padded).pvalue == test(daily(values)).pvalue
        assert "2 configurations" in test(padded).notes[-1]


@pytest.mark.parametrize("test", BOOTSTRAP_TESTS)
@pytest.mark.parametrize(
    ("values", "reason"), [(np.zeros((100, 3)), "varies"), (noise(13, 12, 3), "at least 30 bars")]
)
def test_undefined_with_a_reason(test, values, reason):
    result = test(daily(values))
    assert result.reps is None
    assert reason in result.undefined["reps"]


@pytest.mark.parametrize(
    "option",
    [
        {"reps": 0},
        {"reps": 10**7},
        {"block_length": 0.5},
        {"block_length": 90},
        {"alpha": 5},
        {"alpha": 1e-5},
    ],
)
def test_bad_options_are_refused(option):
    with pytest.raises(fw.InputError, match=next(iter(option))):
        fw.stepm(daily(noise(14, 100, 3)), **option)


def test_keeping_few_columns_leaves_pvalues_alone_and_errs_on_the_safe_side(monkeypatch):
    trials = daily(noise(15, 600, 60, mean=np.linspace(-0.002, 0.002, 60)))
    full = luck_tests(trials)
    monkeypatch.setattr(bootstrap, "MOST_KEPT", 4)
    monkeypatch.setattr(bootstrap, "_BATCH_PRODUCTS", 7000)
    cut = luck_tests(trials)
    assert (cut.spa.pvalue, cut.reality_check.pvalue) == (
        full.spa.pvalue,
        full.reality_check.pvalue,
    )
    assert len(cut.stepm.selected) > 4
    assert set(cut.stepm.selected) <= set(full.stepm.selected)
    assert 59 in cut.confidence_set.selected
    assert len(cut.confidence_set.selected) < 45
    assert "Bonferroni" in cut.confidence_set.notes[0]


def test_a_set_that_compares_with_the_leader_alone_holds_a_barely_best_column(monkeypatch):
    monkeypatch.setattr(bootstrap, "MOST_KEPT", 4)
    tables = (daily(noise(seed, 200, 40, persistence=0.3)) for seed in range(100))
    sets = [fw.model_confidence_set(table, reps=99).selected for table in tables]
    assert np.mean([len(selected) / 40 for selected in sets]) >= 0.95


def test_longer_steps_keep_every_mean_and_the_answer(monkeypatch):
    values = np.column_stack([with_tstats(16, 9001, [2.0, 0.5, -1.0]), np.full(9001, 0.001)])
    by_bar = fw.reality_check(daily(values))
    monkeypatch.setattr(bootstrap, "_MOST_STEPS", 1300)
    by_step = fw.reality_check(daily(values))
    assert by_step.excess_return == pytest.approx(by_bar.excess_return)
    assert by_step.pvalue == close_to(by_bar.pvalue, 1000)
    assert "7 bars" in by_step.notes[1]
    assert "1 configuration" in by_step.notes[2]


def test_the_bundle_gives_what_each_function_gives():
    trials = daily(noise(17, 400, 12, mean=np.linspace(0, 0.002, 12)))
    market = noise(18, 400, 1)[:, 0] / 4
    bundle = luck_tests(trials, benchmark=market, n_trials=50, rng=3)
    alone = {
        "pbo": fw.pbo(trials),
        "deflated_sharpe": fw.deflated_sharpe(trials, n_trials=50, rng=3),
        "haircuts": haircuts(trials, n_trials=50),
        "reality_check": fw.reality_check(trials, benchmark=market, rng=3),
        "spa": fw.spa(trials, benchmark=market, rng=3),
        "stepm": fw.stepm(trials, benchmark=market, rng=3),
        "confidence_set": fw.model_confidence_set(trials, benchmark=market, rng=3),
    }
    for name, result in alone.items():
        assert repr(getattr(bundle, name)) == repr(result)
    assert "not all 50" in bundle.notes[-1]


def test_chunks_memory_order_and_column_order_do_not_matter(monkeypatch):
    values = noise(19, 300, 50, mean=np.linspace(-0.001, 0.002, 50), shared=0.3)
    whole = luck_tests(daily(values))
    chunks = trials_module.column_chunks
    monkeypatch.setattr(trials_module, "column_chunks", lambda *shape: chunks(*shape, cells=1))
    mirrored = daily(np.asfortranarray(values[:, ::-1]), range(49, -1, -1))
    assert repr(luck_tests(mirrored)) == repr(whole)


@pytest.mark.parametrize("n_bars", [2, 3, 4, 15, 17, 31, 200])
@pytest.mark.parametrize("kind", ["one", "flat", "identical", "alternating", "ordinary"])
def test_the_bundle_explains_whatever_it_cannot_compute(kind, n_bars):
    values = {
        "one": noise(20, n_bars, 1),
        "flat": np.zeros((n_bars, 3)),
        "identical": np.tile(noise(20, n_bars, 1), 3),
        "alternating": np.resize([[0.01, 0.0], [-0.005, 0.02]], (n_bars, 2)),
        "ordinary": noise(20, n_bars, 3),
    }[kind]
    result = luck_tests(daily(values), reps=99)
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    for part in (plain, *(value for value in plain.values() if isinstance(value, dict))):
        missing = {name for name, value in part.items() if value is None}
        assert missing == set(part.get("undefined", ()))
