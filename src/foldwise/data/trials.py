"""Trials: the table of returns that every job starts from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.data.calendar import show_date
from foldwise.data.grid import Grid
from foldwise.parallel import thread_map
from foldwise.progress import track
from foldwise.results import INTERNAL, Result, to_plain
from foldwise.wording import counted

Summary = TypeVar("Summary")

CHUNK_CELLS = 1_300_000
"""Bars times columns in one chunk: large enough to hide overheads, small enough to share out."""
_NARROWEST_CHUNK = 16
_ONE_PASS_CELLS = 8_000_000


class Source(Protocol):
    """Where a table's numbers come from: memory, a file, or a strategy run on demand.

    Arrays have a row per bar, hold finite float64 in any memory order, and must not be changed.
    """

    def columns(self, which: Ints) -> Floats:
        """The returns of some columns."""

    def map_chunks(self, summarise: Callable[[Floats], Summary]) -> Iterator[Summary]:
        """``summarise`` of each chunk of columns, left to right, wherever the source runs it.

        It may run on another thread or machine, so it should pickle and return something small.
        """


@dataclass(frozen=True, eq=False)
class Followed:
    """What came of holding a sequence of picks, one entry a bar."""

    returns: Floats
    """Net of all costs, those of switching included. Zero where nothing was held."""
    delayed: Floats
    """The same, had every order been filled one bar later."""
    traded: Floats
    """Units of position changed, summed over assets."""
    costs: Floats
    """What that trading cost, as a fraction of capital. Borrow fees are not part of it."""
    exposure: Floats
    """The size of the position held, summed over assets."""


class Book(Protocol):
    """The positions behind a table of returns, which swept trials can recompute."""

    def follow(self, picks: Ints) -> Followed:
        """Trade column ``picks[t]`` on bar t, starting flat. A pick of -1 holds nothing."""


@dataclass(frozen=True, eq=False)
class InMemory:
    """A source that is one array."""

    values: np.ndarray[Any, Any]

    def columns(self, which: Ints) -> Floats:
        whole = np.array_equal(which, np.arange(self.values.shape[1]))
        return np.asarray(self.values if whole else self.values[:, which], dtype=np.float64)

    def map_chunks(self, summarise: Callable[[Floats], Summary]) -> Iterator[Summary]:
        # On a small table, threads cost more than they save.
        small = self.values.size <= _ONE_PASS_CELLS
        chunks = [slice(None)] if small else column_chunks(*self.values.shape)
        summaries = thread_map(
            lambda chunk: summarise(np.asarray(self.values[:, chunk], dtype=np.float64)), chunks
        )
        return track(summaries, "Reading the table", len(chunks))


def column_chunks(n_bars: int, n_columns: int, cells: int = CHUNK_CELLS) -> list[slice]:
    """Cut the columns into nearly equal chunks of at most about ``cells`` numbers."""
    count = -(-n_columns // max(cells // max(n_bars, 1), _NARROWEST_CHUNK))
    return [slice(n_columns * i // count, n_columns * (i + 1) // count) for i in range(count)]


class Trials(Result):
    """Simple returns with a row per bar and a column per configuration.

    Made by :func:`foldwise.sweep`, or from a frame or an array by :func:`foldwise.as_trials`.
    """

    index: pd.Index
    grid: Grid
    periods_per_year: float
    notes: tuple[str, ...] = ()
    """What was dropped, filled or assumed on the way here."""
    source: Source = field(metadata=INTERNAL)
    book: Book | None = field(default=None, metadata=INTERNAL)
    buy_and_hold: Floats | None = field(default=None, metadata=INTERNAL)
    """The market's return on each bar, where the table came from prices."""
    recipe: object | None = field(default=None, metadata=INTERNAL)
    """The prices, strategy and grid that a sweep ran, for the audit."""

    @property
    def n_bars(self) -> int:
        return len(self.index)

    @property
    def n_configurations(self) -> int:
        return len(self.grid)

    @cached_property
    def values(self) -> Floats:
        """The whole table in memory. Work that can stream uses ``source.map_chunks``."""
        values = self.source.columns(np.arange(self.n_configurations)).view()
        values.flags.writeable = False
        return values

    @property
    def returns(self) -> pd.DataFrame:
        """A copy of the whole table, with the parameters as column levels."""
        return pd.DataFrame(self.values, index=self.index, columns=self.grid.labels, copy=True)

    def column(self, column: int) -> Floats:
        """The returns of one configuration, by position."""
        return self.source.columns(np.array([column]))[:, 0]

    def take(self, columns: Ints) -> "Trials":
        """A bare table of some of the columns, in memory."""
        source = InMemory(self.source.columns(columns))
        return replace(self, grid=self.grid.take(columns), source=source, book=None, recipe=None)

    def to_dict(self) -> dict[str, Any]:
        """What the table is, without its numbers."""
        return {
            "bars": self.n_bars,
            "first": to_plain(self.index[0]),
            "last": to_plain(self.index[-1]),
            "periods_per_year": self.periods_per_year,
            "configurations": self.n_configurations,
            "parameters": [axis.name for axis in self.grid.axes],
            "notes": list(self.notes),
        }

    def _rows(self) -> Iterator[tuple[str, str]]:
        span = f"{show_date(self.index[0])} to {show_date(self.index[-1])}"
        yield "bars", f"{self.n_bars:,} ({span}), {self.periods_per_year:g} a year"
        yield "configurations", f"{self.n_configurations:,}"
        yield from ((axis.name, counted(len(axis.values), "value")) for axis in self.grid.axes)
        yield from (("note", note) for note in self.notes)
