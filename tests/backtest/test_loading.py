"""Strategies from the user's own file."""

import sys

import pytest
from numpy.testing import assert_array_equal

import foldwise as fw
from foldwise.backtest import load_strategy
from tests.backtest.oracle import cross, walk

RULE = """
import dataclasses, functools
import numpy as np

@dataclasses.dataclass
class Average:
    window: "int"
    def of(self, prices):
        return prices.rolling(self.window).mean()

@functools.cache
def average(window):
    return Average(window)

def rule(prices, fast, slow):
    return np.sign(average(fast).of(prices) - average(slow).of(prices))
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    return tmp_path / "signal.py"


def test_a_process_pool_needs_no_copy_of_the_file(file):
    file.write_text(RULE, encoding="utf-8")
    rule, grid = load_strategy(f"{file}:rule"), {"fast": [2, 5, 9], "slow": [20, 40]}
    file.unlink()
    found = fw.sweep(walk(), rule, grid, n_jobs=2)
    assert_array_equal(found.values, fw.sweep(walk(), cross, grid).values)


@pytest.mark.parametrize(
    ("text", "ending", "message"),
    [
        (RULE, "", "as in my_file.py:my_function"),
        (RULE, "x:rule", "Cannot read"),
        (RULE, ":rules", "Did you mean 'rule'"),
        ("rule = 1", ":rule", "defines no function"),
        ("def rule(:", ":rule", "SyntaxError.*line 1"),
        ("raise SystemExit(3)", ":rule", "SystemExit: 3"),
    ],
)
def test_bad_references(file, text, ending, message):
    file.write_text(text, encoding="utf-8")
    with pytest.raises(fw.InputError, match=message):
        load_strategy(f"{file}{ending}")
