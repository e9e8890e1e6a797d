"""Runs as plain arrays, which is how the tables read them."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.results import nullable
from foldwise.study.scoring import MEASURES
from foldwise.study.worlds import NULL

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of a table of runs. A measure is NaN where it is undefined."""

    measures: Mapping[str, Floats]
    regimes: Sequence[str]
    regime: Ints
    """Each run's place in ``regimes``."""

    @classmethod
    def of(cls, runs: pd.DataFrame) -> "Sample":
        codes, regimes = pd.factorize(runs["regime"])
        measures = {name: runs[name].to_numpy(np.float64, na_value=np.nan) for name in MEASURES}
        return cls(measures, regimes.tolist(), codes)

    @classmethod
    def split(cls, runs: pd.DataFrame, column: str) -> dict[Any, "Sample"]:
        """A sample for each value of a column, in order of appearance."""
        whole, (codes, values) = cls.of(runs), pd.factorize(runs[column])
        return {value: whole.where(codes == code) for code, value in enumerate(values.tolist())}

    def __len__(self) -> int:
        return len(self.regime)

    def __getitem__(self, measure: str) -> Floats:
        return self.measures[measure]

    def where(self, keep: Bools) -> "Sample":
        rows = np.flatnonzero(keep)
        measures = {name: values[rows] for name, values in self.measures.items()}
        return Sample(measures, self.regimes, self.regime[rows])

    def regime_masks(self) -> Iterator[tuple[str, Bools]]:
        """Each regime, and which runs are of it."""
        return ((name, self.regime == code) for code, name in enumerate(self.regimes))

    @property
    def forward(self) -> Floats:
        """The true forward Sharpe ratio of what was deployed."""
        return self["forward_sharpe"]

    @property
    def error(self) -> Floats:
        """How far the out-of-sample Sharpe ratio overstates the truth."""
        return self["oos_sharpe"] - self.forward

    @property
    def loser(self) -> Bools:
        return self.forward < 0

    @property
    def null(self) -> Bools:
        return np.array([name == NULL for name in self.regimes])[self.regime]

    @property
    def profitable(self) -> Bools:
        """Whether the picks made a profit in sample, without which a ratio has no meaning."""
        return self["denominator_z"] > 0


def as_table(rows: Mapping[Any, Row], *index: Hashable) -> pd.DataFrame:
    """A frame with a row for each key, in which an undefined number is missing."""
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows)).set_names(list(index)))
    for name in table.select_dtypes(float):
        table[name] = nullable(table[name])
    return table
