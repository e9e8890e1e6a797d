import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from foldwise.study import statistics as st


@pytest.mark.parametrize("seed", range(12))
def test_agreement_with_scipy_on_samples_with_ties(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(20, 300))
    x = rng.normal(size=size).round(1)
    y = (rng.uniform(-1, 1) * x + rng.normal(size=size)).round(1)
    rho, pvalue = stats.spearmanr(x, y)
    assert st.spearman(x, y) == pytest.approx(rho)
    assert st.rank_test(x, y)[1] == pytest.approx(pvalue, rel=1e-8, abs=0)
    assert st.auc(x, y > 0) == pytest.approx(roc_auc_score(y > 0, x))
    assert st.wilcoxon_pvalue(x) == pytest.approx(stats.wilcoxon(x, method="asymptotic").pvalue)
    assert st.standard_error(x) == pytest.approx(stats.sem(x))
    assert st.interquartile_range(x) == pytest.approx(stats.iqr(x))
    first, second = y[x > 0] > 0, y[x <= 0] > 0
    table = [[flags.sum(), (~flags).sum()] for flags in (first, second)]
    assert st.fisher_pvalue(first, second) == pytest.approx(stats.fisher_exact(table).pvalue)


def test_undefined_values_are_left_out():
    scores, truth = np.array([1.0, np.nan, 2.0, 3.0]), np.array([-1.0, -9.0, 1.0, 2.0])
    assert (st.spearman(scores, truth), st.auc(scores, truth > 0), st.mean(scores)) == (1, 1, 2)


def test_what_a_sample_cannot_give_is_nan():
    none, same = np.empty(0), np.ones(5)
    figures = [
        st.mean(none),
        st.median(none),
        st.standard_error(same[:1]),
        st.spearman(same, np.arange(5.0)),
        st.spearman(np.arange(2.0), np.arange(2.0)),
        st.rank_test(none, none)[1],
        st.auc(np.arange(5.0), same > 0),
        st.wilcoxon_pvalue(same - 1),
        st.fisher_pvalue(none > 0, same > 0),
    ]
    assert np.isnan(figures).all()


def test_decision_rules_count_their_errors(small):
    runs = small.runs[small.runs.procedure == "rolling"]
    passed = [r.denominator_z > 0 and r.wfer >= 0.5 for r in runs.itertuples()]
    outcomes = list(zip(passed, runs.forward_sharpe < 0, strict=True))
    rule = small.decisions.loc["wfer", 0.5]
    assert rule.false_pass == pytest.approx(np.mean([p for p, loser in outcomes if loser]))
    assert rule.false_fail == pytest.approx(np.mean([not p for p, loser in outcomes if not loser]))
    assert rule.null_passes == pytest.approx(np.mean(passed[3::4]))


def test_every_run_is_in_one_bin(small):
    assert small.bins["runs"].groupby("reading").sum().tolist() == [200, 200]
