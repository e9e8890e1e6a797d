"""What a reader hands back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldwise.data.frames import NOTES
from foldwise.errors import InputError
from foldwise.files.columns import Column
from foldwise.files.table import Table
from foldwise.files.wording import listed


@dataclass(frozen=True, eq=False)
class Reading:
    """A finished frame, the kind of numbers that it was made from, and their columns' names."""

    frame: pd.DataFrame
    kind: str
    used: tuple[str, ...]

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        kind: str,
        table: Table,
        used: Sequence[Column],
        notes: Iterable[str],
    ) -> "Reading":
        """Attach the notes, with one that names the columns of numbers that went unused."""
        if np.isnan(frame.to_numpy()).all():
            raise InputError("The file has too few figures to give one bar. Give more history.")
        taken = set(used)
        unused = [
            column.name for column in table.columns if column not in taken and not column.is_empty
        ]
        left_out = [f"Did not use the column{'s' * (len(unused) > 1)} {listed(unused)}."]
        frame.attrs[NOTES] = (*table.notes, *notes, *left_out[: len(unused)])
        return cls(frame, kind, tuple(column.name for column in used))
