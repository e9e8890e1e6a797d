"""Built-in strategies. Pass one to :func:`foldwise.sweep`, or call it as any other strategy.

Each has a ``default_grid``, in bars that suit daily prices, and takes ``long_only=True``.
"""

from types import MappingProxyType

from foldwise.strategies.ranking import cross_sectional_momentum
from foldwise.strategies.reversion import zscore_reversion
from foldwise.strategies.trend import breakout, ma_cross, momentum

BY_NAME = MappingProxyType(
    {
        strategy.__name__: strategy
        for strategy in (ma_cross, momentum, breakout, zscore_reversion, cross_sectional_momentum)
    }
)
"""Each built-in strategy by its name."""

__all__ = [
    "BY_NAME",
    "breakout",
    "cross_sectional_momentum",
    "ma_cross",
    "momentum",
    "zscore_reversion",
]
