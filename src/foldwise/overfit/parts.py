"""What the tests share: their level, p-values, samples, and a way to be undefined."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.grid import Grid
from foldwise.errors import InputError, check_number
from foldwise.results import Result

Outcome = TypeVar("Outcome", bound=Result)

LEVEL = 0.05
NO_VARIATION = "no configuration's returns vary"


class Undefined(InputError):
    """A test has no answer on this input. The message says why."""


def answer(kind: type[Outcome], compute: Callable[[], Outcome]) -> Outcome:
    """What ``compute`` gives, or else a result whose every statistic is None, with the reason."""
    try:
        return compute()
    except Undefined as reason:
        names = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
        blank = sorted(names - {"notes", "undefined"})
        explained: dict[str, Any] = {"notes": (), "undefined": dict.fromkeys(blank, str(reason))}
        return kind(**dict.fromkeys(blank), **explained)


def gather(**parts: Callable[[], Result]) -> dict[str, Any]:
    """A bundle's fields: each part's result, or None with its reason under ``undefined``."""
    found: dict[str, Any] = dict.fromkeys(parts)
    undefined = {}
    for name, compute in parts.items():
        try:
            found[name] = compute()
        except Undefined as reason:
            undefined[name] = str(reason)
    return {**found, "undefined": undefined}


def check_level(alpha: float) -> float:
    """Return ``alpha`` if it can be a test's level, or refuse it."""
    if check_number("alpha", alpha, above=0) > 0.5:
        raise InputError(f"alpha is an error rate of at most 0.5, such as 0.05, not {alpha!r}.")
    return float(alpha)


def pvalues(observed: Floats | float, resampled: np.ndarray[Any, Any]) -> Floats:
    """``(count + 1) / (reps + 1)``, counting the resamples at least as high as ``observed``.

    >>> pvalues(np.array([0.5, 9.0]), np.array([0.0, 1.0, 2.0])).tolist()
    [0.75, 0.25]
    """
    lower = np.searchsorted(np.sort(resampled), observed)
    return np.asarray((len(resampled) - lower + 1) / (len(resampled) + 1))


def sample_columns(grid: Grid, most: int, rng: np.random.Generator) -> Ints:
    """At most ``most`` columns, ascending, drawn with no regard to their returns or order."""
    if len(grid) <= most:
        return np.arange(len(grid))
    return np.flatnonzero(rng.permutation(len(grid))[grid.precedence] < most)
