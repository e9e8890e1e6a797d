"""Audit a strategy for leaks, by its behaviour."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from foldwise.arrays import DEFAULT_SEED, Floats, Seed, generator
from foldwise.backtest import Market, Prices, Recipe
from foldwise.backtest.builtin import BuiltIn
from foldwise.data.calendar import DAYS_IN_YEAR
from foldwise.data.trials import Trials
from foldwise.errors import InputError, check_count
from foldwise.leakage.findings import Audit, Finding
from foldwise.leakage.inspection import Inspection
from foldwise.leakage.prices import PriceEvidence
from foldwise.leakage.probe import Probe
from foldwise.leakage.sampling import covering_sample, default_runs, shares
from foldwise.leakage.search import COMB_RUNS, FEWEST_RUNS
from foldwise.progress import track
from foldwise.wording import counted

# The test suite audits the built-in strategies in full, so here they get a spot check.
_BUILT_IN_RUNS = 40
_FEWEST_BARS = 8
_LARGE_UNIVERSE = 20


def audit(
    prices: Any,
    strategy: Callable[..., Any],
    grid: Any = None,
    *,
    universe: Any = None,
    output: str = "positions",
    runs: int | None = None,
    rng: Seed = DEFAULT_SEED,
) -> Audit:
    """Change the future, and see whether the earlier positions of a strategy move.

    The arguments are those of :func:`foldwise.sweep`. ``runs`` is about how often the strategy may
    be called: by default up to 500 times, and fewer on a small grid or on large data.

    >>> import numpy as np
    >>> import pandas as pd
    >>> prices = pd.Series(100 + np.random.default_rng(0).normal(size=300).cumsum())
    >>> audit(prices, lambda p, lag: p.diff().shift(lag) > 0, {"lag": [0, 1]}).leaks
    False
    >>> audit(prices, lambda p, lag: p.diff().shift(lag) > 0, {"lag": [-1, 0]}).findings[0].params
    {'lag': -1}
    """
    recipe = Recipe.of(prices, strategy, grid, output=output, universe=universe)
    return _audit(recipe, runs, rng)


def audit_trials(
    trials: Trials, *, pick: int | None = None, runs: int | None = None, rng: Seed = DEFAULT_SEED
) -> Audit | None:
    """The audit of the sweep that made ``trials``, or None for a bare table.

    The column ``pick`` is searched first and in full, since a leak tends to win the sweep.
    """
    if not isinstance(trials.recipe, Recipe):
        return None
    return _audit(trials.recipe, runs, rng, pick)


def _audit(recipe: Recipe, runs: int | None, seed: Seed, pick: int | None = None) -> Audit:
    market, grid, rng = recipe.prices.market, recipe.grid, generator(seed)
    if market.n_bars < _FEWEST_BARS:
        raise InputError(f"An audit needs at least {_FEWEST_BARS} bars. Give more history.")
    if runs is None:
        built_in = isinstance(recipe.strategy, BuiltIn)
        runs = _BUILT_IN_RUNS if built_in else default_runs(market.close.size)
    budgets = shares(len(grid), check_count("runs", runs, least=FEWEST_RUNS))
    columns = covering_sample(grid, len(budgets), rng)
    if pick is not None:
        columns = list(dict.fromkeys([int(pick), *columns]))[: len(budgets)]
    evidence = PriceEvidence(recipe.prices, rng)
    inspection = Inspection(recipe.strategy, holds_positions=recipe.output == "positions")
    for column, budget in track(zip(columns, budgets, strict=True), "Audit", len(columns)):
        params = recipe.configurations[column]
        inspection.examine(Probe(evidence, partial(_decide, recipe, params)), params, budget)
    findings = (*inspection.findings, *_survivorship(market))
    return Audit(
        leaks=any(finding.severity == "leak" for finding in findings),
        findings=findings,
        audited=len(columns),
        configurations=len(grid),
        runs=inspection.runs,
        notes=tuple(_notes(recipe, budgets, inspection)),
    )


def _decide(recipe: Recipe, params: Mapping[str, Any], prices: Prices) -> Floats:
    return recipe.call(params, prices).T


def _survivorship(market: Market) -> Iterator[Finding]:
    """Indices lose some 5% of their members a year, so a large list that loses none was chosen."""
    span = market.index[-1] - market.index[0] if market.index.dtype.kind == "M" else None
    long = market.n_bars >= 252 if span is None else span.days >= DAYS_IN_YEAR
    if market.n_assets < _LARGE_UNIVERSE or not long:
        return
    ever = market.available.any(axis=1)
    left = (ever & ~market.available[:, -1]).any()
    if market.members is not None:
        left |= (market.members[:, :-1] & ~market.members[:, 1:]).any()
    if ever.sum() >= _LARGE_UNIVERSE and not left:
        yield Finding(
            kind="survivorship",
            severity="warning",
            message=f"None of the {ever.sum():,} assets ever leaves the universe.",
            cause="They were probably chosen from today's list, which omits those that failed. "
            "Add the delisted assets, and pass point-in-time membership as universe=.",
        )


def _notes(recipe: Recipe, budgets: list[int], inspection: Inspection) -> Iterator[str]:
    total, combed = len(recipe.configurations), sum(runs >= COMB_RUNS for runs in budgets)
    tried = counted(total, "configuration")
    if len(budgets) < total:
        tried = f"a sample of {len(budgets):,} of the {tried}, spread over the parameters' values,"
    yield f"The audit tried {tried} in {counted(inspection.runs, 'run')}."
    if combed < len(budgets):
        yield f"The audit searched {combed:,} of them for leaks that act on only a few bars."
    if inspection.failures:
        yield f"The strategy raised an error in {counted(inspection.failures, 'run')} of the audit."
    if recipe.output == "returns":
        yield (
            "The strategy gives its own returns, so the audit cannot see its fills. It catches "
            "a position that earns the bar that decided it only on one asset, held in one size."
        )
