"""Notes on a cross-validation that point at a grid or a window which was badly chosen."""

import numpy as np

from foldwise.data.grid import Grid
from foldwise.engine.record import CrossValidation


def idle_fold_notes(result: CrossValidation) -> list[str]:
    """A note on the folds in which nothing was traded, if there are any."""
    folds = result.folds
    flat = (folds["oos_sharpe"].isna() & (folds["oos_profit"] == 0)).to_numpy()
    idle = (folds["trades"] == 0).to_numpy() if "trades" in folds else flat
    if not idle.any():
        return []
    held = int((idle & ~flat).sum())
    which = "each" if held == idle.sum() else f"{held:,} of them"
    detail = f" In {which}, one position was held throughout." if held else ""
    return [
        f"{idle.sum():,} of {len(folds):,} folds had no trades, so they say little about the "
        f"strategy's timing.{detail}"
    ]


def grid_edge_notes(grid: Grid, column: int) -> list[str]:
    """A note if the pick has the lowest or highest value of a parameter that takes three or more.

    >>> import pandas as pd
    >>> grid_edge_notes(Grid(pd.Index([10, 20, 40], name="window")), 1)
    []
    """
    edges = []
    for axis in grid.varying_axes:
        rank, last = axis.ranks[column], len(axis.values) - 1
        if axis.ordered and last >= 2 and np.isin(rank, (0, last)):
            end = "highest" if rank else "lowest"
            edges.append(f"{axis.name}={axis.values[rank]} is the {end} tried")
    if not edges:
        return []
    return [
        f"The pick lies on the grid's edge: {', and '.join(edges)}. The best value may lie beyond "
        "it. Widening the grid now is another look at the data, so record it in a ledger."
    ]
