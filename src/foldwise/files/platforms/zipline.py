"""zipline's table of performance: a row a day, whose many dates do not make it a list of trades."""

import numpy as np
import pandas as pd

from foldwise.errors import InputError
from foldwise.files.accounts import Account, Total
from foldwise.files.documents import Document
from foldwise.files.options import ReadOptions
from foldwise.files.platforms.section import headed

_COLUMNS = ("returns", "portfolio value", "algorithm period return")


def performance(document: Document, options: ReadOptions) -> list[Account]:
    """The daily returns, which must compound to the return for the whole period."""
    table = headed(document, options, *_COLUMNS, "period close")
    if table is None or options.columns is not None:
        return []
    table = table[table.filled(table.place("period close"))]
    days = table.times(table.place("period close")).normalize().rename("date")
    order = np.argsort(days, kind="stable")
    returns, values, so_far = table[order].numbers(*map(table.place, _COLUMNS))
    if returns.min() <= -1 or values[0] <= 0 or not days.is_unique:
        raise InputError("zipline's table repeats a day, or loses everything. Check the backtest.")
    capital = values[0] / (1 + returns[0])
    curve = capital * np.cumprod(1 + returns)
    stated, found = 100 * so_far[-1], 100 * (curve[-1] / capital - 1)
    return [
        Account(
            profits=pd.DataFrame({"returns": np.diff(curve, prepend=capital)}, days[order]),
            capital=capital,
            sized=True,
            are_bars=True,
            totals=[
                Total("algorithm_period_return in %", stated, found, 1e-4 * (100 + abs(stated)))
            ],
        )
    ]
