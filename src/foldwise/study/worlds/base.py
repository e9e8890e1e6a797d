"""What every world is: something that draws a history and knows what will follow it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from foldwise.arrays import DEFAULT_SEED, Floats
from foldwise.data.grid import Grid
from foldwise.data.trials import InMemory, Trials
from foldwise.errors import InputError, check_choice
from foldwise.study.design import HISTORY_LENGTHS, Design, pick

NULL = "null"
"""The regime in which no configuration has an edge."""
BARS_A_YEAR = 252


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
    design: Design | None = None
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
