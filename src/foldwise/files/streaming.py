"""Trials that stay on disk, for a table larger than memory."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data import calendar, tables
from foldwise.data.frames import in_date_order
from foldwise.data.grid import Grid
from foldwise.data.sizes import too_large_for_fractions
from foldwise.data.trials import InMemory, Summary, Trials
from foldwise.errors import InputError
from foldwise.files.parquet import MAGIC, refusing_damage
from foldwise.files.readers import read_returns
from foldwise.files.saved import Saved
from foldwise.files.stores import ArrayStore, Store, parquet_store
from foldwise.progress import track
from foldwise.wording import counted

SLAB_CELLS = 16_000_000
"""How much is read at once. A Parquet file of no more than this is simply loaded."""
_ARRAY_MAGIC = b"\x93NUM"


@dataclass(frozen=True, eq=False)
class OnDisk:
    """A source that reads its columns from a store when they are wanted."""

    store: Store
    kept: Ints
    rows: Ints | slice
    has_blanks: bool
    path: Path
    version: tuple[int, int]

    def columns(self, which: Ints) -> Floats:
        if _version(self.path) != self.version:
            raise InputError(f"{self.path.name} has changed since it was opened. Open it again.")
        values = self.store.read(self.kept[which])[:, self.rows]
        if self.has_blanks:
            values[np.isnan(values)] = 0.0
        return values.T

    def map_chunks(self, summarise: Callable[[Floats], Summary]) -> Iterator[Summary]:
        for slab in _slabs(len(self.store.index), len(self.kept)):
            yield from InMemory(self.columns(slab)).map_chunks(summarise)


def open_trials(path: str | os.PathLike[str], *, periods_per_year: float | None = None) -> Trials:
    """Trials from a Parquet or ``.npy`` table of simple returns, which may exceed memory.

    The table has a row per bar and a column per configuration, or was saved by ``write_trials``.
    Dates, blanks and infinities are treated as ``as_trials`` treats them, which takes one pass over
    a file from another program. A ``.npy`` file has no dates, so it needs ``periods_per_year``.
    """
    path = Path(path).expanduser().absolute()
    version = _version(path)
    store, saved = _open(path)
    if store is None:
        return tables.as_trials(read_returns(path), periods_per_year=periods_per_year)
    given = periods_per_year
    if saved is not None:
        source = OnDisk(store, np.arange(len(store.labels)), slice(None), False, path, version)
        given = saved.periods_per_year if periods_per_year is None else periods_per_year
        index, notes = store.index, list(saved.notes)
    else:
        ordered = in_date_order(pd.DataFrame(index=store.index), "returns")[0].index
        kept, rows, has_blanks, notes = _scan(store, calendar.periods_per_year(ordered, given))
        source, index = OnDisk(store, kept, rows, has_blanks, path, version), store.index[rows]
    if len(index) < 2:
        raise InputError(
            f"The returns have {counted(len(index), 'usable bar')}. Give more history."
        )
    return Trials(
        index=index,
        grid=Grid(store.labels[source.kept]),
        periods_per_year=calendar.periods_per_year(index, given),
        notes=tuple(notes),
        source=source,
    )


def _version(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}. Check the path.") from error
    return status.st_size, status.st_mtime_ns


def _open(path: Path) -> tuple[Store | None, Saved | None]:
    """The file's store, or ``None`` if it is no larger than a slab or is of another format."""
    magic = b""
    if path.is_file() and os.access(path, os.R_OK):
        with path.open("rb") as raw:
            magic = raw.read(4)
    if magic == _ARRAY_MAGIC:
        return ArrayStore.at(path), None
    if magic != MAGIC:
        return None, None
    with refusing_damage(), pq.ParquetFile(path) as file:
        if file.metadata.num_rows * file.metadata.num_columns <= SLAB_CELLS:
            return None, None
        return parquet_store(path, file)


def _slabs(bars: int, columns: int) -> list[Ints]:
    return np.array_split(np.arange(columns), -(-columns // max(SLAB_CELLS // bars, 1)))


def _scan(store: Store, bars_a_year: float) -> tuple[Ints, Ints | slice, bool, list[str]]:
    """Check every value. Give the columns and rows to keep, whether blanks remain, and notes."""
    if store.labels.has_duplicates:
        label = store.labels[store.labels.duplicated()][0]
        raise InputError(f"Two columns are both labelled {label!r}. Rename one.")
    places = np.arange(len(store.index))
    slabs = _slabs(len(places), len(store.labels))
    starts: list[Ints] = []
    filled_in_row: Ints | int = 0
    for slab in track(slabs, "Checking the table", len(slabs)):
        frame = pd.DataFrame(store.read(slab).T, index=store.index, copy=False)
        frame, notes = in_date_order(frame, "returns")
        values, labels = frame.to_numpy(), store.labels[slab]
        tables.refuse_infinities(values, frame.index, labels)
        tables.refuse_prices(values, labels, bars_a_year)
        if (large := too_large_for_fractions(values.T).any(axis=1)).any():
            raise InputError(
                f"Most returns of column {labels[large][0]!r} are over 10%, as when they are in "
                "percent. Save them as fractions."
            )
        filled: Bools = ~np.isnan(values)
        starts.append(np.where(filled.any(axis=0), filled.argmax(axis=0), -1))
        filled_in_row = filled_in_row + np.count_nonzero(filled, axis=1)
    blanks = tables.Blanks(np.concatenate(starts), np.asarray(filled_in_row), store.labels)
    order = np.argsort(store.index, kind="stable") if notes else places
    rows = order[~store.index[order].duplicated()] if notes else order
    rows = rows[blanks.kept_rows]
    whole = np.array_equal(rows, places)
    kept = np.flatnonzero(blanks.kept_columns)
    return kept, slice(None) if whole else rows, blanks.flat_bars > 0, notes + blanks.notes
