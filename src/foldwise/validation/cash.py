"""Keep cash out of the contest, so that every part of a validation means the same by an edge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.backtest.book import SweptBook
from foldwise.backtest.sources import remade
from foldwise.data.trials import Source, Summary, Trials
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
    names = trials.grid.describe_some(cash)
    if cash.all():
        raise InputError(
            f"There is no strategy to judge: the returns ({names}) are like a bill rate."
        )
    source = _Adjusted(trials.source, partial(_flatten_cash, trials.periods_per_year))
    note = f"Cash-like, so set aside as flat: never the pick, and no evidence of an edge: {names}."
    return replace(trials, source=source), [note]


def over_cash(trials: Trials, rate: float) -> Trials:
    """``trials`` over a cash return of ``rate`` a bar.

    Known positions pay it for each unit held, so leverage is financed and idle capital earns it.
    A bare table is taken to be fully invested.
    """
    if rate == 0:
        return trials
    market = None if trials.buy_and_hold is None else trials.buy_and_hold - rate
    book = trials.book
    if not isinstance(book, SweptBook):
        source = _Adjusted(trials.source, partial(np.add, -rate))
        return replace(trials, source=source, buy_and_hold=market)
    runner = replace(book.runner, broker=replace(book.runner.broker, cash=rate))
    return replace(
        trials,
        source=remade(trials.source, runner, book.start),
        book=replace(book, runner=runner),
        buy_and_hold=market,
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
