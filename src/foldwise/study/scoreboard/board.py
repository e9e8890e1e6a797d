"""Run every world and market, and set the scores beside their targets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Seed
from foldwise.errors import check_choice, check_count
from foldwise.parallel import Workers
from foldwise.results import Result, nullable
from foldwise.study.experiments import MOST_RUNS, SEED
from foldwise.study.scoreboard import markets, simulated, targets
from foldwise.study.scoreboard.stress import STRESS
from foldwise.study.worlds import WORLDS, World

RUNS = 300
_PAPER_MULTIPLE = 8
_FEWEST_RUNS = 4


class Scoreboard(Result):
    """How the forecast and the verdict do. ``docs/forecast.md`` defines each column."""

    table: pd.DataFrame
    """A row for each target: its value, what it must reach, its aim, and which it ``reached``."""
    worlds: pd.DataFrame
    """A row of scores for each simulated world."""
    markets: pd.DataFrame | None
    """Scores on real stocks and indices. None for a single world, or without their data."""
    runs: int
    seed: int
    notes: tuple[str, ...]


def scoreboard(
    world: str | World | None = None,
    *,
    runs: int = RUNS,
    rng: Seed = SEED,
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> Scoreboard:
    """Score :func:`foldwise.forecast` and the verdict in every world and on real prices.

    Each world gets ``runs`` histories, and the paper's eight times as many, since its targets are
    the finest. Give ``world`` to score that one alone, on ``runs`` histories.

    >>> scoreboard("sharp", runs=4).worlds.index.tolist()
    ['sharp']
    """
    runs = check_count("runs", runs, least=_FEWEST_RUNS, most=MOST_RUNS // _PAPER_MULTIPLE)
    drawn = rng.integers(2**32) if isinstance(rng, np.random.Generator) else rng
    seed, workers = check_count("rng", drawn, least=0), Workers(n_jobs, scheduler)
    rows = {}
    for name, chosen in _worlds(world).items():
        count = runs * _PAPER_MULTIPLE if world is None and name == "paper" else runs
        judged = simulated.judged_runs(chosen, count, seed, workers, f"World {name}")
        rows[name] = simulated.scores(chosen, seed, judged)
    worlds = pd.DataFrame(list(rows.values()), index=list(rows))
    found = [target for name, row in worlds.iterrows() for target in targets.of_world(name, row)]
    real, prices = None, markets.real_prices() if world is None else None
    if prices is not None:
        real = markets.next_year_scores(prices, max(runs // 4, 1), workers)
        passes = markets.shuffled_pass_rate(prices["indices"][0], runs, seed, workers)
        found.append(targets.of_false_passes("shuffled S&P 500", passes, runs))
        found += targets.of_markets(real.loc["all"])
    defined = [target.row() for target in found if not np.isnan(target.value)]
    return Scoreboard(
        table=pd.DataFrame(defined),
        worlds=_without_nan(worlds),
        markets=None if real is None else _without_nan(real),
        runs=runs,
        seed=seed,
        notes=(markets.MISSING,) if world is None and prices is None else (),
    )


def _worlds(world: str | World | None) -> Mapping[str, World]:
    every = {**WORLDS, **STRESS}
    if isinstance(world, World):
        return {type(world).__name__: world}
    return every if world is None else {world: every[check_choice("world", world, every)]}


def _without_nan(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: nullable(table[name]) for name in table.select_dtypes(float)})
