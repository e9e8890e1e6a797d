"""How the stitched Sharpe ratio moves when the picks are made on other days."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from foldwise.data.trials import Trials
from foldwise.engine.bars import Bars, Fold
from foldwise.engine.rules import Rule
from foldwise.engine.schemes import Anchored, WalkForward
from foldwise.overfit.parts import Undefined
from foldwise.results import Result, nullable
from foldwise.robustness.comparisons import Difference, difference
from foldwise.robustness.records import Walk, sharpes, stitch

_SHIFTS, _COSTLY_SHIFTS = 10, 3
_MOST_SHIFTED_FOLDS = 2_000
_OLDEST = 5


class EdgeShifts(Result):
    """The same scheme and bars, with every fold edge later. Switching between picks is free."""

    sharpes: pd.Series
    """Annualised, by the shift in bars. The shifts cover the time from one pick to the next."""
    low: float
    high: float
    deviation: float


class Staleness(Result):
    """Each fold traded with an earlier fold's pick. Switching between picks is free."""

    sharpes: pd.Series
    """Annualised, by how many bars older the picks are. All ages use the same later folds."""
    difference: Difference
    """The fresh picks first, the oldest second."""
    reading: str


def shifted_folds(folds: Sequence[Fold], scheme: WalkForward, rule: Rule) -> dict[int, list[Fold]]:
    """By shift, the folds with later edges. The first pick is held until the first of them."""
    refit_every, grows = scheme.refit_every, isinstance(scheme, Anchored)
    # A rule that compares columns pays for each window. The others score them all in one pass.
    most = _SHIFTS if type(rule).compare is Rule.compare else _COSTLY_SHIFTS
    first, end = folds[0].test.start, folds[-1].test.stop
    cycle = (folds[refit_every].test.start if refit_every < len(folds) else end) - first
    count = min(most, cycle, max(2, _MOST_SHIFTED_FOLDS // len(folds)))
    designs = {}
    for shift in (cycle * place // count for place in range(count)):
        opening = [Fold(folds[0].train, Bars.between(first, first + shift))] if shift else []
        designs[shift] = opening + [
            Fold(
                _later(fold.train, shift, grows),
                Bars.between(fold.test.start + shift, min(fold.test.stop + shift, end)),
            )
            for fold in folds
            if fold.test.start + shift < end
        ]
    return designs


def edge_shifts(trials: Trials, walks: dict[int, Walk]) -> EdgeShifts:
    """Score the walks of :func:`shifted_folds`."""
    if len(walks) < 2:
        raise Undefined("a pick is made on every bar, so there is no edge to shift")
    scores = sharpes(stitch(trials, list(walks.values())), trials.periods_per_year)
    defined = scores[~np.isnan(scores)]
    if len(defined) < 2:
        raise Undefined("the out-of-sample returns never vary")
    return EdgeShifts(
        sharpes=pd.Series(nullable(scores), pd.Index(list(walks), name="shift"), name="sharpe"),
        low=float(defined.min()),
        high=float(defined.max()),
        deviation=float(defined.std(ddof=1)),
    )


def staleness(trials: Trials, walk: Walk) -> Staleness:
    """Score picks that are up to a third of the folds old."""
    oldest = len(walk.folds) // 3
    if oldest == 0:
        raise Undefined("picks cannot grow stale in fewer than three folds")
    ages = np.unique(np.linspace(0, oldest, _OLDEST + 1).round().astype(np.int64))
    scored = np.arange(oldest, len(walk.folds))
    records = stitch(trials, [Walk(walk.folds[oldest:], walk.picks[scored - age]) for age in ages])
    starts = np.array([fold.test.start for fold in walk.folds])
    bars = [round((starts[scored] - starts[scored - age]).mean()) for age in ages]
    gap = difference(records[0], records[-1], trials.periods_per_year)
    stale = f"picks that were {bars[-1]:,} bars older"
    scores = nullable(sharpes(records, trials.periods_per_year))
    return Staleness(
        sharpes=pd.Series(scores, pd.Index(bars, name="age"), name="sharpe"),
        difference=gap,
        reading=gap.read(
            higher=f"Fresh picks beat {stale}: the parameters go stale.",
            lower=f"Fresh picks did worse than {stale}.",
            unclear=f"Fresh picks were within noise of {stale}.",
        ),
    )


def _later(train: Bars, shift: int, grows: bool) -> Bars:
    runs = train.runs + shift
    if grows:
        runs[0, 0] = train.start
    return Bars(runs)
