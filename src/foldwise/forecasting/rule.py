"""The forecast as a selection rule, so that it can itself be walked forward."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.arrays import DEFAULT_SEED, Floats, Ints
from foldwise.data.trials import Source, Summary, Trials
from foldwise.engine.moments import Windows
from foldwise.engine.rules import Rule
from foldwise.errors import InputError
from foldwise.forecasting.outlook import Fit
from foldwise.forecasting.screen import FEWEST_BARS
from foldwise.progress import track


class ForecastRule(Rule):
    """The highest Sharpe ratio forecast for the coming year, from the train window alone."""

    name = "forecast"

    def compare(self, scores: Floats, trials: Trials, windows: Windows) -> Floats:
        means = np.empty_like(scores)
        for window in track(range(len(windows)), "Forecasting", len(windows)):
            rows = windows.bars(window).rows
            index = trials.index[rows]
            if len(index) < FEWEST_BARS:
                raise InputError(
                    f"select='forecast' needs windows of at least {FEWEST_BARS} bars, and one has "
                    f"{len(index)}. Use a longer train window."
                )
            train = replace(trials, index=index, source=_Rows(trials.source, rows), book=None)
            year = max(round(trials.periods_per_year), 1)
            means[window] = Fit.of(train, year, DEFAULT_SEED).means()
        return means


@dataclass(frozen=True, eq=False)
class _Rows:
    """Some rows of a source, which still streams."""

    source: Source
    rows: Ints | slice

    def columns(self, which: Ints) -> Floats:
        return self.source.columns(which)[self.rows]

    def map_chunks(self, summarise: Callable[[Floats], Summary]) -> Iterator[Summary]:
        return self.source.map_chunks(partial(_on_rows, summarise, self.rows))


def _on_rows(summarise: Callable[[Floats], Summary], rows: Ints | slice, values: Floats) -> Summary:
    return summarise(values[rows])
