"""Store a grid in little space, and count the distinct configurations in several."""

import hashlib
import json
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Ints
from foldwise.data.grid import Grid
from foldwise.identity import describe
from foldwise.ledger.file import Entry, pack, unpack

_LONGEST_PLAIN = 4_000


def stored(grid: Grid | None) -> Entry:
    """Each parameter's values and, unless every combination was tried, which ones were."""
    axes, ranks = _coordinates(grid)
    size = ranks.shape[1]
    content: Entry = {"axes": axes}
    if size != math.prod(map(len, axes.values())):
        # Steps between neighbouring ranks repeat, so they compress to almost nothing.
        content["steps"] = pack(np.diff(ranks, prepend=0).astype("<i4").tobytes())
    text = json.dumps(content).encode()
    if len(text) > _LONGEST_PLAIN:
        content = {"packed": pack(text)}
    return {"id": hashlib.sha256(text).hexdigest()[:16], "size": size, **content}


def count_distinct(grids: Iterable[Entry]) -> int:
    """The number of configurations in any of the stored ``grids``."""
    first, *others = grids
    if not others:
        return int(first["size"])
    keys = np.sort(np.concatenate([_keys(grid) for grid in (first, *others)]))
    return 1 + int(np.count_nonzero(np.diff(keys)))


def _coordinates(grid: Grid | None) -> tuple[dict[str, list[Any]], Ints]:
    """The parameters' values, and a row of ranks for each, with every configuration once."""
    if grid is None:
        return {}, np.empty((0, 1), dtype=np.int64)
    if grid.label_axes:
        ranks = _distinct_columns(np.array([axis.ranks for axis in grid.label_axes]))
        if ranks.shape[1] == len(grid) or isinstance(grid.labels, pd.MultiIndex):
            return {axis.name: [_plain(v) for v in axis.values] for axis in grid.label_axes}, ranks
    labels = sorted({str(label) for label in grid.labels.tolist()})
    return {"label": labels}, np.arange(len(labels))[None]


def _distinct_columns(ranks: Ints) -> Ints:
    ranks = ranks[:, np.lexsort(ranks[::-1])]
    return ranks[:, np.diff(ranks, prepend=-1).any(axis=0)]


def _plain(value: Any) -> Any:
    """One spelling for 5 and 5.0, and for 0.3 and 0.1 + 0.2."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        return value if isinstance(value, str) else describe(value)
    number = float(f"{float(value):.12g}")
    return int(number) if number.is_integer() else number


def _keys(grid: Entry) -> Ints:
    """A 64-bit hash of each configuration: the sum of the hashes of its ``name=value`` pairs."""
    content = json.loads(unpack(grid["packed"])) if "packed" in grid else grid
    axes = content["axes"]
    if "steps" in content:
        steps = np.frombuffer(unpack(content["steps"]), dtype="<i4")
        ranks = steps.reshape(len(axes), -1).cumsum(axis=1)
    else:
        ranks = np.indices([len(values) for values in axes.values()]).reshape(-1, grid["size"])
    keys = np.zeros(grid["size"], dtype=np.int64)
    for (name, values), rank in zip(axes.items(), ranks, strict=True):
        pairs = np.array([f"{name}={value}" for value in values], dtype=object)
        keys += pd.util.hash_array(pairs, categorize=False).view(np.int64)[rank]
    return keys
