"""Stitch picks into out-of-sample records, and score those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.trials import Trials, column_chunks
from foldwise.engine.bars import Fold
from foldwise.engine.moments import Moments


@dataclass(frozen=True, eq=False)
class Walk:
    """Folds whose test windows run forward in time, and the column that each one holds."""

    folds: Sequence[Fold]
    picks: Ints

    def held(self, n_bars: int) -> Ints:
        """The column on each bar: -1 before the first test, then each pick until the next."""
        starts = [0, *(fold.test.start for fold in self.folds), n_bars]
        return np.repeat([-1, *self.picks], np.diff(starts))


def stitch(trials: Trials, walks: Sequence[Walk]) -> list[Floats]:
    """Each walk's test returns end to end, with nothing charged for switching between picks."""
    ends = [np.cumsum([0, *(len(fold.test) for fold in walk.folds)]) for walk in walks]
    records = [np.empty(end[-1]) for end in ends]
    distinct = np.unique(np.concatenate([walk.picks for walk in walks]))
    for chunk in column_chunks(trials.n_bars, len(distinct)):
        columns = dict(zip(distinct[chunk], trials.source.columns(distinct[chunk]).T, strict=True))
        for walk, record, end in zip(walks, records, ends, strict=True):
            for place, (fold, pick) in enumerate(zip(walk.folds, walk.picks, strict=True)):
                if pick in columns:
                    record[end[place] : end[place + 1]] = columns[pick][fold.test.rows]
    return records


def trade(trials: Trials, walks: Sequence[Walk]) -> list[Floats]:
    """As :func:`stitch`, but net of switching costs where the positions are known."""
    if trials.book is None:
        return stitch(trials, walks)
    book = trials.book
    return [on_tests(book.follow(walk.held(trials.n_bars)).returns, walk.folds) for walk in walks]


def on_tests(returns: Floats, folds: Sequence[Fold]) -> Floats:
    """One series over the folds' test windows."""
    return np.concatenate([returns[fold.test.rows] for fold in folds])


def sharpes(records: Sequence[Floats], periods_per_year: float) -> Floats:
    """Annualised, and NaN for a record that never varies."""
    return np.array([Moments.of(record).sharpe for record in records]) * np.sqrt(periods_per_year)
