"""The statistical verdict in one call: is the best configuration worth trading?"""

from collections.abc import Hashable
from typing import Any

import numpy as np

from foldwise.arrays import DEFAULT_SEED, Seed
from foldwise.data.tables import as_trials
from foldwise.engine.benchmark import market_of
from foldwise.engine.lengths import Window
from foldwise.forecasting.edge import EdgeTest, tested
from foldwise.forecasting.outlook import Fit, Forecast
from foldwise.forecasting.verdict import Case, Exposure, Verdict
from foldwise.overfit.resampling import REPS
from foldwise.results import Result, Statistics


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
    n_trials: int | None = None,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> Judgement:
    """Forecast, test for an edge, and give a verdict on the forecast's pick.

    It passes if the edge test rejects at 5%, allowing for ``n_trials``, the pick's chance of
    loss is 20% or less, and its alpha is positive. It fails if that chance is 80% or more. Swept
    trials have buy-and-hold as their ``benchmark`` unless another is given.

    >>> noise = np.random.default_rng(1).normal(0, 0.01, (1000, 9))
    >>> [judge(noise + mean, periods_per_year=252).verdict for mean in (0.001, 0, -0.001)]
    ['pass', 'inconclusive', 'fail']
    """
    table = as_trials(trials, periods_per_year=periods_per_year)
    market, fit = market_of(table, benchmark), Fit.of(table, horizon, rng)
    forecast = fit.forecast()
    hedged = fit if market is None else Fit.of(table, horizon, rng, market)
    test = tested(hedged, n_trials, REPS, rng)
    pick, exposure = forecast.column, None
    if market is not None:
        exposure = Exposure.of(table.column(pick), market, table.periods_per_year)
    case = Case(
        forecast=forecast,
        test=test,
        name=table.grid.describe(pick),
        years=table.n_bars / table.periods_per_year,
        inflation=float(np.median(fit.model.history.inflation)),
        edge=lambda: float(hedged.means()[pick]),
        exposure=exposure,
    )
    found = Statistics()
    for name in ("alpha", "beta"):
        found.add(name, getattr(case.exposure, name, None), "there is no benchmark")
    waiting = case.verdict == "inconclusive"
    found.add(
        "more_years",
        case.more_years if waiting else None,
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
