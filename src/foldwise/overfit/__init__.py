"""Tests of whether the best of many configurations is only the luckiest."""

from foldwise.overfit.deflation import deflated_sharpe, deflated_sharpe_from_summary, haircuts
from foldwise.overfit.luck_tests import luck_tests
from foldwise.overfit.multiple_comparison import model_confidence_set, reality_check, spa, stepm
from foldwise.overfit.pbo import pbo

__all__ = [
    "deflated_sharpe",
    "deflated_sharpe_from_summary",
    "haircuts",
    "luck_tests",
    "model_confidence_set",
    "pbo",
    "reality_check",
    "spa",
    "stepm",
]
