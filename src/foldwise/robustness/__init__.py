"""How much a walk-forward result depends on its windows."""

from foldwise.robustness.bundle import Robustness, robustness_checks
from foldwise.robustness.checklist import Checklist
from foldwise.robustness.comparisons import AnchoredVsRolling, Difference, Reoptimisation
from foldwise.robustness.matrix import WindowMatrix, window_matrix
from foldwise.robustness.sensitivity import EdgeShifts, Staleness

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
