import numpy as np
import purgedcv
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from foldwise import InputError, deflated_sharpe, strategies, sweep
from foldwise.overfit.deflation import deflated_sharpe_from_summary, haircuts
from tests.overfit.samples import daily, noise, sharpe

PUBLISHED = {
    "sharpe": 2.5,
    "bars": 1250,
    "periods_per_year": 250,
    "n_trials": 100,
    "sharpe_variance": 0.5,
    "skew": -3,
    "excess_kurtosis": 7,
}


def test_the_published_example():
    assert deflated_sharpe_from_summary(**PUBLISHED).value == pytest.approx(0.9004, abs=5e-5)


@pytest.mark.parametrize(
    "change",
    [{"skew": 30}, {"n_trials": 0}, {"sharpe_variance": -1}, {"bars": 1}, {"sharpe": np.nan}],
)
def test_impossible_figures_are_refused(change):
    with pytest.raises(InputError, match=next(iter(change))):
        deflated_sharpe_from_summary(**PUBLISHED | change)


@pytest.mark.parametrize("n_trials", [None, 3, 500])
def test_the_textbook_values_agree_with_purgedcv(n_trials):
    values = 0.01 * (1.06 - np.random.default_rng(1).exponential(size=(1500, 20)))
    result, ratios = deflated_sharpe(daily(values), n_trials=n_trials), sharpe(values)
    best, count = values[:, ratios.argmax()], max(n_trials or 0, 20)
    expected = purgedcv.deflated_sharpe_ratio(best, count, ratios.var(ddof=1), bars_per_year=252)
    assert (result.best, result.n_trials) == (ratios.argmax(), count)
    assert result.textbook == pytest.approx(expected, abs=3e-4)
    assert result.psr_textbook == pytest.approx(
        purgedcv.probabilistic_sharpe_ratio(best, 0), abs=1e-4
    )
    inflation = result.bars / result.effective_bars
    shortest = purgedcv.minimum_backtest_length(count, result.sharpe)
    assert result.min_backtest_years == pytest.approx(inflation * shortest)


def test_the_minimum_track_record_is_where_psr_reaches_95_percent():
    figures = PUBLISHED | {"sharpe": 0.7}
    bars = deflated_sharpe_from_summary(**figures).min_track_record_years * 250
    under, over = (
        deflated_sharpe_from_summary(**figures | {"bars": int(bars) + n}) for n in (0, 1)
    )
    assert under.psr < 0.95 <= over.psr


def test_effective_bars_restore_the_level_under_autocorrelation():
    values = noise(2, 750, 600, persistence=0.3)
    results = [deflated_sharpe(daily(values[:, [column]])) for column in range(600)]
    assert np.mean([result.psr_textbook > 0.95 for result in results]) > 0.09
    assert 0.025 < np.mean([result.psr > 0.95 for result in results]) < 0.07
    assert np.mean([r.effective_bars for r in results]) == pytest.approx(750 * 0.7 / 1.3, rel=0.05)


def test_negative_autocorrelation_earns_no_extra_bars():
    result = deflated_sharpe(daily(noise(3, 500, 5, persistence=-0.4)))
    assert (result.effective_bars, result.value) == (500, result.textbook)


@pytest.mark.parametrize(("distinct", "copies"), [(1, 30), (10, 8), (200, 1)])
def test_effective_trials_count_the_independent_columns(distinct, copies):
    result = deflated_sharpe(daily(np.tile(noise(4, 1000, distinct), copies)))
    assert result.effective_trials == pytest.approx(distinct, rel=0.15)


def test_effective_trials_ignore_column_order_and_idle_columns():
    values = np.cumsum(noise(5, 600, 50), axis=1)
    shuffled = np.random.default_rng(5).permutation(np.hstack([values, 0 * values]), axis=1)
    counts = [deflated_sharpe(daily(table)).effective_trials for table in (values, shuffled)]
    assert 1.5 < counts[0] == counts[1] < 10


@pytest.mark.parametrize("copies", [1, 4])
def test_one_distinct_column_is_deflated_only_by_tries_outside_the_table(copies):
    trials = daily(np.tile(noise(6, 1008, 1, mean=0.001), copies))
    alone, searched = deflated_sharpe(trials), deflated_sharpe(trials, n_trials=1000)
    assert alone.value == alone.psr
    years = searched.effective_bars / 252
    assert searched.expected_max_sharpe == pytest.approx(3.255 / np.sqrt(years), rel=1e-3)
    assert "independent" in searched.notes[0]


def test_the_count_comes_from_the_ledger_of_a_sweep(sp500, tmp_path):
    prices, ledger = sp500.iloc[:600], tmp_path / "ledger.jsonl"
    sweep(prices, strategies.ma_cross, {"fast": [2, 3, 4], "slow": [50, 60]}, ledger=ledger)
    trials = sweep(prices, strategies.ma_cross, {"fast": [5], "slow": [50, 60]}, ledger=ledger)
    assert deflated_sharpe(trials).n_trials == 8
    assert deflated_sharpe(trials, n_trials=3).n_trials == 8


def test_losers_have_no_minimum_lengths_or_haircut():
    trials = daily(noise(7, 500, 4, mean=-0.003))
    result = deflated_sharpe(trials)
    assert result.value < 0.01
    assert set(result.undefined) == {"min_track_record_years", "min_backtest_years"}
    assert haircuts(trials).undefined["table"] == "no Sharpe ratio is above zero"


@pytest.mark.parametrize("test", [deflated_sharpe, haircuts])
@pytest.mark.parametrize(
    ("values", "reason"), [(np.full((50, 3), 1e-4), "vary"), (noise(8, 3, 4, mean=0.002), "4 bars")]
)
def test_undefined_with_a_reason(test, values, reason):
    result = test(daily(values))
    assert result.sharpe is None
    assert reason in result.undefined["sharpe"]


@pytest.mark.parametrize("n_trials", [40, 100])
def test_haircuts_agree_with_statsmodels(n_trials):
    values = noise(9, 1000, 40, mean=np.linspace(-0.002, 0.0011, 40), shared=0.5)
    result, bars = (
        haircuts(daily(values), n_trials=n_trials),
        deflated_sharpe(daily(values)).effective_bars,
    )
    student, tstats = stats.t(bars - 1), sharpe(values) * np.sqrt(bars / 252)
    single = np.pad(np.minimum(2 * student.sf(tstats), 1), (0, n_trials - 40), constant_values=1)
    assert result.pvalue == pytest.approx(single.min())
    for name, method in (("bonferroni", "bonferroni"), ("holm", "holm"), ("bhy", "fdr_by")):
        rejected, corrected, *_ = multipletests(single, method=method)
        left = student.isf(corrected.min() / 2) * np.sqrt(252 / bars)
        expected = [corrected.min(), left, 1 - left / result.sharpe, rejected.sum()]
        assert result.table.loc[name].tolist() == pytest.approx(expected)


def test_haircuts_run_from_nothing_to_everything():
    certain, lucky = noise(10, 5000, 3, mean=0.02), noise(10, 500, 3, mean=0.001)
    assert haircuts(daily(certain)).table["haircut"].tolist() == [0, 0, 0]
    assert haircuts(daily(lucky), n_trials=10**6).table["haircut"].tolist() == [1, 1, 1]
