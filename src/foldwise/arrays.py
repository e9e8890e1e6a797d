"""Names for the array types and the random seeds that every layer uses."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from foldwise.errors import check_count

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

Seed: TypeAlias = int | np.random.Generator
DEFAULT_SEED = 0


def generator(rng: Seed) -> np.random.Generator:
    """The generator that a user's ``rng=`` stands for."""
    if isinstance(rng, np.random.Generator):
        return rng
    return np.random.default_rng(check_count("rng=", rng, least=0))
