"""The paper's world: a bump of Sharpe ratio over one parameter, which stays, drifts or jumps."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.compiled import kernel
from foldwise.data.grid import Grid
from foldwise.errors import check_choice
from foldwise.study.design import Design, between, draw_holdout, draw_walk, pick
from foldwise.study.worlds.base import BARS_A_YEAR, NULL, History, World
from foldwise.study.worlds.noise import factor_noise

HORIZON = BARS_A_YEAR
"""The bars after the history over which the truth is averaged."""
VOLATILITY = 2.0**-7
"""Of one bar: about 12% a year. A power of two rescales the paper's unit returns exactly."""
_HIGHEST_SHARPE = 4.0

Constants = dict[str, float]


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

    def _constants(self, rng: np.random.Generator, regime: str) -> tuple[Constants, Design]:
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
        return constants, Design(*walk, draw_holdout(rng))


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
