"""Make a frame of a table's numbers as they stand, such as features or a universe."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.files.arrange import arrange, find_stack, without_keys
from foldwise.files.cells import Cells
from foldwise.files.columns import find_all
from foldwise.files.options import ReadOptions
from foldwise.files.reading import Reading
from foldwise.files.returns import series_labels
from foldwise.files.table import table_of


def plain_frame(cells: Cells, options: ReadOptions) -> pd.DataFrame:
    """Every column of numbers, or those that ``columns=`` names, with a row for each date."""
    table = table_of(replace(cells, columns=list(map(_flags_as_numbers, cells.columns))), options)
    if options.columns is None:
        columns = without_keys(table, [c for c in table.columns if c.is_numeric or c.is_empty])
    else:
        columns = find_all(table.columns, options.columns)
    stack = find_stack(table, columns)
    found = arrange(table, stack, np.array([table.numbers(column).values for column in columns]))
    values = found.values.reshape(-1, len(found.index)).T
    frame = pd.DataFrame(values, found.index, series_labels(table, columns, stack), copy=False)
    return Reading.of(frame, "numbers", table, [*columns, *stack.keys], found.notes).frame


def _flags_as_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_string(cells.type):
        return cells
    words = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
    flags = pc.index_in(words, pa.array(["false", "true"]))
    return pc.coalesce(pc.cast(flags, pa.string()), cells)
