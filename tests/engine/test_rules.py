import empyrical
import numpy as np
import pandas as pd
import pytest

import foldwise as fw
from foldwise.engine.moments import Moments
from tests.tables import annual_sharpe, random_table

ORACLES = {"mean": np.mean, "sortino": empyrical.sortino_ratio, "calmar": empyrical.calmar_ratio}


def picks(table, select, scheme=None):
    return fw.cross_validate(table, scheme, select=select).folds["pick"].tolist()


@pytest.mark.parametrize("scheme", [fw.Rolling(), fw.CPCV()], ids=str)
@pytest.mark.parametrize("select", ORACLES)
def test_rules_pick_what_empyrical_ranks_first(select, scheme):
    rng = np.random.default_rng(1)
    skewed = (rng.exponential(size=(400, 25)) - 1) * rng.uniform(-0.04, 0.04, 25)
    table = random_table(n_columns=25, mean=0.003) + skewed
    expected = [
        table.iloc[train].apply(ORACLES[select]).idxmax() for train, _ in scheme.split(table)
    ]
    assert picks(table, select, scheme) == expected
    assert expected != picks(table, "sharpe", scheme)


@pytest.mark.parametrize("select", ["sharpe", "mean", "sortino", "calmar", "plateau"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_configuration_that_never_trades_never_wins(select, sign):
    table = pd.DataFrame({1: [0.0] * 8, 2: sign * np.tile([0.02, -0.01, 0.03, 0.0], 2)})
    result = fw.cross_validate(table, fw.Holdout(test=4), select=select, periods_per_year=1)
    assert result.deploy == 2
    assert result.folds["is_sharpe"][0] == pytest.approx(sign * 0.547723, abs=1e-6)
    assert Moments.of(table[1].to_numpy()).flat


def test_sortino_counts_steady_losses_in_full():
    steady, rare = np.tile([-0.01] * 4 + [0.06], 4), np.tile([-0.015, 0.0, 0.01, 0.01, 0.015], 4)
    table = pd.DataFrame({"steady": steady, "rare": rare}, pd.bdate_range("2020", periods=20))
    assert table[:10].apply(empyrical.sortino_ratio).idxmax() == "rare"
    assert picks(table, "sortino", fw.Holdout(test=10)) == ["rare"]


def test_plateau_matches_a_search_of_the_neighbours_on_a_grid_with_holes():
    points = [
        (k, a, b) for k in "xy" for a in (1, 2, 30) for b in (5, 6, 7, 80) if (a, b) != (2, 6)
    ]
    table = random_table(n_columns=len(points)).set_axis(pd.MultiIndex.from_tuples(points), axis=1)
    rank = {1: 0, 2: 1, 30: 2, 5: 0, 6: 1, 7: 2, 80: 3}

    def near(p, q):
        return p[0] == q[0] and abs(rank[p[1]] - rank[q[1]]) + abs(rank[p[2]] - rank[q[2]]) <= 1

    def slow_plateau(train):
        sharpe = annual_sharpe(train)
        return [np.mean([sharpe[q] for q in points if near(p, q)]) for p in points]

    assert picks(table, "plateau") == picks(table, slow_plateau) != picks(table, "sharpe")


def test_plateau_needs_coordinates():
    with pytest.raises(fw.InputError, match="needs neighbours"):
        picks(random_table().set_axis(list("abcdef"), axis=1), "plateau")


def test_a_function_may_give_scores_in_any_order_or_a_label():
    table = random_table()
    for select in (
        annual_sharpe,
        lambda train: annual_sharpe(train).sort_values(),
        lambda train: annual_sharpe(train.to_numpy()),
        lambda train: annual_sharpe(train).idxmax(),
    ):
        assert picks(table, select) == picks(table, "sharpe")


def test_a_function_that_changes_its_window_harms_no_other_fold():
    def vandal(train):
        scores = annual_sharpe(train)
        train.iloc[:] = 0.0
        return scores

    assert picks(random_table(), vandal) == picks(random_table(), "sharpe")


@pytest.mark.parametrize(
    ("select", "message"),
    [
        ("sharp", "Did you mean 'sharpe'"),
        (lambda train: 1 / 0, "raised ZeroDivisionError"),
        (lambda train: 0.123, "a score for each of the 6 columns"),
        (lambda train: train, "a score for each of the 6 columns"),
        (lambda train: list("abcdef"), "a score for each of the 6 columns"),
    ],
)
def test_a_bad_rule_is_refused(select, message):
    with pytest.raises(fw.InputError, match=message):
        picks(random_table(), select)
