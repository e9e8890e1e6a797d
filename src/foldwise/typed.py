"""Grids and schemes as people type them, for the command line and the browser tool."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

from foldwise.engine.schemes import (
    CPCV,
    Anchored,
    Holdout,
    PurgedKFold,
    Rolling,
    Scheme,
    ShuffledKFold,
)
from foldwise.errors import InputError, check_choice

SCHEMES: Mapping[str, Any] = {
    "rolling": Rolling,
    "anchored": Anchored,
    "holdout": Holdout,
    "purged-kfold": PurgedKFold,
    "cpcv": CPCV,
    "shuffled-kfold": ShuffledKFold,
}
MOST_VALUES = 100_000

_WORDS = {"true": True, "false": False, "none": None}


def scheme_from(name: str, options: Mapping[str, Any]) -> Scheme:
    """The scheme called ``name``. Options that are ``None`` or blank keep their defaults.

    >>> scheme_from("rolling", {"train": "1260", "test": "6mo", "k": None})
    Rolling(train=1260, test='6mo')
    """
    kind = SCHEMES[check_choice("scheme", name, SCHEMES)]
    given = {key: value for key, value in options.items() if value not in (None, "")}
    for key in given.keys() - _options_of(kind):
        takers = [other for other, scheme in SCHEMES.items() if key in _options_of(scheme)]
        raise InputError(f"{key}= is not an option of {name}. It serves: {', '.join(takers)}.")
    return kind(**{key: parse_value(str(value)) for key, value in given.items()})


def parse_grid(items: Iterable[str]) -> dict[str, list[Any]]:
    """A grid from items such as ``fast=5,10,20`` and ``slow=50:250:25``."""
    grid: dict[str, list[Any]] = {}
    for item in items:
        name, _, values = (part.strip() for part in item.partition("="))
        if not name.isidentifier() or not values or "=" in values:
            raise InputError(
                f"{item!r} is not one parameter with its values. Write fast=5,10,20 for a list, "
                "or slow=50:250:25 for a range."
            )
        if name in grid:
            raise InputError(f"The parameter {name!r} is given twice. List all its values once.")
        grid[name] = parse_values(values)
    return grid


def parse_values(text: str) -> list[Any]:
    """Values and ``first:last:step`` ranges, separated by commas. A range includes its last value.

    >>> parse_values("1, 0.1:0.3:0.1, ema, none")
    [1, 0.1, 0.2, 0.3, 'ema', None]
    """
    parts = [part.strip() for part in text.split(",") if part.strip()]
    if not parts:
        raise InputError("Give at least one value, such as 5,10,20 or 50:250:25.")
    return [
        value for part in parts for value in (_range(part) if ":" in part else [parse_value(part)])
    ]


def parse_value(text: str) -> Any:
    """A whole number, a real number, true, false or none if ``text`` spells one, or else itself."""
    for number in (int, float):
        try:
            value = number(text)
        except ValueError:
            continue
        return text if math.isnan(value) else value
    return _WORDS.get(text.lower(), text)


def _range(text: str) -> list[Any]:
    # Decimals, so that 0.1:0.3:0.1 ends on 0.3 exactly.
    parts = text.split(":")
    try:
        first, last, step = map(Decimal, parts if len(parts) != 2 else [*parts, "1"])
        count = int((last - first) // step) + 1
    except (InvalidOperation, ValueError, ArithmeticError):
        count = 0
    if count < 1 or (last - first) * step < 0:
        raise InputError(f"{text!r} is not a range. Write first:last:step, as in 50:250:25.")
    if count > MOST_VALUES:
        raise InputError(f"{text!r} has over {MOST_VALUES:,} values. Use a larger step.")
    whole = all(isinstance(parse_value(part), int) for part in parts)
    return [(int if whole else float)(first + place * step) for place in range(count)]


def _options_of(kind: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(kind)}
