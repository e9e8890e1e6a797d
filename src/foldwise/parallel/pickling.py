"""Pickle a function, with the user's code that it needs, for another process."""

import io
import pickle
import sys
import threading
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import cloudpickle

from foldwise.errors import InputError, phrase
from foldwise.identity import is_users

_REGISTRY = threading.Lock()
"""cloudpickle keeps one list, for the whole process, of the modules to send in full."""


class PickledFunction:
    """A function of one task, pickled once and unpacked once by each process that runs it."""

    def __init__(self, payload: bytes) -> None:
        self.payload = payload

    @classmethod
    def of(cls, work: Callable[[Any], Any]) -> "PickledFunction":
        """For processes that can import whatever this one can."""
        stream = io.BytesIO()
        try:
            _Pickler(stream).dump(work)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"The work cannot be sent to other processes: {error}. Open files, locks and "
                "connections inside the function that uses them, "
                + phrase("or drop {n_jobs} and {scheduler}.")
            ) from error
        return cls(stream.getvalue())

    @classmethod
    def with_users_code(cls, work: Callable[[Any], Any]) -> "PickledFunction":
        """For other machines: what the work uses from the user's own modules goes with it."""
        with _REGISTRY:
            already = cloudpickle.list_registry_pickle_by_value()
            own = {
                name: module
                for name, module in sys.modules.copy().items()
                if is_users(name) and name not in already and getattr(module, "__name__", 0) == name
            }
            try:
                for module in own.values():
                    cloudpickle.register_pickle_by_value(module)
                return cls.of(work)
            except InputError:
                pass  # A module that holds a lock or a connection may be installed on the workers.
            finally:
                for module in own.values():
                    cloudpickle.unregister_pickle_by_value(module)
        return cls.of(work)

    def __reduce__(self) -> tuple[type["PickledFunction"], tuple[bytes]]:
        return PickledFunction, (self.payload,)

    def run(self, task: Any) -> Any:
        return self._work(task)

    @cached_property
    def _work(self) -> Callable[[Any], Any]:
        try:
            return pickle.loads(self.payload)
        except (ImportError, AttributeError, SystemExit) as error:
            raise InputError(
                f"A worker cannot load the work: {error!r}. Install the same packages, at the same "
                "versions, on every worker."
            ) from error


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # A function under functools.cache would go by name, which a worker may be unable to import.
        if type(value).__name__ == "_lru_cache_wrapper" and is_users(value.__module__):
            return _memoised, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _memoised(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    return lru_cache(**options)(function)
