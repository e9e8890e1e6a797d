"""What worlds are made of: a history whose future is known, its windows, and kinds of noise."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from foldwise.arrays import DEFAULT_SEED, Floats
from foldwise.compiled import kernel
from foldwise.data.grid import Grid
from foldwise.data.trials import InMemory, Trials
from foldwise.errors import InputError, check_choice

Option = TypeVar("Option")

HISTORY_LENGTHS = (504, 756, 1008)
SHORTEST_TEST = 21

NULL = "null"
"""The regime in which no configuration has an edge."""
BARS_A_YEAR = 252
_TAIL_DEGREES = 5
_VOLATILITY_MEMORY = 0.97
_LOG_VOLATILITY_DEVIATION = 0.35


class WindowShares(NamedTuple):
    """A run's windows: train and holdout as shares of the history, test as a share of train."""

    train_share: float
    test_ratio: float
    holdout_share: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "WindowShares":
        return cls(*draw_walk(rng), draw_holdout(rng))

    def walk(self, n_bars: int) -> tuple[int, int]:
        """The train and test lengths in bars.

        >>> WindowShares(0.2, 1 / 4, 0.3).walk(756)
        (151, 38)
        """
        train = round(self.train_share * n_bars)
        return train, max(SHORTEST_TEST, round(self.test_ratio * train))


def draw_walk(rng: np.random.Generator) -> tuple[float, float]:
    """A train share and a test-to-train ratio."""
    return pick(rng, (0.2, 0.3, 0.4, 0.5)), pick(rng, (1 / 4, 1 / 3))


def draw_holdout(rng: np.random.Generator) -> float:
    """A holdout share."""
    return pick(rng, (0.25, 0.30, 0.35))


def pick(rng: np.random.Generator, options: Sequence[Option]) -> Option:
    """What ``rng.choice(options)`` gives, several times faster and in the options' own type."""
    return options[int(rng.integers(len(options)))]


def between(rng: np.random.Generator, low: float, high: float) -> float:
    """What ``rng.uniform(low, high)`` gives, several times faster."""
    return low + (high - low) * rng.random()


@dataclass(frozen=True, eq=False)
class History:
    """Simulated returns, and the truth that a trader who saw them would want to know."""

    returns: Floats
    """A row per bar and a column per configuration."""
    forward: Floats
    """Each configuration's true annualised Sharpe ratio over the coming year."""
    grid: Grid
    """The columns' parameters. Histories that share one object are scored together."""
    constants: Mapping[str, float] = field(default_factory=dict)
    """Whatever the world sampled. Each becomes a column of the study's table of runs."""
    periods_per_year: float = BARS_A_YEAR
    design: WindowShares | None = None
    """The run's windows, for a world that draws them itself, as the paper's does."""

    def __post_init__(self) -> None:
        for name in ("returns", "forward"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype=np.float64))
        if not isinstance(self.grid, Grid):
            raise InputError("A history's grid must be a Grid, as in Grid(pd.Index([5, 10, 20])).")
        shapes = self.returns.shape[1:], self.forward.shape
        if shapes[0] != shapes[1] or shapes[1] != (len(self.grid),):
            raise InputError(
                f"A grid of {len(self.grid):,} configurations needs that many columns of returns "
                f"and forward Sharpe ratios, not shapes {self.returns.shape} and {shapes[1]}."
            )

    @property
    def trials(self) -> Trials:
        """The returns as every public call takes them."""
        return Trials(
            index=pd.RangeIndex(len(self.returns)),
            grid=self.grid,
            periods_per_year=self.periods_per_year,
            source=InMemory(self.returns),
        )


class World(ABC):
    """Subclass this and write :meth:`draw` for a world of your own."""

    regimes: tuple[str, ...] = ("stationary", "drift", "break", NULL)
    """Runs take these in turn. One called ``"null"`` must have no edge."""
    label_horizon: int = 0
    """How many later bars each row's return reaches into."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, regime: str, n_bars: int) -> History:
        """One history of ``n_bars`` rows, with all of its randomness taken from ``rng``."""

    def histories(
        self, count: int, *, seed: int = DEFAULT_SEED, regime: str | None = None, start: int = 0
    ) -> Iterator[tuple[str, History]]:
        """The regime and history of ``count`` runs from run ``start`` on, as the study draws them.

        With ``regime``, every run is of that one.
        """
        regimes = self.regimes if regime is None else [check_choice("regime", regime, self.regimes)]
        for run in range(start, start + count):
            rng, turn = generator(seed, run), regimes[run % len(regimes)]
            yield turn, self.draw(rng, turn, pick(rng, HISTORY_LENGTHS))


def generator(seed: int, *path: int) -> np.random.Generator:
    """The generator of a descendant of ``SeedSequence(seed)``, without spawning its siblings."""
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=path)))


@kernel
def factor_noise(rng: np.random.Generator, n_bars: int, n_columns: int, share: float) -> Floats:
    """Normal noise of which ``share`` is common to all columns: the paper's equation 4.

    The factor is drawn first, then the columns' own noise row by row, from NumPy's own stream.
    """
    common, noise = np.empty(n_bars), np.empty((n_bars, n_columns))
    for bar in range(n_bars):
        common[bar] = math.sqrt(share) * rng.standard_normal()
    own = math.sqrt(1 - share)
    for bar in range(n_bars):
        for column in range(n_columns):
            noise[bar, column] = common[bar] + own * rng.standard_normal()
    return noise


def autoregressive(noise: Floats, correlation: float) -> Floats:
    """Independent rows made into a stationary AR(1) series, of the same variance."""
    return _autoregress(np.array(noise, order="C").reshape(len(noise), -1), correlation).reshape(
        noise.shape
    )


def turbulence(rng: np.random.Generator, n_bars: int) -> Floats:
    """A scale for each bar, with mean square one, that gives fat tails and clustered volatility.

    It is the product of a log-normal AR(1) volatility and the divisor of a Student-t(5).
    """
    spread = _LOG_VOLATILITY_DEVIATION
    log_volatility = spread * autoregressive(rng.standard_normal(n_bars), _VOLATILITY_MEMORY)
    tails = np.sqrt((_TAIL_DEGREES - 2) / rng.chisquare(_TAIL_DEGREES, n_bars))
    return np.exp(log_volatility - spread**2) * tails


@kernel
def _autoregress(series: Floats, correlation: float) -> Floats:
    fresh = math.sqrt(1 - correlation**2)
    for row in range(1, len(series)):
        for column in range(series.shape[1]):
            series[row, column] = (
                correlation * series[row - 1, column] + fresh * series[row, column]
            )
    return series
