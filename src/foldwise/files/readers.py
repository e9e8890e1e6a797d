"""The readers that Python, the command line and the browser tool share."""

from typing import Any

import pandas as pd

from foldwise.files.loading import SavedTrials, load
from foldwise.files.options import Question, ReadOptions
from foldwise.files.plain import plain_frame
from foldwise.files.prices import prices_of
from foldwise.files.returns import returns_of
from foldwise.files.sources import FileSource
from foldwise.files.table import table_of


def read_prices(source: FileSource, **options: Any) -> pd.DataFrame:
    """Price bars from CSV, Excel or Parquet, packed or not, with the dates ascending.

    The frame has ``close``, and ``open``, ``high``, ``low`` and ``volume`` where the file does.
    With several assets, ``prices["close"]`` has a column each. An adjusted close wins over a plain
    one. ``frame.attrs["notes"]`` says what was dropped or assumed.

    ``source`` is a path, ``"-"`` for standard input, or a binary file. A file that can be read in
    two ways raises an error that names the option to give: ``columns``, ``date_column``,
    ``date_order``, ``decimal``, ``encoding``, ``sheet``, ``start``, ``end``, ``duplicates`` or
    ``splits``. :class:`ReadOptions` describes them.

    >>> import io
    >>> file = io.BytesIO(b"Datum;Schluss\\n31.01.2024;1.204,5\\n30.01.2024;1.198,0")
    >>> read_prices(file)["close"].tolist()
    [1198.0, 1204.5]
    """
    settings = ReadOptions.of(options)
    loaded = load(source, settings)
    if isinstance(loaded, SavedTrials):
        raise Question("The file is a saved table of returns, where prices are needed.", "kind")
    return prices_of(table_of(loaded, settings)).frame


def read_returns(source: FileSource, **options: Any) -> pd.DataFrame:
    """Simple returns as fractions, with a column per strategy and the dates ascending.

    ``kind`` says what the file holds, where its header does not: ``"fraction"``, ``"percent"``,
    ``"log"``, ``"cumulative"``, ``"equity"`` or ``"prices"``; or ``"pnl"`` or ``"trades"``, which
    need ``capital``. The source and the other options are those of :func:`read_prices`.

    >>> import io
    >>> file = io.BytesIO(b"Month,Fund\\n2024-01,1.5%\\n2024-02,(0.5%)")
    >>> read_returns(file)["Fund"].tolist()
    [0.015, -0.005]
    """
    settings = ReadOptions.of(options)
    loaded = load(source, settings)
    if isinstance(loaded, SavedTrials):
        return loaded.frame
    return returns_of(table_of(loaded, settings)).frame


def read_table(source: FileSource, **options: Any) -> pd.DataFrame:
    """Dated numbers as they stand, for features or a universe, with the dates ascending.

    True and false are 1 and 0, and blanks stay blank. The source and the options are those of
    :func:`read_prices`.

    >>> import io
    >>> read_table(io.BytesIO(b"date,AAA,BBB\\n2024-01-02,TRUE,FALSE")).iloc[0].tolist()
    [1.0, 0.0]
    """
    settings = ReadOptions.of(options)
    loaded = load(source, settings)
    return loaded.frame if isinstance(loaded, SavedTrials) else plain_frame(loaded, settings)
