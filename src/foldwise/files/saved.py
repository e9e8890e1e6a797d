"""Save trials so that they read back exactly.

A Parquet file has a column of dates and one for each configuration, as pandas would write it. A
table too large for that is stacked, one configuration after another, so that it is written and
read a piece at a time. Either way, the file's metadata holds the labels and the bars in a year.
"""

import json
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.arrays import Floats
from foldwise.data.calendar import remember_periods
from foldwise.data.frames import NOTES
from foldwise.data.tables import as_trials
from foldwise.data.trials import CHUNK_CELLS, Trials
from foldwise.errors import InputError, check_choice, check_number, phrase
from foldwise.files import sources
from foldwise.files.options import Question, ReadOptions
from foldwise.files.writing import labels_from, level_values, write_csv, write_whole
from foldwise.progress import track

_KEY = b"foldwise"
WIDE_CELLS, WIDE_COLUMNS = 25_000_000, 20_000
_CSV_BYTES_A_CELL = 25


@dataclass(frozen=True, eq=False)
class Saved:
    """What a saved table's metadata says of it."""

    index: pd.Index
    labels: pd.Index
    periods_per_year: float
    notes: tuple[str, ...]
    stacked: bool


def write_trials(trials: Any, path: str | os.PathLike[str]) -> None:
    """Save trials as ``.parquet`` or ``.csv``, whole or not at all.

    ``read_returns`` gives back the same dates, labels and numbers. Parquet also keeps the bars in
    a year and the notes, and has no limit on size: ``open_trials`` streams it.

    Parameters
    ----------
    trials
        What :func:`foldwise.sweep` gives, or simple returns with a column for each configuration.
    path
        The file to write. Its ending sets the format.
    """
    suffix = check_choice("path", Path(path).suffix.lower(), (".parquet", ".csv"), what="file type")
    trials = as_trials(trials)
    cells = trials.n_bars * trials.n_configurations
    if suffix == ".parquet":
        stacked = cells > WIDE_CELLS or trials.n_configurations > WIDE_COLUMNS
        with write_whole(path) as file:
            (_write_stacked if stacked else _write_wide)(trials, file)
        return
    if cells * _CSV_BYTES_A_CELL > sources.MAX_BYTES or len(trials.grid) >= sources.MAX_COLUMNS:
        raise InputError(f"{cells:,} returns are too many to read back from CSV. Use .parquet.")
    write_csv(_frame(trials), path)


def saved_in(file: pq.ParquetFile) -> Saved | None:
    """The metadata that ``write_trials`` left in a file, if the file still matches it."""
    text = (file.schema_arrow.metadata or {}).get(_KEY)
    if text is None:
        return None
    found = json.loads(text)
    bars, width, stacked = int(found["bars"]), len(found["levels"][0]), bool(found["stacked"])
    # Arrow keeps the metadata when another program filters, sorts or picks columns.
    same_columns = found["columns"] == _fingerprint(file.schema_arrow.names)
    if not same_columns or file.metadata.num_rows != bars * (width if stacked else 1):
        return None
    index = pd.Index(next(file.iter_batches(bars, columns=["date"])).column(0).to_pandas())
    dated = isinstance(index, pd.DatetimeIndex)
    if dated and not (index.is_monotonic_increasing and index.is_unique):
        return None
    levels = [[_from_json(value) for value in level] for level in found["levels"]]
    return Saved(
        index.rename("date" if dated else None),
        labels_from(levels, found["names"]),
        check_number("periods_per_year", found["periods_per_year"], above=0),
        tuple(map(str, found["notes"])),
        stacked,
    )


def saved_frame(file: pq.ParquetFile, saved: Saved, options: ReadOptions) -> pd.DataFrame:
    """The returns in a file that ``write_trials`` saved, from ``start`` to ``end``."""
    sources.check_shape(len(saved.index), len(saved.labels))
    if options.kind not in (None, "fraction"):
        raise Question(
            phrase("The file is a saved table of simple returns. Leave out {kind=}."), "kind"
        )
    if options.columns is not None:
        raise Question(phrase("A saved table is read whole. Leave out {columns=}."), "columns")
    if saved.stacked:
        values = file.read(["return"]).column(0).to_numpy().reshape(-1, len(saved.index)).copy()
    else:
        values = np.array([column.to_numpy() for column in file.read().columns[1:]])
    frame = pd.DataFrame(values.T, index=saved.index, columns=saved.labels, copy=False)
    frame.attrs[NOTES] = saved.notes
    remember_periods(frame, saved.periods_per_year)
    rows = options.within_span(frame.index)
    return frame if rows.all() else frame[rows]


def _fingerprint(names: Sequence[str]) -> int:
    return zlib.crc32("\n".join(names).encode())


def _frame(trials: Trials) -> pd.DataFrame:
    dated = isinstance(trials.index, pd.DatetimeIndex)
    index = trials.index.rename("date" if dated else "bar")
    return pd.DataFrame(trials.values, index=index, columns=trials.grid.labels, copy=False)


def _metadata(trials: Trials, columns: Sequence[str], *, stacked: bool) -> dict[bytes, str]:
    described = {
        "columns": _fingerprint(columns),
        "names": list(trials.grid.labels.names),
        "levels": level_values(trials.grid.labels),
        "bars": trials.n_bars,
        "periods_per_year": trials.periods_per_year,
        "notes": trials.notes,
        "stacked": stacked,
    }
    return {_KEY: json.dumps(described, default=_to_json, separators=(",", ":"))}


def _to_json(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)


def _from_json(value: Any) -> Any:
    return tuple(map(_from_json, value)) if isinstance(value, list) else value


def _write_wide(trials: Trials, file: IO[bytes]) -> None:
    names = [trials.grid.describe(column) for column in range(trials.n_configurations)]
    if len({"date", *names}) <= len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names)]
    columns = [pa.array(trials.index), *np.asfortranarray(trials.values).T]
    names.insert(0, "date")
    table = pa.table(columns, names, metadata=_metadata(trials, names, stacked=False))
    pq.write_table(table, file, use_dictionary=False, write_statistics=False)


def _write_stacked(trials: Trials, file: IO[bytes]) -> None:
    dates, bars = pa.array(trials.index), trials.n_bars
    types = {"date": dates.type, "configuration": pa.int32(), "return": pa.float64()}
    schema = pa.schema(types, _metadata(trials, list(types), stacked=True))
    width = max(CHUNK_CELLS // bars, 1)
    steps = track(range(trials.n_configurations), "Writing trials", trials.n_configurations)
    steady = ["configuration", "date"] if pa.types.is_temporal(dates.type) else ["configuration"]
    deltas = dict.fromkeys(steady, "DELTA_BINARY_PACKED")
    with pq.ParquetWriter(file, schema, use_dictionary=False, column_encoding=deltas) as writer:
        for chunk in trials.source.map_chunks(_by_configuration):
            for first in range(0, len(chunk), width):
                part = chunk[first : first + width]
                numbers = np.array([next(steps) for _ in part], dtype=np.int32)
                columns = [
                    pa.chunked_array([dates] * len(part)),
                    numbers.repeat(bars),
                    part.ravel(),
                ]
                writer.write_table(pa.table(columns, schema=schema), row_group_size=part.size)
    next(steps, None)


def _by_configuration(chunk: Floats, first: int) -> Floats:
    return np.array(chunk.T, order="C")
