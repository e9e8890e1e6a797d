"""A validation, with what several sections work out from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.engine.performance import rate_per_bar
from foldwise.engine.record import CrossValidation
from foldwise.report.charts import TimeAxis, clipped, floats
from foldwise.validation.assessment import GIVEN_BENCHMARK
from foldwise.validation.result import Validation


@dataclass(frozen=True, eq=False)
class Subject:
    result: Validation

    @property
    def record(self) -> CrossValidation:
        return self.result.cross_validation

    @property
    def leaks(self) -> bool:
        return self.result.audit is not None and self.result.audit.leaks

    @property
    def single(self) -> bool:
        """Whether there was nothing to choose between."""
        return self.result.trials.n_configurations == 1

    @property
    def benchmark_name(self) -> str:
        given = self.result.provenance.benchmark == GIVEN_BENCHMARK
        return "Benchmark" if given else "Buy-and-hold"

    @cached_property
    def time_axis(self) -> TimeAxis:
        return TimeAxis.of(self.record.plan.timeline)

    @cached_property
    def tested(self) -> Ints:
        """The bars of the out-of-sample record."""
        return np.flatnonzero(self.record.plan.paths[0] >= 0)

    @cached_property
    def cash(self) -> float:
        """The risk-free return of a bar, which the trials, record and benchmark are net of."""
        return rate_per_bar(self.result.provenance.risk_free, self.record.periods_per_year)

    @cached_property
    def account(self) -> Floats:
        """What an account that followed the walk-forward earned on each tested bar."""
        return self.record.oos.to_numpy() + self.cash

    @property
    def picks(self) -> Ints:
        """The column that each fold picked."""
        return np.array([holding.lead for holding in self.record.picks.holdings[:-1]])

    @cached_property
    def ranked(self) -> Ints:
        """The columns that have a forecast, best first."""
        forecast = self.result.forecast
        means = floats(forecast.table["mean"])
        order = np.argsort(-means, kind="stable")[: np.count_nonzero(~np.isnan(means))]
        return np.append(forecast.holding.lead, order[order != forecast.holding.lead])

    @cached_property
    def best(self) -> int:
        """The column with the highest Sharpe ratio over the whole history."""
        return int(np.nanargmax(floats(self.result.forecast.table["observed"])))

    def unseen(self, notes: Iterable[str]) -> list[str]:
        """The notes of a part, less those that the validation's own notes give."""
        return [note for note in notes if note not in self.result.notes]

    def describe(self, column: int) -> str:
        """A configuration's name."""
        return clipped(self.result.trials.grid.describe(column))
