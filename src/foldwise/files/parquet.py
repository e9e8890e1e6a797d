"""Take the cells of a Parquet file that another program wrote."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.errors import InputError
from foldwise.files.layout import Block, Cells, Header, find_block, probes

MAGIC = b"PAR1"


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turn whatever Arrow raises on a damaged file, or on its pandas metadata, into InputError."""
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, OverflowError) as error:
        raise InputError(f"The Parquet file cannot be read ({error}). Save it again.") from error


def parquet_cells(table: pa.Table) -> Cells:
    """A table's columns, with the index and the column levels that pandas stored in it."""
    frame = table.to_pandas()
    index = [] if isinstance(frame.index, pd.RangeIndex) else list(frame.index.names)
    series = [frame.index.get_level_values(level) for level in range(len(index))]
    columns = [_arrow(values) for values in (*series, *(column for _, column in frame.items()))]
    levels = [
        [str(name or "") if level == 0 else "" for name in index]
        + [str(label) for label in frame.columns.get_level_values(level)]
        for level in range(frame.columns.nlevels)
    ]
    names = tuple(None if name is None else str(name) for name in frame.columns.names)
    edges = probes(len(columns))
    sample = zip(*(_spelled(columns[position][:100]) for position in edges), strict=True)
    block = find_block([[levels[0][position] for position in edges], *sample])
    dates = None if block.dates is None else edges[block.dates]
    return Cells(
        header=Header(tuple(levels), names),
        block=Block(0, dates, tuple(edges[place] for place in block.numbers)),
        columns=columns,
        lines=np.arange(1, len(frame) + 1),
    )


def _arrow(values: Any) -> pa.ChunkedArray:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    column = pa.chunked_array(pa.array(values, from_pandas=True))
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_timestamp(kind):
        return column
    if pa.types.is_nested(kind) or pa.types.is_binary(kind):
        return pa.chunked_array([pa.nulls(len(column), pa.string())])
    return pc.cast(column, pa.string())


def _spelled(column: pa.ChunkedArray) -> list[str]:
    return ["" if value is None else str(value) for value in column.to_pylist()]
