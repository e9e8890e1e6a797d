"""Worlds in which the truth is known, by name.

The paper's is a bump of Sharpe ratio over one parameter, which stays, drifts or jumps. The others
in ``WORLDS`` each drop one of its assumptions, and those in ``STRESS`` trouble the verdict.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from string import ascii_lowercase
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.compiled import kernel
from foldwise.data.grid import Grid
from foldwise.errors import check_choice
from foldwise.study.histories import (
    BARS_A_YEAR,
    NULL,
    History,
    WindowShares,
    World,
    autoregressive,
    between,
    draw_holdout,
    draw_walk,
    factor_noise,
    pick,
    turbulence,
)
from foldwise.study.trend import TrendGrid

HORIZON = BARS_A_YEAR
"""The bars after the history over which the truth is averaged."""
VOLATILITY = 2.0**-7
"""Of one bar: about 12% a year. A power of two rescales the paper's unit returns exactly."""
_HIGHEST_SHARPE = 4.0

Constants = dict[str, float]

_DAYS_A_WEEK = 5


class Surface(NamedTuple):
    """True annualised Sharpe ratios through history and horizon, stored once for each change."""

    levels: Floats
    """A row for each state of the world, in order of time, and a column per configuration."""
    state: Ints
    """The row of ``levels`` that holds on each bar."""

    @property
    def forward(self) -> Floats:
        """The mean over the horizon, in which the state either holds or changes on every bar."""
        coming = self.levels[self.state[-HORIZON] : self.state[-1] + 1]
        return coming[0] if len(coming) == 1 else coming.mean(axis=0)


@dataclass(frozen=True, kw_only=True)
class Bump(World):
    """``floor + amplitude * exp(-(theta - centre)^2 / (2 width^2))``, under one-factor noise.

    ``amplitude`` and ``width`` are the ranges that those constants are drawn from. A subclass
    changes the noise or the surface, and adds what it samples to ``constants``.
    """

    amplitude: tuple[float, float] = (0.4, 2.0)
    width: tuple[float, float] = (0.10, 0.35)

    def draw(self, rng: np.random.Generator, regime: str, n_bars: int) -> History:
        constants, design = self._constants(rng, check_choice("regime", regime, self.regimes))
        grid = self.grid(constants)
        surface = self.surface(rng, regime, n_bars, constants)
        returns = _add_edge(self.noise(rng, n_bars, len(grid), constants), *surface)
        return History(returns, surface.forward, grid, constants, design=design)

    def grid(self, constants: Constants) -> Grid:
        """The configurations."""
        return _line(int(constants["grid_size"]))

    def surface(
        self, rng: np.random.Generator, regime: str, n_bars: int, constants: Constants
    ) -> Surface:
        """The truth on each bar of the history and the horizon."""
        centres, state = centre_path(regime, n_bars, constants)
        levels = bump(even_points(int(constants["grid_size"])), centres, constants["width"])
        levels *= constants["amplitude"]
        levels += constants["floor"]
        if constants["floor"] + constants["amplitude"] > _HIGHEST_SHARPE:
            np.minimum(levels, _HIGHEST_SHARPE, out=levels)
        return Surface(levels, state)

    def noise(
        self, rng: np.random.Generator, n_bars: int, n_columns: int, constants: Constants
    ) -> Floats:
        """A new array of noise with unit variance."""
        return factor_noise(rng, n_bars, n_columns, constants["factor_share"])

    def _constants(self, rng: np.random.Generator, regime: str) -> tuple[Constants, WindowShares]:
        """The paper's numbers depend on the order of these draws."""
        centre = last_centre = between(rng, 0.25, 0.75)
        amplitude = 0.0 if regime == NULL else between(rng, *self.amplitude)
        floor = between(rng, -0.10, 0.0) if regime == NULL else between(rng, -0.2, 0.2)
        if regime in ("drift", "break"):
            shift = between(rng, 0.2, 0.5) * pick(rng, (-1, 1))
            last_centre = min(max(centre + shift, 0.05), 0.95)
        walk = draw_walk(rng)
        constants = {
            "amplitude": amplitude,
            "floor": floor,
            "first_centre": centre,
            "last_centre": last_centre,
            "grid_size": pick(rng, (25, 31, 41)),
            "width": between(rng, *self.width),
            "break_share": between(rng, 0.3, 0.9),
            "factor_share": between(rng, 0.05, 0.5),
        }
        return constants, WindowShares(*walk, draw_holdout(rng))


def centre_path(regime: str, n_bars: int, constants: Constants) -> tuple[Floats, Ints]:
    """The places that the optimum takes, and which of them holds on each bar."""
    first, last = constants["first_centre"], constants["last_centre"]
    if regime == "drift":
        bars = np.arange(n_bars + HORIZON)
        return first + (last - first) / (len(bars) - 1) * bars, bars
    state = np.zeros(n_bars + HORIZON, dtype=np.int64)
    if regime == "break":
        state[round(constants["break_share"] * n_bars) :] = 1
    return np.array([first, last]), state


def bump(points: Floats, centres: Floats, width: float) -> Floats:
    """A Gaussian bump of height one at each centre (rows), seen from each point (columns)."""
    exponents = _exponents(points, centres, width)
    # NumPy's exponential is vectorised, and a kernel's is not.
    return np.exp(exponents, out=exponents)


@cache
def even_points(count: int) -> Floats:
    """Evenly spaced parameter values from 0 to 1."""
    return np.linspace(0, 1, count)


@cache
def _line(size: int) -> Grid:
    return Grid(pd.Index(even_points(size), name="theta"))


@kernel
def _exponents(points: Floats, centres: Floats, width: float) -> Floats:
    exponents, scale = np.empty((len(centres), len(points))), -0.5 / width**2
    for row in range(len(centres)):
        for column in range(len(points)):
            exponents[row, column] = scale * (points[column] - centres[row]) ** 2
    return exponents


@kernel
def _add_edge(noise: Floats, levels: Floats, state: Ints) -> Floats:
    per_bar = 1 / math.sqrt(BARS_A_YEAR)
    for bar in range(len(noise)):
        row, level = noise[bar], levels[state[bar]]
        for column in range(len(row)):
            row[column] = VOLATILITY * (row[column] + per_bar * level[column])
    return noise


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


@dataclass(frozen=True, kw_only=True)
class Costly(Neighbours):
    """Neighbours, less costs of 0.3 to 1.5 in Sharpe ratio, so that many peaks lie below zero."""

    def surface(
        self, rng: np.random.Generator, regime: str, n_bars: int, constants: Constants
    ) -> Surface:
        constants["floor"] -= rng.uniform(0.3, 1.5)
        return super().surface(rng, regime, n_bars, constants)


@dataclass(frozen=True, kw_only=True)
class Unlabelled(Bump):
    """The paper's world with its columns shuffled and given names that hold no coordinates."""

    def draw(self, rng: np.random.Generator, regime: str, n_bars: int) -> History:
        history = super().draw(rng, regime, n_bars)
        order = rng.permutation(len(history.grid))
        returns, forward = history.returns.take(order, axis=1), history.forward[order]
        return replace(history, returns=returns, forward=forward, grid=_named(len(order)))


@dataclass(frozen=True, kw_only=True)
class Needle(Bump):
    """The paper's noise, no coordinates, and one column whose edge lasts."""

    regimes: tuple[str, ...] = ("stationary", "stationary", "stationary", NULL)

    def grid(self, constants: Constants) -> Grid:
        return _named(int(constants["grid_size"]))

    def surface(
        self, rng: np.random.Generator, regime: str, n_bars: int, constants: Constants
    ) -> Surface:
        levels, state = super().surface(rng, regime, n_bars, constants)
        alone = np.arange(levels.shape[1]) == rng.integers(levels.shape[1])
        return Surface(constants["floor"] + constants["amplitude"] * alone[None], state)


@dataclass(frozen=True, kw_only=True)
class Weekly(Neighbours):
    """Neighbours over 10 to 20 years, seen once a week."""

    def draw(self, rng: np.random.Generator, regime: str, n_bars: int) -> History:
        daily = super().draw(rng, regime, n_bars * _DAYS_A_WEEK)
        weeks = daily.returns.reshape(n_bars, _DAYS_A_WEEK, -1).sum(axis=1)
        return replace(daily, returns=weeks, periods_per_year=daily.periods_per_year / _DAYS_A_WEEK)


@dataclass(frozen=True, kw_only=True)
class BreakEven(Bump):
    """No edge, but only just: the top of the bump is at zero, and the rest loses.

    With ``plateau``, the bump's upper half is flat at zero and the rest is flat at its floor.
    """

    regimes: tuple[str, ...] = (NULL,)
    plateau: bool = False

    def surface(
        self, rng: np.random.Generator, regime: str, n_bars: int, constants: Constants
    ) -> Surface:
        levels, state = super().surface(
            rng, regime, n_bars, {**constants, "amplitude": 1.0, "floor": 0.0}
        )
        shape = levels.round() if self.plateau else levels
        return Surface(rng.uniform(*self.amplitude) * (shape - 1), state)


@cache
def _named(size: int) -> Grid:
    return Grid(pd.Index(["".join(pair) for pair in product(ascii_lowercase, repeat=2)][:size]))


WORLDS: Mapping[str, World] = MappingProxyType(
    {
        "paper": Bump(),
        "neighbours": Neighbours(),
        "fat-tails": FatTails(),
        "autocorrelated": Autocorrelated(),
        "weak": Bump(amplitude=(0.1, 0.8)),
        "sharp": Bump(width=(0.02, 0.08)),
        "fading": Fading(),
        "peaks": Peaks(),
        "trend-grid": TrendGrid(),
        "overlapping": Overlapping(),
    }
)
STRESS: Mapping[str, World] = MappingProxyType(
    {
        "costly": Costly(),
        "unlabelled": Unlabelled(),
        "needle": Needle(),
        "weekly": Weekly(),
        "break-even": BreakEven(),
        "break-even-plateau": BreakEven(plateau=True),
    }
)


def as_world(world: str | World) -> World:
    """The world that a name stands for, or the world itself."""
    return world if isinstance(world, World) else WORLDS[check_choice("world", world, WORLDS)]
