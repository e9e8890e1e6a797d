"""Tell one strategy from another by its code and settings, and not by the data that it holds."""

import ast
import datetime
import enum
import functools
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator, Mapping
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_DEEPEST = 24
_MOST_SETTINGS = 50
"""A longer array is taken for data, which may grow without making the strategy new."""
_DATES = datetime.date | datetime.time | datetime.timedelta
_WRITING_METHODS = {"add", "append", "clear", "extend", "insert", "pop", "setdefault", "update"}


def fingerprint(strategy: object) -> str:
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
    if isinstance(value, ModuleType):
        return []  # What a function takes from the user's modules is among its references.
    if isinstance(value, FunctionType | type):
        return _code_parts(value)
    return _object_parts(value)


def _code_parts(value: FunctionType | type) -> list[Any]:
    if _is_installed(value.__module__):
        package, wrapped = value.__module__.partition(".")[0], getattr(value, "__wrapped__", None)
        # A team may install its own strategies, so a function's own lines still count.
        theirs = isinstance(value, FunctionType) and not _is_stable(package)
        return [package, value.__qualname__, wrapped, _logic(value) if theirs else None]
    if isinstance(value, type):
        members = {k: v for k, v in vars(value).items() if k[:1] != "_" or inspect.isfunction(v)}
        return [members, value.__bases__]
    tree = _syntax(value.__code__)
    outputs = set() if tree is None else set(_written(tree))
    inputs = {name: item for name, item in _references(value) if name not in outputs}
    return [_logic(value), value.__defaults__, value.__kwdefaults__, inputs]


def _object_parts(value: Any) -> list[Any]:
    kind = type(value)
    if callable(getattr(kind, "get_params", None)):  # A scikit-learn model, fitted or not.
        return [kind, value.get_params(deep=False)]
    if _is_installed(kind.__module__):
        # Tables and arrays are data. Compiled and cached functions say what they wrap.
        names = ("__wrapped__", "__name__") if callable(value) else ()
        return [getattr(value, name, None) for name in names] or [kind]
    settings = getattr(value, "__dict__", {})
    return [kind, {k: v for k, v in settings.items() if k[0] != "_" and k[-1] != "_"}]


def _is_installed(module: str | None) -> bool:
    """Libraries are known by name, so that upgrading one seldom makes a strategy new."""
    package = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return bool(installed) or _is_stable(package)


def _is_stable(package: str) -> bool:
    return package == "foldwise" or package in sys.stdlib_module_names


def _logic(function: Any) -> Any:
    tree = _syntax(function.__code__)
    return _bytecode(function.__code__) if tree is None else ast.unparse(tree)


def _syntax(code: CodeType) -> ast.FunctionDef | None:
    """A function's source with no name or docstring. Unlike bytecode, it outlasts a new Python."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]
    except (OSError, SyntaxError, IndexError):
        return None
    if not isinstance(tree, ast.FunctionDef) or tree.name != code.co_name:
        return None
    tree.name, tree.body = "strategy", tree.body[ast.get_docstring(tree) is not None :]
    return tree


def _bytecode(code: CodeType) -> list[Any]:
    constants = [_bytecode(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return [code.co_code, code.co_names, constants]


def _written(tree: ast.AST) -> Iterator[str]:
    """Names that a function writes to. They are caches and counters, not settings."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Global | ast.Nonlocal):
            yield from node.names
        elif isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.value, ast.Name):
            method = node.attr if isinstance(node, ast.Attribute) else None
            if isinstance(node.ctx, ast.Store) or method in _WRITING_METHODS:
                yield node.value.id


def _references(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """What a function uses from outside itself: its closure, globals and the user's modules."""
    names = set(_names(function.__code__))
    found = {name: item for name, item in function.__globals__.items() if name in names}
    for name, item in (found | dict(inspect.getclosurevars(function).nonlocals)).items():
        if not isinstance(item, ModuleType):
            yield name, item
        elif not _is_installed(item.__name__):
            yield name, {key: member for key, member in vars(item).items() if key in names}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
