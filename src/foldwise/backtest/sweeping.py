"""Run a strategy over a grid of parameters."""

from collections.abc import Callable
from typing import Any

from foldwise.backtest.book import SweptBook
from foldwise.backtest.execution import Execution, Rate
from foldwise.backtest.recipe import Recipe
from foldwise.backtest.runners import Runner
from foldwise.backtest.sources import make_source
from foldwise.data import calendar
from foldwise.data.grid import Grid
from foldwise.data.trials import Trials
from foldwise.jobs import Workers


def sweep(
    prices: Any,
    strategy: Callable[..., Any],
    grid: Any = None,
    *,
    cost_bps: Rate = 5.0,
    borrow_bps: Rate = 0.0,
    fill: str | None = None,
    delay: int = 0,
    target_volatility: float | None = None,
    volatility_window: int = 63,
    max_leverage: float = 3.0,
    universe: Any = None,
    output: str = "positions",
    periods_per_year: float | None = None,
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> Trials:
    """The net returns of ``strategy(prices, **params)`` for each configuration in ``grid``."""
    execution = Execution(
        cost_bps=cost_bps,
        borrow_bps=borrow_bps,
        fill=fill,
        delay=delay,
        target_volatility=target_volatility,
        volatility_window=volatility_window,
        max_leverage=max_leverage,
    )
    workers = Workers(n_jobs, scheduler)
    recipe = Recipe.of(
        prices, strategy, grid, execution=execution, output=output, universe=universe
    )
    index = recipe.prices.market.index
    bars_a_year = calendar.periods_per_year(index, periods_per_year)
    runner = Runner.of(recipe, bars_a_year)
    source, survey = make_source(runner, workers, None)
    return Trials(
        index=index[survey.start :],
        grid=Grid(recipe.configurations.labels),
        periods_per_year=bars_a_year,
        notes=(*recipe.prices.notes, *recipe.configurations.notes),
        source=source,
        book=SweptBook(runner, survey.start) if output == "positions" else None,
        buy_and_hold=runner.broker.buy_and_hold[survey.start :],
        recipe=recipe,
    )
