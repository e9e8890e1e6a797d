import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter

import foldwise as fw
from foldwise.engine import crossval
from tests.tables import annual_sharpe, random_table

SCHEMES = [
    fw.Holdout(),
    fw.Anchored(train=100, test=45),
    fw.Rolling(train=100, test=45),
    fw.Rolling(train="6mo", test="1mo", step="2mo", gap=3, refit_every=2),
    fw.ShuffledKFold(),
    fw.PurgedKFold(label_horizon=4, embargo=2),
    fw.CPCV(embargo=10, embargo_sides="both"),
]


def slow_folds(table, scheme):
    """Each fold's pick, its train and test returns, and the rank correlation."""
    for train, test in scheme.split(table):
        in_sample, out_of_sample = table.iloc[train], table.iloc[test]
        pick = annual_sharpe(in_sample).idxmax()
        ranks = stats.spearmanr(annual_sharpe(in_sample), annual_sharpe(out_of_sample))[0]
        yield pick, in_sample[pick], out_of_sample[pick], ranks


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_every_diagnostic_matches_a_slow_loop(scheme):
    table = random_table(mean=2e-3)
    picks, trains, tests, ranks = zip(*slow_folds(table, scheme), strict=True)
    train, test = pd.concat(trains), pd.concat(tests)
    is_sharpes = np.array([annual_sharpe(part) for part in trains])
    fold_z = np.array([part.sum() / part.std() / np.sqrt(len(part)) for part in trains])
    expected = {
        "oos_sharpe": annual_sharpe(test),
        "oos_tstat": test.mean() / test.std() * np.sqrt(test.index.nunique()),
        "is_sharpe": is_sharpes.mean(),
        "wfer": test.mean() / train.mean(),
        "wfer_raw": test.sum() / train.sum(),
        "sharpe_efficiency": annual_sharpe(test) / is_sharpes.mean(),
        "denominator_z": train.mean() / train.std() * np.sqrt(train.index.nunique()),
        "weakest_fold_z": np.abs(fold_z).min(),
        "rank_correlation": np.mean(ranks),
        "win_rate": np.mean([part.sum() > 0 for part in tests]),
        "instability": np.std(np.array(picks) / 5) if len(picks) > 1 else None,
    }
    result = fw.cross_validate(table, scheme)
    assert {name: getattr(result.diagnostics, name) for name in expected} == pytest.approx(expected)
    folds = result.folds
    assert folds["pick"].tolist() == list(picks)
    assert folds["test_start"].tolist() == [part.index[0] for part in tests]
    assert folds["train_end"].tolist() == [part.index[-1] for part in trains]
    pairs = list(zip(trains, tests, strict=True))
    assert folds["wfer"].tolist() == pytest.approx([b.mean() / a.mean() for a, b in pairs])
    assert folds["wfer_raw"].tolist() == pytest.approx([b.sum() / a.sum() for a, b in pairs])
    efficiency = [annual_sharpe(b) / annual_sharpe(a) for a, b in pairs]
    assert folds["sharpe_efficiency"].tolist() == pytest.approx(efficiency)
    if not isinstance(scheme, fw.CPCV):
        pd.testing.assert_series_equal(
            result.oos, test.sort_index(), check_names=False, check_freq=False
        )


@pytest.mark.parametrize("seed", range(5))
def test_each_scheme_deploys_by_the_paper_s_rule(seed):
    table = random_table(n_columns=30, seed=seed)

    def mean_over_tests(scheme):
        return sum(annual_sharpe(table.iloc[test]) for _, test in scheme.split(table))

    for scheme, scores in [
        (fw.Holdout(test=0.25), annual_sharpe(table[:300])),
        (fw.Anchored(), annual_sharpe(table)),
        (fw.Rolling(train=90, test=40, tail="drop"), annual_sharpe(table[-90:])),
        (fw.CPCV(embargo=5), annual_sharpe(table)),
        (fw.ShuffledKFold(k=40), mean_over_tests(fw.ShuffledKFold(k=40))),
        (fw.PurgedKFold(k=40), mean_over_tests(fw.PurgedKFold(k=40))),
    ]:
        assert fw.cross_validate(table, scheme).deploy == scores.idxmax()


@pytest.mark.parametrize(("kind", "expand"), [(fw.Rolling, False), (fw.Anchored, True)])
def test_picks_and_record_match_skfolio(kind, expand):
    from skfolio.datasets import load_sp500_dataset
    from skfolio.model_selection import WalkForward

    table = load_sp500_dataset().pct_change().iloc[1:]
    peer = WalkForward(test_size=63, train_size=1260, reduce_test=True, expand_train=expand)
    folds = [(annual_sharpe(table.iloc[a]).idxmax(), b) for a, b in peer.split(table)]
    result = fw.cross_validate(table, kind(train=1260, test=63))
    assert result.folds["pick"].tolist() == [pick for pick, _ in folds]
    record = pd.concat([table[pick].iloc[test] for pick, test in folds])
    pd.testing.assert_series_equal(result.oos, record, check_names=False, check_exact=True)


def test_cpcv_paths_match_skfolio_s():
    from skfolio.model_selection import CombinatorialPurgedCV

    table, peer = random_table(n_bars=420), CombinatorialPurgedCV(n_folds=6, n_test_folds=2)
    expected = np.empty((420, 5))
    for (train, tests), paths in zip(peer.split(table), peer.get_path_ids(), strict=True):
        pick = annual_sharpe(table.iloc[train]).idxmax()
        for test, path in zip(tests, paths, strict=True):
            expected[test, path] = table[pick].iloc[test]
    result = fw.cross_validate(table, fw.CPCV())
    np.testing.assert_array_equal(result.paths, expected)
    assert result.path_sharpes.tolist() == pytest.approx(annual_sharpe(expected))
    assert annual_sharpe(result.oos) == pytest.approx(np.median(annual_sharpe(expected)))


@given(
    seed=st.integers(0, 10**6),
    cut=st.integers(100, 390),
    scheme=st.sampled_from(SCHEMES[:4]),
    select=st.sampled_from(["sharpe", "mean", "sortino", "calmar", "plateau"]),
)
def test_later_bars_never_change_an_earlier_pick(seed, cut, scheme, select):
    table = random_table(seed=seed)
    changed = pd.concat([table[:cut], 5 * random_table(seed=seed + 1)[cut:]])
    before, after = (fw.cross_validate(t, scheme, select=select) for t in (table, changed))
    decided = before.folds["test_start"] <= table.index[cut]
    assert before.folds["pick"][decided].tolist() == after.folds["pick"][decided].tolist()


@given(st.integers(0, 10**6), st.sampled_from(SCHEMES), st.sampled_from([1e-4, 0.3, 7.0, 100.0]))
def test_scaling_or_reordering_changes_no_pick_even_among_ties(seed, scheme, scale):
    table = random_table(seed=seed)
    table[6], table[7] = table[2], 3 * table[0]
    shuffled = scale * table.sample(frac=1, axis=1, random_state=seed)
    first, second = fw.cross_validate(table, scheme), fw.cross_validate(shuffled, scheme)
    assert first.folds["pick"].tolist() == second.folds["pick"].tolist()
    assert first.deploy == second.deploy
    assert not {6, 7} & {first.deploy, *first.folds["pick"]}


def test_ties_go_to_the_lowest_coordinates_and_then_the_lowest_label():
    series = random_table()[0]
    for labels, winner in [(["ma_10_5", "ma_9_20", "ma_9_100"], "ma_9_20"), (list("cab"), "a")]:
        assert fw.cross_validate(pd.concat([series] * 3, axis=1, keys=labels)).deploy == winner


def test_chunks_and_memory_order_change_nothing(monkeypatch):
    table = random_table(n_columns=70)
    whole = fw.cross_validate(table, fw.CPCV())
    monkeypatch.setattr("foldwise.data.trials.column_chunks.__defaults__", (1,))
    monkeypatch.setattr("foldwise.data.trials._ONE_PASS_CELLS", 0)
    for layout in (np.ascontiguousarray, np.asfortranarray):
        chunked = fw.cross_validate(layout(table), fw.CPCV(), periods_per_year=252)
        np.testing.assert_array_equal(chunked.paths, whole.paths)
        assert chunked.diagnostics.rank_correlation == whole.diagnostics.rank_correlation
        assert chunked.diagnostics.wfer == pytest.approx(whole.diagnostics.wfer)


def test_a_huge_grid_samples_only_its_rank_correlation(monkeypatch):
    table = random_table(n_columns=400) + np.linspace(0, 0.01, 400)
    whole = fw.cross_validate(table)
    monkeypatch.setattr(crossval, "MOST_RANKED", 200)
    sampled = fw.cross_validate(table)
    assert sampled.oos.equals(whole.oos)
    assert 0 < abs(sampled.diagnostics.rank_correlation - whole.diagnostics.rank_correlation) < 0.05
    assert any("sample of 200" in note for note in sampled.notes)


def test_two_losses_do_not_make_a_passing_efficiency_ratio():
    returns = [-0.03, 0.01, -0.02, 0.0, -0.05, -0.01, -0.04, -0.02]
    result = fw.cross_validate(returns, fw.Holdout(test=4), periods_per_year=252)
    for name in ("wfer", "wfer_raw", "sharpe_efficiency"):
        assert getattr(result.diagnostics, name) is None
        assert "no profit in sample" in result.diagnostics.undefined[name]
        assert result.folds[name].isna().all()


def test_a_denominator_near_zero_withholds_the_ratio():
    returns = [0.01, -0.01, 0.01, -0.00999, 0.02, 0.01, 0.03, -0.01]
    diagnostics = fw.cross_validate(returns, fw.Holdout(test=4), periods_per_year=252).diagnostics
    assert diagnostics.wfer is None
    assert "within one standard error" in diagnostics.undefined["wfer"]


def test_a_table_that_never_trades_gives_reasons_and_no_numbers():
    result = fw.cross_validate(0 * random_table())
    assert result.diagnostics.oos_sharpe is None
    assert result.diagnostics.oos_sharpe_low is None
    assert "never vary" in result.diagnostics.undefined["oos_tstat_hac"]
    assert any("no configuration had a score" in note for note in result.notes)
    json.dumps(result.to_dict(), allow_nan=False)


def test_a_fold_that_breaks_even_is_no_win():
    returns = [0.01, -0.02, 0.0, 0.0, 0.01, 0.02]
    result = fw.cross_validate(returns, fw.Anchored(train=2, test=2), periods_per_year=252)
    assert result.diagnostics.win_rate == 0.5


def test_one_series_and_columns_with_no_coordinates():
    table = random_table().set_axis(list("abcdef"), axis=1)
    assert fw.cross_validate(table).diagnostics.instability is None
    single = fw.cross_validate(table["c"], fw.Rolling(train=100, test=50))
    assert single.deploy == "c"
    assert single.oos.tolist() == table["c"][100:].tolist()
    assert single.diagnostics.rank_correlation is None


def test_instability_averages_the_axes_and_takes_categories_as_one_apart():
    labels = pd.MultiIndex.from_product([["ema", "sma", "wma"], [5, 10, 400]])
    table = 0.01 * random_table(30, 9).set_axis(labels, axis=1)
    table.iloc[:10, 0] += 0.001
    table.iloc[10:20, 7] += 0.001
    result = fw.cross_validate(table, fw.Rolling(train=10, test=10))
    assert result.folds["pick"].tolist() == [("ema", 5), ("wma", 10)]
    assert result.diagnostics.instability == pytest.approx(np.sqrt((0.5**2 + 0.25**2) / 2))


def test_the_interval_and_the_t_statistic_hold_their_level_under_autocorrelation():
    rng, persistence, runs = np.random.default_rng(0), 0.3, 500
    truth = 0.05 * np.sqrt(252)
    covered = plain = adjusted = 0
    for _ in range(runs):
        noise = lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], rng.normal(size=800))
        null, edge = (
            fw.cross_validate(0.01 * (noise + mean), fw.Holdout(test=750), periods_per_year=252)
            for mean in (0.0, 0.05)
        )
        covered += edge.diagnostics.oos_sharpe_low < truth < edge.diagnostics.oos_sharpe_high
        plain += abs(null.diagnostics.oos_tstat) > 1.96
        adjusted += abs(null.diagnostics.oos_tstat_hac) > 1.96
    assert 0.92 < covered / runs < 0.98
    assert 0.02 < adjusted / runs < 0.08 < 0.11 < plain / runs


def test_results_say_what_they_leave_out():
    table = random_table()
    assert any("flatters" in note for note in fw.cross_validate(table, fw.ShuffledKFold()).notes)
    assert any("switching" in note for note in fw.cross_validate(table).notes)


def test_results_are_frozen_and_pickle_and_keep_text_as_text():
    result = fw.cross_validate(random_table().add_prefix("<b>"))
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.deploy = 0
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    assert "<b>" in repr(result)
    assert "<b>" not in result._repr_html_()
