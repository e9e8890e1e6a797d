"""Phrases that messages, notes and reports share."""

from collections.abc import Callable, Collection
from itertools import islice
from typing import Any


def counted(count: int, noun: str) -> str:
    """``1 bar`` or ``2,500 bars``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(
    items: Collection[Any], most: int = 5, name: Callable[[Any], str] = str, between: str = ", "
) -> str:
    """The first ``most`` items by ``name``, and how many more there are.

    >>> first_few("abc", most=2)
    'a, b and 1 more'
    """
    shown = between.join(map(name, islice(items, most)))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def chance(value: float | None) -> str:
    """A probability. It never rounds to certainty, and 5.4% never reads as a pass at 5%.

    >>> chance(0.0002), chance(0.054), chance(0.5), chance(0.999)
    ('under 0.1%', '5.4%', '50%', 'over 99%')
    """
    if value is None:
        return "n/a"
    if not 0.001 <= value <= 0.99:
        return "under 0.1%" if value < 0.5 else "over 99%"
    return f"{value:.1%}" if value < 0.25 else f"{value:.0%}"
