"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL and divides by zero as NumPy does.

    Run kernels side by side with :func:`foldwise.parallel.thread_map`. Numba's own
    ``parallel=True`` aborts the process after a fork or when two threads call it.
    """
    return _compile(function, fastmath=False)


def summing_kernel(function: Function) -> Function:
    """As :func:`kernel`, but sums may be reordered, which lets them use vector instructions."""
    return _compile(function, fastmath={"reassoc", "contract"})


def _compile(function: Function, *, fastmath: bool | set[str]) -> Function:
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # A read-only install with no writable folder for the cache.
        return numba.njit(**options)(function)
