"""Hold the scoreboard to its targets: ``python -m benchmarks.accuracy``. A miss exits with 1."""

import argparse
import math
import sys
from typing import NamedTuple

import pandas as pd

from foldwise.overfit.bootstrap import LEVEL
from foldwise.study.experiments import SEED
from foldwise.study.scoreboard import RUNS, scoreboard


class Bounds(NamedTuple):
    least: float = -math.inf
    most: float = math.inf

    def __str__(self):
        if math.isfinite(self.least + self.most):
            return f"{self.least:g} to {self.most:g}"
        return f"at most {self.most:g}" if self.least == -math.inf else f"at least {self.least:g}"

    def holds(self, value):
        return self.least <= value <= self.most


TARGETS = {
    # In the paper's world.
    "regret": (Bounds(most=0.113), Bounds(most=0.095)),
    "spearman": (Bounds(0.87), Bounds(0.89)),
    "auc": (Bounds(0.955), Bounds(0.97)),
    "rmse": (Bounds(most=0.33), Bounds(most=0.29)),
    "edges_found": (Bounds(0.75), Bounds(0.85)),
    # In every world that has edges.
    "regret over classic": (Bounds(most=0.015), Bounds(most=0)),
    "rmse over CPCV's": (Bounds(most=0.85), Bounds(most=0.65)),
    "covered": (Bounds(0.85, 0.97), Bounds(0.88, 0.93)),
    # On real prices.
    "rmse over stitched": (Bounds(most=1), None),
    "realised covered": (Bounds(0.85, 0.95), None),
}
"""What each measure must reach, and its aim."""


def against_targets(board):
    """The board's ``table``, with each row's ``must`` and ``aim``, and what it ``reached``."""
    rows = []
    for where, measure, value in board.table.itertuples(index=False):
        if measure == "false_passes":
            must, aim = false_passes(board.worlds["no_edge_runs"].get(where, board.runs)), None
        else:
            must, aim = TARGETS[measure]
        reached = "aim" if aim and aim.holds(value) else "must" if must.holds(value) else "missed"
        rows.append((str(must), str(aim or ""), reached))
    return board.table.join(pd.DataFrame(rows, columns=["must", "aim", "reached"]))


def false_passes(runs):
    """At most 5%, give or take two standard errors."""
    return Bounds(most=round(LEVEL + 2 * math.sqrt(LEVEL * (1 - LEVEL) / runs), 3))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--world", help="only this one (default: all, and real prices)")
    parser.add_argument("--runs", type=int, default=RUNS)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    board = scoreboard(options.world, runs=options.runs, rng=options.seed, n_jobs=options.jobs)
    table = against_targets(board)
    print(table.to_string(index=False, float_format="{:.3f}".format), *board.notes, sep="\n")
    return int("missed" in table["reached"].tolist())


if __name__ == "__main__":
    sys.exit(main())
