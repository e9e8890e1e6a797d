import json

import numpy as np
import pandas as pd
import pytest

import foldwise as fw
from foldwise import progress, sample
from tests.tables import annual_sharpe, random_table

EDGE = random_table(750, mean=0.0015)


@pytest.fixture(scope="module")
def swept():
    return fw.sweep(sample.prices(), fw.strategies.ma_cross, sample.GRID)


@pytest.mark.parametrize(
    ("mean", "verdict"), [(2e-3, "pass"), (0, "inconclusive"), (-2e-3, "fail")]
)
def test_the_verdict_follows_the_truth_and_says_what_a_bare_table_leaves_unchecked(mean, verdict):
    result = fw.validate(random_table(750, mean=mean))
    assert result.verdict == verdict
    assert result.reasons[0].lower().startswith(verdict)
    for words in (
        "against cash",
        "leaks and market exposure unchecked",
        "--benchmark",
        "--strategy",
    ):
        assert words in result.reasons[0]


def test_each_part_is_what_its_own_function_gives(swept):
    result = fw.validate(swept)
    market = pd.Series(swept.buy_and_hold, swept.index)
    parts = [
        (result.forecast, fw.forecast(swept)),
        (result.edge_test, fw.edge_test(swept, benchmark=market)),
        (result.cross_validation, fw.cross_validate(swept)),
        (result.cpcv, fw.cross_validate(swept, fw.CPCV())),
    ]
    for inside, alone in parts:
        assert inside.to_dict() == alone.to_dict()
    # The luck tests share one pass, whose blocks round differently from each test's own.
    luck = result.luck
    assert (luck.pbo.value, luck.spa.pvalue, luck.deflated_sharpe.value) == pytest.approx(
        (fw.pbo(swept).value, fw.spa(swept).pvalue, fw.deflated_sharpe(swept).value), rel=1e-12
    )
    alone = fw.performance(result.cross_validation.oos, benchmark=market)
    assert (result.performance.alpha, result.performance.cagr) == pytest.approx(
        (alone.alpha, alone.cagr)
    )
    assert result.deploy == result.forecast.best
    assert "buy-and-hold after costs, with no leak found" in result.reasons[0]


def test_market_exposure_alone_does_not_pass():
    market = random_table(1500, seed=3, mean=0.0015)[0]
    exposed = (0.2 * random_table(1500, mean=0)).add(0.7 * market, axis=0)
    assert fw.validate(exposed).verdict == "pass"
    assert fw.validate(exposed, benchmark=market).verdict != "pass"


def test_a_leak_fails_however_good_the_figures():
    def peek(prices, n):
        return np.sign(prices["close"].diff(n).shift(-1))

    result = fw.validate(fw.sweep(sample.prices()[:600], peek, {"n": [1, 2]}))
    assert (result.verdict, result.edge_test.pvalue < 0.05) == ("fail", True)
    assert "Look-ahead" in result.reasons[1]


def test_the_verdict_admits_what_the_audit_cannot_see():
    def own_returns(prices, n):
        return np.sign(prices["close"].diff(n)).shift() * prices["close"].pct_change()

    def coin(prices, n):
        return np.random.default_rng().choice([-1.0, 1.0], len(prices))

    prices, grid = sample.prices()[:400], {"n": [5, 9]}
    assert "fills" in fw.validate(fw.sweep(prices, own_returns, grid, output="returns")).reasons[0]
    assert "could not rule out" in fw.validate(fw.sweep(prices, coin, grid)).reasons[0]


def test_other_trials_make_a_pass_harder():
    modest = random_table(750, 1, mean=0)[0]
    modest += 1.6 / np.sqrt(252) * modest.std() - modest.mean()
    assert fw.validate(modest).verdict == "pass"
    searched = fw.validate(modest, n_trials=500)
    assert (searched.verdict, searched.luck.deflated_sharpe.n_trials) == ("inconclusive", 500)


def test_a_bill_rate_is_named_and_never_the_pick():
    table = random_table(750, mean=0).set_axis(list("abcdef"), axis=1)
    result = fw.validate(table.assign(bills=np.linspace(0.02, 0.05, 750) / 252))
    assert result.verdict == "inconclusive"
    assert any("bills" in reason for reason in result.reasons)
    assert "bills" not in {result.deploy, result.cross_validation.deploy, result.cpcv.deploy}
    assert "bills" not in result.cross_validation.folds["pick"].tolist()
    assert result.luck.deflated_sharpe.best != "bills"
    assert result.luck.spa.pvalue > 0.05


def test_a_risk_free_rate_applies_to_every_part(swept):
    cash = 1.3 ** (1 / 252) - 1
    result, by_hand = fw.validate(EDGE, risk_free=0.3), fw.validate(EDGE - cash)
    assert result.forecast.mean == pytest.approx(by_hand.forecast.mean)
    assert result.forecast.mean < fw.forecast(EDGE).mean - 1
    account = fw.performance(result.cross_validation.oos + cash, risk_free=0.3)
    assert result.performance.cagr == pytest.approx(account.cagr)
    assert result.performance.sharpe == pytest.approx(annual_sharpe(by_hand.cross_validation.oos))
    one = fw.sweep(sample.prices(), fw.strategies.ma_cross, {"fast": [5], "slow": [50]})
    excess = fw.validate(one, risk_free=0.3).cross_validation.oos
    np.testing.assert_allclose(excess + cash, fw.cross_validate(one).oos, atol=1e-15)


@pytest.mark.parametrize(
    ("table", "scheme"),
    [
        (EDGE[0], None),
        (EDGE[:30], None),
        (EDGE.assign(idle=0.0, copy=EDGE[0]), fw.Anchored()),
        (EDGE.set_axis(pd.date_range("1950", periods=750, freq="ME")), fw.Holdout()),
        (EDGE.set_axis(pd.date_range("2020", periods=750, freq="h", tz="UTC")), fw.CPCV()),
        (EDGE.apply(lambda column: column.mask(column == column.min(), -1.5)), fw.ShuffledKFold()),
        (EDGE, fw.PurgedKFold(embargo=5)),
        (EDGE, fw.Rolling(train=100, test=10, step=50, gap=5, refit_every=3)),
    ],
)
def test_any_table_and_scheme_gives_a_whole_result(table, scheme):
    result = fw.validate(table, scheme)
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert document["schema_version"] == 1
    missing = {name for name, value in document.items() if value is None}
    assert missing == set(result.undefined)
    assert "nan" not in repr(result).split()


def test_a_bill_rate_alone_is_no_strategy():
    with pytest.raises(fw.InputError, match="no strategy to judge"):
        fw.validate(pd.Series(np.linspace(0.02, 0.05, 750) / 252, EDGE.index))


def test_too_little_data_is_refused():
    with pytest.raises(fw.InputError, match="at least 30 bars"):
        fw.validate(EDGE[:29])


def test_a_watcher_sees_every_stage_and_can_cancel():
    seen = []

    def watcher(task, done, total):
        if task == "Validating":
            seen.append(done)
            if done == 3:
                raise KeyboardInterrupt

    with progress.watch(watcher), pytest.raises(KeyboardInterrupt):
        fw.validate(EDGE)
    assert seen == [0, 1, 2, 3]


def test_the_sweep_s_ledger_counts_without_being_named_again(tmp_path):
    def swept(fast):
        grid, ledger = {"fast": fast, "slow": [50]}, tmp_path / "tried.jsonl"
        return fw.sweep(sample.prices()[:600], fw.strategies.ma_cross, grid, ledger=ledger)

    swept([2, 3, 4])
    trials = swept([4, 5])
    assert fw.deflated_sharpe(trials).n_trials == fw.edge_test(trials).total_trials == 4
    result = fw.validate(trials)
    assert (result.ledger.looks, result.edge_test.total_trials) == (2, 4)
