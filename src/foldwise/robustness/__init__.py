"""How much a walk-forward result depends on its windows."""

from foldwise.robustness.checklist import Checklist
from foldwise.robustness.checks import Robustness, robustness_checks
from foldwise.robustness.comparisons import (
    AnchoredVsRolling,
    Difference,
    EdgeShifts,
    Reoptimisation,
    Staleness,
)
from foldwise.robustness.matrix import WindowMatrix, window_matrix

__all__ = [
    "AnchoredVsRolling",
    "Checklist",
    "Difference",
    "EdgeShifts",
    "Reoptimisation",
    "Robustness",
    "Staleness",
    "WindowMatrix",
    "robustness_checks",
    "window_matrix",
]
