"""Cross-validate a strategy that is given as two callbacks: one fits, and one trades."""

from foldwise.callbacks.walking import FittedRecord, WalkRecipe, walk_forward

__all__ = ["FittedRecord", "WalkRecipe", "walk_forward"]
