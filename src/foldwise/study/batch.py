"""One batch of runs, from its seeds to its rows of results."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.engine.rules import Rule
from foldwise.engine.schemes import PurgedKFold
from foldwise.errors import InputError
from foldwise.study.design import HISTORY_LENGTHS, SHORTEST_TEST, Design, pick
from foldwise.study.procedures import Layout, Lengths, Procedure, Survey
from foldwise.study.scoring import MEASURES, Scorer
from foldwise.study.worlds import History, World
from foldwise.study.worlds.base import generator

SWEEP_HISTORY = 756
SWEEP_TRAINS = (63, 126, 189, 252, 378, 504)
_RESERVED = frozenset({"run", "regime", "procedure", *Lengths._fields, *Design._fields, *MEASURES})


class Batch(NamedTuple):
    """Some runs of the main experiment, or of one cell of the window sweep."""

    runs: range
    cell: int | None = None


class Outcome(NamedTuple):
    settings: pd.DataFrame
    """A row a run: its regime, its windows and whatever its world sampled."""
    measures: Floats
    """By run, procedure and measure."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """What a worker needs to turn any batch into results. A run depends on its number alone."""

    world: World
    regimes: tuple[str, ...]
    procedures: tuple[Procedure, ...]
    rule: Rule
    seed: int
    _layouts: dict[Hashable, Layout] = field(default_factory=dict, repr=False)
    _surveys: dict[Hashable, Survey] = field(default_factory=dict, repr=False)

    @property
    def by_sharpe(self) -> bool:
        """Whether the rule needs nothing but moments, and so not even the order of the bars."""
        return type(self.rule) is Rule

    def run(self, batch: Batch) -> Outcome:
        """Draw and score the batch's runs."""
        rule = None if self.by_sharpe else self.rule
        settings, scorer = [], Scorer(len(batch.runs) * len(self.procedures), rule)
        cell = () if batch.cell is None else (batch.cell,)
        for run in batch.runs:
            rng, regime = generator(self.seed, *cell, run), self.regimes[run % len(self.regimes)]
            history, design, lengths = self._draw(rng, regime, batch.cell)
            drawn = {} if cell else design._asdict()
            settings.append(
                {"run": run, "regime": regime, **lengths._asdict(), **drawn, **history.constants}
            )
            for layout, mean, squares in self._moments(history, lengths, rng):
                scorer.add(history, layout, mean, squares)
        measures = scorer.table().reshape(len(batch.runs), len(self.procedures), -1)
        return Outcome(pd.DataFrame(settings), measures)

    def _draw(
        self, rng: np.random.Generator, regime: str, cell: int | None
    ) -> tuple[History, Design, Lengths]:
        n_bars = pick(rng, HISTORY_LENGTHS) if cell is None else SWEEP_HISTORY
        history = self.world.draw(rng, regime, n_bars)
        if not isinstance(history, History) or len(history.returns) != n_bars:
            raise InputError(
                f"{type(self.world).__name__}.draw must return a History with n_bars ({n_bars}) "
                "rows of returns."
            )
        if taken := _RESERVED.intersection(history.constants):
            raise InputError(f"The study has its own column {min(taken)!r}. Rename that constant.")
        design = history.design or Design.draw(rng)
        if cell is None:
            train, test = design.walk(n_bars)
        else:
            train, test = SWEEP_TRAINS[cell], max(SHORTEST_TEST, SWEEP_TRAINS[cell] // 3)
        return history, design, Lengths(n_bars, train, test, round(design.holdout_share * n_bars))

    def _moments(
        self, history: History, lengths: Lengths, rng: np.random.Generator
    ) -> Iterator[tuple[Layout, Floats, Floats]]:
        """Each procedure's layout, with the means and squared deviations of its windows."""
        key = (lengths, history.periods_per_year)
        if key not in self._surveys:
            self._surveys[key] = Survey.of([self._layout(each, *key) for each in self.procedures])
        survey = self._surveys[key]
        shared = survey.windows.moments(history.returns)
        for procedure, (layout, own) in zip(self.procedures, survey.parts, strict=True):
            if not procedure.reshuffled:
                yield layout, shared.mean[own], shared.squares[own]
                continue
            values = history.returns
            if self.by_sharpe:
                values = values.take(rng.permutation(len(values)), axis=0)
            else:
                layout = Layout.of(procedure.scheme_with(rng=rng), len(values), key[1])
            dealt = layout.windows.moments(values)
            yield layout, dealt.mean, dealt.squares

    def _layout(self, procedure: Procedure, lengths: Lengths, periods_per_year: float) -> Layout:
        options = procedure.options(lengths)
        key = (procedure.name, lengths.history, periods_per_year, *options.values())
        if key not in self._layouts:
            scheme = procedure.scheme_with(**options)
            if procedure.reshuffled:
                # A shuffled k-fold is a consecutive one on shuffled rows.
                scheme = PurgedKFold(k=scheme.get_n_splits())
            self._layouts[key] = Layout.of(scheme, lengths.history, periods_per_year)
        return self._layouts[key]
