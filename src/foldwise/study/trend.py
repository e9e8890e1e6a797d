"""A real rule grid: moving-average crosses traded, with costs, on simulated prices."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.backtest import Broker, Configurations, Execution, Market, expand_grid
from foldwise.backtest.recipe import Table
from foldwise.data.grid import Grid
from foldwise.engine.moments import Moments
from foldwise.errors import check_choice
from foldwise.strategies import ma_cross
from foldwise.study.histories import BARS_A_YEAR, NULL, History, World, autoregressive, pick

PAIRS = {"fast": (2, 5, 10, 15, 20), "slow": (30, 50, 75, 100, 150, 200)}
VOLATILITY = 0.01
_WARM_UP = max(PAIRS["slow"])
_HALF_LIVES = {"brief": 21, "medium": 63, "lasting": 126, NULL: 1}
_STRENGTHS = (1.0, 1.5, 2.0)
_STRETCHES, _STRETCH_BARS = 40, 25_000
_TRUTH_SEED = 2_718


@dataclass(frozen=True, kw_only=True)
class TrendGrid(World):
    """30 long-short moving-average pairs on a price whose drift changes slowly.

    The drift is an AR(1) series with mean zero. A regime sets its half-life, and ``strength`` is
    its deviation as an annual Sharpe ratio. In the null there is no drift, so every pair loses its
    costs. The truth is a pair's Sharpe ratio over a million bars of the same market.
    """

    regimes: tuple[str, ...] = tuple(_HALF_LIVES)
    cost_bps: float = 5.0

    def draw(self, rng: np.random.Generator, regime: str, n_bars: int) -> History:
        half_life = _HALF_LIVES[check_choice("regime", regime, self.regimes)]
        strength = 0.0 if regime == NULL else pick(rng, _STRENGTHS)
        market = _market(market_returns(rng, half_life, strength, n_bars))
        returns = _earned(market, market, self.cost_bps)
        constants = {"half_life": half_life, "strength": strength, "cost_bps": self.cost_bps}
        forward = long_run_sharpe(half_life, strength, self.cost_bps)
        return History(np.ascontiguousarray(returns), forward, _grid(), constants)


def market_returns(
    rng: np.random.Generator, half_life: int, strength: float, n_bars: int
) -> Floats:
    """The market's returns on ``n_bars`` bars, after those that the slowest average needs."""
    drift = _drift_deviation(strength) * _unit_drift(rng, half_life, n_bars)
    return drift + VOLATILITY * rng.standard_normal(len(drift))


@cache
def long_run_sharpe(half_life: int, strength: float, cost_bps: float) -> Floats:
    """Each pair's annual Sharpe ratio in the long run, with a standard error of 0.015 or less.

    Positions follow the noisy price but are paid the drift alone. The noise that they would also
    earn has mean zero and a known variance, so leaving it out removes most of the sampling error.
    """
    rng, stretches = np.random.default_rng(_TRUTH_SEED), []
    drifts = np.array([_unit_drift(rng, half_life, _STRETCH_BARS) for _ in range(_STRETCHES)])
    for drift in drifts * (_drift_deviation(strength) / drifts.std()):
        noisy = _market(drift + VOLATILITY * rng.standard_normal(len(drift)))
        stretch = Moments.of(_earned(noisy, _market(drift), cost_bps))
        stretches.append((stretch.count, stretch.mean, stretch.squares))
    paid = Moments(*np.swapaxes(stretches, 0, 1)).pooled(axis=0)
    sharpe = paid.mean / np.hypot(paid.deviation, VOLATILITY) * np.sqrt(BARS_A_YEAR)
    sharpe.flags.writeable = False
    return sharpe


def _unit_drift(rng: np.random.Generator, half_life: int, n_bars: int) -> Floats:
    return autoregressive(rng.standard_normal(_WARM_UP + n_bars), 0.5 ** (1 / half_life))


def _drift_deviation(strength: float) -> float:
    return strength * VOLATILITY / np.sqrt(BARS_A_YEAR)


def _market(returns: Floats) -> Market:
    closes = np.cumprod(1 + returns, dtype=np.float64)
    return Market(pd.RangeIndex(len(closes)), pd.RangeIndex(1), closes[None])


def _earned(watched: Market, traded: Market, cost_bps: float) -> Floats:
    """The net returns, by bar and pair, of trading one market on the signals of another."""
    positions = ma_cross.prepare(watched)(_table())
    return Broker(traded, Execution(cost_bps=cost_bps), BARS_A_YEAR).earn(positions, _WARM_UP).T


@cache
def _configurations() -> Configurations:
    return expand_grid(ma_cross, PAIRS)


@cache
def _table() -> Table:
    return ma_cross.table(_configurations())


@cache
def _grid() -> Grid:
    return Grid(_configurations().labels)
