"""Which code is the user's own, and two hashes of it that err in opposite directions.

:func:`strategy_id`, for the ledger, covers logic and settings. It outlasts new data and libraries,
since a rerun is no new trial. :func:`cache_key`, for the cache, covers everything that a result
depends on, since a miss costs only time and a stale hit gives a wrong answer.
"""

import ast
import datetime
import enum
import functools
import hashlib
import inspect
import io
import itertools
import pickle
import re
import sys
import textwrap
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from numbers import Number
from pathlib import Path
from tokenize import TokenError
from types import (
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import cloudpickle
import numpy as np

from foldwise.errors import InputError

_DEEPEST = 24
_MOST_SETTINGS = 50
"""A longer array is taken for data, which may grow without making the strategy new."""
_DATES = datetime.date | datetime.time | datetime.timedelta
_WRITING_METHODS = {"add", "append", "clear", "extend", "insert", "pop", "setdefault", "update"}
_CONSTRUCTORS = ("__init__", "__post_init__")
_RUNS = re.compile(r"__call__|(?!_|set|with_|configure)")
"""The methods by which an object is put to work, as opposed to set up."""

_STATELESS = (io.IOBase, type(threading.Lock()), type(threading.RLock()))
_CLASS_BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"}
_LOOKUPS_BY_NAME = {"globals", "eval", "exec"}


def is_users(module_name: str | None) -> bool:
    """Whether a module is the user's own Python source, which no other machine has."""
    name = module_name or ""
    module = sys.modules.get(name)
    if name == "__main__" or (module is None and not _is_standard(name)):
        return True
    file = _file_of(name)
    return file.endswith(".py") and not (_is_standard(name) or _in_site_packages(file))


def is_library(module_name: str | None) -> bool:
    """Whether a module is Python's, foldwise's or an installed package's.

    The user's own compiled extension is neither a library nor source.
    """
    package = (module_name or "").partition(".")[0]
    return _is_standard(package) or _in_site_packages(_file_of(package))


def _is_standard(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    return package == "foldwise" or package in sys.stdlib_module_names


def _file_of(module_name: str) -> str:
    file = getattr(sys.modules.get(module_name), "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else ""


def _in_site_packages(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """``code``, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def names_used(function: FunctionType) -> set[str]:
    """The globals, attributes and modules that a function names."""
    return {name for code in nested_code(function.__code__) for name in code.co_names}


def enclosed(function: FunctionType) -> dict[str, Any]:
    """The variables of a function's closure."""
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # A variable that has not been assigned yet.
            variables[name] = cell.cell_contents
    return variables


def imported_inside(function: FunctionType) -> list[ModuleType]:
    """The user's modules that a function may import in its body, absolutely or relatively."""
    names, package = sorted(names_used(function)), function.__globals__.get("__package__")
    candidates = (*names, *(f"{package}.{name}" for name in names))
    return [sys.modules[name] for name in candidates if name in sys.modules and is_users(name)]


def attributes(instance: Any) -> dict[str, Any]:
    """What an object holds, in its dictionary or its slots."""
    slots = [
        name
        for kind in type(instance).__mro__
        for name, member in vars(kind).items()
        if isinstance(member, MemberDescriptorType) and hasattr(instance, name)
    ]
    return {**getattr(instance, "__dict__", {}), **{n: getattr(instance, n) for n in slots}}


def state_variables(function: FunctionType) -> set[str]:
    """Names that a function writes to. They are caches and counters, not settings."""
    tree, names = _syntax(function.__code__), set()
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Global | ast.Nonlocal):
            names.update(node.names)
        elif isinstance(target := _changed_by(node), ast.Name):
            names.add(target.id)
    return names


def write_only_variables(function: FunctionType) -> set[str]:
    """Names that a function adds to and never reads, as it does a log."""
    tree = _syntax(function.__code__)
    nodes = list(ast.walk(tree)) if tree else []
    added = {_changed_by(n) for n in nodes if getattr(n, "attr", None) not in ("pop", "setdefault")}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    return {name.id for name in names} - {name.id for name in names if name not in added}


@functools.lru_cache(maxsize=256)
def state_attributes(kind: type) -> frozenset[str]:
    """Attributes that objects of a class write as they run: caches, counters and fitted values.

    What the constructor or a setter stores is a setting, and so is whatever is in doubt.
    """
    methods, state = _methods(kind), set[str]()
    setup = [methods[name] for name in _CONSTRUCTORS if name in methods]
    helpers = set().union(*map(names_used, setup))
    waiting = [name for name in methods if _RUNS.match(name) and name not in helpers]
    for name in waiting:  # The list grows by the methods that these call.
        state |= _attributes_written(methods[name])
        waiting += sorted(names_used(methods[name]) & methods.keys() - {*waiting, *_CONSTRUCTORS})
        if isinstance(inspect.getattr_static(kind, name), functools.cached_property):
            state.add(name)
    given = {name for key in methods.keys() - {"__call__"} for name in _stored(methods[key])}
    given |= {name for method in setup for name in inspect.signature(method).parameters}
    containers = {name for m in waiting for name in _attributes_written(methods[m], in_place=True)}
    return frozenset(state - (given - containers))


def _methods(kind: type) -> dict[str, FunctionType]:
    """The functions behind the methods and properties that the user wrote for a class."""
    members = {
        name: function_of(member)
        for base in reversed(kind.__mro__)
        if not is_library(base.__module__)
        for name, member in vars(base).items()
    }
    return {name: member for name, member in members.items() if isinstance(member, FunctionType)}


def function_of(member: Any) -> Any:
    """The function inside a property or a wrapper, or else ``member`` itself."""
    if isinstance(member, property):
        return member.fget
    if isinstance(member, functools.cached_property):
        return member.func
    return inspect.unwrap(member) if callable(member) or isinstance(member, classmethod) else member


def _attributes_written(method: FunctionType, *, in_place: bool = False) -> set[str]:
    tree, names = _syntax(method.__code__), set()
    for node in ast.walk(tree) if tree else ():
        assigned = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        target = node if assigned and not in_place else _changed_by(node)
        if isinstance(target, ast.Attribute) and isinstance(target.value, ast.Name):
            names.add(target.attr)
    return names


def _stored(method: FunctionType) -> Iterator[str]:
    """Attributes that a method sets to an argument, or a constructor to anything made from one."""
    tree, arguments = _syntax(method.__code__), list(inspect.signature(method).parameters)[1:]
    for target, value in _assignments(tree) if tree else ():
        sources = ast.walk(value) if method.__name__ in _CONSTRUCTORS else [value]
        if isinstance(target, ast.Attribute) and any(
            isinstance(source, ast.Name) and source.id in arguments for source in sources
        ):
            yield target.attr


def _assignments(tree: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.AnnAssign) and node.value:
            yield node.target, node.value
        elif isinstance(node, ast.Assign):
            for target in node.targets:
                values = getattr(node.value, "elts", None) or itertools.repeat(node.value)
                yield from zip(getattr(target, "elts", [target]), values, strict=False)


def _changed_by(node: ast.AST) -> ast.expr | None:
    """The object that ``x[key] = ``, ``x.name = `` or ``x.append`` changes in place."""
    if not isinstance(node, ast.Subscript | ast.Attribute):
        return None
    writes = isinstance(node.ctx, ast.Store) or getattr(node, "attr", None) in _WRITING_METHODS
    return node.value if writes else None


def strategy_id(strategy: object) -> str:
    """A hash that comments, layout and file names leave alone, and that a change of logic moves."""
    return hashlib.sha256(describe(strategy).encode()).hexdigest()[:16]


def describe(value: Any, within: tuple[int, ...] = ()) -> str:
    """Text that is the same in every process for the same setting, function or object."""
    if value is None or isinstance(value, str | bytes | Number | range | _DATES | enum.Enum):
        return str(value)
    if id(value) in within or len(within) > _DEEPEST:
        return "..."
    parts = [describe(part, (*within, id(value))) for part in _parts(value)]
    return f"({', '.join(sorted(parts) if isinstance(value, set | frozenset) else parts)})"


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, np.ndarray) and value.size <= _MOST_SETTINGS:
        return value.ravel().tolist()
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property | functools.cached_property | classmethod):
        return [function_of(value)]
    if isinstance(value, ModuleType):
        return []  # What a function takes from the user's modules is among its references.
    if isinstance(value, FunctionType | type):
        return _code_parts(value)
    return _object_parts(value)


def _code_parts(value: FunctionType | type) -> list[Any]:
    if is_library(value.__module__):  # Known by name, so that an upgrade makes no new strategy.
        package, wrapped = value.__module__.partition(".")[0], getattr(value, "__wrapped__", None)
        # A team may install its own strategies, so a function's own lines still count.
        theirs = isinstance(value, FunctionType) and not _is_standard(package)
        return [package, value.__qualname__, wrapped, _logic(value) if theirs else None]
    if isinstance(value, type):
        return [_settings(value, vars(value)), value.__bases__]
    state = state_variables(value)
    inputs = {name: item for name, item in _references(value) if name not in state}
    return [_logic(value), value.__defaults__, value.__kwdefaults__, inputs]


def _object_parts(value: Any) -> list[Any]:
    kind = type(value)
    if callable(getattr(kind, "get_params", None)):  # A scikit-learn model, fitted or not.
        return [kind, value.get_params(deep=False)]
    if is_library(kind.__module__):
        # Tables and arrays are data. Compiled and cached functions say what they wrap.
        names = ("__wrapped__", "__name__") if callable(value) else ()
        return [getattr(value, name, None) for name in names] or [kind]
    return [kind, _settings(kind, attributes(value))]


def _settings(kind: type, members: Mapping[str, Any]) -> dict[str, Any]:
    """Without state. A trailing underscore marks a fitted value, or Python's own bookkeeping."""
    state = state_attributes(kind) | _CLASS_BOOKKEEPING
    return {
        name: item
        for name, item in members.items()
        if inspect.isfunction(item) or (name[-1] != "_" and name not in state)
    }


def _logic(function: Any) -> Any:
    tree = _syntax(function.__code__)
    return _bytecode(function.__code__) if tree is None else ast.unparse(tree)


def _syntax(code: CodeType) -> ast.FunctionDef | None:
    """A function's source with no name or docstring. Unlike bytecode, it outlasts a new Python."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]
    except (OSError, SyntaxError, IndexError, TokenError):  # The file may have changed since.
        return None
    if not isinstance(tree, ast.FunctionDef) or tree.name != code.co_name:
        return None
    tree.name, tree.body = "strategy", tree.body[ast.get_docstring(tree) is not None :]
    return tree


def _bytecode(code: CodeType) -> list[Any]:
    constants = [_bytecode(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return [code.co_code, code.co_names, constants]


def _references(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """What a function uses from outside itself: its closure, globals and the user's modules."""
    names = names_used(function)
    used = {name: item for name, item in function.__globals__.items() if name in names}
    for name, item in (used | enclosed(function)).items():
        if not isinstance(item, ModuleType):
            yield name, item
        elif not is_library(item.__name__):
            yield name, {key: member for key, member in vars(item).items() if key in names}


def cache_key(inputs: Any) -> str:
    """The same in every process for the same inputs, whatever their comments and line numbers."""
    digest = hashlib.sha256(sys.version.encode())
    try:
        _KeyPickler(SimpleNamespace(write=digest.update), protocol=4).dump(inputs)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The cache cannot tell when this strategy changes: {error}. Create that object "
            "inside the strategy, or run without a cache.",
            "cache",
        ) from error
    return digest.hexdigest()[:32]


class _KeyPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes a pickle that is never read, with the user's code spelled out in full."""

    def persistent_id(self, value: Any) -> bytes | None:
        # A set's order differs between processes, and so does which equal strings are one object.
        if type(value) in (set, frozenset):
            return " ".join(["set", *sorted(map(cache_key, value))]).encode()
        return b"str " + value.encode(errors="surrogatepass") if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        parts = NotImplemented if value is tuple else _key_parts(value)
        # As state, the parts may refer back to the value.
        return NotImplemented if parts is NotImplemented else (tuple, (), parts)


def _key_parts(value: Any) -> Any:
    if isinstance(value, FunctionType):
        return _function_key_parts(value)
    if isinstance(value, ModuleType):
        return _public(vars(value)) if is_users(value.__name__) else _library_stamp(value.__name__)
    if isinstance(value, type):
        if not is_users(value.__module__):
            return value.__qualname__, _library_stamp(value.__module__)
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


def _function_key_parts(function: FunctionType) -> tuple[Any, ...]:
    scope, module = function.__globals__, function.__globals__.get("__name__")
    closure = list(enclosed(function).values())
    if not is_users(module):
        return function.__qualname__, _library_stamp(module), closure
    names = names_used(function)
    used = {name: scope[name] for name in sorted(names) if name in scope}
    if _LOOKUPS_BY_NAME & names:
        used = _public(scope)
    defaults = (function.__defaults__, function.__kwdefaults__)
    return function.__code__, defaults, vars(function), closure, used, imported_inside(function)


def _public(scope: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in scope.items() if not name.startswith("__")}


def _library_stamp(name: str | None) -> list[Any]:
    """A library's module, by name and by when it was installed: a version may be reused."""
    modules = (sys.modules.get(part) for part in (name or "", (name or "").partition(".")[0]))
    files = [Path(file) for module in modules if (file := getattr(module, "__file__", None))]
    return [name, *(file.stat().st_mtime_ns for file in files if file.exists())]
