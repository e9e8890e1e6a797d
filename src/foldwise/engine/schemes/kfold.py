"""Schemes that test every bar, and so also train on bars that come after the test."""

import copy
import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar, Literal

import numpy as np

from foldwise.arrays import DEFAULT_SEED, Seed, even_edges, generator
from foldwise.engine.bars import Bars, Fold
from foldwise.engine.lengths import Window, length_on, parse_window
from foldwise.engine.schemes.base import Scheme, essential
from foldwise.engine.schemes.purging import PurgingScheme
from foldwise.engine.timeline import Timeline
from foldwise.errors import InputError, check_choice, check_count

MOST_FOLDS = 5_000


@dataclass(frozen=True, kw_only=True, repr=False)
class ShuffledKFold(Scheme):
    """``k`` folds of bars dealt at random: the time-blind baseline, for comparison only.

    Deploys the configuration with the best mean score over the test sets.
    """

    caveat: ClassVar[str] = (
        "Shuffled k-fold trains on the future of the bars that it tests, so it flatters under "
        "drift: by 0.15 to 0.19 of Sharpe ratio in the study, where the optimum drifts or breaks."
    )
    keeps_order: ClassVar[bool] = False

    k: int = essential(5)
    rng: Seed = DEFAULT_SEED

    def __post_init__(self) -> None:
        check_count("k", self.k, least=2, most=MOST_FOLDS)

    def cut(self, timeline: Timeline) -> Sequence[Fold]:
        # A copy, so that a generator gives the same folds each time.
        order = generator(copy.deepcopy(self.rng)).permutation(len(timeline))
        part = np.empty(len(timeline), dtype=np.int64)
        part[order] = np.repeat(np.arange(self.k), np.diff(even_edges(len(timeline), self.k)))
        return [Fold(Bars.where(part != i), Bars.where(part == i)) for i in range(self.k)]

    def deployment(self, timeline: Timeline, folds: Sequence[Fold]) -> Sequence[Bars]:
        return [fold.test for fold in folds]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.k if X is None else super().get_n_splits(X, y, groups)


@dataclass(frozen=True, kw_only=True, repr=False)
class _Grouped(PurgingScheme):
    """Cuts time into equal groups, tests some and trains on what purge and embargo leave."""

    embargo: Window = 0
    """Left out of training after each test block, beyond the reach of its labels."""
    embargo_sides: Literal["after", "both"] = "after"
    """With ``"both"``, also before each test block, as in the paper."""

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_window(self.embargo, "embargo", zero_ok=True)
        check_choice("embargo_sides", self.embargo_sides, ("after", "both"))

    @abstractmethod
    def _layout(self) -> tuple[int, int]:
        """The number of groups, and how many of them each fold tests."""

    def cut(self, timeline: Timeline) -> Sequence[Fold]:
        n_bars, (n_groups, tested) = len(timeline), self._layout()
        if n_bars < n_groups:
            return []
        edges = even_edges(n_bars, n_groups)
        groups = np.column_stack([edges[:-1], edges[1:]])
        tests = (Bars(groups[list(chosen)]) for chosen in combinations(range(n_groups), tested))
        return self.around(timeline, (Bars.where(test.mask(n_bars)) for test in tests))

    def around(self, timeline: Timeline, tests: Iterable[Bars]) -> list[Fold]:
        """A fold for each test set, which trains on every bar whose label is clear of it."""
        reach = self.label_reach(timeline)
        embargo = length_on(timeline, self.embargo, "embargo", zero_ok=True)
        folds = []
        for test in tests:
            barred = np.zeros(len(timeline), dtype=bool)
            for start, stop in test.runs.tolist():
                first = embargo.before(start) if self.embargo_sides == "both" else start
                known = stop if reach is None else int(reach[start:stop].max()) + 1
                barred[first : embargo.after(known)] = True
                if reach is not None:
                    barred[:first] |= reach[:first] >= first
            folds.append(Fold(Bars.where(~barred), test))
        return folds

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return math.comb(*self._layout()) if X is None else super().get_n_splits(X, y, groups)


@dataclass(frozen=True, kw_only=True, repr=False)
class PurgedKFold(_Grouped):
    """``k`` consecutive test blocks, each with the rest of the history to train on.

    Deploys the configuration with the best mean score over the test blocks.

    >>> train, test = list(PurgedKFold(k=3, label_horizon=1).split(range(9)))[1]
    >>> train.tolist(), test.tolist()
    ([0, 1, 7, 8], [3, 4, 5])
    """

    k: int = essential(5)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("k", self.k, least=2, most=MOST_FOLDS)

    def _layout(self) -> tuple[int, int]:
        return self.k, 1

    def deployment(self, timeline: Timeline, folds: Sequence[Fold]) -> Sequence[Bars]:
        return [fold.test for fold in folds]


@dataclass(frozen=True, kw_only=True, repr=False)
class CPCV(_Grouped):
    """Combinatorial purged cross-validation: each choice of ``test_groups`` groups is a fold.

    Every bar is tested several times, and the tests join into that many full backtest paths.
    Deploys the pick of the whole history. Source: López de Prado (2018), chapter 12.

    >>> CPCV(groups=6, test_groups=2).get_n_splits()
    15
    """

    groups: int = essential(6)
    test_groups: int = essential(2)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("groups", self.groups, least=2, most=MOST_FOLDS)
        check_count("test_groups", self.test_groups, most=self.groups - 1)
        if math.comb(self.groups, self.test_groups) > MOST_FOLDS:
            raise InputError(f"{self!r} has more than {MOST_FOLDS:,} folds. Use fewer groups.")

    def _layout(self) -> tuple[int, int]:
        return self.groups, self.test_groups
