"""Every robustness check at once, from one pass over the table."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from foldwise.arrays import DEFAULT_SEED, Floats, Seed, generator
from foldwise.data.tables import as_trials
from foldwise.data.trials import Trials
from foldwise.engine import crossval
from foldwise.engine.bars import Fold
from foldwise.engine.benchmark import market_of
from foldwise.engine.record import CrossValidation
from foldwise.engine.rules import Rule
from foldwise.engine.schemes import Rolling, WalkForward
from foldwise.errors import InputError, shown
from foldwise.overfit.parts import Undefined, gather
from foldwise.results import Result
from foldwise.robustness import comparisons, sensitivity
from foldwise.robustness.advice import design_advice
from foldwise.robustness.checklist import Checklist, checklist
from foldwise.robustness.matrix import Layout, WindowMatrix, score_matrix
from foldwise.robustness.reading import read
from foldwise.robustness.records import Walk
from foldwise.selection import RULES, Select, as_rule


class Robustness(Result):
    """Each check, or None with the reason in ``undefined``."""

    anchored_vs_rolling: comparisons.AnchoredVsRolling | None
    window_matrix: WindowMatrix | None
    edge_shifts: sensitivity.EdgeShifts | None
    staleness: sensitivity.Staleness | None
    reoptimisation: comparisons.Reoptimisation | None
    checklist: Checklist | None
    advice: tuple[str, ...]
    """Where the design breaks the sources' rules, and what to change."""
    notes: tuple[str, ...]
    undefined: Mapping[str, str]


def robustness_checks(
    trials: Any,
    cross_validation: CrossValidation | None = None,
    *,
    select: Select | None = None,
    benchmark: Any = None,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> Robustness:
    """How much ``cross_validation``, a result on ``trials``, owes to its choice of windows.

    By default that is the default scheme's result. ``select`` is the rule that made it, and is
    needed only where that was not a name. ``benchmark`` is the market's returns, whose drift the
    luck rates keep; swept trials know their own.
    """
    result = cross_validation
    if result is not None and not isinstance(result, CrossValidation):
        raise InputError(f"Give what cross_validate(trials, scheme) returns, not {shown(result)}.")
    table = as_trials(
        trials, periods_per_year=result.periods_per_year if result else periods_per_year
    )
    chosen = _rule_of(result, select)
    result = result or crossval.cross_validate(table, Rolling(), chosen)
    _refuse_another_table(table, result)
    checks = _Checks(table, result, chosen, market_of(table, benchmark), generator(rng))
    fields = gather(
        anchored_vs_rolling=checks.anchored_vs_rolling,
        window_matrix=lambda: score_matrix(table, checks.layout, checks.reading),
        edge_shifts=checks.edge_shifts,
        staleness=lambda: sensitivity.staleness(table, checks.own_walk()),
        reoptimisation=checks.reoptimisation,
        checklist=lambda: checklist(checks.forward_result(), checks.reading.no_edge),
    )
    advice = design_advice(result.plan.folds, table.periods_per_year) if checks.forward else ()
    return Robustness(**fields, advice=tuple(advice), notes=tuple(checks.notes()))


class _Checks:
    """Lays out every walk that the checks need, so that one reading picks for them all."""

    def __init__(
        self,
        trials: Trials,
        result: CrossValidation,
        rule: Rule,
        market: Floats | None,
        rng: np.random.Generator,
    ) -> None:
        self.trials, self.result, self.rule = trials, result, rule
        scheme, folds = result.scheme, result.plan.folds
        self.forward = _runs_forward(folds)
        gap = folds[0].test.start - folds[0].train.stop if self.forward else 0
        self.layout = Layout.default(trials.n_bars, gap)
        self.twins: list[Sequence[Fold]] = []
        self.shifted: dict[int, list[Fold]] = {}
        if isinstance(scheme, WalkForward) and trials.n_configurations > 1:
            self.twins = comparisons.anchored_and_rolling_folds(scheme, result.plan.timeline)
            self.shifted = sensitivity.shifted_folds(folds, scheme, rule)
        self.reading = read(
            trials,
            rule,
            by_rule=[*self.twins, *self.shifted.values()],
            by_sharpe=self.layout.cells,
            shortest_test=min(len(folds[0].test), *self.layout.tests),
            market=market,
            rng=rng,
        )

    def forward_result(self) -> CrossValidation:
        if not self.forward:
            raise Undefined(f"{type(self.result.scheme).__name__} does not walk forward")
        return self.result

    def own_walk(self) -> Walk:
        """The result's own folds and picks, for the checks that ask what picking is worth."""
        result = self.forward_result()
        if self.trials.n_configurations == 1:
            raise Undefined("there is only one configuration to pick")
        if len(result.plan.folds) == 1:
            raise Undefined("there is only one fold")
        assert result.picks.columns is not None
        return Walk(result.plan.folds, result.picks.columns[:-1])

    def anchored_vs_rolling(self) -> comparisons.AnchoredVsRolling:
        return comparisons.anchored_vs_rolling(self.trials, self._repicked(self.twins))

    def edge_shifts(self) -> sensitivity.EdgeShifts:
        walks = self._repicked(list(self.shifted.values()))
        return sensitivity.edge_shifts(self.trials, dict(zip(self.shifted, walks, strict=True)))

    def reoptimisation(self) -> comparisons.Reoptimisation:
        walk, record = self.own_walk(), self.result.oos.to_numpy(copy=True)
        return comparisons.reoptimisation(self.trials, walk, record, self.reading.grid_mean)

    def notes(self) -> Iterator[str]:
        yield from self.reading.notes
        if type(self.rule) is not Rule:
            yield "The window matrix and the luck rates pick by Sharpe ratio, whatever the rule."
        if self.trials.book is not None:
            yield "The window matrix, edge shifts and staleness leave out the costs of switching."
        if not self.reading.no_edge.keeps_drift:
            yield (
                "The market's returns are unknown, so the luck rates count profit from its drift "
                "as an edge. For a strategy that is mostly long, give a benchmark."
            )

    def _repicked(self, designs: Sequence[Sequence[Fold]]) -> list[Walk]:
        self.own_walk()
        if not designs:
            raise Undefined("it needs an anchored or a rolling scheme")
        if not self.reading.by_rule:
            raise Undefined("the rule cannot pick from a sample of the configurations")
        return [self.reading.walk(folds, self.reading.by_rule) for folds in designs]


def _rule_of(result: CrossValidation | None, select: Select | None) -> Rule:
    if select is None and result is not None and result.select not in RULES:
        raise InputError(f"The folds were picked by {result.select!r}. Pass it again as select=.")
    chosen = as_rule(select or (result.select if result else Rule()))
    if result is not None and chosen.name != result.select:
        raise InputError(
            f"The folds were picked by {result.select!r}, but select= is {chosen.name!r}. "
            "Use the same rule for both."
        )
    return chosen


def _refuse_another_table(trials: Trials, result: CrossValidation) -> None:
    columns = result.picks.columns
    if (
        columns is None
        or columns.max() >= trials.n_configurations
        or not result.plan.timeline.index.equals(trials.index)
        or repr(trials.grid.labels_of(columns[:-1])) != repr(list(result.picks.labels))
    ):
        raise InputError("This result is not of these trials. Run cross_validate on them first.")


def _runs_forward(folds: Sequence[Fold]) -> bool:
    in_turn = all(before.test.stop <= after.test.start for before, after in pairwise(folds))
    return in_turn and all(f.train.stop <= f.test.start and len(f.test.runs) == 1 for f in folds)
