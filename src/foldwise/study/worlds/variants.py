"""Worlds that each drop one of the paper's assumptions."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.data.grid import Grid
from foldwise.study.worlds.base import BARS_A_YEAR, History
from foldwise.study.worlds.bump import Bump, Constants, Surface, bump, centre_path, even_points
from foldwise.study.worlds.noise import autoregressive, factor_noise, turbulence


@dataclass(frozen=True, kw_only=True)
class Neighbours(Bump):
    """Noise whose correlation is ``exp(-distance / noise_length)``, in place of one factor."""

    def noise(
        self, rng: np.random.Generator, n_bars: int, n_columns: int, constants: Constants
    ) -> Floats:
        del constants["factor_share"]
        length = constants["noise_length"] = rng.uniform(0.3, 1.5)
        one_step = math.exp(-1 / (n_columns - 1) / length)
        by_column = autoregressive(factor_noise(rng, n_columns, n_bars, 0.0), one_step)
        return np.ascontiguousarray(by_column.T)


@dataclass(frozen=True, kw_only=True)
class FatTails(Neighbours):
    """Neighbours' noise, with Student-t(5) shocks and clustered volatility."""

    def noise(
        self, rng: np.random.Generator, n_bars: int, n_columns: int, constants: Constants
    ) -> Floats:
        return super().noise(rng, n_bars, n_columns, constants) * turbulence(rng, n_bars)[:, None]


@dataclass(frozen=True, kw_only=True)
class Autocorrelated(Bump):
    """The paper's noise as an AR(1) series, with a coefficient from 0.1 to 0.4."""

    def noise(
        self, rng: np.random.Generator, n_bars: int, n_columns: int, constants: Constants
    ) -> Floats:
        correlation = constants["autocorrelation"] = rng.uniform(0.1, 0.4)
        return autoregressive(super().noise(rng, n_bars, n_columns, constants), correlation)


@dataclass(frozen=True, kw_only=True)
class Fading(Bump):
    """A bump whose height halves every 0.4 to 1.2 lengths of the history."""

    def surface(
        self, rng: np.random.Generator, regime: str, n_bars: int, constants: Constants
    ) -> Surface:
        half_life = constants["half_life"] = rng.uniform(0.4, 1.2) * n_bars
        levels, state = super().surface(rng, regime, n_bars, constants)
        bars, floor = np.arange(len(state)), constants["floor"]
        return Surface(floor + (levels[state] - floor) * 0.5 ** (bars / half_life)[:, None], bars)


@dataclass(frozen=True, kw_only=True)
class Peaks(Bump):
    """Two parameters. The main peak moves along the first, and two lower ones stay put."""

    width: tuple[float, float] = (0.10, 0.25)

    def grid(self, constants: Constants) -> Grid:
        side = math.isqrt(int(constants["grid_size"])) + 2
        constants["grid_size"] = side**2
        return _square(side)

    def surface(
        self, rng: np.random.Generator, regime: str, n_bars: int, constants: Constants
    ) -> Surface:
        points = even_points(math.isqrt(int(constants["grid_size"])))

        def peak(across: Floats, up: float) -> Floats:
            first = bump(points, across, constants["width"])
            second = bump(points, np.array([up]), constants["width"])
            return (first[:, :, None] * second).reshape(len(across), -1)

        centres, state = centre_path(regime, n_bars, constants)
        constants["peak_b"] = rng.uniform(0.25, 0.75)
        heights = peak(centres, constants["peak_b"])
        for name in ("second", "third"):
            a, b, height = rng.uniform(), rng.uniform(), rng.uniform(0.4, 0.9)
            constants.update({f"{name}_a": a, f"{name}_b": b, f"{name}_height": height})
            heights = np.maximum(heights, height * peak(np.array([a]), b))
        return Surface(constants["floor"] + constants["amplitude"] * heights, state)


@dataclass(frozen=True, kw_only=True)
class Overlapping(Bump):
    """Each row is a trade's return over 21 bars, so it shares 20 of them with the next row.

    A year holds 12 such returns end to end, and that is what annualises their Sharpe ratio.
    """

    label_horizon: int = 20

    def draw(self, rng: np.random.Generator, regime: str, n_bars: int) -> History:
        span = self.label_horizon + 1
        daily = super().draw(rng, regime, n_bars + self.label_horizon)
        totals = np.cumsum(daily.returns, axis=0)
        labels = totals[span - 1 :].copy()
        labels[1:] -= totals[:-span]
        return replace(daily, returns=labels, periods_per_year=BARS_A_YEAR / span)


@cache
def _square(side: int) -> Grid:
    return Grid(pd.MultiIndex.from_product([even_points(side)] * 2, names=["a", "b"]))
