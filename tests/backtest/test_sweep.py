"""What sweep takes, what it hands a strategy, and the table that it makes."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import foldwise as fw
from foldwise.backtest import Prices, expand_grid, runners, sources
from foldwise.data.frames import NOTES
from foldwise.progress import watch
from tests.backtest.oracle import cross, days, hold, ragged, series, walk, with_opens
from tests.tables import by_chunks, schedule

GRID = {"fast": [2, 5, 9], "slow": [20, 40]}
CLOSES = walk()
DATED = CLOSES.rename("close").rename_axis("date").reset_index()
FORMS = {
    "series": (CLOSES, lambda p: p),
    "frame": (CLOSES.to_frame("SPY"), lambda p: p),
    "fields": (CLOSES.to_frame("Close").assign(Volume=0, Ticker="X"), lambda p: p["Close"]),
    "date column": (DATED, lambda p: p["close"]),
    "own row numbers": (DATED.set_axis(range(300, 0, -1)), lambda p: p["close"]),
    "polars": (pl.from_pandas(DATED), lambda p: p["close"].to_pandas()),
    "lazy polars": (pl.from_pandas(DATED).lazy(), lambda p: p.collect()["close"].to_pandas()),
    "arrow": (pa.Table.from_pandas(DATED), lambda p: p["close"].to_pandas()),
    "array": (CLOSES.to_numpy(), pd.Series),
    "list": (CLOSES.tolist(), pd.Series),
}


@pytest.fixture(scope="module")
def expected():
    return fw.sweep(CLOSES, cross, GRID)


@pytest.mark.parametrize("form", FORMS)
def test_a_strategy_gets_the_prices_in_the_form_that_was_passed(form, expected):
    prices, closes_of = FORMS[form]

    def strategy(given, fast, slow):
        assert type(given) is type(prices)
        return cross(closes_of(given), fast, slow)

    for rule in (strategy, fw.strategies.ma_cross):
        trials = fw.sweep(prices, rule, GRID, periods_per_year=252)
        assert_array_equal(trials.values, expected.values)


@pytest.mark.parametrize("convert", [lambda f: f, pl.from_pandas, lambda f: f.set_index("date")])
def test_rows_are_sorted_and_repeats_and_blanks_dropped_first(convert, expected):
    blank = pd.DataFrame({"date": [pd.Timestamp("2020-01-04")], "close": [np.nan]})
    messy = pd.concat([DATED, DATED[:3], blank]).sample(frac=1, random_state=0)
    trials = fw.sweep(
        convert(messy), lambda p, **k: cross(pd.Series(np.array(p["close"])), **k), GRID
    )
    assert_array_equal(trials.values, expected.values)
    assert trials.index.equals(expected.index)
    assert len(trials.notes) == 3


def test_polars_positions_are_taken_with_their_dates(expected):
    def strategy(prices, fast, slow):
        close = pl.col("close")
        return prices.select("date", (close.rolling_mean(fast) - close.rolling_mean(slow)).sign())

    assert_array_equal(fw.sweep(pl.from_pandas(DATED), strategy, GRID).values, expected.values)


@pytest.mark.parametrize("kind", [object, "boolean", "Float32"])
def test_missing_values_of_any_kind_mean_not_ready(kind):
    positions = pd.Series([None, True, False, True, True], days(5)).astype(kind)
    assert fw.sweep(series(1, 2, 4, 8, 16), lambda _: positions, cost_bps=0).column(0).tolist() == [
        1,
        0,
        1,
    ]


@pytest.mark.parametrize("swap", [False, True])
def test_fields_may_be_on_either_column_level(swap):
    prices = with_opens(ragged())
    found = fw.sweep(prices.swaplevel(axis=1) if swap else prices, fw.strategies.ma_cross, GRID)
    at_close = fw.sweep(prices["close"], fw.strategies.ma_cross, GRID)
    assert not np.allclose(found.values, at_close.values)
    assert_array_equal(found.buy_and_hold, at_close.buy_and_hold)


@pytest.mark.parametrize("prices", [CLOSES.copy(), CLOSES.to_numpy().copy()])
def test_changing_the_prices_in_place_harms_nothing(prices, expected):
    def vandal(given, fast, slow):
        positions = cross(pd.Series(given), fast, slow)
        given[:] = 1.0
        return positions

    trials = fw.sweep(prices, vandal, GRID, periods_per_year=252)
    assert_array_equal(trials.values, expected.values)
    assert_array_equal(prices, CLOSES)
    prices[:] = 2.0
    assert_array_equal(trials.recipe.prices.given, CLOSES)


def test_a_strategy_may_reuse_its_output_array():
    buffer = np.zeros(300)
    trials = fw.sweep(CLOSES, lambda _, size: np.add(0, size, out=buffer), {"size": [1, 2]})
    assert trials.book.follow(schedule(np.zeros(299, dtype=int))).exposure.max() == 1


def test_the_table_starts_when_all_are_ready_and_no_column_depends_on_another(expected):
    assert expected.index[0] == CLOSES.index[40]
    alone = fw.sweep(CLOSES, cross, [{"fast": 2, "slow": 20}])
    assert_array_equal(alone.column(0)[20:], expected.returns[2, 20])
    assert_allclose(expected.buy_and_hold, CLOSES.pct_change()[40:], atol=1e-15)


def test_indicators_do_not_restart_in_the_test_window():
    def above(prices):
        mean = prices.rolling(3).mean()
        return (prices > mean).where(mean.notna())

    trials = fw.sweep(series(*range(10, 18)), above, cost_bps=0)
    record = trials.book.follow(schedule(np.array([-1, 0, 0, 0, 0]))).returns
    assert np.prod(1 + record) - 1 == pytest.approx(17 / 13 - 1)


def test_notes_carry_on_from_the_reader_and_tell_of_lapses_and_sizes():
    prices = series(1, 2, 3, 4)
    prices.attrs[NOTES] = ["From the reader."]
    notes = fw.sweep(prices, lambda _: [500, None, 1, 1]).notes
    assert notes[0] == "From the reader."
    assert "go missing again" in notes[1]
    assert "10 times capital" in notes[2]
    assert prices.attrs[NOTES] == ["From the reader."]
    assert fw.sweep(prices, lambda _: [None, 1, 1, 1]).notes == ("From the reader.",)


def test_returns_are_taken_as_they_come():
    trials = fw.sweep(CLOSES, lambda p, k: k * p.pct_change(k), {"k": [1, 3]}, output="returns")
    assert_array_equal(trials.returns[1], CLOSES.pct_change()[3:])
    assert trials.book is None
    assert "no costs were added" in trials.notes[0]


def test_grids_expand_in_order_with_plain_values_and_no_repeats():
    found = expand_grid(lambda p, **k: p, {"a": np.array([2, 1, 2]), "b": "text", "c": [[1], None]})
    assert list(found) == [{"a": a, "b": "text", "c": c} for a in (2, 1) for c in ([1], None)]
    assert type(found[0]["a"]) is int
    assert found.notes == ("Dropped 2 repeated configurations.",)
    assert found.labels.names == ["a", "b", "c"]


def test_a_list_of_dicts_may_leave_parameters_out():
    trials = fw.sweep(CLOSES, hold, [{"size": 2}, {}, {"size": 2}], cost_bps=0)
    assert list(trials.recipe.configurations) == [{"size": 2}, {}]
    assert_allclose(trials.column(0), 2 * trials.column(1))
    assert trials.grid.params(0) == {"size": 2}


@pytest.mark.parametrize(
    "values",
    [[np.mean, np.median], [lambda: 1, lambda: 2], [(1, 2), (1, 3)], [0, False], [1, None],
     [np.zeros(2000), np.eye(2000)[999]], [{"a": 1}, {"a": 2}], [1.0, float("nan")]],
)  # fmt: skip
def test_any_two_different_values_get_their_own_columns(values):
    for grid in ({"value": values}, {"value": values, "other": [1]}):
        trials = fw.sweep(CLOSES, lambda p, value, other=0: hold(p), grid)
        assert trials.n_configurations == 2
        assert trials.grid.labels.is_unique
        assert len(trials.grid.axes[0].values) == 2
        assert trials.take(np.array([1])).grid.params(0)["value"] is values[1]


@pytest.mark.parametrize("strategy", [cross, fw.strategies.ma_cross])
def test_a_table_too_large_to_keep_gives_the_same_answers(strategy, expected, monkeypatch):
    for kind in (runners.Runner, runners.BuiltInRunner):
        monkeypatch.setattr(kind, "most_cells_kept", 0)

    monkeypatch.setattr(runners, "CHUNK_CELLS", 1200)
    monkeypatch.setattr(runners, "_BATCH_CELLS", 900)
    lazy = pickle.loads(pickle.dumps(fw.sweep(CLOSES, strategy, GRID)))
    assert isinstance(lazy.source, sources.Swept)
    assert_array_equal(by_chunks(lazy), expected.values)
    assert_array_equal(lazy.source.columns(np.array([5, 0, 5])), expected.values[:, [5, 0, 5]])
    found, wanted = (fw.cross_validate(t, fw.Rolling(train=60, test=20)) for t in (lazy, expected))
    pd.testing.assert_series_equal(found.oos, wanted.oos)


def test_a_vast_sweep_runs_nothing_until_it_is_read_and_refuses_to_load_whole():
    grid = {"fast": range(1, 1001), "slow": range(1001, 2001)}
    trials = fw.sweep(walk(5000), fw.strategies.ma_cross, grid)
    assert (trials.n_configurations, trials.n_bars) == (1_000_000, 3000)
    with pytest.raises(fw.InputError, match="24 GB"):
        _ = trials.returns


def test_a_watcher_sees_progress_and_can_stop_the_sweep():
    calls = []

    def watcher(task, done, total):
        if done == 2:
            raise KeyboardInterrupt(f"{task} {total}")

    with watch(watcher), pytest.raises(KeyboardInterrupt, match="Sweep 9"):
        fw.sweep(CLOSES, lambda p, size: calls.append(size) or hold(p), {"size": range(9)})
    assert calls == [0, 1]


def test_sweeps_are_safe_side_by_side(expected):
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda _: fw.sweep(CLOSES, fw.strategies.ma_cross, GRID).values, range(8))
    for values in found:
        assert_array_equal(values, expected.values)


def test_the_ledger_has_the_grid_before_the_strategy_runs(tmp_path):
    ledger = tmp_path / "ledger.jsonl"
    with pytest.raises(fw.InputError, match="ZeroDivisionError"):
        fw.sweep(CLOSES, lambda p, fast, slow: 1 / 0, GRID, ledger=ledger)
    assert json.loads(ledger.read_text(encoding="utf-8").splitlines()[1])["grid"]["size"] == 6


def test_a_recipe_can_be_called_on_cut_prices(expected):
    recipe, params = expected.recipe, {"fast": 2, "slow": 20}
    whole = recipe.call(params)
    for cut in (recipe.prices.between(0, 50), CLOSES[:50], Prices.of(CLOSES[:50])):
        assert_array_equal(recipe.call(params, cut), whole[:, :50])
