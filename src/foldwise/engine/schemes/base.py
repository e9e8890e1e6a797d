"""What every scheme is: folds, a deployment rule, and scikit-learn's splitter protocol."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from foldwise.arrays import Ints
from foldwise.engine.bars import Bars, Fold
from foldwise.engine.timeline import Timeline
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
        stay together, and windows count dates, not rows.
        """
        timeline = Timeline.of_rows(X, groups)
        folds = self.folds(timeline)
        return ((timeline.rows(fold.train), timeline.rows(fold.test)) for fold in folds)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds that :meth:`split` gives."""
        return len(self.folds(Timeline.of_rows(X, groups)))

    def __repr__(self) -> str:
        scheme: Any = self
        fields = list(dataclasses.fields(scheme)) if dataclasses.is_dataclass(scheme) else []
        # A scheme's own options come after those that it inherits, and matter more.
        fields.sort(key=lambda field: not field.metadata.get("essential"))
        options = (_option(field, getattr(self, field.name)) for field in fields)
        return f"{type(self).__name__}({', '.join(filter(None, options))})"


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
