"""Risk-adjusted returns, and the table of months."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from foldwise.report.blocks import Block, Figures, Section, Table
from foldwise.report.colours import diverging
from foldwise.report.figures import figure, growth
from foldwise.report.numbers import decimal, percent
from foldwise.report.subject import Subject
from foldwise.wording import counted

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MOST_YEARS = 120
_LARGEST_LOG_GROWTH = 100


def returns(subject: Subject) -> Section:
    guide = (
        "What an account that followed the out-of-sample record would have lived through. Ask "
        "whether you could have sat through its worst drawdown, and its longest."
    )
    return Section("returns", "Risk and return", guide, _blocks(subject))


def _blocks(subject: Subject) -> Iterator[Block]:
    found, rate = subject.result.performance, subject.result.provenance.risk_free
    over = f"over a risk-free {percent(rate, 2)}" if rate else "return over volatility"
    spell = (found.longest_drawdown or 0) / found.periods_per_year
    years = f"{decimal(spell, 1)} years below a peak" if spell >= 0.5 else "below a peak"
    figures = [
        figure("Sharpe", found, "sharpe", note=over),
        figure("Sortino", found, "sortino", note="counts only losses as risk"),
        figure("Calmar", found, "calmar", _ratio, "growth over worst drawdown"),
        figure("Tail ratio", found, "tail_ratio", note="95th percentile over 5th"),
        figure("Growth a year", found, "cagr", growth, f"{growth(found.total_return)} in all"),
        figure("Volatility", found, "volatility", percent, "a year"),
        figure("Worst drawdown", found, "max_drawdown", percent),
        figure("Longest drawdown", found, "longest_drawdown", _bars, years),
        figure("Skew", found, "skew"),
        figure("Excess kurtosis", found, "kurtosis", note="0 for normal returns"),
    ]
    if subject.result.benchmark is not None:
        against = f"to {subject.result.provenance.benchmark}"
        figures += [
            figure("Alpha", found, "alpha", growth, "a year, compounded"),
            figure("Beta", found, "beta", note=against),
        ]
    yield Figures(figures)
    if subject.clock.pattern and found.total_return is not None:
        yield _months(subject)


def _months(subject: Subject) -> Table:
    dates = subject.record.oos.index.tz_localize(None)
    months = dates.to_numpy().astype("datetime64[M]").astype(np.int64)
    with np.errstate(divide="ignore"):
        logs = pd.Series(np.log1p(subject.account)).groupby(months).sum()
    by_year = logs.set_axis(pd.MultiIndex.from_arrays(np.divmod(logs.index, 12))).unstack()
    by_year = by_year.reindex(columns=range(12))
    shown = by_year.assign(year=by_year.sum(axis=1)).tail(_MOST_YEARS)
    table = np.expm1(shown.to_numpy().clip(max=_LARGEST_LOG_GROWTH))
    reach = np.nanquantile(np.abs(table[:, :12]), 0.95) or 1.0
    rows = [
        (str(1970 + year), *("" if np.isnan(value) else growth(value) for value in row))
        for year, row in zip(shown.index, table.tolist(), strict=True)
    ]
    shades = {
        (int(row), int(month) + 1): diverging(0.8 * np.clip(table[row, month] / reach, -1, 1))
        for row, month in np.argwhere(~np.isnan(table[:, :12]))
    }
    caption = "Compounded. The first and last periods may be partial."
    if len(shown) < len(by_year):
        caption += f" These are the last {_MOST_YEARS} years."
    header = ("", *_MONTHS, "Year")
    return Table("Monthly returns", header, rows, "l" + "r" * 13, shades=shades, caption=caption)


def _bars(count: int | None) -> str:
    return decimal(None) if count is None else counted(count, "bar")


def _ratio(value: float | None) -> str:
    return "over 10,000" if value is not None and value > 10_000 else decimal(value)
