"""The six ways to cut a history into folds. Each also serves as ``cv=`` in scikit-learn."""

import copy
import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, count, pairwise
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from foldwise.arrays import DEFAULT_SEED, Ints, Seed, even_edges, generator
from foldwise.data.frames import as_dates
from foldwise.engine.timeline import (
    Bars,
    Fold,
    Length,
    Timeline,
    Window,
    length_on,
    parse_window,
    row_count,
    row_times,
)
from foldwise.errors import InputError, check_choice, check_count, refusal, shown

TRAIN_TO_TEST = 5
"""The cookbook's least ratio of train length to test length, and the default."""
MOST_FOLDS = 5_000


class Scheme(ABC):
    """Subclass this and write :meth:`cut` for a scheme of your own."""

    caveat: ClassVar[str | None] = None
    """What every result of this scheme must tell its reader."""
    keeps_order: ClassVar[bool] = True
    """Whether test windows are stretches of time, so that their picks could be traded in turn."""

    @abstractmethod
    def cut(self, timeline: Timeline) -> Sequence[Fold]:
        """The folds, in the order in which they are reported."""

    def deployment(self, timeline: Timeline, folds: Sequence[Fold]) -> Sequence[Bars]:
        """The windows whose mean score picks what to deploy. By default, the whole history."""
        return [Bars.between(0, len(timeline))]

    def folds(self, timeline: Timeline) -> tuple[Fold, ...]:
        """The folds, or an error if the history is too short for them."""
        folds = tuple(self.cut(timeline))
        if not _have_room(folds):
            raise InputError(
                f"Too little data: {len(timeline):,} bars leave no room to train and test in "
                f"{self!r}. Give more history, or shorter windows.",
                _crowding_option(self, timeline),
            )
        return folds

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """The row positions of each fold's train and test sets, as scikit-learn's ``cv=`` wants.

        Dates come from ``groups``, or else from the index or a column of dates. Rows of one date
        stay together, and windows count dates, not rows. Rows with no dates are taken to be one a
        bar, and are refused where they are evidently a panel: see :meth:`with_dates`.
        """
        timeline = Timeline.of_rows(X, groups, y)
        folds = self.folds(timeline)
        return ((timeline.rows(fold.train), timeline.rows(fold.test)) for fold in folds)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds that :meth:`split` gives."""
        return len(self.folds(Timeline.of_rows(X, groups, y)))

    def with_dates(self, rows: Any) -> "DatedSplitter":
        """This scheme as a ``cv=`` that knows each row's date, whatever it is then handed.

        ``LassoCV``, ``RFECV`` and others turn ``X`` into a bare array before they split it.
        ``rows`` is the ``X`` that will be fitted, or its index, or each row's date.

        >>> from foldwise import Holdout
        >>> splitter = Holdout(test=1).with_dates([1, 2, 3, 1, 2, 3])
        >>> [test.tolist() for _, test in splitter.split(range(6))]
        [[2, 5]]
        """
        return DatedSplitter(self, row_times(rows))

    def get_metadata_routing(self) -> Any:
        """Ask for ``groups``, where scikit-learn's metadata routing is on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def __repr__(self) -> str:
        options = (
            f"{field.name}={getattr(self, field.name)!r}" if field.repr else f"{field.name}=..."
            for field in stated_fields(self)
        )
        return f"{type(self).__name__}({', '.join(options)})"


@dataclasses.dataclass(frozen=True, eq=False)
class DatedSplitter:
    """A scheme and the dates of the rows that it will split. Made by :meth:`Scheme.with_dates`."""

    scheme: Scheme
    dates: pd.Index = dataclasses.field(repr=False)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """The row positions of each fold's train and test sets."""
        self._check(X)
        return self.scheme.split(None, groups=self.dates)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds that :meth:`split` gives."""
        return self.scheme.get_n_splits(groups=self.dates)

    def _check(self, table: Any) -> None:
        if row_count(table) != len(self.dates):
            raise InputError(
                f"with_dates was given {len(self.dates):,} rows, and X has {row_count(table):,}. "
                "Give it the very rows that are fitted. Inside another cross-validation, turn on "
                "scikit-learn's metadata routing and pass the dates as groups= instead."
            )


def essential(default: Any) -> Any:
    """A field that ``repr`` shows even at its default value."""
    return dataclasses.field(default=default, metadata={"essential": True})


def check_scheme(scheme: object) -> Scheme:
    """Return ``scheme`` if it is one, or refuse it."""
    if not isinstance(scheme, Scheme):
        raise refusal(
            "scheme",
            f"must be a scheme such as Rolling(train=1260, test=252), not {shown(scheme)}.",
        )
    return scheme


def _have_room(folds: Sequence[Fold]) -> bool:
    return bool(folds) and all(len(fold.train.runs) and len(fold.test.runs) for fold in folds)


def _crowding_option(scheme: Any, timeline: Timeline) -> str:
    """The first option whose default would leave room for the folds, or else the scheme itself."""
    for option in dataclasses.fields(scheme) if dataclasses.is_dataclass(scheme) else ():
        if option.init and option.default is not dataclasses.MISSING:
            with suppress(InputError):
                reset: Any = dataclasses.replace(scheme, **{option.name: option.default})
                if _have_room(reset.cut(timeline)):
                    return option.name
    return "scheme"


def stated_fields(scheme: Any) -> "list[dataclasses.Field[Any]]":
    """The options that describe a scheme: those that are essential, and then those changed."""
    stated = [
        field
        for field in (dataclasses.fields(scheme) if dataclasses.is_dataclass(scheme) else ())
        if (value := getattr(scheme, field.name)) is not None
        and (not field.repr or field.metadata.get("essential") or value != field.default)
    ]
    return sorted(stated, key=lambda field: not field.metadata.get("essential"))


@dataclass(frozen=True, kw_only=True, repr=False)
class PurgingScheme(Scheme):
    """A scheme that knows how far each bar's label reaches into the future."""

    label_horizon: Window = 0
    """The label of bar i spans bars i to i + ``label_horizon``, both included."""
    label_ends: Any = field(default=None, repr=False, hash=False)
    """Or, for every row, the time at which its label ends, in the units of the dates."""

    def __post_init__(self) -> None:
        horizon = parse_window(self.label_horizon, "label_horizon", zero_ok=True)
        if horizon != 0 and self.label_ends is not None:
            raise InputError("Give label_horizon= or label_ends=, not both.", "label_ends")

    def label_reach(self, timeline: Timeline) -> Ints | None:
        """The last bar that each bar's label touches, or ``None`` if labels do not overlap."""
        if self.label_ends is not None:
            return _reach_of_ends(self.label_ends, timeline)
        if self.label_horizon == 0:
            return None
        return length_on(timeline, self.label_horizon, "label_horizon", zero_ok=True).reach()


@dataclass(frozen=True, kw_only=True, repr=False)
class Holdout(PurgingScheme):
    """One fold, whose test window is the last ``test`` of the history.

    Deploys the pick of its train window.

    Parameters
    ----------
    test
        The test window, in bars, as a share of the history, or as a span such as ``"2y"``.
    gap
        Left out between the train window and the test window.
    label_horizon
        How far each row's outcome reaches. Train rows that overlap the test are purged.
    label_ends
        In place of that, the time at which each row's label ends, in the units of the dates.

    References
    ----------
    Soloviov (2026), "Does Walk-Forward Validation Predict Out-of-Sample Performance?".

    Examples
    --------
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

    Parameters
    ----------
    train
        The first train window, in bars, as a share of the history, or as a span such as ``"2y"``.
    test
        The length of a test window. By default, a fifth of the first train window.
    step
        From one test window's start to the next. A window ends early when the next one starts.
    gap
        Left out between each train window and its test window.
    refit_every
        Keep each pick for this many folds.
    tail
        Whether to ``"keep"`` or ``"drop"`` a last test window that is too short.
    label_horizon
        How far each row's outcome reaches. Train rows that overlap the test are purged.
    label_ends
        In place of that, the time at which each row's label ends, in the units of the dates.

    References
    ----------
    Soloviov (2026), "Does Walk-Forward Validation Predict Out-of-Sample Performance?".

    Examples
    --------
    >>> [(len(train), len(test)) for train, test in Anchored(train=5, test=2).split(range(10))]
    [(5, 2), (7, 2), (9, 1)]
    """

    def _train_start(self, train: Length, stop: int) -> int:
        return 0


@dataclass(frozen=True, kw_only=True, repr=False)
class Rolling(WalkForward):
    """Walk forward with a train window of fixed length. With no options, the default scheme.

    Deploys the pick of the most recent ``train``.

    Parameters
    ----------
    train
        The train window, in bars, as a share of the history, or as a span such as ``"2y"``.
    test
        The length of a test window. By default, a fifth of the first train window.
    step
        From one test window's start to the next. A window ends early when the next one starts.
    gap
        Left out between each train window and its test window.
    refit_every
        Keep each pick for this many folds.
    tail
        Whether to ``"keep"`` or ``"drop"`` a last test window that is too short.
    label_horizon
        How far each row's outcome reaches. Train rows that overlap the test are purged.
    label_ends
        In place of that, the time at which each row's label ends, in the units of the dates.

    References
    ----------
    Soloviov (2026), "Does Walk-Forward Validation Predict Out-of-Sample Performance?".

    Examples
    --------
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


def _reach_of_ends(label_ends: Any, timeline: Timeline) -> Ints:
    bar_of_row = np.arange(len(timeline)) if timeline.bar_of_row is None else timeline.bar_of_row
    ends = _ends_by_row(label_ends, timeline, bar_of_row)
    try:
        known = ends.dropna()
        # Rounding up to the finer unit lets dates in seconds meet dates in nanoseconds.
        times = timeline.index.as_unit("ns") if timeline.dated else timeline.index
        last_bars = times.searchsorted(known, side="right") - 1
    except TypeError as error:
        raise InputError(
            "label_ends= must be in the units of the rows' dates: dates in the same time zone, or "
            "row numbers where there are no dates.",
            "label_ends",
        ) from error
    # A label with no end is still open.
    row_reach = np.full(len(ends), len(timeline) - 1)
    row_reach[~ends.isna()] = last_bars
    if (row_reach < bar_of_row).any():
        row = int(np.argmax(row_reach < bar_of_row))
        raise InputError(
            f"The label of row {row} ends before it begins. Correct label_ends=.", "label_ends"
        )
    reach = np.arange(len(timeline))
    np.maximum.at(reach, bar_of_row, row_reach)
    return reach


def _ends_by_row(label_ends: Any, timeline: Timeline, bar_of_row: Ints) -> pd.Index:
    """A dated Series is matched by date, so it still fits after rows were trimmed or sorted."""
    row_times = timeline.index[bar_of_row]
    if isinstance(label_ends, pd.Series) and label_ends.index.is_unique:
        same_kind = isinstance(label_ends.index, pd.DatetimeIndex) == timeline.dated
        if same_kind and row_times.isin(label_ends.index).all():
            label_ends = label_ends.reindex(row_times)
    ends = pd.Index(label_ends)
    if len(ends) != len(bar_of_row):
        raise InputError(
            f"label_ends= has {len(ends):,} values for {len(bar_of_row):,} rows. Give one a row.",
            "label_ends",
        )
    dates = as_dates(ends)
    if (dates is not None) != timeline.dated:
        raise InputError(
            "label_ends= must hold dates if the rows have them, and numbers if not.", "label_ends"
        )
    return ends if dates is None else dates


@dataclass(frozen=True, kw_only=True, repr=False)
class ShuffledKFold(Scheme):
    """``k`` folds of bars dealt at random: the time-blind baseline, for comparison only.

    Deploys the configuration with the best mean score over the test sets.

    Parameters
    ----------
    k
        The number of folds.
    rng
        A seed or a generator, for the deal.

    References
    ----------
    Soloviov (2026), "Does Walk-Forward Validation Predict Out-of-Sample Performance?".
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

    Parameters
    ----------
    k
        The number of folds.
    embargo
        Left out of training after each test block, beyond the reach of its labels: bars, a share of
        the history, or a span such as ``"1w"``.
    embargo_sides
        With ``"both"``, also before each test block.
    label_horizon
        How far each row's outcome reaches. Train rows that overlap the test are purged.
    label_ends
        In place of that, the time at which each row's label ends, in the units of the dates.

    References
    ----------
    López de Prado (2018), for purging and the embargo.

    Examples
    --------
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
    Deploys the pick of the whole history.

    Parameters
    ----------
    groups
        The number of equal stretches into which the history is cut.
    test_groups
        How many of them each fold tests.
    embargo
        Left out of training after each test block, beyond the reach of its labels: bars, a share of
        the history, or a span such as ``"1w"``.
    embargo_sides
        With ``"both"``, also before each test block.
    label_horizon
        How far each row's outcome reaches. Train rows that overlap the test are purged.
    label_ends
        In place of that, the time at which each row's label ends, in the units of the dates.

    References
    ----------
    López de Prado (2018), chapter 12.

    Examples
    --------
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
            raise InputError(
                f"{self!r} has more than {MOST_FOLDS:,} folds. Use fewer groups.", "groups"
            )

    def _layout(self) -> tuple[int, int]:
        return self.groups, self.test_groups
