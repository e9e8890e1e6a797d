import dataclasses
import functools
import runpy

import numpy as np
import pytest

import foldwise as fw
from foldwise.identity import strategy_id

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
        marks.append(strategy_id(runpy.run_path(str(tmp_path / name))["strategy"]))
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

    marks = [strategy_id(strategy) for strategy in strategies()]
    assert len(set(marks)) == len(marks)
    assert marks == [strategy_id(strategy) for strategy in strategies()]


class Private:
    def __init__(self, n):
        self._n, self._cache, self.calls = n, {}, 0

    def __call__(self, prices):
        self.calls += 1
        self._last = self._mean(prices)
        return prices - self._last

    def _mean(self, prices):
        return self._cache.setdefault(len(prices), prices[-self._n :].mean())


class Slotted:
    __slots__ = ("__n", "_last")

    def __init__(self, n):
        self.__n = n

    def __call__(self, prices):
        self._last = prices * self.__n
        return self._last


class Derived:
    def __init__(self, n):
        self.build(n)

    def build(self, n):
        self._decay = 2 / (n + 1)

    @functools.cached_property
    def _weights(self):
        return self._decay ** np.arange(3)

    def fit(self, prices):
        self.level_, self._scale = prices.mean(), prices.std()

    def __call__(self, prices):
        self.fit(prices)
        return np.convolve(prices - self.level_, self._weights) / self._scale


class Clamped:
    def __init__(self, window):
        self._n = int(window)

    def __call__(self, prices):
        self._n = min(self._n, len(prices))
        return prices[-self._n :]


class Configured:
    def tuned(self, n):
        self._n = n
        return self

    def __call__(self, prices):
        return prices[-self._n :]


@dataclasses.dataclass
class Record:
    _n: int
    _seen: list = dataclasses.field(default_factory=list)

    def __call__(self, prices):
        self._seen.append(len(prices))
        return prices * self._n


MAKERS = [Private, Slotted, Derived, Clamped, Record, lambda n: Configured().tuned(n)]
MAKERS += [lambda n: type("Rule", (Configured,), {"_n": n})()]


@pytest.mark.parametrize("make", MAKERS)
def test_private_settings_tell_objects_apart_and_running_changes_nothing(make):
    strategies = [make(n) for n in range(1, 11)]
    before = [strategy_id(strategy) for strategy in strategies]
    assert len(set(before)) == 10
    for strategy in strategies:
        strategy(np.arange(30.0))
    assert [strategy_id(strategy) for strategy in strategies] == before
    assert strategy_id(make(1)) == before[0]


RELEASED = """
class Rule:
    def __init__(self, size):
        self.size, self._cache = size, {}

    def __call__(self, prices):
        return self._cache.setdefault(len(prices), self.size * prices)
"""


def test_ids_that_version_0_1_recorded_are_still_given(tmp_path):
    (tmp_path / "rules.py").write_text(SOURCE + RELEASED)
    module = runpy.run_path(str(tmp_path / "rules.py"))
    assert strategy_id(module["strategy"]) == "5195842b29c6bc3c"
    assert strategy_id(module["Rule"](2)) == "abeddc7bafddc386"


def test_a_strategy_whose_file_is_being_edited_still_runs(tmp_path, sp500):
    path = tmp_path / "rule.py"
    path.write_text("def rule(prices):\n    return 1.0 * (prices.diff(-3) < 0)\n")
    rule = runpy.run_path(str(path))["rule"]
    path.write_text("def rule(prices):\n    return (\n")
    trials = fw.sweep(sp500[-500:], rule, ledger=tmp_path / "looks.jsonl")
    assert fw.validate(trials).verdict == "fail"
