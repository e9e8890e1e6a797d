"""Open a source in whichever format its first bytes announce."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from foldwise.data.calendar import remember_periods
from foldwise.data.frames import NOTES
from foldwise.files import parquet, sources
from foldwise.files.delimited import read_text
from foldwise.files.layout import Cells
from foldwise.files.options import Question, ReadOptions
from foldwise.files.saved import Saved, saved_in
from foldwise.files.workbooks import read_workbook


@dataclass(frozen=True, eq=False)
class SavedTrials:
    """A table that ``write_trials`` saved, which leaves nothing to work out."""

    frame: pd.DataFrame


def load(source: sources.FileSource, options: ReadOptions) -> Cells | SavedTrials:
    """A source's cells, or the finished frame if foldwise wrote it."""
    data = sources.unpacked(sources.read_bytes(source), options.sheet)
    if sources.is_workbook(data):
        return read_workbook(sources.unpacked(data, options.sheet), options.sheet)
    if not data.startswith(parquet.MAGIC):
        return read_text(data, options)
    with parquet.refusing_damage():
        file = pq.ParquetFile(pa.BufferReader(data))
        saved = saved_in(file)
        if saved is None:
            sources.check_shape(file.metadata.num_rows, file.metadata.num_columns)
            return parquet.parquet_cells(file.read())
        sources.check_shape(len(saved.index), len(saved.labels))
        return SavedTrials(_narrowed(_saved_frame(file, saved), options))


def _saved_frame(file: pq.ParquetFile, saved: Saved) -> pd.DataFrame:
    if saved.stacked:
        values = file.read(["return"]).column(0).to_numpy().reshape(-1, len(saved.index)).copy()
    else:
        values = np.array([column.to_numpy() for column in file.read().columns[1:]])
    frame = pd.DataFrame(values.T, index=saved.index, columns=saved.labels, copy=False)
    frame.attrs[NOTES] = saved.notes
    remember_periods(frame, saved.periods_per_year)
    return frame


def _narrowed(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    if options.kind not in (None, "fraction"):
        raise Question("The file is a saved table of simple returns. Leave out kind=.", "kind")
    if options.columns is not None:
        raise Question("A saved table is read whole. Leave out columns=.", "columns")
    rows = options.within_span(frame.index)
    return frame if rows.all() else frame[rows]
