"""Find the ways in which a backtest knew too much."""

from foldwise.leakage.auditing import audit, audit_trials
from foldwise.leakage.findings import Audit, Finding, grid_edge_notes, idle_fold_notes
from foldwise.leakage.joins import as_of

__all__ = [
    "Audit",
    "Finding",
    "as_of",
    "audit",
    "audit_trials",
    "grid_edge_notes",
    "idle_fold_notes",
]
