"""Walk forward with ``fit`` and ``signal`` callbacks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import DEFAULT_SEED, Seed
from foldwise.backtest import Broker, Execution
from foldwise.backtest.execution import Rate
from foldwise.callbacks.calling import Callback
from foldwise.callbacks.checking import check_signal, plain_params
from foldwise.callbacks.folds import Job, Traded
from foldwise.callbacks.inputs import Inputs
from foldwise.callbacks.labels import Label, find_labels
from foldwise.callbacks.result import FittedRecord, WalkRecipe
from foldwise.data.grid import Grid
from foldwise.engine.bars import Bars
from foldwise.engine.diagnostics import Measured, instability
from foldwise.engine.moments import Moments
from foldwise.engine.record import Picks, Plan, report
from foldwise.engine.schemes import Rolling, Scheme
from foldwise.engine.schemes.base import check_scheme
from foldwise.engine.schemes.purging import PurgingScheme
from foldwise.engine.timeline import Timeline
from foldwise.errors import InputError
from foldwise.jobs import Workers
from foldwise.leakage import idle_fold_notes
from foldwise.ledger import Attempt, record
from foldwise.ledger.looks import LedgerPath
from foldwise.wording import counted

_NAMED_LABELS = 3


def walk_forward(
    returns: Any,
    fit: Callable[..., Any],
    signal: Callable[..., Any],
    scheme: Scheme | None = None,
    *,
    features: Any = None,
    cost_bps: Rate = 5.0,
    borrow_bps: Rate = 0.0,
    delay: int = 0,
    check: bool = True,
    ledger: LedgerPath | None = None,
    periods_per_year: float | None = None,
    n_jobs: int | None = None,
    scheduler: Any = None,
    rng: Seed = DEFAULT_SEED,
) -> FittedRecord:
    """Fit on each train window, trade the test window that follows, and stitch the results.

    For a verdict on them, pass the result to :func:`foldwise.validate`.

    Parameters
    ----------
    returns
        Simple returns: a Series, or a frame with a column per asset.
    fit
        ``fit(returns)`` sees one train window, and returns anything: parameters, or a model. It is
        called once more, on the deployment window, for the result's ``deploy``.
    signal
        ``signal(returns, fitted)`` sees all history up to the end of the test window, and returns
        a position for every bar. The position on bar t earns bar t + 1.
    scheme
        By default rolling, with a train window of 30% of the history.
    features
        A dated table, cut as the returns are. A callback gets it in a parameter named
        ``features``, or else as one more argument. Columns that were computed from later returns
        are purged from the ends of train windows, and ``signal`` may not read them early.
    cost_bps, borrow_bps, delay, ledger, n_jobs, scheduler
        As for :func:`foldwise.sweep`.
    check
        Raise :class:`foldwise.InputError` if ``signal`` looks ahead.

    Examples
    --------
    >>> returns = pd.Series([0.01, 0.02, -0.01, -0.02, -0.03, 0.01])
    >>> fit = lambda train: np.sign(train.mean())
    >>> signal = lambda history, side: history * 0 + side
    >>> scheme = Rolling(train=2, test=2)
    >>> result = walk_forward(returns, fit, signal, scheme, cost_bps=0, periods_per_year=12)
    >>> result.oos.round(2).tolist()
    [-0.01, -0.02, 0.03, -0.01]
    """
    workers, offered = Workers(n_jobs, scheduler), features is not None
    fitter = Callback.of("fit", fit, ("returns",), offered)
    trader = Callback.of("signal", signal, ("returns", "params"), offered)
    if offered and fitter.features_at is None and trader.features_at is None:
        raise InputError("Neither fit nor signal takes the features. Add a 'features' parameter.")
    inputs = Inputs.of(returns, features, periods_per_year)
    execution = Execution(cost_bps=cost_bps, borrow_bps=borrow_bps, delay=delay, fill="close")
    broker = Broker(inputs.market, execution, inputs.periods_per_year)
    scheme, labels = check_scheme(Rolling() if scheme is None else scheme), find_labels(inputs)
    purge = max((label.purge for label in labels), default=0) if fitter.features_at else 0
    plan = _purged_plan(scheme, Timeline(inputs.returns.index, inputs.periods_per_year), purge)
    notes = [*inputs.notes, *_label_notes(labels), *_plan_notes(plan, scheme, purge)]
    attempt = _attempt(inputs, signal, fit=fit, scheme=repr(scheme), delay=delay)
    if ledger is not None:
        notes += record(ledger, attempt).notes
    job = Job(inputs, fitter, trader, broker, plan, _deployment(plan, purge))
    traded, deploy = job.run(workers)
    findings = None
    if check:
        seen = inputs.take(Bars.between(0, int(job.stops().max())))
        findings, said = check_signal(trader, seen, [fold.fit for fold in traded], labels, rng)
        notes += said
    else:
        notes.append("signal was not checked for look-ahead.")
    picks, outcome = _picks(traded, deploy), job.outcome(traded)
    result = report(plan, picks, outcome, buy_and_hold=broker.buy_and_hold, notes=notes)
    result = replace(result, notes=(*result.notes, *idle_fold_notes(result)))
    return FittedRecord(**vars(result), walk=WalkRecipe(attempt, broker.buy_and_hold, findings))


def _attempt(inputs: Inputs, signal: Callable[..., Any], **settings: Any) -> Attempt:
    closes = pd.DataFrame(inputs.market.close.T, inputs.market.index, inputs.market.assets)
    names = [] if inputs.features is None else list(map(str, inputs.features.table.columns))
    return Attempt(closes, signal, settings={**settings, "features": names})


def _purged_plan(scheme: Scheme, timeline: Timeline, purge: int) -> Plan:
    """The plan, with a longer label horizon if that of the scheme falls short of ``purge``."""
    if purge and isinstance(scheme, PurgingScheme) and scheme.label_ends is None:
        reach = scheme.label_reach(timeline)
        declared = np.zeros(1) if reach is None else (reach - np.arange(len(reach)))[:-purge]
        if declared.min() < purge:
            scheme = replace(scheme, label_horizon=max(purge, int(declared.max())))
    return Plan.of(scheme, timeline)


def _deployment(plan: Plan, purge: int) -> Bars:
    """A mean score over several windows means nothing to ``fit``, so it gets all history."""
    n_bars = len(plan.timeline)
    window = plan.deployment[0] if len(plan.deployment) == 1 else Bars.between(0, n_bars)
    labelled = Bars.where(window.mask(n_bars)[: n_bars - purge])
    return labelled if len(labelled) else window


def _picks(traded: Sequence[Traded], deploy: Any) -> Picks:
    moments = [(fold.train.count, fold.train.mean, fold.train.squares) for fold in traded]
    fits = [fold.fit for fold in traded]
    return Picks(
        select="fit",
        labels=fits,
        train=Moments(*np.array(moments, dtype=np.float64).T),
        deploy=deploy,
        params=plain_params(deploy),
        rank_correlation=Measured(np.nan, "fit does not report the configurations that it ranks"),
        instability=_instability(fits),
    )


def _instability(fits: Sequence[Any]) -> Measured:
    """The grid is unknown, so values are ranked among those that were ever picked."""
    table = pd.DataFrame([plain_params(fit) for fit in fits])
    if table.empty or not all(isinstance(fit, Mapping) for fit in fits):
        return Measured(np.nan, "fit does not return a dict of parameters")
    axes = Grid(pd.MultiIndex.from_frame(table)).axes
    value = float(instability(axes, np.arange(len(fits)))) if len(fits) > 1 else np.nan
    return Measured(value, "there is only one fold")


def _label_notes(labels: Sequence[Label]) -> Iterator[str]:
    for label in sorted(labels, key=lambda label: label.certain)[:_NAMED_LABELS]:
        ahead = f"returns up to {counted(label.horizon, 'bar')} ahead"
        if label.certain:
            yield f"The feature {label.name!r} was computed from {ahead}: it is a label."
        else:
            yield (
                f"The feature {label.name!r} has a rank correlation of {label.correlation:.2f} "
                f"with {ahead}. If it came from them and signal reads it, this result is void."
            )
    if len(labels) > _NAMED_LABELS:
        yield f"{len(labels) - _NAMED_LABELS:,} more of the features also tell of later returns."


def _plan_notes(plan: Plan, asked: Scheme, purge: int) -> Iterator[str]:
    if plan.scheme is not asked:
        yield f"The scheme became {plan.scheme!r}, to keep training labels out of the tests."
    elif purge and not isinstance(asked, PurgingScheme):
        yield f"{asked!r} cannot purge, so training labels overlap the tests and flatter them."
    if plan.scheme.keeps_order and any(fold.train.stop > fold.test.start for fold in plan.folds):
        yield (
            "fit saw bars from after its test window, joined to those before it. This tests the "
            "method, but is not a record that could have been traded."
        )
