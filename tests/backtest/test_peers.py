"""The examples run, and returns agree with other backtesters where the conventions coincide."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import foldwise as fw
from tests.backtest.oracle import walk

# vectorbt's loops take a minute to compile, and a moment to interpret on so few bars.
VECTORBT = """
import json, numpy as np, vectorbt as vbt
from examples import with_vectorbt
from tests.backtest.oracle import cross, walk

close, assets = walk(400), walk(400, 1, "abc")
side = cross(close, 5, 20)
weights = cross(assets, 5, 20).fillna(0) / 3
print(json.dumps({name: list(returns[20:]) for name, returns in {
    "free": vbt.Portfolio.from_signals(close, side > 0, side < 0).returns(),
    "charged": vbt.Portfolio.from_signals(close, side > 0, side < 0, fees=0.0005).returns(),
    "weights": vbt.Portfolio.from_orders(
        assets, weights, size_type="targetpercent", group_by=True, cash_sharing=True,
        call_seq="auto",
    ).returns(),
    "example": with_vectorbt.run(close).returns[10, 100, 0.10],
    "direct": with_vectorbt.cross_with_stop(close, 10, 100, 0.10)[199:],
}.items()}))
"""


def test_vectorbt():
    env, root = {**os.environ, "NUMBA_DISABLE_JIT": "1"}, Path(__file__).parents[2]
    command = [sys.executable, "-c", VECTORBT]
    vectorbt = json.loads(subprocess.check_output(command, env=env, cwd=root))

    grid, strategy = {"fast": 5, "slow": 20}, fw.strategies.ma_cross
    free = fw.sweep(walk(400), strategy, {**grid, "long_only": True}, cost_bps=0).column(0)
    assert_allclose(free, vectorbt["free"], atol=1e-12)

    weights = fw.sweep(walk(400, 1, "abc"), strategy, grid, cost_bps=0).column(0)
    assert_allclose(weights, vectorbt["weights"], atol=1e-12)

    # vectorbt books a fee on the bar that decides the trade, which is the bar before ours.
    charged = fw.sweep(walk(400), strategy, {**grid, "long_only": True}).column(0)
    assert (free - charged).sum() > 0.01
    assert_allclose((free - vectorbt["charged"])[:-1], (free - charged)[1:], atol=3e-5)

    assert np.std(vectorbt["example"]) > 0
    assert vectorbt["example"] == vectorbt["direct"]


def test_backtesting_py_agrees_on_fills_at_the_next_open():
    from examples import with_backtesting

    bars = with_backtesting.GOOG[:700]
    theirs = with_backtesting.run(bars).returns[10, 100]
    grid = {"fast": 10, "slow": 100, "long_only": True}
    ours, at_close = (
        fw.sweep(bars, fw.strategies.ma_cross, grid, fill=fill).returns.iloc[:, 0][theirs.index]
        for fill in ("open", "close")
    )
    # It sizes an entry at the open and not the close, enters a bar late, and sells at the end.
    assert_allclose(ours[1:-1], theirs[1:-1], atol=1e-3)
    assert (ours - theirs).abs().median() < 1e-5
    assert (at_close - theirs).abs().max() > 5e-3


def test_the_scikit_learn_model_sees_only_the_past():
    from examples import with_scikit_learn

    closes = walk(900)
    trials = with_scikit_learn.run(closes)
    assert (trials.n_bars, trials.n_configurations) == (900 - 515, 6)
    whole = with_scikit_learn.ridge(closes, 5, 10)
    for cut in (510, 762, 800):
        assert_array_equal(with_scikit_learn.ridge(closes[:cut], 5, 10), whole[:cut])
