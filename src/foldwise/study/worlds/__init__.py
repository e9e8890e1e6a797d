"""Worlds in which the truth is known, by name."""

from collections.abc import Mapping
from types import MappingProxyType

from foldwise.errors import check_choice
from foldwise.study.worlds.base import NULL, History, World
from foldwise.study.worlds.bump import Bump
from foldwise.study.worlds.trend import TrendGrid
from foldwise.study.worlds.variants import (
    Autocorrelated,
    Fading,
    FatTails,
    Neighbours,
    Overlapping,
    Peaks,
)

__all__ = ["NULL", "WORLDS", "Bump", "History", "World", "as_world"]

WORLDS: Mapping[str, World] = MappingProxyType(
    {
        "paper": Bump(),
        "neighbours": Neighbours(),
        "fat-tails": FatTails(),
        "autocorrelated": Autocorrelated(),
        "weak": Bump(amplitude=(0.1, 0.8)),
        "sharp": Bump(width=(0.02, 0.08)),
        "fading": Fading(),
        "peaks": Peaks(),
        "trend-grid": TrendGrid(),
        "overlapping": Overlapping(),
    }
)


def as_world(world: str | World) -> World:
    """The world that a name stands for, or the world itself."""
    return world if isinstance(world, World) else WORLDS[check_choice("world", world, WORLDS)]
