"""Turn profits in money, by period or by closed trade, into returns on the full calendar."""

from dataclasses import replace

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.data.calendar import show_date
from foldwise.files import names
from foldwise.files.arrange import Stack
from foldwise.files.options import Question, ReadOptions, listed, on_lines, quoted
from foldwise.files.sources import check_shape
from foldwise.files.table import Column, Reading, Table
from foldwise.wording import counted

_TRANSFERS = ("balance", "deposit", "withdrawal", "credit", "transfer")
_STRATEGIES = frozenset(
    {"strategy", "config", "configuration", "system", "trial", "variant", "column"}
)
_COSTS = frozenset({"commission", "commissions", "swap", "fee", "fees"})


def returns_of_trades(table: Table, columns: list[Column]) -> Reading:
    """Daily returns from closed trades, each counted on the day that it closed."""
    profit = columns[0]
    amounts, costing = _net_profits(table, columns)
    keys = [c for c in table.columns if not c.is_numeric and names.mentions(c.name, _STRATEGIES)]
    stack = Stack.by(keys[:1], len(table.index))
    check_shape(len(table.index), len(stack.labels))
    money = np.zeros((len(table.index), len(stack.labels)))
    money[np.arange(len(money)), stack.series] = amounts
    labels = [profit.name] if len(stack.labels) == 1 else [label[0] for label in stack.labels]
    daily, notes = _by_day(pd.DataFrame(money, table.index, labels), table.opened)
    frame, funding = _on_capital(daily, table.options.capital)
    notes = [
        f"Counted {counted(len(money), 'trade')} on the days that they closed. Swings while a "
        "trade was open do not show, so risk is understated.",
        *notes,
        *funding,
    ]
    if (blank := np.isnan(amounts)).any():
        notes.append(f"No profit is given on {on_lines(table.lines[blank])}.")
    return Reading.of(frame, "trades", table, [*columns, *stack.keys], notes + costing)


def _net_profits(table: Table, columns: list[Column]) -> tuple[Floats, list[str]]:
    """Each trade's profit, less the costs that ``columns=`` names beside it, and notes."""
    profit, costs = columns[0], [c for c in table.numeric if names.mentions(c.name, _COSTS)]
    if not set(columns[1:]) <= set(costs):
        choices = [column.name for column in columns]
        message = f"Any of {listed(choices)} could be the trades' profit. Name one with columns=."
        raise Question(message, "columns", choices)
    amounts = table.numbers(profit)
    if amounts.percent is not None:
        raise Question(f"{quoted(profit.name)} is in percent, not money. Set columns=.", "columns")
    paid = {c: np.nan_to_num(table.rough_numbers(c)) for c in costs if c is not profit}
    if len(columns) > 1:
        # A swap can be earned as well as paid. Other costs are costs, whatever their sign.
        signed = (paid[c] if "swap" in names.words(c.name) else -abs(paid[c]) for c in columns[1:])
        return amounts.values + sum(signed), [f"Charged {listed([c.name for c in columns[1:]])}."]
    unpaid = [column.name for column in paid if paid[column].any()]
    # MetaTrader lists its costs as negative amounts that are not part of the profit.
    said = table.options.columns is not None or "net" in names.words(profit.name)
    if not said and any(values.sum() < 0 for values in paid.values()):
        raise Question(
            f"Is {quoted(profit.name)} net of {listed(unpaid)}? If so, give "
            f"columns={quoted(profit.name)}. If not, name the costs after it there.",
            "columns",
            [profit.name, *unpaid],
        )
    note = f"Took {quoted(profit.name)} to be net of {listed(unpaid)}."
    return amounts.values, [note] if unpaid else []


def returns_of_profits(
    money: pd.DataFrame, options: ReadOptions, *, running: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Returns from each period's profit, or from a ``running`` total of it, and notes."""
    notes = []
    if running:
        money = money - money.ffill().shift().fillna(0)
        notes.append("Took each period's profit from the running total.")
    if isinstance(money.index, pd.DatetimeIndex) and not _is_weekly_or_slower(money.index):
        money, filling = _by_day(money, None)
        notes += filling
    frame, funding = _on_capital(money.fillna(0.0), options.capital)
    return frame, notes + funding


def refuse_unlabelled_trades(table: Table, stack: Stack) -> None:
    """Profits that share a date, and are not of different strategies, may be single trades."""
    sides = frozenset({"symbol", "ticker", "instrument", "side", "type", "direction"})
    if table.options.kind is None and (
        not stack.keys or any(names.mentions(key.name, sides) for key in stack.keys)
    ):
        raise Question(
            'Several profits share a date. If each row is a trade, give kind="trades" to add them '
            'up. If each is a period of one series, give kind="pnl".',
            "kind",
            ("trades", "pnl"),
        )


def profits_only(table: Table) -> Table:
    """Without transfers of cash, and without entry rows that repeat their exit's profit."""
    for position in [c.position for c in table.columns if not c.is_empty and not c.is_numeric]:
        column = next(c for c in table.columns if c.position == position)
        text = column.cells.to_pandas().astype("str").str.strip().str.lower()
        entries, exits = (text.str.startswith(word).to_numpy(bool) for word in ("entry", "exit"))
        if entries.any() and exits.any() and (entries | exits).all():
            table = replace(table, opened=table.index.min() if table.date_name else None)
            table = table.take(
                exits, "Left out the entry rows, and counted each trade at its exit."
            )
        elif 0 < (moved := text.isin(_TRANSFERS).to_numpy()).sum() < len(moved):
            where = on_lines(table.lines[moved])
            table = table.take(~moved, f"Left out deposits and withdrawals: {where}.")
    return table


def _is_weekly_or_slower(dates: pd.DatetimeIndex) -> bool:
    gaps = np.diff(dates.tz_localize(None).to_numpy()) / np.timedelta64(1, "D")
    return len(gaps) > 1 and bool(gaps.min() >= 4 and np.ptp(gaps) <= 6 and gaps.mean() > 6.5)


def _by_day(money: pd.DataFrame, opened: pd.Timestamp | None) -> tuple[pd.DataFrame, list[str]]:
    """Sums for every day from the first to the last, with weekends only if they are traded."""
    if not isinstance(money.index, pd.DatetimeIndex):
        raise Question(
            "The trades have no dates. Name their column with date_column=.", "date_column"
        )
    days = money.index.tz_localize(None).normalize()
    weekends = (days.day_of_week == 5).any() or (days.day_of_week == 6).mean() > 0.1
    if not weekends:  # Sunday evening belongs to Monday's session.
        days += pd.to_timedelta((days.day_of_week == 6).astype(int), unit="D")
    first = days.min() if opened is None else min(days.min(), opened.tz_localize(None).normalize())
    full = pd.date_range(first, days.max(), name="date", unit="us")
    full = full if weekends else full[full.day_of_week < 5]
    check_shape(len(full), money.shape[1])
    sums = money.groupby(days).sum()
    note = (
        f"Added the profits up by day, on {'every day' if weekends else 'weekdays'}, with "
        f"{counted(len(full) - len(sums), 'idle day')} as zero."
    )
    return sums.reindex(full, fill_value=0.0), [note]


def _on_capital(money: pd.DataFrame, capital: float | None) -> tuple[pd.DataFrame, list[str]]:
    """Each profit over the account's value before it, so that returns compound to the total."""
    if capital is None:
        raise Question(
            "The file holds profits in money, and a return needs the size of the account. Give "
            'its starting value, as capital=100000. If they are returns, give kind="fraction".',
            "capital",
        )
    value = capital + money.cumsum()
    if (ruined := (value <= 0).any(axis=1)).any():
        raise Question(
            f"An account of {capital:,.0f} is used up by {show_date(ruined.idxmax())}. Give a "
            f"capital= above {capital - value.min().min():,.0f}.",
            "capital",
        )
    note = f"Divided each profit by the account's value before it, starting from {capital:,.0f}."
    return money / value.shift(fill_value=capital), [note]
