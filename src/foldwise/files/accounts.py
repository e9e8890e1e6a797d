"""An account: what every export and list of profits is reduced to, and the returns that it gives.

Each profit is divided by the account's value before it, and a day's results are compounded. So the
returns are time-weighted: a transfer changes the base of later profits, and is never one itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data.calendar import show_date
from foldwise.errors import InputError, phrase
from foldwise.files.options import Question, ReadOptions, quoted
from foldwise.files.sources import check_shape
from foldwise.wording import counted


@dataclass(frozen=True)
class Total:
    """A figure that the file states, and what the rows that were read make it."""

    name: str
    stated: float
    found: float
    tolerance: float

    @classmethod
    def of(cls, name: str, stated: float, amounts: Floats) -> "Total":
        """A stated sum of ``amounts``, allowing five standard deviations of their rounding."""
        rounding = _last_digit(amounts, stated) * (1 + 1.5 * np.sqrt(np.count_nonzero(amounts)))
        return cls(name, stated, float(amounts.sum()), rounding + 1e-9 * abs(stated))

    @property
    def agrees(self) -> bool:
        return abs(self.found - self.stated) <= self.tolerance


@dataclass(frozen=True, eq=False, kw_only=True)
class Account:
    """Money made, lost, paid in and taken out, entry by entry."""

    profits: pd.DataFrame
    """Net of costs, by the time of booking, with a column for each strategy."""
    transfers: Floats | None = None
    """Deposits, and withdrawals as negative amounts, on the same rows."""
    capital: float | None = None
    """The value before the first entry, if the file has it."""
    trades: int | None = None
    """How many closed trades the entries hold, or ``None`` if they are periods."""
    sized: bool = False
    """Whether the profits make sense only on the file's capital, so that no other may be given."""
    are_bars: bool = False
    """Whether the entries are the bars. Otherwise they are added up by day."""
    opened: pd.Timestamp | None = None
    until: pd.Timestamp | None = None
    """When the record starts and ends, where that is not at its first and last entries."""
    floating: float = 0.0
    """The profit on positions that were still open at the end."""
    totals: Sequence[Total] = ()
    platform: str | None = None
    notes: Sequence[str] = ()


def money(amount: float) -> str:
    """An amount in cents, or to six figures where it is as small as one in bitcoin."""
    return (
        f"{amount + 0.0:,.2f}"
        if abs(amount) >= 1 or round(amount, 2) == amount
        else f"{amount:.6g}"
    )


def by_strategy(
    amounts: Floats, times: pd.Index, name: str, labels: pd.Series | None
) -> pd.DataFrame:
    """The profits in one column called ``name``, or in one for each label if there are several."""
    codes, distinct = ([], []) if labels is None else pd.factorize(labels)
    if len(distinct) < 2:
        return pd.DataFrame({name: amounts}, times)
    check_shape(len(amounts), len(distinct))
    spread = np.zeros((len(amounts), len(distinct)))
    spread[np.arange(len(amounts)), codes] = amounts
    return pd.DataFrame(spread, times, list(distinct))


def follows(running: Floats, amounts: Floats, opening: float = 0.0) -> Bools:
    """The rows on which a running total moves by their amount, to within rounding."""
    allowed = 1.51 * _last_digit(amounts, running) + 1e-9 * np.abs(running)
    return np.abs(np.diff(running, prepend=opening) - amounts) <= allowed


def confirmed(
    amounts: Floats, running: Floats, name: str, lines: Ints, opening: float = 0.0
) -> tuple[Floats, Total]:
    """Amounts that a running total bears out, and that check.

    Where it does so on every row, its own steps are given back, since a sum of rounded amounts
    drifts. It may also run ahead of them, by the costs of trades still open, if it ends with them.
    """
    steady = follows(running, amounts, opening)
    amounts = np.diff(running, prepend=opening) if steady.all() else amounts
    total = Total.of(name, running[-1], np.append(amounts, opening))
    if not total.agrees:
        where = f" They part on line {lines[steady.argmin()]}."
        raise _disagreement(total, where)
    return amounts, total


def reconcile(account: Account) -> str:
    """Refuse an account that disagrees with its file's totals, or say which it agrees with."""
    for total in account.totals:
        if not total.agrees:
            raise _disagreement(total)
    if not account.totals:
        return "The file states no total to check that against."
    stated = (f"{quoted(total.name)} of {money(total.stated)}" for total in account.totals[:2])
    return f"That agrees with the file's {' and '.join(stated)}."


def _disagreement(total: Total, where: str = "") -> InputError:
    return InputError(
        f"The file's {quoted(total.name)} is {money(total.stated)}, but its rows make it "
        f"{money(total.found)}.{where} Rows may be missing, repeated or edited. "
        + phrase("Export it again, whole; {start=} and {end=} choose a part.")
    )


def _last_digit(*figures: Floats | float) -> float:
    """The step that most figures were rounded to, taken as a cent at most."""
    values = np.concatenate([np.atleast_1d(each)[:5000] for each in figures])
    values = values[np.isfinite(values) & (values != 0)]
    for digits in range(2, 8):
        whole = np.isclose(values, values.round(digits), rtol=1e-13, atol=1e-9)
        if whole.sum() >= 0.8 * len(values):
            return 10.0**-digits
    return 1e-8


def returns_of_account(account: Account, options: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """The account's returns from ``start`` to ``end``, and notes."""
    account, notes = _with_floating_loss(account)
    order = np.argsort(account.profits.index, kind="stable")
    profits = account.profits.iloc[order]
    transfers = np.zeros(len(order)) if account.transfers is None else account.transfers[order]
    # What was paid in before the first result is starting capital.
    funding = ~np.logical_or.accumulate(profits.fillna(0.0).to_numpy().any(axis=1))
    own = None if account.capital is None else account.capital + transfers[funding].sum()
    transfers = np.where(funding, 0.0, transfers)
    changes = profits.fillna(0.0).add(transfers, axis=0)
    rows = options.within_span(profits.index)
    earlier = changes.iloc[: int(rows.argmax())].sum()
    capital, funded = _capital(account, own, earlier, options)
    returns = _on_capital(profits[rows], changes[rows], capital)
    if moved := int(np.count_nonzero(transfers[rows])):
        notes.append(
            f"Counted {counted(moved, 'transfer')}, of {money(transfers[rows].sum())} in all, as "
            "capital and not as profit."
        )
    if account.trades is not None:
        notes.append(
            "Counted each trade on the day that it closed. Swings while a trade was open do not "
            "show, so risk is understated."
        )
    if not rows.all():
        notes.append(
            phrase("Left out {} by {start=} and {end=}.", counted(int((~rows).sum()), "row"))
        )
    if account.are_bars:
        return returns, [*notes, funded]
    daily, filled = _by_day(returns, account, options)
    return daily, [*notes, filled, funded]


def _with_floating_loss(account: Account) -> tuple[Account, list[str]]:
    """An account that never closes its losers has a flawless list of closed trades."""
    if abs(account.floating) < 0.005:
        return account, []
    if account.floating > 0:
        return account, [f"Left out a gain of {money(account.floating)} that is not realised."]
    profits = account.profits
    last = profits.index.max() if account.until is None else max(account.until, profits.index.max())
    loss = pd.DataFrame(account.floating, [last], profits.columns)
    transfers = None if account.transfers is None else np.append(account.transfers, 0.0)
    note = f"Charged the last day with a loss of {money(-account.floating)} that is not realised."
    return replace(account, profits=pd.concat([profits, loss]), transfers=transfers), [note]


def _capital(
    account: Account, own: float | None, earlier: pd.Series, options: ReadOptions
) -> tuple[pd.Series, str]:
    """Each column's value before its first row in the span, and a note."""
    divided = "Divided each profit by the account's value before it, starting from"
    if account.sized and own is not None:
        unused = "" if options.capital is None else phrase(" {capital=} is not needed.")
        return own + earlier, "Took the returns on the account's own value." + unused
    if options.capital is not None:
        differs = own is not None and not np.isclose(own, options.capital)
        instead = f", in place of the file's {money(own or 0)}" * differs
        return options.capital + 0 * earlier, f"{divided} {money(options.capital)}{instead}."
    if own is None or own <= 0:
        raise Question(
            phrase(
                "The file holds profits in money, and a return needs the size of the account. Give "
                "its starting value with {capital=}, such as 100000."
            )
            + ("" if account.platform else phrase(" If they are returns, give {kind=fraction}.")),
            "capital",
        )
    return own + earlier, f"{divided} the file's {money(own)}."


def _on_capital(profits: pd.DataFrame, changes: pd.DataFrame, capital: pd.Series) -> pd.DataFrame:
    """Returns by entry, with blanks only before a column's first profit and after its last."""
    before = changes.cumsum().shift(fill_value=0.0) + capital
    booked = profits.fillna(0.0)
    lowest = np.minimum(before, before + booked).where(booked != 0)
    if (ruined := (lowest <= 0).any(axis=1)).any():
        raise Question(
            phrase(
                "An account of {} is used up by {}. Give a {capital=} above {}.",
                money(capital.min()),
                show_date(ruined.idxmax()),
                money(capital.min() - lowest.min().min()),
            ),
            "capital",
        )
    there = profits.ffill().notna() & profits.bfill().notna()
    return (booked / before.where(booked != 0, 1.0)).where(there)


def _by_day(
    returns: pd.DataFrame, account: Account, options: ReadOptions
) -> tuple[pd.DataFrame, str]:
    """A return for every day of the record, with weekends only if they are traded."""
    if not isinstance(returns.index, pd.DatetimeIndex):
        raise Question(
            phrase("The trades have no dates. Name their column with {date_column=}."),
            "date_column",
        )
    days = returns.index.tz_localize(None).normalize()
    active = days.day_of_week[returns.fillna(0.0).to_numpy().any(axis=1)]
    weekends = (active == 5).any() or (active == 6).sum() > 0.1 * len(active)
    times = account.profits.index
    ends = [times.min(), times.max(), account.opened, account.until]
    known = [pd.Timestamp(end).tz_localize(None).normalize() for end in ends if pd.notna(end)]
    full = pd.date_range(min(known), max(known), name="date", unit="us")
    full = full[options.within_span(full)]
    if not weekends:  # Sunday evening belongs to Monday's session.
        days += pd.to_timedelta((days.day_of_week == 6).astype(int), unit="D")
        moved = days[returns.fillna(0.0).to_numpy().any(axis=1)]
        full = full[full.day_of_week < 5].union(moved.unique()).rename("date").as_unit("us")
    check_shape(len(full), returns.shape[1])
    daily = np.expm1(np.log1p(returns).groupby(days).sum(min_count=1))
    # One entry a day keeps its exact value.
    alone = ~days.duplicated(keep=False)
    daily.loc[days[alone]] = returns[alone].to_numpy()
    there = daily.notna().astype(float).reindex(full)
    there = there.ffill().fillna(1.0) * there.bfill().fillna(1.0) > 0
    note = (
        f"Added the profits up by day, on {'every day' if weekends else 'weekdays'}, with "
        f"{counted(len(full.difference(daily.index)), 'idle day')} as zero."
    )
    return daily.reindex(full, fill_value=0.0).where(there), note


def is_weekly_or_slower(dates: pd.DatetimeIndex) -> bool:
    """Whether dates are regular weeks or months, which need no idle days between them."""
    gaps = np.diff(dates.tz_localize(None).to_numpy()) / np.timedelta64(1, "D")
    return len(gaps) > 1 and bool(gaps.min() >= 4 and np.ptp(gaps) <= 6 and gaps.mean() > 6.5)
