"""Ways to cut a history into folds, each with its rule for what to deploy."""

from foldwise.engine.schemes.base import Scheme
from foldwise.engine.schemes.forward import Anchored, Holdout, Rolling, WalkForward
from foldwise.engine.schemes.kfold import CPCV, PurgedKFold, ShuffledKFold

__all__ = [
    "CPCV",
    "Anchored",
    "Holdout",
    "PurgedKFold",
    "Rolling",
    "Scheme",
    "ShuffledKFold",
    "WalkForward",
]
