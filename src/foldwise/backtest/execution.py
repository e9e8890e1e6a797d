"""The user's options for how positions are filled, charged and sized."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.errors import InputError, check_choice, check_count, check_number

Rate: TypeAlias = float | Mapping[Any, float]
"""Basis points: one number, or a dict or a Series with one for each asset."""

FILLS = ("open", "close")
DEFAULT_COST_BPS = 5.0
# Other backtesters take fees as fractions. No market is this cheap in basis points.
_MISTAKEN_FRACTION = 0.01


@dataclass(frozen=True, kw_only=True, eq=False)
class Execution:
    """How positions are traded. :func:`foldwise.sweep` describes each option."""

    cost_bps: Rate | None = None
    borrow_bps: Rate = 0.0
    fill: str | None = None
    delay: int = 0
    target_volatility: float | None = None
    volatility_window: int = 63
    max_leverage: float = 3.0

    def __post_init__(self) -> None:
        if self.fill is not None:
            check_choice("fill", self.fill, FILLS)
        check_count("delay", self.delay, least=0)
        check_count("volatility_window", self.volatility_window, least=2)
        check_number("max_leverage", self.max_leverage, above=0)
        target = self.target_volatility
        if target is not None and check_number("target_volatility", target, above=0) > 2:
            raise InputError(
                f"target_volatility is a fraction a year, so {target:g} means {target:.0%}. "
                f"For {target:g}%, pass {target / 100:g}."
            )

    @property
    def charged_bps(self) -> Rate:
        """The cost of a unit traded, whether or not the user set it."""
        return DEFAULT_COST_BPS if self.cost_bps is None else self.cost_bps

    def changed(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        options = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        return {
            name: value
            for name, value, default in options
            if isinstance(value, pd.Series | np.ndarray) or value != default
        }


def per_asset(name: str, rate: Rate, assets: pd.Index) -> Floats:
    """A rate in basis points as a fraction for each asset."""
    if not isinstance(rate, Mapping | pd.Series):
        return np.full(len(assets), _fraction(name, rate))
    missing = [asset for asset in assets if asset not in rate]
    if missing:
        raise InputError(
            f"{name} has no rate for {', '.join(map(repr, missing[:5]))}. Give one for each "
            "asset, or one number for all."
        )
    return np.array([_fraction(f"{name}[{asset!r}]", rate[asset]) for asset in assets])


def _fraction(name: str, rate: object) -> float:
    bps = check_number(name, rate, least=0)
    if 0 < bps <= _MISTAKEN_FRACTION:
        raise InputError(
            f"{name} is in basis points, so {bps:g} is next to nothing. For {bps * 100:g}%, give "
            f"{bps * 1e4:g}; for no charge, give 0."
        )
    return bps / 1e4
