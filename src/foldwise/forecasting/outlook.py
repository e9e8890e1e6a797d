"""The forecast: what Sharpe ratio to expect from each configuration, and which to deploy."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import DEFAULT_SEED, Floats, Ints, Seed, generator
from foldwise.data.tables import as_trials
from foldwise.data.trials import Trials
from foldwise.engine.lengths import Window, bars_in
from foldwise.engine.timeline import Timeline
from foldwise.errors import InputError
from foldwise.forecasting.extension import extended
from foldwise.forecasting.history import History, sampled
from foldwise.forecasting.mixture import Mixture
from foldwise.forecasting.model import Model
from foldwise.forecasting.screen import Screen, screen
from foldwise.results import INTERNAL, Result, nullable

COVER = 0.9
_TIED = 1e-9
_STATISTICS = ("mean", "low", "high", "p_loss", "realised_low", "realised_high")


class Forecast(Result):
    """Annualised Sharpe ratios over the horizon. The single numbers are those of the best."""

    best: Hashable
    """The label of the column with the highest expected Sharpe ratio."""
    params: dict[str, Any]
    observed: float
    """Its Sharpe ratio over the history, which selection has inflated."""
    mean: float
    low: float
    high: float
    """``low`` to ``high`` is the 90% interval for the true Sharpe ratio."""
    p_loss: float
    """The chance that the true Sharpe ratio is negative."""
    realised_low: float
    realised_high: float
    """The wider 90% range of the Sharpe ratio that the horizon's returns will show."""
    evidence: dict[str, float]
    """The chances of ``no_edge``, a ``stable`` optimum and a ``moving`` or fading one."""
    window: str
    """``"rolling"`` if a moving optimum is likelier than a stable one, else ``"anchored"``."""
    horizon_years: float
    periods_per_year: float
    table: pd.DataFrame
    """``observed`` and the six numbers after it, for every column. Missing if flat or cash-like."""
    notes: tuple[str, ...]
    column: int = field(metadata=INTERNAL)
    """The position of ``best``."""


def forecast(
    trials: Any,
    *,
    horizon: Window = "1y",
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> Forecast:
    """Forecast every configuration's Sharpe ratio over the coming ``horizon``, and pick the best.

    The true Sharpe ratio is an unknown surface over configurations and time. Models of it (no edge,
    one peak that may move, a random surface) are averaged by their marginal likelihood, allowing
    for noise that columns share and that persists. ``rng`` matters only beyond 1,000 distinct
    columns, where the models see a sample.

    >>> noise = np.random.default_rng(1).normal(0, 0.01, (1000, 9))
    >>> edges = np.array([0, 0, 1, 2, 3, 2, 1, 0, 0]) * 0.01 / 252**0.5
    >>> found = forecast(noise + edges, periods_per_year=252)
    >>> found.best, found.p_loss < 0.01
    (4, True)
    """
    return Fit.of(as_trials(trials, periods_per_year=periods_per_year), horizon, rng).forecast()


@dataclass(frozen=True, eq=False)
class Fit:
    """A table's screen and its models, which the forecast and the test of an edge share."""

    trials: Trials
    market: Floats | None
    screened: Screen
    sample: Ints
    """The columns that the models see."""
    horizon: float

    @classmethod
    def of(cls, trials: Trials, horizon: Window, rng: Seed, market: Floats | None = None) -> "Fit":
        """Screen ``trials``, net of their beta to ``market`` if that is given."""
        bars = bars_in(Timeline(trials.index, trials.periods_per_year), horizon, "horizon")
        screened = screen(trials, market)
        sample = sampled(screened.distinct, generator(rng))
        return cls(trials, market, screened, sample, bars / trials.periods_per_year)

    @cached_property
    def model(self) -> Model:
        return Model(History.of(self.trials, self.sample, self.market), self.horizon)

    @cached_property
    def others(self) -> Ints:
        """The distinct columns that the models do not see."""
        return np.setdiff1d(self.screened.distinct, self.sample, assume_unique=True)

    def means(self) -> Floats:
        """Each column's expected Sharpe ratio. NaN if it is flat or cash-like."""
        return self._by_column([mixture.mean[None] for mixture, _ in self._parts()])[0]

    def forecast(self) -> Forecast:
        trials, grid = self.trials, self.trials.grid
        if not len(self.sample):
            raise InputError(
                f"There is no strategy here to forecast. {' '.join(self.screened.notes(grid))} "
                "Give returns of a configuration that trades."
            )
        numbers = self._by_column([self._statistics(*part) for part in self._parts()])
        columns = {"observed": self.screened.sharpe, **dict(zip(_STATISTICS, numbers, strict=True))}
        tied = np.flatnonzero(columns["mean"] >= np.nanmax(columns["mean"]) - _TIED)
        best = int(tied[0] if len(tied) == 1 else tied[grid.precedence[tied].argmin()])
        evidence = self.model.regimes()
        table = {name: nullable(values) for name, values in columns.items()}
        return Forecast(
            best=grid.label(best),
            params=grid.params(best),
            **{name: float(values[best]) for name, values in columns.items()},
            evidence=evidence,
            window="rolling" if evidence["moving"] > evidence["stable"] else "anchored",
            horizon_years=self.horizon,
            periods_per_year=trials.periods_per_year,
            table=pd.DataFrame(table, index=grid.labels),
            notes=(*trials.notes, *self.screened.notes(grid), *self._sampling_notes()),
            column=best,
        )

    def _parts(self) -> list[tuple[Mixture, Floats]]:
        """The forecasts for the sample and for the others, each with its noise over one year."""
        if not len(self.sample):
            return []
        inflation = self.model.history.inflation
        parts = [(self.model.posterior, inflation)]
        if len(self.others):
            rest = extended(self.model, self.trials.grid, self.screened, self.sample, self.others)
            parts.append((rest, inflation.mean()))
        return parts

    def _statistics(self, mixture: Mixture, inflation: Floats) -> Floats:
        mean = mixture.mean
        # The variance of a measured Sharpe ratio (Lo, 2002).
        noise = (inflation + mean**2 / (2 * self.trials.periods_per_year)) / self.horizon
        (low, high), (least, most) = mixture.interval(COVER), mixture.interval(COVER, noise)
        # Noise can pull in the quantile of a mixture whose models are far apart.
        realised = np.minimum(least, low), np.maximum(most, high)
        return np.array([mean, low, high, mixture.below(0), *realised])

    def _by_column(self, parts: list[Floats]) -> Floats:
        """Rows over the sample and the others, as rows over all columns. Copies share numbers."""
        original = self.screened.original
        table = np.full((len(parts[0]) if parts else 1, len(original) + 1), np.nan)
        for columns, part in zip((self.sample, self.others), parts, strict=False):
            table[:, columns] = part
        return table[:, original]

    def _sampling_notes(self) -> list[str]:
        if not len(self.others):
            return []
        return [
            f"The forecast's models saw a random sample of {len(self.sample):,} of the "
            f"{len(self.screened.distinct):,} distinct configurations. The others' forecasts come "
            "from their own records and their sampled neighbours."
        ]
