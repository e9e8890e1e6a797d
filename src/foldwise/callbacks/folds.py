"""Fit each train window, trade what was fitted, and join the folds into paths."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.backtest import Broker
from foldwise.callbacks.calling import Callback
from foldwise.callbacks.inputs import Inputs
from foldwise.data.trials import Followed
from foldwise.engine.bars import Bars, Fold
from foldwise.engine.moments import Moments
from foldwise.engine.record import Plan
from foldwise.jobs import Workers


@dataclass(frozen=True, eq=False)
class Traded:
    """One fold's outcome."""

    fit: Any
    train: Moments
    orders: Floats
    """Positions by asset, for the bars from the test window's start, each decided a bar before."""
    earned: Floats
    """The test bars' returns, had this fit been traded all along."""


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs. A task is then only the number of a train window."""

    inputs: Inputs
    fit: Callback
    signal: Callback
    broker: Broker
    plan: Plan
    deployment: Bars

    def run(self, workers: Workers) -> tuple[list[Traded], Any]:
        """Each fold's outcome, and the fit to deploy. Folds that share a window share its fit."""
        windows = [*(fold.train for fold in self.plan.folds), self.deployment]
        sharing = defaultdict(list)
        for number, window in enumerate(windows):
            sharing[window.runs.tobytes()].append(number)
        tasks = list(sharing.values())
        results = workers.map(_fit_and_trade, (self, self.stops()), tasks, label="Folds")
        outcomes: dict[int, Any] = {}
        for task, result in zip(tasks, results, strict=True):
            outcomes.update(zip(task, result, strict=True))
        return [outcomes[number] for number in range(len(windows) - 1)], outcomes[len(windows) - 1]

    def held(self) -> Ints:
        """The fold that trades each bar of each path, or -1."""
        last_tested = max(fold.test.stop for fold in self.plan.folds)
        return np.where(
            np.arange(len(self.plan.timeline)) < last_tested, self.plan.trading_paths, -1
        )

    def stops(self) -> Ints:
        """How many bars ``signal`` sees in each fold: all that the fold trades or trains on."""
        held, stops = self.held(), np.array([fold.train.stop for fold in self.plan.folds])
        np.maximum.at(stops, held[held >= 0], np.nonzero(held >= 0)[1] + 1)
        return stops

    def outcome(self, traded: Sequence[Traded]) -> Floats | list[Followed]:
        """Each path's trading, or only its returns where the test bars are shuffled."""
        plan = self.plan
        if plan.scheme.keeps_order:
            return [self._follow(path, traded) for path in self.held()]
        returns = np.zeros(plan.paths.shape)
        for number, outcome in enumerate(traded):
            paths, bars = np.nonzero(plan.paths == number)
            returns[paths, bars] = outcome.earned[np.argsort(np.argsort(bars))]
        return returns

    def _follow(self, path: Ints, traded: Sequence[Traded]) -> Followed:
        """The fold that trades bar t places the order on bar t - 1, so no fold starts flat."""
        orders = np.zeros(self.broker.market.close.shape)
        edges = np.flatnonzero(np.diff(path[1:], prepend=-2, append=-2))
        for first, stop in pairwise(edges):
            if (number := path[first + 1]) >= 0:
                skip = _first_order(self.plan.folds[number])
                orders[:, first:stop] = traded[number].orders[:, first - skip : stop - skip]
        return self.broker.follow(orders)


def _first_order(fold: Fold) -> int:
    return max(fold.test.start - 1, 0)


def _fit_and_trade(shared: tuple[Job, Ints], numbers: list[int]) -> list[Any]:
    """The outcomes of folds with one train window. The number past the last fold is deployment."""
    job, stops = shared
    folds = job.plan.folds
    window = folds[numbers[0]].train if numbers[0] < len(folds) else job.deployment
    fit = job.fit(job.inputs.take(window))
    return [_trade(job, fit, folds[n], stops[n]) if n < len(folds) else fit for n in numbers]


def _trade(job: Job, fit: Any, fold: Fold, stop: int) -> Traded:
    positions = np.zeros(job.broker.market.close.shape)
    positions[:, :stop] = job.signal.positions(job.inputs.take(Bars.between(0, stop)), fit)
    earned = job.broker.earn(positions[None])[0]
    orders = positions[:, _first_order(fold) : stop].copy()
    return Traded(fit, Moments.of(earned[fold.train.rows]), orders, earned[fold.test.rows].copy())
