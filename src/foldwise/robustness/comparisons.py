"""Other ways to trade the same test bars, and whether they differ by more than noise."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from foldwise.arrays import Floats
from foldwise.data.trials import Trials
from foldwise.engine.bars import Fold
from foldwise.engine.schemes import Anchored, Rolling, WalkForward
from foldwise.engine.timeline import Timeline
from foldwise.engine.uncertainty import margin, sharpe_influence, standard_error
from foldwise.overfit.parts import Undefined
from foldwise.results import Result
from foldwise.robustness.records import Walk, on_tests, sharpes, trade

_FEWEST_BARS = 30
_SAME = 1e-9


class Difference(Result):
    """Two annualised Sharpe ratios on the same bars."""

    first: float
    second: float
    value: float
    """``first`` less ``second``."""
    low: float
    high: float
    """A 95% interval for it, which allows for their correlation, fat tails and autocorrelation."""

    def read(self, *, higher: str, lower: str, unclear: str) -> str:
        """The sentence for where the interval lies."""
        return higher if self.low > 0 else lower if self.high < 0 else unclear


class AnchoredVsRolling(Result):
    """The same test windows, picked on all the past and on the recent past."""

    difference: Difference
    """Anchored first, rolling second."""
    reading: str
    switching_costs: bool
    """Whether both records pay for changing configuration. Otherwise neither does."""


class Reoptimisation(Result):
    """Picking again in every fold (``first`` in each difference), against not doing so."""

    against_first_pick: Difference | None
    against_whole_grid: Difference | None
    """Every configuration with equal weight, each paying its own costs."""
    reading: str
    switching_costs: bool
    """Whether the picks pay for changing configuration. The alternatives never change."""
    undefined: Mapping[str, str]


def difference(first: Floats, second: Floats, periods_per_year: float) -> Difference:
    """The paired difference of two records' Sharpe ratios, by the delta method.

    Source: Ledoit and Wolf (2008), with the standard error of ``engine.uncertainty``.
    """
    if len(first) < _FEWEST_BARS:
        raise Undefined(f"a comparison needs at least {_FEWEST_BARS} test bars")
    ahead, behind = sharpes([first, second], periods_per_year).tolist()
    if np.isnan(ahead - behind):
        raise Undefined("one of the out-of-sample records never varies")
    influence = sharpe_influence(first) - sharpe_influence(second)
    value = half_width = 0.0
    if np.abs(influence).max() > _SAME:
        value = ahead - behind
        half_width = margin(standard_error(influence), len(first)) * periods_per_year**0.5
    return Difference(
        first=ahead, second=behind, value=value, low=value - half_width, high=value + half_width
    )


def anchored_and_rolling_folds(scheme: WalkForward, timeline: Timeline) -> list[Sequence[Fold]]:
    """The folds of both kinds of walk-forward with this scheme's options."""
    options = {field.name: getattr(scheme, field.name) for field in dataclasses.fields(WalkForward)}
    return [kind(**options).folds(timeline) for kind in (Anchored, Rolling)]


def anchored_vs_rolling(trials: Trials, walks: Sequence[Walk]) -> AnchoredVsRolling:
    """Compare the walks of :func:`anchored_and_rolling_folds`."""
    anchored, rolling = trade(trials, walks)
    gap = difference(anchored, rolling, trials.periods_per_year)
    reading = gap.read(
        higher="Anchored did better by more than noise: a long history helps. Prefer anchored.",
        lower="Rolling did better by more than noise: old data drags on the picks. Prefer rolling.",
        unclear="Anchored and rolling differ by no more than noise, so this favours neither.",
    )
    return AnchoredVsRolling(
        difference=gap, reading=reading, switching_costs=trials.book is not None
    )


def reoptimisation(trials: Trials, walk: Walk, record: Floats, grid_mean: Floats) -> Reoptimisation:
    """Compare ``record``, which ``walk`` traded, with its first pick and with the whole grid."""
    (kept,) = trade(trials, [Walk(walk.folds, np.full_like(walk.picks, walk.picks[0]))])
    rivals = {
        "against_first_pick": ("keeping the first pick", kept),
        "against_whole_grid": ("holding the whole grid equally", on_tests(grid_mean, walk.folds)),
    }
    gaps: dict[str, Difference | None] = dict.fromkeys(rivals)
    undefined, sentences = {}, []
    for field, (name, rival) in rivals.items():
        try:
            gap = gaps[field] = difference(record, rival, trials.periods_per_year)
        except Undefined as reason:
            undefined[field] = str(reason)
            continue
        verb = gap.read(higher="beat", lower="did worse than", unclear="was within noise of")
        sentences.append(f"{verb} {name}")
    if not sentences:
        raise Undefined(undefined["against_first_pick"])
    return Reoptimisation(
        **gaps,
        reading=f"Re-optimising {', and '.join(sentences)}.",
        switching_costs=trials.book is not None,
        undefined=undefined,
    )
