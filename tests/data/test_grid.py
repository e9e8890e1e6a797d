import pandas as pd
import pytest

from foldwise.data.grid import Grid


def grid(labels):
    return Grid(labels if isinstance(labels, pd.Index) else pd.Index(labels, tupleize_cols=False))


@pytest.mark.parametrize(
    ("labels", "last"),
    [
        (pd.MultiIndex.from_tuples([(5, "a"), (9, "b")], names=["n", "k"]), {"n": 9, "k": "b"}),
        (pd.MultiIndex.from_tuples([("5", "0.1"), ("10", "0.2")]), {"p1": 10, "p2": 0.2}),
        (pd.Index([5, 10], name="window"), {"window": 10}),
        (pd.Index(["ema", "sma"], name="kind"), {"kind": "sma"}),
        ([(5, 20), (10, 50)], {"p1": 10, "p2": 50}),
        (["5", "10"], {"parameter": 10}),
        (["fast=5,slow=20", "slow=50, fast=10"], {"fast": 10, "slow": 50}),
        (["ma(n=5, kind=ema)", "ma(n=7, kind=sma)"], {"n": 7, "kind": "sma"}),
        (["fast=5_slow=20", "fast=10_slow=50"], {"p1": 10, "p2": 50}),
        (["ma_5_20", "ma_10_200"], {"p1": 10, "p2": 200}),
        (["ma-5-20", "ma-10-200"], {"p1": 10, "p2": 200}),
        (["z_1.5", "z_-0.5"], {"p1": -0.5}),
        (["(5, 20)", "(10, 50)"], {"p1": 10, "p2": 50}),
        (["sma5", "sma9", "ema5", "ema9"], {"family": "ema#", "p1": 9}),
        (["AAPL", "MSFT"], {}),
        (["A1", "B2"], {}),
        (["ma_5", "ma_5_20"], {}),
        (["fast=5", "slow=20"], {}),
    ],
)
def test_coordinates_come_from_the_labels(labels, last):
    assert grid(labels).params(len(labels) - 1) == last


def test_numbers_are_ranked_as_numbers_not_as_text():
    (axis,) = grid(["n=100", "n=9", "n=20"]).axes
    assert (axis.values, axis.ranks.tolist(), axis.ordered) == ((9, 20, 100), [2, 0, 1], True)


def test_values_that_no_column_uses_are_not_on_the_axis():
    labels = pd.MultiIndex.from_product([[1, 2, 3], range(200)])[[0, 599]]
    assert [axis.values for axis in grid(labels).axes] == [(1, 3), (0, 199)]


def test_none_among_numbers_is_a_category():
    stops = grid(pd.MultiIndex.from_tuples([(None, 1), (0.1, 1), (0.05, 1)], names=["stop", "n"]))
    assert stops.axes[0].values == (0.05, 0.1, None)
    assert not stops.axes[0].ordered
    assert [axis.name for axis in stops.varying_axes] == ["stop"]
