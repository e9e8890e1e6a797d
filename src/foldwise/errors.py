"""The one error that bad input raises, and the checks that options share."""

import difflib
import math
from collections.abc import Collection
from numbers import Integral, Real


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the fix."""


def shown(value: object) -> str:
    """A wrong value as a message gives it: itself, or its type if it would not fit a line."""
    text = repr(value)
    return text if len(text) <= 80 and "\n" not in text else f"a {type(value).__name__}"


def check_choice(what: str, value: object, choices: Collection[str]) -> str:
    """Return ``value`` if it is one of ``choices``, or refuse it and name the nearest."""
    if isinstance(value, str) and value in choices:
        return value
    nearest = difflib.get_close_matches(str(value).lower(), list(choices), n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise InputError(f"Unknown {what} {shown(value)}.{hint} The choices are: {', '.join(choices)}.")


def check_count(name: str, value: object, *, least: int = 1, most: int | None = None) -> int:
    """Return ``value`` if it is a whole number within the limits, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {shown(value)}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is {int(value):,}, and the limit is {most:,}. Use less.")
    return int(value)


def check_number(
    name: str,
    value: object,
    *,
    least: float = -math.inf,
    above: float = -math.inf,
    most: float = math.inf,
) -> float:
    """Return ``value`` if it is a finite number within the limits, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {shown(value)}.")
    if float(value) < least:
        raise InputError(f"{name} must be at least {least:g}, not {shown(value)}.")
    if float(value) <= above:
        raise InputError(f"{name} must be above {above:g}, not {shown(value)}.")
    if float(value) > most:
        raise InputError(f"{name} must be at most {most:g}, not {shown(value)}.")
    return float(value)
