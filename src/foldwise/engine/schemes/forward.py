"""Schemes that train on the past and test on what follows."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Literal

from foldwise.arrays import Ints
from foldwise.engine.bars import Bars, Fold
from foldwise.engine.lengths import Length, Window, length_on, parse_window
from foldwise.engine.schemes.base import essential
from foldwise.engine.schemes.purging import PurgingScheme
from foldwise.engine.timeline import Timeline
from foldwise.errors import check_choice, check_count

TRAIN_TO_TEST = 5
"""The cookbook's least ratio of train length to test length, and the default."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Holdout(PurgingScheme):
    """One fold, whose test window is the last ``test`` of the history.

    Deploys the pick of its train window.

    >>> [(len(train), len(test)) for train, test in Holdout(test=0.3).split(range(10))]
    [(7, 3)]
    """

    test: Window = essential(0.3)
    gap: Window = 0
    """Left out between the train window and the test window."""

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_window(self.test, "test")
        parse_window(self.gap, "gap", zero_ok=True)

    def cut(self, timeline: Timeline) -> Sequence[Fold]:
        start = length_on(timeline, self.test, "test").before(len(timeline))
        stop = length_on(timeline, self.gap, "gap", zero_ok=True).before(start)
        train = _purged(0, stop, start, self.label_reach(timeline))
        return [Fold(train, Bars.between(start, len(timeline)))]

    def deployment(self, timeline: Timeline, folds: Sequence[Fold]) -> Sequence[Bars]:
        return [folds[0].train]


@dataclass(frozen=True, kw_only=True, repr=False)
class WalkForward(PurgingScheme):
    """What :class:`Anchored` and :class:`Rolling` share. Equal options give equal test bars."""

    train: Window = essential(0.3)
    test: Window | None = essential(None)
    """By default, a fifth of the first train window."""
    step: Window | None = None
    """From one test window's start to the next. A window ends early when the next one starts."""
    gap: Window = 0
    """Left out between each train window and its test window."""
    refit_every: int = 1
    """Keep each pick for this many folds."""
    tail: Literal["keep", "drop"] = "keep"
    """What to do with a last test window that is too short."""

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_window(self.train, "train")
        parse_window(self.gap, "gap", zero_ok=True)
        for name, window in (("test", self.test), ("step", self.step)):
            if window is not None:
                parse_window(window, name)
        check_count("refit_every", self.refit_every)
        check_choice("tail", self.tail, ("keep", "drop"))

    @abstractmethod
    def _train_start(self, train: Length, stop: int) -> int:
        """The first bar of the train window that ends at ``stop``."""

    def cut(self, timeline: Timeline) -> Sequence[Fold]:
        train = length_on(timeline, self.train, "train")
        gap = length_on(timeline, self.gap, "gap", zero_ok=True)
        reach = self.label_reach(timeline)
        tests = self._test_windows(timeline, gap.after(train.after(0)), train.after(0))
        trains = []
        for test in tests[:: self.refit_every]:
            stop = gap.before(test.start)
            trains.append(_purged(self._train_start(train, stop), stop, test.start, reach))
        return [Fold(trains[place // self.refit_every], test) for place, test in enumerate(tests)]

    def deployment(self, timeline: Timeline, folds: Sequence[Fold]) -> Sequence[Bars]:
        train = length_on(timeline, self.train, "train")
        return [Bars.between(self._train_start(train, len(timeline)), len(timeline))]

    def _test_windows(self, timeline: Timeline, first: int, train_bars: int) -> list[Bars]:
        n_bars = len(timeline)
        window = max(1, round(train_bars / TRAIN_TO_TEST)) if self.test is None else self.test
        test = length_on(timeline, window, "test")
        if self.step is None or self.step == self.test:
            spans = list(pairwise(_ticks(test, first, n_bars)))
        else:
            starts = list(_ticks(length_on(timeline, self.step, "step"), first, n_bars))[:-1]
            spans = [(start, test.after(start)) for start in starts]
        if self.tail == "drop":
            spans = [(start, stop) for start, stop in spans if stop <= n_bars]
        return [
            Bars.between(start, min(stop, following))
            for (start, stop), (following, _) in pairwise([*spans, (n_bars, n_bars)])
        ]


@dataclass(frozen=True, kw_only=True, repr=False)
class Anchored(WalkForward):
    """Walk forward with a train window that starts at the first bar and grows from ``train``.

    Deploys the pick of the whole history.

    >>> [(len(train), len(test)) for train, test in Anchored(train=5, test=2).split(range(10))]
    [(5, 2), (7, 2), (9, 1)]
    """

    def _train_start(self, train: Length, stop: int) -> int:
        return 0


@dataclass(frozen=True, kw_only=True, repr=False)
class Rolling(WalkForward):
    """Walk forward with a train window of fixed length. With no options, the default scheme.

    Deploys the pick of the most recent ``train``.

    >>> [(len(train), len(test)) for train, test in Rolling(train=5, test=2).split(range(10))]
    [(5, 2), (5, 2), (5, 1)]
    """

    def _train_start(self, train: Length, stop: int) -> int:
        return train.before(stop)


def _ticks(step: Length, first: int, n_bars: int) -> Iterator[int]:
    """Distinct bars one step apart from ``first``, up to the first that is past the history."""
    latest = -1
    for times in count():
        # Counting from the first bar stops weekends from pushing calendar edges ever later.
        tick = step.after(first, times)
        if tick > latest:
            yield (latest := tick)
        if tick >= n_bars:
            return


def _purged(start: int, stop: int, test_start: int, reach: Ints | None) -> Bars:
    """The bars from ``start`` to ``stop`` whose labels are known before the test begins."""
    if reach is None or stop <= start:
        return Bars.between(start, stop)
    return Bars(Bars.where(reach[start:stop] < test_start).runs + start)
