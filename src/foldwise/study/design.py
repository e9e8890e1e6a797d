"""The window lengths that each run draws, by the practitioners' rules of thumb."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

Option = TypeVar("Option")

HISTORY_LENGTHS = (504, 756, 1008)
SHORTEST_TEST = 21


class Design(NamedTuple):
    """A run's windows: train and holdout as shares of the history, test as a share of train."""

    train_share: float
    test_ratio: float
    holdout_share: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Design":
        return cls(*draw_walk(rng), draw_holdout(rng))

    def walk(self, n_bars: int) -> tuple[int, int]:
        """The train and test lengths in bars.

        >>> Design(0.2, 1 / 4, 0.3).walk(756)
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
