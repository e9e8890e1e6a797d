"""What every scheme is: folds, a deployment rule, and scikit-learn's splitter protocol."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import pandas as pd

from foldwise.arrays import Ints
from foldwise.engine.bars import Bars, Fold
from foldwise.engine.timeline import Timeline, row_count, row_times
from foldwise.errors import InputError, shown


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
        if not folds or not all(len(fold.train.runs) and len(fold.test.runs) for fold in folds):
            raise InputError(
                f"Too little data: {len(timeline):,} bars leave no room to train and test in "
                f"{self!r}. Give more history, or shorter windows."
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
        scheme: Any = self
        fields = list(dataclasses.fields(scheme)) if dataclasses.is_dataclass(scheme) else []
        # A scheme's own options come after those that it inherits, and matter more.
        fields.sort(key=lambda field: not field.metadata.get("essential"))
        options = (_option(field, getattr(self, field.name)) for field in fields)
        return f"{type(self).__name__}({', '.join(filter(None, options))})"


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
        raise InputError(
            f"scheme must be a scheme such as Rolling(train=1260, test=252), not {shown(scheme)}."
        )
    return scheme


def _option(field: "dataclasses.Field[Any]", value: Any) -> str:
    if value is None:
        return ""
    if not field.repr:
        return f"{field.name}=..."
    essential_or_changed = field.metadata.get("essential") or value != field.default
    return f"{field.name}={value!r}" if essential_or_changed else ""
