"""Cross-validate a strategy that is given as two callbacks: one fits, and one trades."""

from foldwise.callbacks.result import WalkForward, WalkRecipe
from foldwise.callbacks.walking import walk_forward

__all__ = ["WalkForward", "WalkRecipe", "walk_forward"]
