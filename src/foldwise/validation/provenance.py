"""How a validation was made, so that it can be made again."""

import dataclasses
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Seed
from foldwise.backtest import Broker, Recipe
from foldwise.data.trials import Trials
from foldwise.results import Result

GIVEN_BENCHMARK = "the benchmark"


class Provenance(Result):
    """What it takes to get the same result again."""

    version: str
    command: str
    source: str | None = None
    """The name of the file that was read, where a command or the browser tool read it."""
    seed: int | None
    """``None`` if a generator was passed."""
    risk_free: float
    benchmark: str | None
    """``"buy-and-hold"``, or ``"the benchmark"`` where one was given."""
    strategy: str | None
    execution: Mapping[str, Any]
    """The sweep's costs, fill, delay and sizing. Empty for a bare table."""


def provenance_of(
    trials: Trials, call: str, rng: Seed, risk_free: float, benchmark: str | None
) -> Provenance:
    """The provenance of ``call``, with the strategy and costs of a sweep."""
    recipe = trials.recipe if isinstance(trials.recipe, Recipe) else None
    return Provenance(
        version=version("foldwise"),
        command=call,
        seed=None if isinstance(rng, np.random.Generator) else int(rng),
        risk_free=risk_free,
        benchmark=benchmark,
        strategy=None if recipe is None else recipe.name,
        execution={} if recipe is None or trials.book is None else _execution(recipe, trials),
    )


def _execution(recipe: Recipe, trials: Trials) -> dict[str, Any]:
    options = dataclasses.asdict(recipe.execution)
    broker = Broker(recipe.prices.market, recipe.execution, trials.periods_per_year)
    options["fill"] = "open" if broker.fills_at_open else "close"
    return {name: dict(v) if isinstance(v, pd.Series) else v for name, v in options.items()}
