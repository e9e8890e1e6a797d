"""Column labels with the types that their text spells."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

_CONSTANTS = {"True": True, "False": False, "None": None, "": None}
_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|inf)")


def literal(text: str) -> Any:
    """The parameter value that a cell spells.

    >>> [literal(text) for text in ("5", "0.5", "True", "ema", "007")]
    [5, 0.5, True, 'ema', '007']
    """
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text


def level_values(labels: pd.Index) -> list[list[Any]]:
    """Each level's value for every label, with ``None`` where it is missing."""
    if not isinstance(labels, pd.MultiIndex):
        return [labels.tolist()]
    levels = ([*level.tolist(), None] for level in labels.levels)  # A missing value's code is -1.
    return [[level[c] for c in codes] for level, codes in zip(levels, labels.codes, strict=True)]


def labels_from(levels: Sequence[Sequence[Any]], names: Sequence[Any]) -> pd.Index:
    """The labels that :func:`level_values` took apart. Types are kept where they are mixed."""
    arrays = [pd.Index(list(values), dtype=object, tupleize_cols=False) for values in levels]
    if len(arrays) == 1:
        return _typed(arrays[0]).rename(names[0])
    labels = pd.MultiIndex.from_arrays(arrays, names=list(names))
    return labels.set_levels([_typed(level) for level in labels.levels])


def _typed(values: pd.Index) -> pd.Index:
    return values.infer_objects() if len(set(map(type, values))) == 1 else values
