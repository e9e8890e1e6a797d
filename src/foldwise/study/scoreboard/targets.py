"""The accuracy that the forecast and the verdict are held to."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from foldwise.overfit.bootstrap import LEVEL

_TWO_ERRORS = 2


class Range(NamedTuple):
    least: float = -math.inf
    most: float = math.inf

    def __str__(self) -> str:
        if math.isfinite(self.least + self.most):
            return f"{self.least:g} to {self.most:g}"
        return f"at most {self.most:g}" if self.least == -math.inf else f"at least {self.least:g}"

    def holds(self, value: float) -> bool:
        return bool(self.least <= value <= self.most)


class Target(NamedTuple):
    where: str
    measure: str
    value: float
    must: Range
    aim: Range | None = None

    def row(self) -> dict[str, object]:
        reached = "must" if self.must.holds(self.value) else "missed"
        if self.aim is not None and self.aim.holds(self.value):
            reached = "aim"
        aim = "" if self.aim is None else str(self.aim)
        return {**self._asdict(), "must": str(self.must), "aim": aim, "reached": reached}


_PAPER = {
    "regret": (Range(most=0.113), Range(most=0.095)),
    "spearman": (Range(0.87), Range(0.89)),
    "auc": (Range(0.955), Range(0.97)),
    "rmse": (Range(most=0.33), Range(most=0.29)),
    "edges_found": (Range(0.8), Range(0.85)),
}


def of_world(name: str, row: pd.Series) -> Iterator[Target]:
    """A world's targets, from its row of scores."""
    if name == "paper":
        yield from (Target(name, key, row[key], *ranges) for key, ranges in _PAPER.items())
    if row["no_edge_runs"] < row["runs"]:
        excess, ratio = row["regret"] - row["classic_regret"], row["rmse"] / row["cpcv_rmse"]
        yield Target(name, "regret over classic", excess, Range(most=0.015), Range(most=0))
        yield Target(name, "rmse over CPCV's", ratio, Range(most=0.85), Range(most=0.65))
        yield Target(name, "covered", row["covered"], Range(0.85, 0.97), Range(0.88, 0.93))
    if row["no_edge_runs"]:
        yield of_false_passes(name, row["false_passes"], int(row["no_edge_runs"]))


def of_false_passes(where: str, share: float, runs: int) -> Target:
    """At most 5%, give or take two standard errors."""
    slack = _TWO_ERRORS * math.sqrt(LEVEL * (1 - LEVEL) / runs)
    return Target(where, "false_passes", share, Range(most=round(LEVEL + slack, 3)))


def of_markets(row: pd.Series) -> Iterator[Target]:
    """The targets on real prices."""
    ratio = row["rmse"] / row["stitched_rmse"]
    yield Target("real prices", "rmse over stitched", ratio, Range(most=1))
    yield Target("real prices", "realised covered", row["covered"], Range(0.85, 0.95))
