"""Check what a strategy gave back, and make an array of it."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.compiled import kernel
from foldwise.data.calendar import show_date
from foldwise.data.frames import as_dates, as_frame
from foldwise.errors import InputError

_AS_GOOD_AS_INFINITE = 1e100


def checked_positions(
    output: Any, index: pd.Index, assets: pd.Index | None = None, *, what: str = "positions"
) -> Floats:
    """``output`` as a new array with a row per asset and a column per bar of ``index``.

    NaN stands for "not ready". Without ``assets`` there is one. Assets that a frame leaves out
    are never held.

    >>> checked_positions([None, True, False], pd.RangeIndex(3)).tolist()
    [[nan, 1.0, 0.0]]
    """
    table = _as_table(output, what)
    _check_bars(table, index, what)
    n_assets = 1 if assets is None else len(assets)
    if assets is not None and n_assets > 1 and isinstance(table, pd.DataFrame):
        table = _by_asset(table, assets, what)
    values = _as_floats(table, what).reshape(len(index), -1)
    if values.shape[1] != n_assets:
        raise InputError(
            f"The {what} must be one series, not {values.shape[1]:,} columns. Return one column."
            if n_assets == 1
            else f"The {what} need a column for each of the {n_assets:,} assets, but have "
            f"{values.shape[1]:,}. Return a frame of weights shaped as the closes."
        )
    rows = np.array(values.T, order="C")
    if _count_infinite(rows):
        bar = np.argwhere(np.abs(values) > _AS_GOOD_AS_INFINITE)[0, 0]
        raise InputError(
            f"The {what} are infinite at {show_date(index[bar])}, as dividing by zero would make "
            "them. Clip them, or make them missing there."
        )
    return rows


@kernel
def _count_infinite(rows: Floats) -> int:
    count, values = 0, rows.ravel()
    for place in range(len(values)):
        count += abs(values[place]) > _AS_GOOD_AS_INFINITE
    return count


def _as_table(output: Any, what: str) -> Any:
    if isinstance(output, pd.Series | pd.DataFrame) and output.index.dtype.kind == "M":
        return output
    if isinstance(output, list | pd.Index | pd.api.extensions.ExtensionArray):
        output = pd.DataFrame(output).to_numpy()
    if isinstance(output, np.ma.MaskedArray):
        output = np.ma.filled(output.astype(np.float64), np.nan)
    if isinstance(output, np.ndarray) and output.ndim in (1, 2):
        return output
    if not hasattr(output, "__len__") or isinstance(output, str | tuple | np.ndarray):
        found = "nothing" if output is None else f"of type {type(output).__name__}"
        raise InputError(
            f"The {what} are {found}. Return a Series, a frame or an array with a row per bar."
        )
    return as_frame(output, what)


def _check_bars(table: Any, index: pd.Index, what: str) -> None:
    if len(table) != len(index):
        stacked = isinstance(getattr(table, "index", None), pd.MultiIndex)
        fix = ".unstack().reindex(index)" if stacked else ".reindex(index)"
        raise InputError(
            f"The {what} have {len(table):,} rows for {len(index):,} bars. Give one a bar, and "
            f"leave those that are not ready missing, as {fix} does with the bars' index."
        )
    if isinstance(table, np.ndarray) or table.index.equals(index):
        return
    labels = table.index
    if labels.equals(pd.RangeIndex(len(index))):
        return  # Row numbers, from a table that kept its dates in a column or had none.
    dates = as_dates(labels)
    pairs = zip(labels if dates is None else dates, index, strict=True)
    for bar, (found, expected) in enumerate(pairs):
        if found != expected:
            raise InputError(
                f"The {what} have other dates than the prices: row {bar:,} is {show_date(found)}, "
                f"not {show_date(expected)}. Keep the prices' index."
            )


def _by_asset(table: pd.DataFrame, assets: pd.Index, what: str) -> pd.DataFrame:
    labels = table.columns
    unnamed = isinstance(labels, pd.RangeIndex) and not labels.isin(assets).all()
    if labels.equals(assets) or unnamed:
        return table
    strangers = labels[~labels.isin(assets) | labels.duplicated()]
    if len(strangers):
        raise InputError(
            f"The {what} have a column {strangers[0]!r}, which is repeated or is not one of the "
            f"assets. Label each column with an asset, such as {assets[0]!r}."
        )
    return table.reindex(columns=assets)


def _as_floats(table: Any, what: str) -> Floats:
    values = np.asarray(table) if isinstance(table, np.ndarray) else table.to_numpy()
    if values.dtype.kind in "biuf":
        return values.astype(np.float64, copy=False)
    try:
        if values.dtype.kind != "O":
            raise TypeError(f"they hold {values.dtype} values")
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be numbers, such as 1, 0 and -1: {error}.") from error
