"""What ``validate`` gives."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import field, replace
from typing import Any

from foldwise.arrays import Floats
from foldwise.data.trials import Trials
from foldwise.engine.performance import Performance
from foldwise.engine.record import CrossValidation
from foldwise.forecasting import EdgeTest, Forecast
from foldwise.forecasting.verdict import Verdict
from foldwise.leakage import Audit
from foldwise.ledger import Looks
from foldwise.overfit import LuckTests
from foldwise.results import INTERNAL, Result, versioned
from foldwise.robustness import Robustness
from foldwise.validation.provenance import Provenance


class Validation(Result):
    """A verdict, the configuration to deploy, and the evidence behind them."""

    verdict: Verdict
    reasons: tuple[str, ...]
    """In plain words. The first is the verdict's own sentence, which says what it covers."""
    deploy: Hashable
    """The column label of the forecast's pick."""
    params: Mapping[str, Any]
    alpha: float | None
    """The pick's mean annual return beyond its ``beta`` times the benchmark's."""
    beta: float | None
    more_years: float | None
    """Roughly how much more history would settle an inconclusive verdict."""
    forecast: Forecast
    edge_test: EdgeTest
    cross_validation: CrossValidation
    """The classic walk-forward pick and its stitched out-of-sample record."""
    performance: Performance
    """Of that record."""
    cpcv: CrossValidation | None
    luck: LuckTests
    """The bootstrap tests are against the benchmark where one was given, and otherwise cash."""
    robustness: Robustness
    audit: Audit | None
    ledger: Looks | None
    trials: Trials
    provenance: Provenance
    notes: tuple[str, ...]
    """What was read, assumed or sampled, and what deserves a second look."""
    undefined: Mapping[str, str]
    benchmark: Floats | None = field(metadata=INTERNAL)
    """The benchmark's return on each bar of ``trials``, over the risk-free rate as they are."""

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain data, under a ``schema_version``."""
        return versioned(super().to_dict())

    def run_as(self, command: str, source: str | None = None) -> "Validation":
        """The same result, with the command that reproduces it and the file that it reads."""
        return replace(self, provenance=replace(self.provenance, command=command, source=source))

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one file that works offline."""
        from foldwise.report import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        from foldwise.report.summary import summary_text

        return summary_text(self)

    def _repr_html_(self) -> str:
        from foldwise.report import notebook_view

        return notebook_view(self)
