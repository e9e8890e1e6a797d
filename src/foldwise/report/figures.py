"""A result's fields as the page's labelled numbers."""

from collections.abc import Callable
from typing import Any

from foldwise.report.blocks import Figure
from foldwise.report.numbers import decimal, percent

_LARGEST_GROWTH = 10_000


def figure(
    label: str, result: Any, name: str, show: Callable[[Any], str] = decimal, note: str = ""
) -> Figure:
    """A field of ``result``. If it is undefined, the reason takes the place of the note."""
    value = getattr(result, name)
    return Figure(label, show(value), note if value is not None else result.undefined.get(name, ""))


def growth(value: float | None) -> str:
    """A compounded return, which a leak can make astronomical.

    >>> growth(0.1234), growth(25.0), growth(1e30)
    ('12.3%', '2,500%', 'over 1,000,000%')
    """
    if value is not None and value > _LARGEST_GROWTH:
        return f"over {_LARGEST_GROWTH:,.0%}"
    return percent(value, 0 if value is not None and abs(value) >= 10 else 1)


def share(value: float | None) -> str:
    """A fraction as a whole percentage."""
    return percent(value, 0)


def sentence(phrase: str) -> str:
    """A reason, standing alone."""
    return f"{phrase[:1].upper()}{phrase[1:].removesuffix('.')}."
