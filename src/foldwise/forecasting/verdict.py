"""From the forecast and the edge test to a verdict, with its reasons in plain words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri

from foldwise.arrays import Floats
from foldwise.engine.benchmark import betas
from foldwise.forecasting.edge import EdgeTest
from foldwise.forecasting.outlook import Forecast
from foldwise.forecasting.screen import net_of_beta
from foldwise.wording import chance, counted

SIGNIFICANCE = 0.05
MOST_LOSS_CHANCE = 0.2
FAILING_LOSS_CHANCE = 0.8
_LONGEST_WAIT = 100.0

Verdict = Literal["pass", "inconclusive", "fail"]


@dataclass(frozen=True)
class Exposure:
    """How much of a series is the market, and what it earns in a year beyond that."""

    alpha: float
    beta: float

    @classmethod
    def of(cls, returns: Floats, market: Floats, periods_per_year: float) -> "Exposure":
        alpha = float(net_of_beta(returns[:, None], market).mean()) * periods_per_year
        return cls(alpha, float(betas(returns, market)))


@dataclass(frozen=True)
class Case:
    """The facts that a verdict rests on."""

    forecast: Forecast
    test: EdgeTest
    name: str
    """Of the pick."""
    years: float
    inflation: float
    """The variance of a Sharpe ratio measured over one year."""
    edge: Callable[[], float]
    """Works out the pick's expected Sharpe ratio as the edge test sees it, net of any beta."""
    exposure: Exposure | None

    @property
    def verdict(self) -> Verdict:
        if self.forecast.p_loss >= FAILING_LOSS_CHANCE:
            return "fail"
        has_alpha = self.exposure is None or self.exposure.alpha > 0
        safe = self.forecast.p_loss <= MOST_LOSS_CHANCE
        return "pass" if self.test.pvalue <= SIGNIFICANCE and safe and has_alpha else "inconclusive"

    @cached_property
    def more_years(self) -> float | None:
        """The years until the evidence crosses its thresholds, if the forecast comes true."""
        sharpe, loss = self.forecast.mean, self.forecast.p_loss
        if self.exposure is not None and self.exposure.alpha <= 0 < sharpe:
            return None
        if sharpe <= 0:
            wait = self._wait(1 - loss, 1 - FAILING_LOSS_CHANCE, -sharpe)
        else:
            wait = max(
                self._wait(loss, MOST_LOSS_CHANCE, sharpe),
                self._wait(self.test.pvalue, SIGNIFICANCE, self.edge()),
            )
        return wait if 0 < wait <= _LONGEST_WAIT else None

    def _wait(self, odds: float, target: float, sharpe: float) -> float:
        """Solve ``(z * sqrt(years) + drift * wait) / sqrt(years + wait) = needed`` for the wait."""
        if odds <= target:
            return 0.0
        if not sharpe > 0:
            return np.inf
        now, needed = -ndtri(min(odds, 0.9)), -ndtri(target)
        drift = sharpe / np.sqrt(self.inflation)
        behind = drift * self.years - now * np.sqrt(self.years)
        root = (needed + np.sqrt(needed**2 + 4 * drift * behind)) / (2 * drift)
        return float(root**2 - self.years)

    def reasons(self) -> list[str]:
        """In plain words. Those that decide the verdict come first."""
        findings = [self._luck(), self._outlook()]
        risky = self.forecast.p_loss > MOST_LOSS_CHANCE
        if self.verdict == "fail" or (risky and self.test.pvalue <= SIGNIFICANCE):
            findings.reverse()
        if self.exposure is not None:
            bars_a_pass = self.exposure.alpha <= 0 and self.verdict != "fail"
            findings.insert(0 if bars_a_pass else len(findings), _market(self.exposure))
        if self.verdict == "inconclusive":
            findings.append(self._patience())
        return findings

    def _luck(self) -> str:
        test = self.test
        tried = f"allowing for all {test.n_trials:,} configurations tried, "
        edge = "an edge beyond market exposure" if test.net_of_beta else "an edge"
        odds = tried if test.n_trials > 1 else ""
        odds += f"luck alone would look this good {chance(test.pvalue)} of the time"
        if test.pvalue <= SIGNIFICANCE:
            return f"There is evidence of {edge}: {odds}."
        finding = (
            f"There is too little evidence of {edge}: {odds}, and a "
            f"pass needs {SIGNIFICANCE:.0%} or less."
        )
        if test.table_pvalue <= SIGNIFICANCE:
            finding += (
                f" Without the trials outside this table it would be {chance(test.table_pvalue)}."
            )
        return finding

    def _outlook(self) -> str:
        found = self.forecast
        finding = (
            f"The pick ({self.name}) showed a Sharpe ratio of {found.observed:.2f}. Expect "
            f"{found.mean:.2f} from here (90% interval {found.low:.2f} to {found.high:.2f}). The "
            f"chance that it truly loses money is {chance(found.p_loss)}"
        )
        if found.p_loss >= FAILING_LOSS_CHANCE:
            rest = ", and no other configuration is expected to do better"
            return f"{finding}{rest if len(found.table) > 1 else ''}."
        if found.p_loss > MOST_LOSS_CHANCE:
            return f"{finding}, and a pass needs {MOST_LOSS_CHANCE:.0%} or less."
        return f"{finding}."

    def _patience(self) -> str:
        years = self.more_years
        if years is None:
            return "Any edge looks too small for a realistic amount of further history to settle."
        months = int(np.ceil(12 * years))
        wait = counted(round(years), "more year") if months > 18 else counted(months, "more month")
        return f"If the forecast is right, roughly {wait} of history would settle it."


def _market(exposure: Exposure) -> str:
    finding = (
        f"Against the benchmark the pick has a beta of {exposure.beta:.2f} and an alpha of "
        f"{exposure.alpha:.1%} a year"
    )
    if exposure.alpha > 0:
        return f"{finding}."
    return f"{finding}: holding that much of the benchmark did at least as well, so it cannot pass."
