"""Names for the array types and the random seed that every layer uses."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

Seed: TypeAlias = int | np.random.Generator
DEFAULT_SEED = 0
