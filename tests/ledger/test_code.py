import functools
import runpy

import numpy as np
import pytest

import foldwise as fw
from foldwise.ledger.code import fingerprint

SOURCE = """
import numpy as np
import pandas as pd
LIMIT, OPTIONS, DATA, CALLS = 2, {"side": 1}, pd.Series([1.0]), []

def smooth(prices, n):
    return prices.rolling(n).mean()

def strategy(prices, n, floor=0):
    CALLS.append(n)
    return OPTIONS["side"] * np.clip(prices - smooth(prices, n) + DATA.sum(), floor, LIMIT)
"""


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        (
            "def strategy(prices, n, floor=0):",
            'def strategy(prices,n,floor=0):\n    "Doc."  # why',
            True,
        ),
        ("[1.0]", "[1.0, 2.0]", True),
        (", []", ", [5, 10]", True),
        ("prices - smooth", "prices + smooth", False),
        (".mean()", ".median()", False),
        ("floor=0", "floor=-1", False),
        ("= 2,", "= 3,", False),
        ('"side": 1', '"side": -1', False),
    ],
)
def test_logic_and_settings_count_but_layout_and_data_do_not(tmp_path, old, new, same):
    marks = []
    for name, text in (("a.py", SOURCE), ("b.py", SOURCE.replace(old, new))):
        (tmp_path / name).write_text(text)
        marks.append(fingerprint(runpy.run_path(str(tmp_path / name))["strategy"]))
    assert (marks[0] == marks[1]) == same


class Scaled:
    def __init__(self, size):
        self.size = size

    def __call__(self, prices):
        return self.size * prices


def test_every_kind_of_callable_is_told_apart_and_known_again():
    from sklearn.linear_model import Ridge

    def strategies():
        for size in (1, 2):
            model = Ridge(alpha=size)
            yield Scaled(size)
            yield Scaled(np.array([0.5, size]))
            yield Scaled(size).__call__
            yield functools.partial(pow, exp=size)
            yield functools.cache((lambda n: lambda prices: n * prices)(size))
            yield (lambda m: lambda prices: m.fit(prices))(model)
            yield eval(f"lambda prices: prices.shift({size})")
        yield from (lambda p: p + 1, lambda p: p - 1, *fw.strategies.BY_NAME.values())

    marks = [fingerprint(strategy) for strategy in strategies()]
    assert len(set(marks)) == len(marks)
    assert marks == [fingerprint(strategy) for strategy in strategies()]
