"""Where each configuration lies in parameter space, read from the column labels."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.wording import first_few

# A minus sign counts only where it cannot be a separator: in "z_-1" but not in "ma-5-20".
_NUMBER = re.compile(r"((?:(?<![^\W_])-)?\d+(?:\.\d+)?(?:e-\d+)?)")
_ASSIGNMENT = re.compile(r"(\w+)\s*=\s*([^\s,;|()=]+)")


@dataclass(frozen=True, eq=False)
class Axis:
    """One parameter: its distinct values in order, and each column's rank among them."""

    name: str
    values: tuple[Any, ...]
    ranks: Ints
    ordered: bool
    """Numbers are ordered, so near ranks are neighbours. Categories are not."""

    @property
    def positions(self) -> Floats:
        """Each column's rank, scaled to run from 0 to 1."""
        return self.ranks / max(len(self.values) - 1, 1)


@dataclass(frozen=True, eq=False)
class Grid:
    """The column labels of a table of trials, and the parameter coordinates that they imply.

    >>> Grid(pd.Index(["fast=5,slow=20", "fast=10,slow=20"])).params(1)
    {'fast': 10, 'slow': 20}
    """

    labels: pd.Index

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """One axis a parameter. Empty where the labels give no coordinates."""
        labels = self.labels
        if isinstance(labels, pd.MultiIndex):
            return _level_axes(labels)
        if all(isinstance(label, tuple) and len(label) == len(labels[0]) for label in labels):
            return _level_axes(pd.MultiIndex.from_tuples(list(labels)))
        single = _axis(str(labels.name or "parameter"), labels)
        if single.ordered or labels.name is not None:
            return (single,) if single.ordered else _name_axes(labels) or (single,)
        return _name_axes(labels)

    @cached_property
    def varying_axes(self) -> tuple[Axis, ...]:
        """The axes that take more than one value."""
        return tuple(axis for axis in self.axes if len(axis.values) > 1)

    @cached_property
    def precedence(self) -> Ints:
        """Each column's place in the order that settles ties: coordinates, then label."""
        keys = [axis.ranks for axis in reversed(self.axes)]
        if not isinstance(self.labels, pd.MultiIndex):
            keys.insert(0, np.array([str(label) for label in self.labels.tolist()]))
        return np.argsort(np.lexsort(keys))

    def label(self, column: int) -> Hashable:
        """A column's label, in Python's own types."""
        return self.labels_of([column])[0]

    def labels_of(self, columns: Sequence[int] | Ints) -> list[Hashable]:
        """Several columns' labels, in Python's own types."""
        return self.labels.take(columns).tolist()

    def params(self, column: int) -> dict[str, Any]:
        """A column's parameter values by name. Empty where there are no coordinates."""
        return {axis.name: axis.values[axis.ranks[column]] for axis in self.axes}

    def describe(self, column: int) -> str:
        """A column as a message names it: ``fast=5, slow=20``, or its own name."""
        label = self.label(column)
        if self.labels.names[0] is None and not isinstance(label, tuple):
            return str(label)
        return ", ".join(f"{name}={value}" for name, value in self.params(column).items())

    def describe_some(self, which: Bools) -> str:
        """The first few of the columns that ``which`` marks, as a message names them."""
        return first_few(np.flatnonzero(which).tolist(), 3, self.describe, between="; ")

    def take(self, columns: Ints) -> "Grid":
        """The grid of some of the columns."""
        return Grid(self.labels.take(columns))


def _level_axes(labels: pd.MultiIndex) -> tuple[Axis, ...]:
    axes = []
    for place, (level, codes) in enumerate(zip(labels.levels, labels.codes, strict=True)):
        # Code -1 is a missing value, and a level may hold values that no column uses.
        values = [None, *level.tolist()]
        used = np.bincount(codes.astype(np.int64) + 1, minlength=len(values)) > 0
        found = [value for value, is_used in zip(values, used.tolist(), strict=True) if is_used]
        name = f"p{place + 1}" if level.name is None else str(level.name)
        axes.append(_ranked(name, found, (np.cumsum(used) - 1)[codes.astype(np.int64) + 1]))
    return tuple(axes)


def _name_axes(labels: pd.Index) -> tuple[Axis, ...]:
    names = [str(label) for label in labels.tolist()]
    return _assigned_axes(names) or _numbered_axes(names)


def _assigned_axes(names: list[str]) -> tuple[Axis, ...]:
    """Axes from names like ``fast=5,slow=20``, if all name the same parameters."""
    if "=" not in names[0]:
        return ()
    rows = [dict(_ASSIGNMENT.findall(name)) for name in names]
    if any(row.keys() != rows[0].keys() for row in rows):
        return ()
    # "fast=5_slow=20" would read as one parameter with the value "5_slow".
    if any(len(row) != name.count("=") for row, name in zip(rows, names, strict=True)):
        return ()
    return tuple(_axis(key, [row[key] for row in rows]) for key in rows[0])


def _numbered_axes(names: list[str]) -> tuple[Axis, ...]:
    """Axes from names like ``ma_5_20``. Different words around the numbers are a category."""
    pieces = [_NUMBER.split(name) for name in names]
    if len(pieces[0]) == 1 or any(len(parts) != len(pieces[0]) for parts in pieces):
        return ()
    families = ["#".join(parts[::2]) for parts in pieces]
    sizes = Counter(families)
    if len(sizes) > 1 and min(sizes.values()) == 1:  # Tickers such as "A1" and "B2".
        return ()
    numbers = list(zip(*pieces, strict=True))[1::2]
    axes = tuple(_axis(f"p{place + 1}", values) for place, values in enumerate(numbers))
    return axes if len(sizes) == 1 else (_axis("family", families), *axes)


def _axis(name: str, values: Sequence[Any] | pd.Index) -> Axis:
    index = values if isinstance(values, pd.Index) else np.array(values, dtype=object)
    codes, distinct = pd.factorize(index, use_na_sentinel=False)
    return _ranked(name, distinct.tolist(), codes)


def _ranked(name: str, distinct: list[Any], codes: Ints) -> Axis:
    """The axis on which each column has the value ``distinct[code]``."""
    found = [None if pd.isna(value) is True else value for value in distinct]
    numbers = _as_numbers(found)
    ordered = numbers is not None
    keys: list[Any] = numbers if numbers is not None else [_category_key(v) for v in found]
    by_key = dict(zip(keys, numbers or found, strict=True))
    rank_of = {key: rank for rank, key in enumerate(sorted(by_key))}
    ranks = np.array([rank_of[key] for key in keys], dtype=np.int64)[codes]
    return Axis(name, tuple(by_key[key] for key in rank_of), ranks, ordered)


def _as_numbers(values: list[Any]) -> list[float] | None:
    """The values as numbers, if all are numbers or spell them."""
    numbers: list[Any] = []
    for value in values:
        if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
            numbers.append(int(value) if value.strip().lstrip("-").isdigit() else float(value))
        elif isinstance(value, int | float | Real) and not isinstance(value, bool):
            numbers.append(value)
        else:
            return None
    return numbers


def _category_key(value: Any) -> tuple[float, str]:
    """Sorts a mix such as 0.05, 0.1 and None: numbers first, then the rest as text."""
    return (float(value) if isinstance(value, Real) else np.inf, str(value))
