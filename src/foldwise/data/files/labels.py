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


def labels_from(levels: Sequence[Sequence[Any]], names: Sequence[Any]) -> pd.Index:
    """An index with each level's values, whose types are kept where they are mixed."""
    indexes = [
        pd.Index(
            list(values),
            name=name,
            dtype=None if len({type(value) for value in values}) == 1 else object,
            tupleize_cols=False,
        )
        for values, name in zip(levels, names, strict=True)
    ]
    return indexes[0] if len(indexes) == 1 else pd.MultiIndex.from_arrays(indexes)
