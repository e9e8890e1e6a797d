"""Point-in-time membership: which assets may be held on each bar."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Bools
from foldwise.backtest.market import Market
from foldwise.data.frames import as_frame, in_date_order
from foldwise.errors import InputError
from foldwise.wording import first_few


def membership(universe: Any, market: Market) -> tuple[Bools, list[str]]:
    """Whether each asset (rows) is a member on each bar, and notes on what does not match.

    ``universe`` has a column of true and false for each asset. A dated row stands until the next,
    a blank is false, and nothing is a member before the first row.
    """
    if isinstance(getattr(universe, "index", None), pd.PeriodIndex):
        raise InputError(
            "The universe is dated by period, which would apply each row from the period's start. "
            "Date each row by the day on which its members were known."
        )
    table, _ = in_date_order(as_frame(universe, "universe's rows"), "universe")
    if isinstance(universe, np.ndarray | list) or market.n_assets == table.shape[1] == 1:
        if table.shape[1] != market.n_assets:
            raise InputError(f"The universe needs {market.n_assets:,} columns, one an asset.")
        table = table.set_axis(market.assets, axis=1)
    if not table.columns.is_unique or not table.columns.isin(market.assets).any():
        raise InputError(
            f"The universe needs one column for each asset, such as {market.assets[0]!r}, but its "
            f"columns begin {table.columns[:3].tolist()}. If it is stacked, pivot it."
        )
    flags = _flags(table)
    columns, rows = table.columns.get_indexer(market.assets), _standing_rows(table, market)
    members = flags.T[np.ix_(columns, rows)] & (columns >= 0)[:, None] & (rows >= 0)
    if not members.any():
        raise InputError("No asset is in the universe on any bar of the prices. Check its dates.")
    with_prices = market.assets[market.priced.any(axis=1)]
    unpriced = table.columns[flags[np.unique(rows[rows >= 0])].any(axis=0)].difference(with_prices)
    mismatches = (
        (market.assets[columns < 0], "Assets missing from the universe are never held: {}."),
        (unpriced, "Members with no prices are left out, which favours survivors: {}."),
    )
    return members, [text.format(first_few(names)) for names, text in mismatches if len(names)]


def _flags(table: pd.DataFrame) -> Bools:
    cells = table.to_numpy(dtype=object, na_value=False)
    flags = cells == 1
    odd = ~flags & (cells != 0)
    if odd.any():
        raise InputError(f"The universe must hold true or false, not {cells[odd][0]!r}.")
    return flags


def _standing_rows(table: pd.DataFrame, market: Market) -> Any:
    """The row of ``table`` that is in force on each bar, or -1."""
    dates, bars = table.index, market.index
    if isinstance(dates, pd.DatetimeIndex) and isinstance(bars, pd.DatetimeIndex):
        if dates.tz is None or bars.tz is None:
            dates, bars = dates.tz_localize(None), bars.tz_localize(None)
        return dates.as_unit("ns").searchsorted(bars.as_unit("ns"), side="right") - 1
    if len(dates) != len(bars):
        raise InputError(
            f"The universe has {len(dates):,} rows and the prices have {len(bars):,}. "
            "Give both dates, or the same length."
        )
    return np.arange(len(bars))
