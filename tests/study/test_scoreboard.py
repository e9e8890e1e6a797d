import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import foldwise as fw
from benchmarks.accuracy import against_targets
from foldwise.parallel import Workers
from foldwise.study import scoreboard as board
from foldwise.study.experiments import main_runs
from foldwise.study.scoreboard import scoreboard
from foldwise.study.worlds import STRESS, WORLDS


def test_a_worlds_row_is_what_the_public_calls_give():
    row = scoreboard("paper", runs=12, rng=7).worlds.loc["paper"]
    histories = [history for _, history in WORLDS["paper"].histories(12, seed=7)]
    forecasts = [fw.forecast(history.trials) for history in histories]
    truths = np.array(
        [h.forward[f.holding.lead] for h, f in zip(histories, forecasts, strict=True)]
    )
    means, lows, highs = np.array([(f.mean, f.low, f.high) for f in forecasts]).T
    assert row["regret"] == pytest.approx(np.mean([h.forward.max() for h in histories] - truths))
    assert row["rmse"] == pytest.approx(np.sqrt(np.mean((means - truths) ** 2)))
    assert row["covered"] == pytest.approx(np.mean((lows <= truths) & (truths <= highs)))
    rejected = [fw.edge_test(h.trials, rng=run).pvalue <= 0.05 for run, h in enumerate(histories)]
    assert row["edges_found"] == pytest.approx(np.delete(rejected, np.s_[3::4]).mean())
    assert row["no_edge_runs"] == 3


def test_the_forecast_clearly_beats_the_classic_procedures_in_the_papers_world():
    row = scoreboard("paper", runs=100, rng=8).worlds.loc["paper"]
    assert row["regret"] < 0.7 * row["classic_regret"]
    assert row["rmse"] < 0.65 * row["cpcv_rmse"]
    assert row["covered"] >= 0.85
    assert row["edges_found"] > 0.65


@pytest.mark.parametrize("name", STRESS)
def test_stress_worlds_tell_the_truth(name):
    world = STRESS[name]
    history = world.draw(np.random.default_rng(1), world.regimes[0], 20_000)
    sharpes = history.returns.mean(axis=0) / history.returns.std(axis=0)
    errors = sharpes - history.forward / np.sqrt(history.periods_per_year)
    assert np.abs(errors).max() * np.sqrt(20_000) < 4
    assert world.draw(np.random.default_rng(1), "null", 100).forward.max() <= 0


@pytest.mark.parametrize(
    ("measure", "value", "no_edge_runs", "reached"),
    [
        ("covered", 0.9, 100, "aim"),
        ("covered", 0.96, 100, "must"),
        ("covered", 0.98, 100, "missed"),
        ("edges_found", 0.75, 100, "must"),
        ("edges_found", 0.74, 100, "missed"),
        ("false_passes", 0.07, 100, "must"),
        ("false_passes", 0.07, 10_000, "missed"),
    ],
)
def test_the_benchmark_says_what_was_reached(measure, value, no_edge_runs, reached):
    scores = SimpleNamespace(
        table=pd.DataFrame([{"where": "paper", "measure": measure, "value": value}]),
        worlds=pd.DataFrame({"no_edge_runs": {"paper": no_edge_runs}}),
        runs=4,
    )
    assert against_targets(scores)["reached"].tolist() == [reached]


def test_real_rows_are_left_out_with_a_note_where_the_data_are_absent(monkeypatch):
    monkeypatch.setattr(board, "find_spec", lambda name: None)
    monkeypatch.setattr(board, "WORLDS", {"sharp": WORLDS["sharp"]})
    monkeypatch.setattr(board, "STRESS", {"break-even": STRESS["break-even"]})
    scores = scoreboard(runs=4)
    assert scores.markets is None
    assert "pip install skfolio arch" in scores.notes[0]
    assert scores.worlds.index.tolist() == ["sharp", "break-even"]
    json.dumps(scores.to_dict(), allow_nan=False)


def test_real_prices_are_scored_on_the_year_after_the_window(sp500):
    row = board.next_year_scores({"index": [sp500]}, 1, Workers()).loc["all"]
    returns = fw.sweep(sp500, fw.strategies.ma_cross, board.PAIRS).returns
    expected = fw.forecast(returns.iloc[-6 * 252 : -252])
    year = returns[expected.best].iloc[-252:]
    assert row["rmse"] == pytest.approx(
        abs(expected.mean - year.mean() / year.std() * np.sqrt(252))
    )


def test_the_whole_board_has_the_real_rows(monkeypatch):
    monkeypatch.setattr(board, "WORLDS", {"sharp": WORLDS["sharp"]})
    monkeypatch.setattr(board, "STRESS", {})
    scores = scoreboard(runs=4)
    assert scores.markets["windows"].tolist() == [20, 2, 22]
    assert {"shuffled S&P 500", "real prices"} <= set(scores.table["where"])
    assert len(against_targets(scores)) == len(scores.table)


@pytest.mark.parametrize("options", [{"world": "papr"}, {"runs": 1}, {"rng": -1}])
def test_refusals(options):
    with pytest.raises(fw.InputError):
        scoreboard(**options)


@pytest.mark.parametrize("name", STRESS)
def test_the_classic_procedures_see_the_histories_that_the_forecast_sees(name):
    world = STRESS[name]
    anchored = main_runs(world, runs=8, seed=3).query("procedure == 'anchored'")
    histories = [history for _, history in world.histories(8, seed=3)]
    picks = [np.argmax(h.returns.mean(axis=0) / h.returns.std(axis=0)) for h in histories]
    expected = [history.forward[pick] for history, pick in zip(histories, picks, strict=True)]
    assert anchored["forward_sharpe"].tolist() == pytest.approx(expected)
