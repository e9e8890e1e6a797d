"""A validation, with what several sections work out from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.engine.performance import rate_per_bar
from foldwise.engine.record import CrossValidation
from foldwise.report.charts import clipped
from foldwise.report.clock import Clock
from foldwise.validation.result import GIVEN_BENCHMARK, Validation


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
    def clock(self) -> Clock:
        return Clock.of(self.record.plan.timeline)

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

    def describe(self, column: int) -> str:
        """A configuration's name."""
        return clipped(self.result.trials.grid.describe(column))
