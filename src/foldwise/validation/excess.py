"""Trials net of a risk-free rate, so that every part of a validation means the same by an edge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from foldwise.arrays import Floats, Ints
from foldwise.data.trials import Book, Followed, Source, Summary, Trials


def over_cash(trials: Trials, rate: float) -> Trials:
    """``trials`` with ``rate`` taken from every bar."""
    if rate == 0:
        return trials
    return replace(
        trials,
        source=_ExcessSource(trials.source, rate),
        book=None if trials.book is None else _ExcessBook(trials.book, rate),
        buy_and_hold=None if trials.buy_and_hold is None else trials.buy_and_hold - rate,
    )


@dataclass(frozen=True)
class _ExcessSource:
    source: Source
    rate: float

    def columns(self, which: Ints) -> Floats:
        return self.source.columns(which) - self.rate

    def map_chunks(self, summarise: Callable[[Floats], Summary]) -> Iterator[Summary]:
        return self.source.map_chunks(partial(_summarise_excess, summarise, self.rate))


def _summarise_excess(
    summarise: Callable[[Floats], Summary], rate: float, chunk: Floats
) -> Summary:
    return summarise(chunk - rate)


@dataclass(frozen=True)
class _ExcessBook:
    book: Book
    rate: float

    def follow(self, picks: Ints) -> Followed:
        gross = self.book.follow(picks)
        return replace(gross, returns=gross.returns - self.rate, delayed=gross.delayed - self.rate)
