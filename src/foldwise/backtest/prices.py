"""A user's prices, kept in the form in which they came, for handing to a strategy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Ints
from foldwise.backtest.market import Market
from foldwise.data.frames import NOTES, as_frame, in_date_order
from foldwise.errors import InputError
from foldwise.wording import counted


@dataclass(frozen=True, eq=False)
class Prices:
    """A private copy of the user's prices, in date order, and the market that they hold."""

    given: Any
    """A Series, a frame, an array or a Polars or Arrow table. Hand out only ``copy()``."""
    market: Market
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, prices: Any, *, keep_empty_rows: bool = False) -> "Prices":
        """Check and sort ``prices``, and drop the rows in which no asset has a price.

        Such a row would blank a rolling mean for a whole window, and a blank compares as false.
        """
        if isinstance(prices, Prices):
            return prices
        frame = as_frame(prices, "prices")
        ordered, sorting = in_date_order(frame, "prices")
        rows = np.unique(frame.index.values, return_index=True)[1] if sorting else None
        market = Market.of(ordered)
        notes = [*frame.attrs.get(NOTES, ()), *sorting, *market.notes]
        used = market.priced.any(axis=0)
        if not used.any():
            raise InputError("The prices are all blank. Give a table with numbers in it.")
        if not (keep_empty_rows or used.all()):
            rows = np.flatnonzero(used) if rows is None else rows[used]
            market = Market.of(ordered[used])
            notes.append(f"Dropped {counted(int((~used).sum()), 'row')} with no price.")
        dated = isinstance(frame.index, pd.DatetimeIndex)
        given = _copy(prices if rows is None else _take(prices, rows, renumber=dated))
        if isinstance(given, pd.DataFrame | pd.Series):
            # pandas copies the attributes in every operation, which would slow the strategy.
            given.attrs.pop(NOTES, None)
        return cls(given, market, tuple(notes))

    def copy(self) -> Any:
        """The prices as the user passed them, for a strategy to do with as it likes."""
        return _copy(self.given)

    def by_position(self, output: Any) -> Any:
        """``output`` without its row numbers, if they are those of prices dated by a column."""
        labels = getattr(self.given, "index", None)
        numbered = isinstance(labels, pd.Index) and labels.dtype.kind in "iu"
        if (
            numbered
            and isinstance(output, pd.Series | pd.DataFrame)
            and output.index.equals(labels)
        ):
            return output.reset_index(drop=True)
        return output

    def between(self, start: int, stop: int) -> "Prices":
        """The bars from ``start`` up to ``stop``."""
        market, bars = self.market, slice(start, stop)
        tables = {
            name: getattr(market, name) for name in ("close", "open", "high", "low", "members")
        }
        cut = {name: table[:, bars].copy() for name, table in tables.items() if table is not None}
        dated = isinstance(market.index, pd.DatetimeIndex)
        given = _take(self.given, np.arange(market.n_bars)[bars], renumber=dated)
        return Prices(given, replace(market, index=market.index[bars], **cut))


def _copy(table: Any) -> Any:
    if isinstance(table, pd.DataFrame | pd.Series | np.ndarray | list):
        return table.copy()
    if isinstance(table, tuple | dict):
        return np.array(table) if isinstance(table, tuple) else pd.DataFrame(table)
    # Arrow tables cannot be changed, and a Polars clone shares nothing that can.
    return table.clone() if hasattr(table, "clone") else table


def _take(table: Any, rows: Ints, *, renumber: bool = False) -> Any:
    """Some rows of a table. ``renumber`` is for one whose dates are a column, not its index."""
    if isinstance(table, dict):
        table = pd.DataFrame(table)
    if isinstance(table, pd.DataFrame | pd.Series):
        taken = table.iloc[rows]
        return (
            taken.reset_index(drop=True) if renumber and table.index.dtype.kind in "iu" else taken
        )
    if isinstance(table, np.ndarray):
        return table[rows]
    if isinstance(table, list | tuple):
        return [table[row] for row in rows]
    import narwhals

    native = narwhals.from_native(table, allow_series=True)
    if isinstance(native, narwhals.LazyFrame):
        return native.collect()[rows].lazy().to_native()
    return native[rows].to_native()
