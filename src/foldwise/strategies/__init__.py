"""Built-in strategies. Pass one to :func:`foldwise.sweep`, or call it as any other strategy."""

from types import MappingProxyType

from foldwise.strategies.crossing import ma_cross

BY_NAME = MappingProxyType({strategy.__name__: strategy for strategy in (ma_cross,)})
"""Each built-in strategy by its name."""

__all__ = ["BY_NAME", "ma_cross"]
