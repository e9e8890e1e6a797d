"""A result's fields as the page's labelled numbers."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from foldwise.report.blocks import Figure
from foldwise.report.numbers import UNDEFINED, decimal, percent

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


def cell(value: Any, show: Callable[[Any], str] = decimal) -> str:
    """An entry of a result's table, which may be missing."""
    return UNDEFINED if pd.isna(value) else show(float(value))


def pvalue(value: float | None) -> str:
    """A p-value that never rounds to zero.

    >>> pvalue(0.0504), pvalue(1e-9)
    ('p = 0.050', 'p < 0.001')
    """
    if value is None:
        return UNDEFINED
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def setting(rate: Any) -> str:
    """A cost in basis points, or the range of one for each asset.

    >>> setting(5.0), setting({"a": 2, "b": 7.5})
    ('5 bps', '2 to 7.5 bps')
    """
    rates = list(rate.values()) if isinstance(rate, Mapping) else [rate]
    return " to ".join(f"{end:,g}" for end in sorted({min(rates), max(rates)})) + " bps"


def left_out(undefined: Mapping[str, str], names: Mapping[str, str]) -> list[str]:
    """A sentence for each reason that some of the named parts are missing."""
    missing = [name for name in names if name in undefined]
    reasons = dict.fromkeys(undefined[name] for name in missing)
    parts = ([names[name] for name in missing if undefined[name] == why] for why in reasons)
    return [
        f"Left out: {'; '.join(titles)}. {sentence(why)}"
        for titles, why in zip(parts, reasons, strict=True)
    ]
