"""Array types, even cuts of a range, and the random seeds that every layer uses."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from foldwise.errors import check_count

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
"""Resampling is all matrix products, and twice as fast in single precision."""
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

Seed: TypeAlias = int | np.random.Generator
DEFAULT_SEED = 0


def generator(rng: Seed) -> np.random.Generator:
    """The generator that a user's ``rng=`` stands for."""
    if isinstance(rng, np.random.Generator):
        return rng
    return np.random.default_rng(check_count("rng", rng, least=0))


def as_seed(rng: Seed) -> int:
    """A seed that can be written down. A generator is asked for one."""
    if isinstance(rng, np.random.Generator):
        return int(rng.integers(2**32))
    return check_count("rng", rng, least=0)


def even_edges(length: int, parts: int) -> Ints:
    """The edges of ``parts`` nearly equal blocks. The longer ones come first, as in scikit-learn.

    >>> even_edges(10, 3).tolist()
    [0, 4, 7, 10]
    """
    places = np.arange(parts + 1)
    return places * (length // parts) + np.minimum(places, length % parts)


def evenly_spread(length: int, most: int) -> Ints:
    """At most ``most`` positions below ``length``, evenly spread from the first to the last.

    >>> evenly_spread(9, 3).tolist()
    [0, 4, 8]
    """
    return np.linspace(0, length - 1, min(length, most)).round().astype(np.int64)


def normalised(logs: Floats) -> Floats:
    """Probabilities in proportion to ``exp(logs)``, along the first axis."""
    weights = np.exp(logs - logs.max(axis=0))
    return weights / weights.sum(axis=0)
