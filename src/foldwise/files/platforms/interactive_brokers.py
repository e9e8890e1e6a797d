"""Interactive Brokers' activity statement, and Flex queries of daily values or of trades."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from foldwise.errors import InputError
from foldwise.files import names
from foldwise.files.accounts import Account, Total, confirmed
from foldwise.files.documents import Document
from foldwise.files.options import ReadOptions, listed
from foldwise.files.platforms.section import Section, as_number, headed, headers

_OPENINGS = (["statement", "header"], ["trades", "header"])
_INCOME = (
    "Dividends|Payment In Lieu Of Dividends|Withholding Tax|Interest|Fees|Other Fees"
    "|Broker Interest (Paid|Received)|Bond Interest (Paid|Received)"
)
_DAILY_VALUES = (
    "Export a Flex query of Change in NAV as CSV, broken out by day. It is in the base currency, "
    "and counts open positions."
)


def activity_statement(document: Document, options: ReadOptions) -> list[Account]:
    """Realised profits, which are net of commission, with dividends, interest and fees.

    Each row starts with the name of its section, and then ``Header``, ``Data`` or a kind of total.
    """
    sheet = next((sheet for sheet, _, keys in headers(document) if keys[:2] in _OPENINGS), None)
    if sheet is None:
        return []
    whole = Section.below(sheet, -1, options)
    entries, totals = [], []
    for table in _sections(whole, "Trades"):
        if table.find("realized pnl") is not None:
            found, total = _realised(table)
            entries.append(found)
            totals += total
    if not entries or not (closed := pd.concat(entries).query("amount != 0")).size:
        raise InputError(f"The statement lists no closed trades in English. {_DAILY_VALUES}")
    if len(currencies := closed["currency"].unique()) > 1:
        raise InputError(f"The trades are in {listed(list(currencies))}. {_DAILY_VALUES}")
    income, moved = (_cash(whole, title) for title in (_INCOME, "Deposits & Withdrawals"))
    if (moved["currency"] != currencies[0]).any():
        raise InputError(
            f"The trades and the deposits are in different currencies. {_DAILY_VALUES}"
        )
    booked = pd.concat([closed, income[income["currency"] == currencies[0]]])
    profits = booked["amount"].to_numpy(float)
    values = _fields(whole, "Change in NAV")
    base = _fields(whole, "Account Information").get("base currency", currencies[0])
    capital, floating = None, 0.0
    if base == currencies[0] and {"starting value", "ending value"} <= values.keys():
        capital = as_number(values["starting value"])
        in_kind = sum(as_number(text) for key, text in values.items() if "transfer" in key)
        gained = as_number(values["ending value"]) - capital - in_kind - moved["amount"].sum()
        floating = gained - profits.sum()
    return [
        Account(
            profits=pd.DataFrame(
                {"Realized P/L": np.append(profits, np.zeros(len(moved)))},
                pd.DatetimeIndex([*booked.index, *moved.index]),
            ),
            transfers=np.append(0 * profits, moved["amount"].to_numpy(float)),
            capital=capital,
            trades=len(closed),
            opened=pd.concat(entries).index.min(),
            floating=floating,
            totals=totals,
        )
    ]


def _sections(whole: Section, title: str) -> Iterator[Section]:
    """Each header of the sections with a title, over its own rows."""
    named = whole[whole.matches(0, title)]
    tops = np.flatnonzero(named.matches(1, "Header"))
    for top, end in zip(tops, [*tops[1:], len(named)], strict=False):
        yield Section(whole.sheet, int(named.rows[top]), named.rows[top + 1 : end], whole.options)


def _realised(table: Section) -> tuple[pd.DataFrame, list[Total]]:
    """The orders. An execution's row and a closed lot's row repeat their order's profit."""
    level, profit = table.place("data discriminator"), table.place("realized pnl")
    orders = table[table.matches(level, "Order")]
    orders = orders if len(orders) else table[table.matches(level, "Trade")]
    found = _amounts(orders, table.place("date time"), profit)
    sums = table[table.matches(1, "SubTotal")]
    if not len(sums):
        return found, []
    stated = float(sums.numbers(profit)[0].sum())
    rounding = 0.01 * (1 + np.sqrt(len(orders)))
    return found, [Total("Realized P/L", stated, found["amount"].sum(), rounding)]


def _cash(whole: Section, title: str) -> pd.DataFrame:
    """The dated rows of some sections of cash. A row with no date is a total."""
    found = [_amounts(whole[:0], 0, 0)]
    for table in _sections(whole, title):
        date, amount = table.find("date", "settle date"), table.find("amount")
        if date is not None and amount is not None:
            found.append(_amounts(table[table.dated(date)], date, amount))
    return pd.concat(found)


def _amounts(table: Section, date: int, amount: int) -> pd.DataFrame:
    if not len(table):
        return pd.DataFrame({"amount": 0.0, "currency": ""}, pd.DatetimeIndex([]))
    currency = table.text(table.place("currency")).to_numpy()
    return pd.DataFrame(
        {"amount": table.numbers(amount)[0], "currency": currency}, table.times(date)
    )


def _fields(whole: Section, title: str) -> dict[str, str]:
    rows = whole[whole.matches(0, title) & whole.matches(1, "Data")]
    return dict(zip(map(names.key, rows.text(2)), rows.text(3), strict=True))


def flex_values(document: Document, options: ReadOptions) -> list[Account]:
    """Change in NAV, a row a day. Each day must start with the value that the last ended with."""
    table = headed(document, options, "to date", "starting value", "ending value")
    if table is None:
        return []
    table = table[table.dated(table.place("to date"))]
    times = table.times(table.place("to date"))
    if len(times) < 2 or not times.is_unique:
        raise InputError(f"The query is not of one account, period by period. {_DAILY_VALUES}")
    order = np.argsort(times)
    table, times = table[order], times[order].rename("date")
    moves = [p for p, name in enumerate(table.header) if names.key(name).endswith("transfers")]
    ending = table.place("ending value")
    starts, ends, *moved = table.numbers(
        table.place("starting value"), ending, table.place("deposits withdrawals"), *moves
    )
    changes, total = confirmed(ends - starts, ends, table.header[ending], table.lines, starts[0])
    transfers = np.sum(moved, axis=0)
    # The day of the first deposit has no earlier value to take a return on.
    profits = np.where(starts > 0, changes - transfers, 0.0)
    return [
        Account(
            profits=pd.DataFrame({"NAV": profits}, times),
            transfers=changes - profits,
            capital=starts[0],
            sized=True,
            are_bars=True,
            totals=[total],
        )
    ]


def flex_trades(document: Document, options: ReadOptions) -> list[Account]:
    """Trades, with their realised profit net of commission, converted to the base currency."""
    table = headed(document, options, "fifo pnl realized", "trade date")
    if table is None:
        return []
    date, profit = table.place("trade date"), table.place("fifo pnl realized")
    table = table[table.dated(date)]
    if (level := table.find("level of detail")) is not None:
        executions = table.matches(level, "EXECUTION")
        table = table[executions if executions.any() else table.matches(level, "ORDER")]
    times, amounts = table.times(date), table.numbers(profit)[0]
    if (rate := table.find("fx rate to base")) is not None:
        amounts = amounts * table.numbers(rate)[0]
    elif table[amounts != 0].text(table.place("currency primary")).nunique() > 1:
        raise InputError("The trades are in several currencies. Add FXRateToBase to the query.")
    profits = pd.DataFrame({table.header[profit]: amounts}, times)
    return [Account(profits=profits, trades=int(np.count_nonzero(amounts)))]
