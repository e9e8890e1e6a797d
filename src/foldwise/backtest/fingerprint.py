"""A hash of everything that a piece of work depends on: its data, and the code that it reaches.

The ledger's hash of a strategy is meant to survive new data and new libraries. This one errs the
other way, since a miss costs only time and a stale hit gives a wrong answer.
"""

import hashlib
import io
import pickle
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from foldwise.errors import InputError
from foldwise.jobs.modules import is_users

_STATELESS = (io.IOBase, type(threading.Lock()), type(threading.RLock()))
_CLASS_BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"}
_LOOKUPS_BY_NAME = {"globals", "eval", "exec"}


def fingerprint(inputs: Any) -> str:
    """The same in every process for the same inputs, whatever their comments and line numbers."""
    digest = hashlib.sha256(sys.version.encode())
    try:
        _Describer(SimpleNamespace(write=digest.update), protocol=4).dump(inputs)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The cache cannot tell when this strategy changes: {error}. Create that object "
            "inside the strategy, or run without a cache."
        ) from error
    return digest.hexdigest()[:32]


class _Describer(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes a pickle that is never read, with the user's code spelled out in full."""

    def persistent_id(self, value: Any) -> bytes | None:
        # A set's order differs between processes, and so does which equal strings are one object.
        if type(value) in (set, frozenset):
            return " ".join(["set", *sorted(map(fingerprint, value))]).encode()
        return b"str " + value.encode(errors="surrogatepass") if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        parts = NotImplemented if value is tuple else _parts(value)
        # As state, the parts may refer back to the value.
        return NotImplemented if parts is NotImplemented else (tuple, (), parts)


def _parts(value: Any) -> Any:
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, ModuleType):
        return _public(vars(value)) if is_users(value.__name__) else _installed(value.__name__)
    if isinstance(value, type):
        if not is_users(value.__module__):
            return value.__qualname__, _installed(value.__module__)
        members = {
            name: item for name, item in vars(value).items() if name not in _CLASS_BOOKKEEPING
        }
        return value.__qualname__, value.__bases__, members
    if isinstance(value, CodeType):
        names = (value.co_names, value.co_varnames, value.co_freevars)
        return value.co_code, value.co_exceptiontable, value.co_argcount, value.co_consts, names
    if isinstance(value, _STATELESS):
        return [type(value).__name__]
    if not is_users(type(value).__module__) and _is_wrapper(value):
        return type(value), value.__wrapped__
    return NotImplemented


def _is_wrapper(value: Any) -> bool:
    """Whether it is a compiled or memoised function, which pickles by name or by a random one."""
    return any(hasattr(type(value), mark) for mark in ("cache_info", "recompile"))


def _function_parts(function: FunctionType) -> tuple[Any, ...]:
    enclosed = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # A variable that has not been assigned yet.
            enclosed.append(cell.cell_contents)
    scope, module = function.__globals__, function.__globals__.get("__name__")
    if not is_users(module):
        return function.__qualname__, _installed(module), enclosed
    names = sorted(set(_names(function.__code__)))
    used = {name: scope[name] for name in names if name in scope}
    if _LOOKUPS_BY_NAME & set(names):
        used = _public(scope)
    # Imports inside the function, absolute or relative.
    candidates = (*names, *(f"{scope.get('__package__')}.{name}" for name in names))
    imported = [sys.modules[name] for name in candidates if name in sys.modules and is_users(name)]
    defaults = (function.__defaults__, function.__kwdefaults__)
    return function.__code__, defaults, vars(function), enclosed, used, imported


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _public(scope: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in scope.items() if not name.startswith("__")}


def _installed(name: str | None) -> list[Any]:
    """A library's module, by name and by when it was installed: a version may be reused."""
    modules = (sys.modules.get(part) for part in (name or "", (name or "").partition(".")[0]))
    files = [Path(file) for module in modules if (file := getattr(module, "__file__", None))]
    return [name, *(file.stat().st_mtime_ns for file in files if file.exists())]
