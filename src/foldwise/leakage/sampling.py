"""Share a fixed number of runs among the configurations of a grid."""

import numpy as np

from foldwise.data.grid import Grid
from foldwise.leakage.search import COMB_RUNS, FEWEST_RUNS, MOST_RUNS

_USUAL_RUNS = 500
_LEAST_BUDGET = 40
_MOST_CELLS = 100_000_000
_DEEPLY_SEARCHED = 2
_FAIR_SHARE = 22
_CANDIDATES = 2_000


def default_runs(cells: int) -> int:
    """The budget for data with this many numbers. On long data, each comb tests more bars."""
    return min(max(_MOST_CELLS // cells, _LEAST_BUDGET), _USUAL_RUNS)


def shares(n_configurations: int, budget: int) -> list[int]:
    """The runs for each configuration that is tried: many for the first, and some for the rest."""
    count = min(n_configurations, max(budget // 5, 1))
    runs, spare = [FEWEST_RUNS] * count, budget - FEWEST_RUNS * count
    for place in range(count):
        even = FEWEST_RUNS + spare // (count - place)
        most = _FAIR_SHARE if budget <= _USUAL_RUNS else MOST_RUNS
        wanted = MOST_RUNS if place < _DEEPLY_SEARCHED else min(max(even, COMB_RUNS), most)
        extra = max(min(wanted - FEWEST_RUNS, spare), 0)
        runs[place] += extra
        spare -= extra
    return runs


def covering_sample(grid: Grid, count: int, rng: np.random.Generator) -> list[int]:
    """Columns, each with as many parameter values not yet seen as possible, the extremes first."""
    ends = [0, len(grid) - 1]
    for axis in grid.varying_axes:
        ends += [int(axis.ranks.argmin()), int(axis.ranks.argmax())]
    drawn = rng.choice(len(grid), min(len(grid), max(_CANDIDATES, count)), replace=False)
    columns = np.array(list(dict.fromkeys([*ends, *drawn.tolist()])))
    ranks = np.array([axis.ranks[columns] for axis in grid.varying_axes]).reshape(-1, len(columns))
    extreme = (ranks == 0) | (ranks == ranks.max(axis=1, keepdims=True))
    novelty, taken = 1.0 + extreme, np.zeros(len(columns), dtype=bool)
    chosen = []
    for _ in range(count):
        best = int(np.where(taken, -1.0, novelty.sum(axis=0)).argmax())
        novelty[ranks == ranks[:, [best]]] /= 8
        taken[best] = True
        chosen.append(int(columns[best]))
    return chosen
