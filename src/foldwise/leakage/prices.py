"""A sweep's prices under other futures, in the form in which the user passed them."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.backtest import Prices
from foldwise.data.frames import as_frame
from foldwise.leakage.columns import OtherColumns, numeric_places, with_values
from foldwise.leakage.futures import Change, Futures

_CLOSES = ("close", "price", "last")
_ADJUSTED = ("adjclose", "adjustedclose")
_WITHIN_BAR = ("open", "high", "low")


class PriceEvidence:
    """Changes every field of a bar together, so that highs stay above lows."""

    def __init__(self, prices: Prices, rng: np.random.Generator) -> None:
        self._prices, market = prices, prices.market
        self.index, self.blanks = market.index, ~market.priced.T
        self.futures = Futures(np.log1p(market.returns.T), rng)
        given = prices.given
        table = given if isinstance(given, pd.DataFrame) else as_frame(given, "prices")
        self._places = numeric_places(table)
        numbers = table.iloc[:, self._places]
        self._values = numbers.to_numpy(dtype=np.float64, na_value=np.nan)
        fields, self._assets = _fields_and_assets(numbers.columns, market.assets)
        self._quotes = np.flatnonzero(np.isin(fields, (*_CLOSES, *_ADJUSTED, *_WITHIN_BAR)))
        self._within = {name: np.flatnonzero(fields == name) for name in _WITHIN_BAR}
        self._others = np.setdiff1d(np.arange(len(fields)), self._quotes)
        bars, delays = np.arange(market.n_bars), np.zeros(len(self._others), dtype=np.int64)
        self._redrawn = OtherColumns(self._values[:, self._others], bars, delays, rng)
        self._carried = _closes_carried(self._values, fields, self._assets, self._quotes)
        whole = [numbers.columns[at] for at in self._quotes if numbers.dtypes.iloc[at].kind != "f"]
        self._table = table.astype(dict.fromkeys(whole, np.float64)) if whole else table

    def real(self) -> Prices:
        return self._holding(self._values.copy())

    def under(self, change: Change) -> Prices:
        values, rows = self._values.copy(), change.rows
        values[:, self._others] = self._redrawn.under(change)
        moves = (self.futures.moves + np.diff(change.offset, axis=0, prepend=0))[rows]
        shift = change.offset[rows][:, self._assets]
        for name, columns in self._within.items():
            shift[:, columns] += _from_close(name, moves[:, self._assets[columns]])
        quotes = self._carried[rows] * np.exp(shift[:, self._quotes])
        changed = values[rows]
        if not change.revives:
            quotes[np.isnan(changed[:, self._quotes])] = np.nan
        changed[:, self._quotes] = quotes
        values[rows] = changed
        return self._holding(values)

    def relabelled(self, index: pd.Index) -> Prices:
        head = self.real().head(len(index))
        if not isinstance(getattr(head.given, "index", None), pd.DatetimeIndex):
            return head
        return Prices(head.given.set_axis(index), replace(head.market, index=index))

    def _holding(self, values: Floats) -> Prices:
        """Only the market's dates and assets are read, to check the positions against."""
        table = with_values(self._table, self._places, values)
        return Prices(_in_form_of(self._prices.given, table), self._prices.market)


def _from_close(field: str, moves: Floats) -> Floats:
    """A bar opens halfway through its move, and reaches a little beyond both ends."""
    opening, wick = -moves / 2, np.abs(moves) / 4
    high, low = np.maximum(opening, 0) + wick, np.minimum(opening, 0) - wick
    return {"open": opening, "high": high, "low": low}[field]


def _fields_and_assets(columns: pd.Index, assets: pd.Index) -> tuple[Any, Ints]:
    """Each column's field by its plain name, and its asset by position."""
    if isinstance(columns, pd.MultiIndex):
        level = next(n for n in range(columns.nlevels) if assets[0] in columns.unique(n))
        names, owners = (
            columns.droplevel(level),
            assets.get_indexer(columns.get_level_values(level)),
        )
    elif len(columns) == len(assets):
        names, owners = ["close"] * len(columns), np.arange(len(columns))
    else:
        names, owners = columns, np.zeros(len(columns), dtype=np.int64)
    plain = np.array([re.sub("[^a-z0-9]", "", str(name).lower()) for name in names])
    return np.where(owners >= 0, plain, "other"), np.maximum(owners, 0)


def _closes_carried(values: Floats, fields: Any, assets: Ints, quotes: Ints) -> Floats:
    """For each column of quotes, the closes that it is rebuilt from, with no blanks."""
    closes = {assets[at]: at for at in quotes[::-1] if fields[at] in _ADJUSTED}
    closes |= {assets[at]: at for at in quotes[::-1] if fields[at] in _CLOSES}
    sources = [closes.get(assets[at], at) if fields[at] in _WITHIN_BAR else at for at in quotes]
    return pd.DataFrame(values[:, sources]).ffill().bfill().to_numpy()


def _in_form_of(given: Any, table: pd.DataFrame) -> Any:
    if isinstance(given, pd.DataFrame):
        return table
    if isinstance(given, pd.Series):
        return pd.Series(table.iloc[:, 0].array, given.index, name=given.name)
    if isinstance(given, np.ndarray | list):
        array = table.to_numpy().reshape(np.shape(given))
        return array if isinstance(given, np.ndarray) else array.tolist()
    import narwhals
    import pyarrow

    native = narwhals.from_native(given, allow_series=True)
    arrow = pyarrow.Table.from_pandas(table.select_dtypes("number"), preserve_index=False)
    changed = narwhals.from_arrow(arrow, backend=native.implementation)
    if isinstance(native, narwhals.Series):
        return changed[:, 0].alias(native.name).to_native()
    if isinstance(native, narwhals.LazyFrame):
        return native.collect().with_columns(*changed.iter_columns()).lazy().to_native()
    return native.with_columns(*changed.iter_columns()).to_native()
