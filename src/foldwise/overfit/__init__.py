"""Tests of whether the best of many configurations is only the luckiest."""

from foldwise.overfit.bundle import LuckTests, luck_tests
from foldwise.overfit.confidence_set import ConfidenceSet, model_confidence_set
from foldwise.overfit.cscv import PBO, pbo
from foldwise.overfit.deflation import DeflatedSharpe, deflated_sharpe, deflated_sharpe_from_summary
from foldwise.overfit.haircut import Haircuts, haircuts
from foldwise.overfit.superiority import SPA, RealityCheck, StepM, reality_check, spa, stepm

__all__ = [
    "PBO",
    "SPA",
    "ConfidenceSet",
    "DeflatedSharpe",
    "Haircuts",
    "LuckTests",
    "RealityCheck",
    "StepM",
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
