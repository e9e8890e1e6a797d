"""One p-value for "no configuration has an edge"."""

from typing import Any

import numpy as np

from foldwise.arrays import DEFAULT_SEED, Seed, generator
from foldwise.data.tables import as_trials
from foldwise.engine.benchmark import market_of
from foldwise.errors import check_count
from foldwise.forecasting.luck import pvalue_of
from foldwise.forecasting.outlook import Fit
from foldwise.overfit.deflation import trials_counted
from foldwise.overfit.resampling import MOST_REPS, REPS
from foldwise.results import Result


class EdgeTest(Result):
    """The test of whether any configuration has a positive Sharpe ratio."""

    pvalue: float
    """Allowing for every trial, those outside the table too."""
    table_pvalue: float
    """Allowing for the table's own columns only."""
    configurations: int
    """The distinct columns that were tested."""
    n_trials: int
    net_of_beta: bool
    reps: int
    notes: tuple[str, ...]


def edge_test(
    trials: Any,
    *,
    benchmark: Any = None,
    n_trials: int | None = None,
    reps: int = REPS,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> EdgeTest:
    """Test that no configuration has a positive Sharpe ratio, allowing for all that were tried.

    With a ``benchmark``'s returns, each column is first hedged by its beta, so that market exposure
    is no edge. For swept trials the default is buy-and-hold. ``n_trials`` counts every
    configuration ever tried, this table's included. By default it is what the sweep's ledger holds,
    or else the table's own number.

    >>> noise = np.random.default_rng(1).normal(0, 0.01, (1000, 9))
    >>> edge_test(noise, periods_per_year=252).pvalue > 0.05
    True
    >>> edge_test(noise + 0.001, periods_per_year=252).pvalue < 0.01
    True
    """
    table = as_trials(trials, periods_per_year=periods_per_year)
    return tested(Fit.of(table, "1y", rng, market_of(table, benchmark)), n_trials, reps, rng)


def tested(fit: Fit, n_trials: int | None, reps: int, rng: Seed) -> EdgeTest:
    """The test of a table that is already screened."""
    reps = check_count("reps", reps, least=99, most=MOST_REPS)
    trials, distinct = fit.trials, len(fit.screened.distinct)
    total = max(trials_counted(trials, n_trials), trials.n_configurations)
    own = pvalue_of(fit, reps, generator(rng)) if distinct else 1.0
    # Hedging flattens columns that only hold the market, and calling those flat would mislead.
    set_aside = fit.screened.notes if fit.market is None else fit.screened.cash_note
    notes = [*trials.notes, *set_aside(trials.grid)]
    if len(fit.others):
        notes.append(
            f"The edge test pooled a random sample of {len(fit.sample):,} of the {distinct:,} "
            "distinct configurations, and tested the rest singly, allowing for their number."
        )
    # Sidak's allowance, with the other trials taken as further tables like this one.
    tables = 1 + (total - trials.n_configurations) / max(distinct, 1)
    return EdgeTest(
        pvalue=own if own == 1 or tables == 1 else float(-np.expm1(tables * np.log1p(-own))),
        table_pvalue=own,
        configurations=distinct,
        n_trials=total,
        net_of_beta=fit.market is not None,
        reps=reps,
        notes=tuple(notes),
    )
