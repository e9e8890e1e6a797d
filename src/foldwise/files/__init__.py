"""Read files as traders save them, and write files that read back exactly.

Reading runs in steps, each in its own module:

- ``sources`` gets the bytes. ``delimited``, ``workbooks`` or ``parquet`` cuts them into ``cells``,
  once ``layout`` and ``header`` have found the table and its labels.
- ``timeline`` dates the rows and ``extent`` finds where they end, which gives a ``table``.
- ``bars`` or ``kinds`` picks columns by their ``names``, ``numbers`` reads them, and ``arrange``
  sorts and unstacks them.
- ``prices``, ``returns``, ``profits`` or ``plain`` checks the figures and makes the frame.

``writing`` and ``saved`` write files, and ``streaming`` reads large ones through ``stores``.
"""

from foldwise.files.options import CHOICES, Question, ReadOptions
from foldwise.files.readers import Inspection, inspect_file, read_prices, read_returns, read_table
from foldwise.files.saved import write_trials
from foldwise.files.sources import limited
from foldwise.files.streaming import open_trials
from foldwise.files.writing import csv_bytes, write_csv, write_whole

__all__ = [
    "CHOICES",
    "Inspection",
    "Question",
    "ReadOptions",
    "csv_bytes",
    "inspect_file",
    "limited",
    "open_trials",
    "read_prices",
    "read_returns",
    "read_table",
    "write_csv",
    "write_trials",
    "write_whole",
]
