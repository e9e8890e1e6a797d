import numpy as np
import pytest

import foldwise as fw
from tests.leakage import markets

BARS = markets.bars(800)
SIDES = {
    "long and short": lambda close: np.sign(close.diff(5)),
    "long and flat": lambda close: (close > close.rolling(50).mean()).astype(float),
    "levered": lambda close: 2 * np.sign(close.rolling(10).mean() - close.rolling(60).mean()),
    "fading": lambda close: -np.sign(close.diff(3)),
}


def net(position, close):
    return position * close.pct_change() - 0.0005 * position.diff().abs()


@pytest.mark.parametrize("side", SIDES.values(), ids=SIDES)
def test_a_missing_shift_is_a_leak_and_the_shift_repairs_it(side):
    def earned(prices, lag):
        return net(side(prices.close).shift(lag), prices.close)

    result = fw.audit(BARS, earned, {"lag": [0, 1, 2]}, output="returns")
    assert result.leaks
    assert result.findings[0].affected == ({"lag": 0},)
    assert "shift" in result.findings[0].cause


def test_a_missing_shift_fails_the_verdict_in_a_large_grid():
    def earned(close, window):
        return net(np.sign(close.diff(window)), close)

    trials = fw.sweep(BARS.close, earned, {"window": range(2, 200)}, output="returns")
    assert fw.validate(trials).verdict == "fail"


def filled_at_the_open(p):
    new = np.sign(p.close.diff(5)).shift()
    before = p.close.shift()
    return (new.shift() * (p.open - before) + new * (p.close - p.open)) / before


def follows_the_gap(p):
    return np.sign(p.open - p.close.shift()) * (p.close / p.open - 1)


def stopped_within_the_bar(p):
    before = p.close.shift()
    stop = np.minimum(0.995 * before, p.open)
    leaves_at = p.close.where(p.low > 0.995 * before, stop)
    return (p.close.diff(5) > 0).shift(fill_value=False) * (leaves_at / before - 1)


def enters_on_a_stop_order(p):
    trigger = np.maximum(1.002 * p.close.shift(), p.open)
    return (p.high >= trigger) * (p.close / trigger - 1)


@pytest.mark.parametrize(
    "honest", [filled_at_the_open, follows_the_gap, stopped_within_the_bar, enters_on_a_stop_order]
)
def test_orders_filled_inside_the_bar_are_no_leak(honest):
    assert not fw.audit(BARS, honest, output="returns").findings


def test_a_function_that_refuses_the_trial_bars_is_unchecked():
    def earned(p):
        assert not np.isclose(p.close.pct_change(), 0.05).any()
        return net(np.sign(p.close.diff(5)), p.close)

    assert [doubt.kind for doubt in fw.audit(BARS, earned, output="returns").doubts] == [
        "unchecked"
    ]


def test_a_stop_that_is_judged_by_the_close_is_a_doubt():
    result = fw.audit(BARS.close, lambda p: p.pct_change().clip(lower=-0.01), output="returns")
    assert (result.leaks, [finding.kind for finding in result.doubts]) == (False, ["fills"])


@pytest.mark.parametrize("seed", range(6))
def test_any_blend_of_sizes_is_caught_without_its_shift_and_cleared_with_it(seed):
    rng = np.random.default_rng(seed)
    closes = markets.basket(700, seed).iloc[:, : rng.integers(1, 7)]
    window, leverage, cost = rng.integers(3, 60), rng.uniform(0.5, 3), rng.uniform(0, 0.003)

    def earned(p, lag):
        moves = p.pct_change()
        score = moves.rolling(window).mean() / moves.rolling(40).std() * np.sqrt(window)
        weights = leverage * np.tanh(score).fillna(0) / p.shape[1]
        return (weights.shift(lag) * moves - cost * weights.diff().abs()).sum(axis=1)

    (finding,) = fw.audit(closes, earned, {"lag": [0, 1]}, output="returns").findings
    assert (finding.severity, finding.affected) == ("leak", ({"lag": 0},))
