"""Keep cash out of the contest, so that every part of a validation means the same by an edge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.trials import Book, Followed, Source, Summary, Trials
from foldwise.errors import InputError
from foldwise.forecasting.screen import cash_like


def without_cash_columns(trials: Trials) -> tuple[Trials, list[str]]:
    """``trials`` with any bill rate made flat, and a sentence that names it.

    Its Sharpe ratio is huge, so it would win every fold and every luck test.
    """
    if trials.book is not None:
        return trials, []
    is_cash = partial(cash_like, periods_per_year=trials.periods_per_year)
    cash = np.concatenate(list(trials.source.map_chunks(is_cash)))
    if not cash.any():
        return trials, []
    names = ", ".join(trials.grid.describe(column) for column in np.flatnonzero(cash)[:5].tolist())
    names += " and others" if cash.sum() > 5 else ""
    if cash.all():
        raise InputError(
            f"There is no strategy to judge: the returns ({names}) are like a bill rate."
        )
    source = _Adjusted(trials.source, partial(_flatten_cash, trials.periods_per_year))
    note = f"Cash-like, so set aside as flat: never the pick, and no evidence of an edge: {names}."
    return replace(trials, source=source), [note]


def over_cash(trials: Trials, rate: float) -> Trials:
    """``trials`` with ``rate`` taken from every bar."""
    if rate == 0:
        return trials
    return replace(
        trials,
        source=_Adjusted(trials.source, partial(np.add, -rate)),
        book=None if trials.book is None else _ExcessBook(trials.book, rate),
        buy_and_hold=None if trials.buy_and_hold is None else trials.buy_and_hold - rate,
    )


def _flatten_cash(periods_per_year: float, values: Floats) -> Floats:
    return np.where(cash_like(values, periods_per_year), 0.0, values)


@dataclass(frozen=True)
class _Adjusted:
    """A source whose columns each pass through ``adjust``."""

    source: Source
    adjust: Callable[[Floats], Floats]

    def columns(self, which: Ints) -> Floats:
        return self.adjust(self.source.columns(which))

    def map_chunks(self, summarise: Callable[[Floats], Summary]) -> Iterator[Summary]:
        adjust = self.adjust
        return self.source.map_chunks(lambda chunk: summarise(adjust(chunk)))


@dataclass(frozen=True)
class _ExcessBook:
    book: Book
    rate: float

    def follow(self, picks: Ints) -> Followed:
        gross = self.book.follow(picks)
        return replace(gross, returns=gross.returns - self.rate, delayed=gross.delayed - self.rate)
