"""The statistical verdict: is the best configuration worth trading?"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri

from foldwise.arrays import DEFAULT_SEED, Floats, Seed
from foldwise.data.tables import as_trials
from foldwise.engine.lengths import Window
from foldwise.engine.moments import Moments
from foldwise.forecasting.edge import REPS, EdgeTest, market_returns, tested
from foldwise.forecasting.outlook import Fit, Forecast
from foldwise.forecasting.screen import betas, net_of_beta
from foldwise.results import Result, Statistics

SIGNIFICANCE = 0.05
MOST_LOSS_CHANCE = 0.2
FAILING_LOSS_CHANCE = 0.8
_LONGEST_WAIT = 100.0

Verdict = Literal["pass", "inconclusive", "fail"]


class Judgement(Result):
    """What the returns alone say. Leaks are for the audit to find."""

    verdict: Verdict
    reasons: tuple[str, ...]
    pick: Hashable
    params: dict[str, Any]
    alpha: float | None
    """The pick's mean annual return beyond its beta times the benchmark's."""
    beta: float | None
    more_years: float | None
    """Roughly how much more history would settle an inconclusive verdict."""
    forecast: Forecast
    edge_test: EdgeTest
    notes: tuple[str, ...]
    """The notes of both parts, each once."""
    undefined: dict[str, str]


def judge(
    trials: Any,
    *,
    benchmark: Any = None,
    horizon: Window = "1y",
    total_trials: int | None = None,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> Judgement:
    """Forecast, test for an edge, and give a verdict on the forecast's pick.

    It passes if the edge test rejects at 5%, allowing for ``total_trials``, the pick's chance of
    loss is 20% or less, and its alpha is positive. It fails if that chance is 80% or more. Swept
    trials have buy-and-hold as their ``benchmark`` unless another is given.

    >>> noise = np.random.default_rng(1).normal(0, 0.01, (1000, 9))
    >>> [judge(noise + mean, periods_per_year=252).verdict for mean in (0.001, 0, -0.001)]
    ['pass', 'inconclusive', 'fail']
    """
    table = as_trials(trials, periods_per_year=periods_per_year)
    market = None
    if benchmark is not None:
        market = market_returns(benchmark, table)
    elif table.buy_and_hold is not None and not Moments.of(table.buy_and_hold).flat:
        market = table.buy_and_hold
    fit = Fit.of(table, horizon, rng)
    forecast = fit.forecast()
    # The test is of the past, so the horizon must not move it.
    same = market is None and fit.horizon == 1
    test = tested(fit if same else Fit.of(table, "1y", rng, market), total_trials, REPS, rng)
    case = _Case(
        forecast=forecast,
        test=test,
        name=table.grid.describe(forecast.column),
        years=table.n_bars / table.periods_per_year,
        inflation=float(np.median(fit.model.history.inflation)),
        exposure=None
        if market is None
        else _Exposure.of(table.column(forecast.column), market, table.periods_per_year),
    )
    found = Statistics()
    for name in ("alpha", "beta"):
        found.add(name, getattr(case.exposure, name, None), "there is no benchmark")
    waiting = case.verdict == "inconclusive"
    found.add(
        "more_years",
        case.more_years() if waiting else None,
        "no realistic amount would settle it" if waiting else "the verdict is settled",
    )
    cash = fit.screened.cash_note(table.grid)
    return Judgement(
        verdict=case.verdict,
        reasons=(*case.reasons(), *cash),
        pick=forecast.best,
        params=forecast.params,
        forecast=forecast,
        edge_test=test,
        notes=tuple(dict.fromkeys([*forecast.notes, *test.notes])),
        **found.fields(),
    )


@dataclass(frozen=True)
class _Exposure:
    alpha: float
    beta: float
    sharpe: float
    """Of the returns net of beta."""

    @classmethod
    def of(cls, returns: Floats, market: Floats, periods_per_year: float) -> "_Exposure":
        net = Moments.of(net_of_beta(returns[:, None], market)[:, 0])
        return cls(
            alpha=float(net.mean) * periods_per_year,
            beta=float(betas(returns, market)),
            sharpe=float(np.nan_to_num(net.sharpe) * np.sqrt(periods_per_year)),
        )


@dataclass(frozen=True)
class _Case:
    """The facts that a verdict rests on."""

    forecast: Forecast
    test: EdgeTest
    name: str
    years: float
    inflation: float
    exposure: _Exposure | None

    @property
    def verdict(self) -> Verdict:
        if self.forecast.p_loss >= FAILING_LOSS_CHANCE:
            return "fail"
        has_alpha = self.exposure is None or self.exposure.alpha > 0
        safe = self.forecast.p_loss <= MOST_LOSS_CHANCE
        return "pass" if self.test.pvalue <= SIGNIFICANCE and safe and has_alpha else "inconclusive"

    def more_years(self) -> float | None:
        """The years until the evidence crosses its thresholds, if the forecast comes true."""
        sharpe, loss = self.forecast.mean, self.forecast.p_loss
        if sharpe <= 0:
            wait = self._wait(1 - loss, 1 - FAILING_LOSS_CHANCE, -sharpe)
        else:
            edge = sharpe if self.exposure is None else min(sharpe, self.exposure.sharpe)
            wait = max(
                self._wait(loss, MOST_LOSS_CHANCE, sharpe),
                self._wait(self.test.pvalue, SIGNIFICANCE, edge),
            )
        return wait if 0 < wait <= _LONGEST_WAIT else None

    def _wait(self, chance: float, target: float, sharpe: float) -> float:
        """Solve ``(z * sqrt(years) + drift * wait) / sqrt(years + wait) = needed`` for the wait."""
        if sharpe <= 0:
            return np.inf
        if chance <= target:
            return 0.0
        now, needed = -ndtri(min(chance, 0.9)), -ndtri(target)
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
            findings.append(_market(self.exposure))
        if self.verdict == "inconclusive":
            findings.append(_patience(self.more_years()))
        return findings

    def _luck(self) -> str:
        test = self.test
        tried = "the one configuration"
        if test.total_trials > 1:
            tried = f"all {test.total_trials:,} configurations"
        edge = "an edge beyond market exposure" if test.net_of_beta else "an edge"
        odds = f"luck alone would look this good {_share(test.pvalue)} of the time"
        if test.pvalue <= SIGNIFICANCE:
            return f"There is evidence of {edge}: allowing for {tried} tried, {odds}."
        finding = (
            f"There is too little evidence of {edge}: allowing for {tried} tried, {odds}, and a "
            f"pass needs {SIGNIFICANCE:.0%} or less."
        )
        if test.table_pvalue <= SIGNIFICANCE:
            finding += (
                f" Without the trials outside this table it would be {_share(test.table_pvalue)}."
            )
        return finding

    def _outlook(self) -> str:
        found = self.forecast
        finding = (
            f"The pick ({self.name}) showed a Sharpe ratio of {found.observed:.2f}. Expect "
            f"{found.mean:.2f} from here (90% interval {found.low:.2f} to {found.high:.2f}). The "
            f"chance that it truly loses money is {_share(found.p_loss)}"
        )
        if found.p_loss >= FAILING_LOSS_CHANCE:
            return f"{finding}, and no other configuration is expected to do better."
        if found.p_loss > MOST_LOSS_CHANCE:
            return f"{finding}, and a pass needs {MOST_LOSS_CHANCE:.0%} or less."
        return f"{finding}."


def _market(exposure: _Exposure) -> str:
    finding = (
        f"Against the benchmark the pick has a beta of {exposure.beta:.2f} and an alpha of "
        f"{exposure.alpha:.1%} a year"
    )
    if exposure.alpha > 0:
        return f"{finding}."
    return f"{finding}: holding that much of the benchmark did at least as well, so it cannot pass."


def _patience(years: float | None) -> str:
    if years is None:
        return "Any edge looks too small for a realistic amount of further history to settle it."
    months = int(np.ceil(12 * years))
    wait = f"{years:.0f} more years" if months > 18 else f"{months} more month{'s' * (months > 1)}"
    return f"If the forecast is right, roughly {wait} of history would settle it."


def _share(chance: float) -> str:
    if chance < 0.001:
        return "under 0.1%"
    if chance > 0.99:
        return "over 99%"
    # A decimal near the thresholds keeps 5.4% from reading as a pass.
    return f"{chance:.1%}" if chance < 0.25 else f"{chance:.0%}"
