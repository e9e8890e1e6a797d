"""Other futures for columns that are not prices, such as volumes and features."""

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.leakage.futures import Change


class OtherColumns:
    """Redraws a table's numbers from each column's own values, so that flags stay flags.

    ``known_at`` gives the bar on which each cell became known, and broadcasts against the table.
    """

    def __init__(self, values: Floats, known_at: Ints, rng: np.random.Generator) -> None:
        self._values, self._known_at = values, known_at
        present = ~np.isnan(values)
        ordered, last = np.sort(values, axis=0), np.maximum(present.sum(axis=0) - 1, 0)
        mean = np.nansum(np.where(np.isfinite(values), values, 0.0), axis=0) / (last + 1)
        strength = rng.random(values.shape) * rng.choice([-0.5, 0.5], values.shape[1])

        def at(quantile: Floats) -> Floats:
            drawn = np.take_along_axis(ordered, (quantile * last).round().astype(np.int64), axis=0)
            return np.where(present, drawn, np.nan)

        # A change opens at an extreme, and goes on in one half of each column's range.
        self._opening = {True: at(1.0 * (values <= mean)), False: at(1.0 * (values > mean))}
        self._later = {True: at(0.5 + strength), False: at(0.5 - strength)}

    def under(self, change: Change) -> Floats:
        opening = change.bars & ~np.roll(change.bars, 1)
        later = np.where(self._cells(change.bars), self._later[change.against], self._values)
        return np.where(self._cells(opening), self._opening[change.against], later)

    def _cells(self, bars: Bools) -> Bools:
        return bars.take(self._known_at, mode="clip")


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
