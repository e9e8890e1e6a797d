"""Worlds that are there to trouble the forecast and the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from string import ascii_lowercase
from types import MappingProxyType

import numpy as np
import pandas as pd

from foldwise.data.grid import Grid
from foldwise.study.worlds import NULL, Bump, History, World
from foldwise.study.worlds.bump import Constants, Surface
from foldwise.study.worlds.variants import Neighbours

_DAYS_A_WEEK = 5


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
