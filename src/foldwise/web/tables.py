"""The table of trials that a form describes: its shape at once, and its numbers when asked."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from foldwise.backtest import Recipe, sweep
from foldwise.backtest.broker import Execution
from foldwise.backtest.runners import Runner
from foldwise.data import calendar
from foldwise.data.tables import as_trials
from foldwise.data.trials import Trials
from foldwise.engine.timeline import Timeline
from foldwise.errors import InputError, check_choice
from foldwise.files import Inspection
from foldwise.strategies import BY_NAME
from foldwise.strategies.base import REQUIRED
from foldwise.typed import parse_values
from foldwise.web import fields
from foldwise.web.form import Form, blaming
from foldwise.web.limits import Limits, check_limit


@dataclass(frozen=True, eq=False)
class Table:
    """Trials that are yet to be made."""

    timeline: Timeline
    """Its bars, which begin after any warm-up."""
    n_configurations: int
    configurations: frozenset[Hashable]
    """Something that stands for each, and is the same in another run."""
    notes: tuple[str, ...]
    """What was left out of the grid."""
    flags: Mapping[str, Any]
    """How the command line would describe it."""
    make: Callable[[], tuple[Trials, pd.Series | None]]
    """Gives the trials, and the benchmark if one was named."""


def table_of(form: Form, found: Inspection, limits: Limits) -> Table:
    """The table for a file that has been read. It settles the form."""
    with form.checking("start"):
        check_limit(found.bars or 0, limits.bars, "bars", "Give a later start=")
    build = _swept if found.holds == "prices" else _given
    return build(form, found.frame, form.values([fields.PERIODS]), limits)


def benchmark_names(returns: pd.DataFrame) -> list[str]:
    """The columns that could be a benchmark for the others."""
    names = [label for label in returns.columns.drop_duplicates(keep=False) if type(label) is str]
    return names if returns.shape[1] > 1 else []


def _given(form: Form, returns: pd.DataFrame, periods: Mapping[str, Any], limits: Limits) -> Table:
    flags, benchmark = {**periods, **form.values([fields.BENCHMARK])}, None
    if name := flags.get("benchmark"):
        with form.checking("benchmark"):
            benchmark = returns[check_choice("column", name, benchmark_names(returns))]
            returns = returns.drop(columns=name)
    with form.checking("columns"):
        check_limit(returns.shape[1], limits.configurations, "configurations", "Choose fewer")
    with form.checking("kind", "periods_per_year"):
        trials = as_trials(returns, **periods)
    form.settle()
    timeline = Timeline(trials.index, trials.periods_per_year)
    labels = frozenset(trials.grid.labels.tolist())
    return Table(timeline, trials.n_configurations, labels, (), flags, lambda: (trials, benchmark))


def _swept(form: Form, prices: pd.DataFrame, periods: Mapping[str, Any], limits: Limits) -> Table:
    name, trading = form.choice(fields.STRATEGY), form.values(fields.TRADING)
    grid, typed = _grid(form, name, limits.configurations)
    for option, value in trading.items():
        with form.checking(option):
            Execution(**{option: value})
    with form.checking("periods_per_year"):
        bars_a_year = calendar.periods_per_year(prices.index, periods.get("periods_per_year"))
    form.settle()
    suspects = [f"{name}.{parameter}" for parameter in grid]
    with blaming("grid", *suspects, *trading):
        count = math.prod(map(len, grid.values()))
        check_limit(count, limits.configurations, "configurations", "Use coarser steps")
        recipe = Recipe.of(prices, BY_NAME[name], grid, execution=Execution(**trading))
        market, tried = recipe.prices.market, recipe.configurations
        what = "positions (bars times assets times configurations)"
        check_limit(market.close.size * len(tried), limits.cells, what, "Use coarser steps")
    with blaming("grid", *trading):
        survey = Runner.of(recipe, bars_a_year).foresee()
    assert survey is not None  # Built-in strategies know their warm-up.
    return Table(
        timeline=Timeline(market.index[survey.start :], bars_a_year),
        n_configurations=len(tried),
        configurations=_identities(recipe),
        notes=tried.notes,
        flags={**periods, "strategy": name, "param": typed, **trading},
        make=lambda: (sweep(prices, BY_NAME[name], grid, **trading, **periods), None),
    )


def _identities(recipe: Recipe) -> frozenset[Hashable]:
    """As in a ledger, other costs do not make another configuration, but other fills do."""
    rule = (recipe.name, *recipe.attempt.settings.items())
    columns = BY_NAME[recipe.name].table(recipe.configurations).values()
    return frozenset((rule, *row) for row in zip(*(c.tolist() for c in columns), strict=True))


def _grid(form: Form, strategy: str, most: int) -> tuple[dict[str, list[Any]], list[str]]:
    """Each parameter's values, and the same as ``--param`` takes them."""
    grid, typed = {}, []
    parameters = BY_NAME[strategy].parameters.items()
    for field, (name, parameter) in zip(fields.grid_fields(strategy), parameters, strict=True):
        parts = [part.strip() for part in form.text(field).split(",") if part.strip()]
        values: list[Any] = []
        with form.checking(field.name):
            if not parts and parameter.default is REQUIRED:
                raise InputError("Give at least one value, such as 5, 10, 20 or 50:250:25.")
            for part in parts:  # One by one, since a few characters can stand for many values.
                values += parse_values(part)
                check_limit(len(values), most, "values", "Use coarser steps")
            for value in values:
                parameter.check(fields.in_words(name), value)
        if values:
            grid[name] = values
            typed.append(f"{name}={','.join(parts)}")
    return grid, typed
