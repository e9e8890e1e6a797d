"""What people pass by mistake is refused with the cause, and never given a verdict."""

import numpy as np
import pandas as pd
import pytest

import foldwise as fw
from foldwise import sample
from tests.tables import random_table

TABLE = random_table(1000, mean=0.0005)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (100 * TABLE, "too large to be fractions"),
        (30 * TABLE, "too large to be fractions"),
        (np.sign(TABLE), "positions"),
        ((TABLE > 0).astype(float), "positions"),
        (TABLE.cumsum(), "cumulative"),
        ((1 + TABLE).cumprod() - 1, "cumulative"),
    ],
)
def test_other_units_are_refused(table, cause):
    with pytest.raises(fw.InputError, match=cause):
        fw.validate(table)


def test_a_benchmark_in_percent_is_refused():
    with pytest.raises(fw.InputError, match="benchmark's returns are too large"):
        fw.validate(TABLE, benchmark=100 * TABLE.iloc[:, 0])


def test_positions_given_as_returns_are_refused():
    trials = fw.sweep(sample.prices(), lambda p: np.sign(p["close"].diff(9)), output="returns")
    with pytest.raises(fw.InputError, match='without output="returns"'):
        fw.validate(trials)


def test_wild_but_possible_returns_get_a_verdict():
    rng = np.random.default_rng(0)
    coins = pd.DataFrame(rng.normal(0, 0.08, (400, 3)), pd.date_range("2020", periods=400))
    month_ends = pd.date_range("2010", periods=90, freq="ME")
    months = pd.DataFrame(rng.uniform(-0.5, 0.5, (90, 3)), month_ends)
    for table in (coins, months, TABLE.rolling(21).sum() / 21):
        assert fw.validate(table).trials.n_configurations == table.shape[1]


@pytest.mark.parametrize("seed", ["42", 4.2, -1, None, np.random.RandomState(0)])
def test_a_bad_seed_is_refused_before_a_look_is_recorded(seed, tmp_path):
    with pytest.raises(fw.InputError, match="rng must be a whole number"):
        fw.validate(TABLE, rng=seed, ledger=tmp_path / "looks.jsonl")
    assert not list(tmp_path.iterdir())


def test_a_result_in_place_of_trials_is_told_where_its_table_is():
    with pytest.raises(fw.InputError, match=r"not a CrossValidation.*\.oos"):
        fw.validate(fw.cross_validate(TABLE))


@pytest.mark.parametrize("options", [{"cost_bps": 0.001}, {"borrow_bps": 0.005}])
def test_a_fee_given_as_a_fraction_is_refused(options):
    with pytest.raises(fw.InputError, match=r"in basis points.*give [15]0;"):
        fw.sweep(sample.prices(), fw.strategies.ma_cross, **options)


def test_a_missing_column_is_answered_with_those_there_are():
    prices = sample.prices()
    with pytest.raises(fw.InputError, match=r"'Close'\. Its prices have the columns .*'close'"):
        fw.sweep(prices, lambda p: p["Close"])
    with pytest.raises(fw.InputError, match="one Series"):
        fw.sweep(prices["close"], lambda p: p["close"])


def test_the_call_in_the_report_gives_the_same_result(tmp_path):
    benchmark, ledger = TABLE.iloc[:, 0], tmp_path / "looks.jsonl"
    fw.validate(TABLE.iloc[:, 1:], ledger=ledger)
    trials = TABLE.iloc[:, 1:4]
    first = fw.validate(trials, benchmark=benchmark, ledger=ledger, periods_per_year=365)
    again = eval(first.provenance.command, {"fw": fw, "trials": trials, "benchmark": benchmark})
    assert again.edge_test.n_trials > 3
    assert again.reasons == first.reasons
