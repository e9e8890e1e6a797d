"""What a strategy must offer to be swept many configurations at a time."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from foldwise.arrays import Floats
from foldwise.backtest.configurations import Configurations
from foldwise.backtest.market import Market

Table: TypeAlias = dict[str, np.ndarray[Any, Any]]
"""Each parameter's value in each of some configurations."""

Signals: TypeAlias = Callable[[Table], Floats]
"""Positions by configuration, asset and bar. It releases the GIL and is safe in several threads."""


class BuiltIn(ABC):
    """A strategy whose indicator work is shared across the grid."""

    __name__: str
    __signature__: inspect.Signature
    default_grid: Mapping[str, Sequence[Any]]

    @abstractmethod
    def __call__(self, prices: Any, *args: Any, **params: Any) -> Any:
        """The positions of one configuration, as any strategy gives them."""

    @abstractmethod
    def usable(self, configurations: Configurations) -> Configurations:
        """Refuse bad values, and skip combinations that make no sense, with a note."""

    @abstractmethod
    def table(self, configurations: Configurations) -> Table:
        """The parameters as arrays, with defaults filled in."""

    @abstractmethod
    def slowest(self, table: Table) -> Sequence[int]:
        """A few configurations, among which is the last to be ready."""

    @abstractmethod
    def prepare(self, market: Market) -> Signals:
        """Do the work that all configurations share."""
