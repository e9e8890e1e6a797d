"""freqtrade's backtest result, which has the trades and the totals of each strategy."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.errors import InputError
from foldwise.files.accounts import Account, Total
from foldwise.files.documents import Document
from foldwise.files.options import ReadOptions
from foldwise.files.platforms.section import no_trades


def result(document: Document, options: ReadOptions) -> list[Account]:
    """An account for each strategy. A trade's ``profit_abs`` is net of fees and funding."""
    tree = document.tree
    if not isinstance(tree, dict) or not isinstance(tree.get("strategy"), dict):
        return []
    try:
        accounts = [_account(name, found) for name, found in tree["strategy"].items()]
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(
            f"freqtrade's result is not complete ({error!r}). Run the backtest again, with "
            "--export trades."
        ) from error
    if not any(account.trades for account in accounts):
        raise no_trades()
    return accounts


def _account(name: str, found: dict[str, Any]) -> Account:
    trades, capital = found["trades"], found.get("starting_balance")
    amounts = np.array([float(trade["profit_abs"]) for trade in trades])
    totals = []
    if "profit_total_abs" in found:
        totals.append(Total.of("profit_total_abs", float(found["profit_total_abs"]), amounts))
    if capital is not None and "final_balance" in found:
        balance = np.append(amounts, capital)
        totals.append(Total.of("final_balance", float(found["final_balance"]), balance))
    # The ends of the backtest are entries of nothing, so that a strategy that never traded counts.
    ends = [found[end] for end in ("backtest_start", "backtest_end") if end in found]
    opened = _times([trade["open_date"] for trade in trades]).min()
    times = _times([*(trade["close_date"] for trade in trades), *ends])
    if times.hasnans or not len(times) or not np.isfinite(amounts).all():
        raise ValueError("a trade has no date or no profit")
    return Account(
        profits=pd.DataFrame({name: np.append(amounts, np.zeros(len(ends)))}, times),
        capital=None if capital is None else float(capital),
        trades=len(trades),
        opened=opened,
        totals=totals,
    )


def _times(texts: list[str]) -> pd.DatetimeIndex:
    return pd.to_datetime(texts, format="ISO8601", utc=True).tz_localize(None)
