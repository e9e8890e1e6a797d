"""Other futures for columns that are not prices, such as volumes and features."""

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.leakage.futures import Change

_HALF = 32
"""Quantiles kept of each half of a column's range."""


class OtherColumns:
    """Redraws a table's numbers from each column's own values, so that flags stay flags.

    A cell becomes known, and so changes with, its row's bar in ``bars`` plus its column's delay.
    """

    def __init__(self, values: Floats, bars: Ints, delays: Ints, rng: np.random.Generator) -> None:
        self._values, self._bars, self._delays = values, bars, delays
        last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
        ranks = np.outer(np.linspace(0, 1, 2 * _HALF), last).round().astype(np.int64)
        self._quantiles = np.take_along_axis(np.sort(values, axis=0), ranks, axis=0)
        self._middle = np.nan_to_num(self._quantiles, posinf=0, neginf=0).mean(axis=0)
        self._draws = rng.integers(_HALF, size=len(values) + values.shape[1], dtype=np.int8)
        self._rising = rng.integers(2, size=values.shape[1]).astype(bool)

    def under(self, change: Change) -> Floats:
        """A change opens at an extreme, and goes on in one half of each column's range."""
        values, opening = self._values.copy(), change.bars & ~np.roll(change.bars, 1)
        for delay in np.unique(self._delays):
            known_at = np.minimum(self._bars + delay, len(opening) - 1)
            rows = np.flatnonzero(change.bars[known_at])
            first = np.flatnonzero(opening[known_at[rows]])
            for column in np.flatnonzero(self._delays == delay):
                real, quantiles = values[rows, column], self._quantiles[:, column]
                half = _HALF * int(self._rising[column] == change.against)
                drawn = quantiles[half + self._draws[rows + column]]
                low = (real[first] > self._middle[column]) == change.against
                drawn[first] = np.where(low, quantiles[0], quantiles[-1])
                values[rows, column] = np.where(np.isnan(real), np.nan, drawn)
        return values


def numeric_places(table: pd.DataFrame) -> Ints:
    """The positions of the columns that hold numbers or flags."""
    return np.flatnonzero([dtype.kind in "biuf" for dtype in table.dtypes])


def with_values(table: pd.DataFrame, places: Ints, values: Floats) -> pd.DataFrame:
    """A copy of ``table`` with new ``values`` in the columns at ``places``, in their own types."""
    if set(table.dtypes) == {values.dtype} and len(places) == table.shape[1]:
        return pd.DataFrame(values, table.index, table.columns)
    changed = table.copy(deep=False)
    for place, column, dtype in zip(places, values.T, table.dtypes.iloc[places], strict=True):
        changed.isetitem(place, pd.Series(column, table.index).astype(dtype))
    return changed
