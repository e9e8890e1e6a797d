"""Tables on disk from which a few columns can be read at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.arrays import Floats, Ints
from foldwise.data.frames import as_frame
from foldwise.errors import InputError
from foldwise.files.parquet import refusing_damage
from foldwise.files.saved import Saved, saved_in
from foldwise.files.wording import quoted

_WINDOW_BYTES = 1 << 25
"""Mapped pages count as memory in use, so a file is mapped only this much at a time."""


class Store(Protocol):
    """A table on disk. ``read`` gives a new array with a row for each column asked for."""

    @property
    def index(self) -> pd.Index: ...

    @property
    def labels(self) -> pd.Index: ...

    def read(self, which: Ints) -> Floats: ...


@dataclass(frozen=True, eq=False)
class ArrayStore:
    """A ``.npy`` file with a row per bar. Fortran order reads fastest."""

    path: Path
    index: pd.Index
    labels: pd.Index
    dtype: np.dtype[Any]
    offset: int
    by_column: bool

    @classmethod
    def at(cls, path: Path) -> "ArrayStore":
        try:
            mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path.name} is not a .npy table of numbers: {error}") from error
        if mapped.ndim not in (1, 2) or mapped.dtype.kind not in "fiu" or not mapped.size:
            raise InputError(
                f"{path.name} holds {mapped.dtype} values of shape {mapped.shape}. Save a table of "
                "numbers, with a row per bar and a column per configuration."
            )
        index, labels = pd.RangeIndex(len(mapped)), pd.RangeIndex(mapped.size // len(mapped))
        return cls(path, index, labels, mapped.dtype, mapped.offset, mapped.flags.f_contiguous)

    def read(self, which: Ints) -> Floats:
        bars, width = len(self.index), len(self.labels)
        values = np.empty((len(which), bars))
        with self.path.open("rb") as file:
            if self.by_column:
                for row, column in zip(values, which.tolist(), strict=True):
                    file.seek(self.offset + column * bars * self.dtype.itemsize)
                    row[:] = np.frombuffer(file.read(bars * self.dtype.itemsize), self.dtype)
                return values
            step = max(_WINDOW_BYTES // (width * self.dtype.itemsize), 1)
            for first in range(0, bars, step):
                rows = min(step, bars - first)
                offset = self.offset + first * width * self.dtype.itemsize
                window = np.memmap(file, self.dtype, "r", offset, (rows, width))
                values[:, first : first + rows] = window.take(which, axis=1).T
        return values


@dataclass(frozen=True, eq=False)
class _ParquetStore:
    path: Path
    index: pd.Index
    labels: pd.Index
    metadata: pq.FileMetaData = field(repr=False)

    def _open(self) -> pq.ParquetFile:
        """A handle for one read, so that threads share none, without parsing the footer again."""
        return pq.ParquetFile(self.path, metadata=self.metadata, pre_buffer=False)


@dataclass(frozen=True, eq=False)
class WideStore(_ParquetStore):
    """A Parquet file with a column per configuration."""

    names: list[str] = field(repr=False)

    def read(self, which: Ints) -> Floats:
        values = np.empty((len(which), len(self.index)))
        distinct, places = np.unique(which, return_inverse=True)
        with refusing_damage(), self._open() as file:
            columns = file.read([self.names[column] for column in distinct]).columns
        for row, place in zip(values, places.tolist(), strict=True):
            row[:] = columns[place].to_numpy()
        return values


@dataclass(frozen=True, eq=False)
class StackedStore(_ParquetStore):
    """A Parquet file in which ``write_trials`` put one configuration after another."""

    def read(self, which: Ints) -> Floats:
        values = np.empty((len(which), len(self.index)))
        for places, part in self._parts(which):
            values[places] = part
        return values

    def _parts(self, which: Ints) -> Iterator[tuple[Ints, Floats]]:
        bars, groups = len(self.index), range(self.metadata.num_row_groups)
        starts = np.cumsum([0, *(self.metadata.row_group(group).num_rows for group in groups)])
        if (starts % bars).any():
            raise InputError(f"{self.path.name} was rewritten by another program. Save it again.")
        group_of = np.searchsorted(starts // bars, which, side="right") - 1
        with refusing_damage(), self._open() as file:
            for group in np.unique(group_of).tolist():
                part = file.read_row_group(group, ["return"]).column(0).to_numpy().reshape(-1, bars)
                places = np.flatnonzero(group_of == group)
                yield places, part[which[places] - starts[group] // bars]


def parquet_store(path: Path, file: pq.ParquetFile) -> tuple[Store, Saved | None]:
    """The store for an open Parquet file, and its metadata if ``write_trials`` wrote it."""
    saved = saved_in(file)
    if saved is None:
        return _foreign_store(path, file), None
    index = saved.index
    if saved.stacked:
        return StackedStore(path, index, saved.labels, file.metadata), saved
    return WideStore(path, index, saved.labels, file.metadata, file.schema_arrow.names[1:]), saved


def _foreign_store(path: Path, file: pq.ParquetFile) -> WideStore:
    """The dates are the index that pandas stored, or else the one column that is not numbers."""
    schema = file.schema_arrow
    stored = [
        n for n in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(n, str)
    ]
    fields = [field for field in schema if field.name not in stored]
    numeric = np.array(
        [pa.types.is_floating(f.type) or pa.types.is_integer(f.type) for f in fields]
    )
    others = stored + [f.name for f, keep in zip(fields, numeric, strict=True) if not keep]
    index: pd.Index = pd.RangeIndex(file.metadata.num_rows)
    if len(others) > 1 or not numeric.any():
        raise InputError(
            "A table this large needs a column of dates and one for each configuration, and "
            f"{path.name} has {quoted(', '.join(others))}. Save it with write_trials."
        )
    if others:
        dates = file.read(others[:1]).replace_schema_metadata().column(0).to_pandas()
        index = as_frame(pd.Series(0.0, index=pd.Index(dates)), "returns").index
    labels = schema.empty_table().to_pandas().columns[numeric]
    names = [f.name for f, keep in zip(fields, numeric, strict=True) if keep]
    return WideStore(path, index, labels, file.metadata, names)
