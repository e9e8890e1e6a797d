"""QuantConnect's and LEAN's backtest result, whose chart of equity counts open positions."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.errors import InputError
from foldwise.files.accounts import Account, Total
from foldwise.files.documents import Document
from foldwise.files.options import ReadOptions
from foldwise.files.platforms.section import as_number

_DAY, _HOUR = 86_400, 3_600


def result(document: Document, options: ReadOptions) -> list[Account]:
    """The equity curve, checked against the statistics."""
    points = _at(document.tree, "charts", "strategy equity", "series", "equity", "values")
    if points is None:
        return []
    if _at(document.tree, "orders") is None and _at(document.tree, "statistics") is not None:
        raise InputError(
            "The file is QuantConnect's summary, whose equity is thinned out. Give the full "
            "result, which has the same name without -summary."
        )
    try:
        # A point is a time and a value, or a time and a candle.
        pairs = [(p["x"], p["y"]) if isinstance(p, dict) else (p[0], p[-1]) for p in points]
        curve = pd.DataFrame(pairs, columns=["time", "value"], dtype=float).dropna()
        seconds, equity = curve.sort_values("time", kind="stable").to_numpy().T
        # Times are UTC, and the first is the algorithm's midnight. A sample at midnight closes the
        # day before, and the hour allows for summer time.
        offset = (seconds[0] + _DAY / 2) % _DAY - _DAY / 2
        times = pd.to_datetime(np.maximum(seconds - _HOUR - 1, seconds[0]) - offset, unit="s")
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The chart of equity is damaged ({error!r}). Export it again.") from error
    capital = _statistic(document.tree, "start equity") or equity[0]
    totals = []
    if (end := _statistic(document.tree, "end equity")) is not None:
        totals.append(Total("End Equity", end, equity[-1], 0.011 + 1e-6 * abs(end)))
    elif (share := _statistic(document.tree, "net profit")) is not None:
        totals.append(Total("Net Profit", share * capital, equity[-1] - capital, 1e-5 * capital))
    profits = pd.DataFrame({"Equity": np.diff(equity, prepend=capital)}, times)
    return [Account(profits=profits, capital=capital, sized=True, totals=totals)]


def _statistic(tree: Any, name: str) -> float | None:
    value = as_number(str(_at(tree, "statistics", name)))
    return None if np.isnan(value) else value


def _at(tree: Any, *path: str) -> Any:
    """What lies at a path of keys. Their letter case changed in 2024."""
    for step in path:
        found = tree.items() if isinstance(tree, dict) else ()
        tree = next((value for key, value in found if key.lower() == step), None)
    return tree
