"""The one way in which hot loops are compiled."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_CACHE_PLACES = "UserProvidedCacheLocator,UserWideCacheLocator"
"""``NUMBA_CACHE_DIR``, or else the user's cache folder. Never the installed package."""
_SETTING = threading.Lock()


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
    # Numba has no such option for one function, but reads this setting only as it decorates one.
    # Putting it back leaves other libraries' caches where they were.
    with _SETTING:
        config: Any = numba.config
        places = config.CACHE_LOCATOR_CLASSES
        config.CACHE_LOCATOR_CLASSES = places or _CACHE_PLACES
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # No folder can be written.
            return numba.njit(**options)(function)
        finally:
            config.CACHE_LOCATOR_CLASSES = places
