"""What ``walk_forward`` gives, and how it goes on to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from foldwise.arrays import Floats
from foldwise.data.tables import as_trials
from foldwise.data.trials import Trials
from foldwise.engine.record import CrossValidation
from foldwise.errors import InputError
from foldwise.leakage import Finding
from foldwise.ledger import Attempt
from foldwise.results import INTERNAL


@dataclass(frozen=True, eq=False)
class WalkRecipe:
    """The recipe of a record that callbacks made."""

    attempt: Attempt
    buy_and_hold: Floats
    """The market's return on every bar, tested or not."""
    findings: Sequence[Finding] | None
    """The warnings from checking ``signal`` for look-ahead, or ``None`` if it was not checked."""


class FittedRecord(CrossValidation):
    """The record of a fitted strategy. :func:`foldwise.validate` takes it in place of trials."""

    walk: WalkRecipe = field(metadata=INTERNAL)

    def as_trials(self) -> Trials:
        """The out-of-sample returns as one configuration, with their market and their ledger."""
        if any(fold.train.stop > fold.test.start for fold in self.plan.folds):
            raise InputError(
                f"{self.scheme!r} trains on bars after those it tests, so nobody could have traded "
                "this record. For a verdict, walk forward with Anchored or Rolling, which also "
                "purge labels."
            )
        record = as_trials(self.oos.rename("walk-forward"), periods_per_year=self.periods_per_year)
        market = self.walk.buy_and_hold[self.plan.paths[0] >= 0]
        note = (
            f"All {record.n_bars:,} bars are the out-of-sample record of {self.scheme!r}, and the "
            "verdict uses them all. Any folds shown here cut that record again, and leave out its "
            "start. The fit to trade is the walk-forward's own deploy."
        )
        notes = (*self.notes, note)
        return replace(record, notes=notes, buy_and_hold=market, recipe=self.walk)
