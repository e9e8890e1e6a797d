"""Tell a panel of several assets from one asset's history, in rows that carry no dates.

Assets move together. Stacked asset by asset, each row's change is therefore echoed one history
further down. Stacked date by date, neighbours are alike within each date and not across two.
Seasons echo too, but they do so at short lags as well, or on only a few rows.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.errors import InputError

_SHORTEST_HISTORY = 50
_STRETCH, _STRETCHES = 750, 12
_MOST_FEATURES, _MOST_OF_A_KIND, _MOST_ROWS = 16, 3, 200_000
_MOST_CLASSES, _MOST_ASSETS = 5, 3_000
_STANDARD_ERRORS = 6.5
# Rank correlations. What is not a return may have a season of its own, so it must show more.
_WEAK, _STRONG = 0.03, 0.25
_MOST_AUTOCORRELATION = 0.15


def refuse_panel(table: Any, target: Any) -> None:
    """Raise if the rows of a scikit-learn ``X`` and ``y`` are evidently several assets'."""
    tried: Counter[bool] = Counter()
    for values, is_return in _series(table, target):
        tried[is_return] += 1
        if tried[is_return] > _MOST_OF_A_KIND:
            continue
        if lag := _echo(values, is_return) or (is_return and _local_echo(values)):
            _refuse(f"they move together with the rows {lag:,} further down")
        if is_return and (size := _cross_section(values)):
            _refuse(f"they move together in groups of {size:,}")


def _refuse(evidence: str) -> None:
    raise InputError(
        f"The rows have no dates, and look like several assets stacked: {evidence}. Split by row, "
        "they would train on the future. Use cv=scheme.with_dates(X), with the dates in X's index. "
        "If they are one asset in order, use scheme.with_dates(range(len(X)))."
    )


def _series(table: Any, target: Any) -> Iterator[tuple[Floats, bool]]:
    """The target and some features, and whether each is like a return or its class."""
    for given, is_target in ((target, True), (table, False)):
        if given is None or hasattr(given, "toarray") or np.ndim(given) not in (1, 2):
            continue
        frame = pd.DataFrame(given if isinstance(given, pd.DataFrame) else np.asarray(given))
        if not 2 * _SHORTEST_HISTORY <= len(frame) <= (np.inf if is_target else _MOST_ROWS):
            continue
        for _, column in frame.iloc[:, :: frame.shape[1] // _MOST_FEATURES + 1].items():
            if is_target and column.nunique() <= _MOST_CLASSES:
                yield column.factorize()[0].astype(np.float64), True
            elif column.dtype.kind in "iuf":
                values = column.to_numpy(np.float64, na_value=np.nan)
                values = np.where(np.isfinite(values), values, np.nan)
                if len(np.unique(_ranks(np.diff(values)))) >= _SHORTEST_HISTORY:
                    yield values, _is_return(values, overlapping=is_target)


def _is_return(values: Floats, *, overlapping: bool) -> bool:
    """Whether they take both signs and, unless they may overlap, say nothing of the next."""
    ranks = _ranks(values)
    fresh = overlapping or abs(np.mean(ranks[1:] * ranks[:-1])) < _MOST_AUTOCORRELATION
    return bool(fresh and 0.1 < np.mean(values < 0) < 0.9)


def _echo(values: Floats, is_return: bool) -> int | None:
    """The length of an asset's history, if the changes are correlated at a long lag alone."""
    changes, n_rows = _ranks(np.diff(values)), len(values)
    spectrum = np.fft.rfft(changes, 2 << n_rows.bit_length())
    correlations = np.fft.irfft(np.abs(spectrum) ** 2)[: n_rows - 1] / (n_rows - 1)
    lags, near = np.arange(_SHORTEST_HISTORY, n_rows - 1), correlations[1:_SHORTEST_HISTORY]
    lags = lags if is_return else lags[n_rows % lags == 0]
    if not len(lags):
        return None
    lag = int(lags[correlations[lags].argmax()])
    # Bartlett's standard error, for a series with short-range dependence only.
    error = float(np.sqrt((1 + 2 * near @ near) / n_rows))
    # Where a class seldom changes, a few chance meetings would count for much.
    error = max(error, float(np.max(changes**2)) * 3 / n_rows)
    least = max(_STANDARD_ERRORS * error, _WEAK if is_return else _STRONG, 2 * near.max())
    return lag if correlations[lag] > least else None


def _local_echo(values: Floats) -> int | None:
    """The same for histories of unequal length, where each pair of assets has its own lag."""
    changes = pd.Series(_ranks(np.diff(values[: _MOST_ROWS // 4])))
    if len(changes) < 2 * _STRETCH or changes.nunique() < _SHORTEST_HISTORY:
        return None
    # Two wild stretches would otherwise seem alike.
    scale = (changes**2).rolling(21, center=True, min_periods=1).mean() ** 0.5
    even = (changes / scale).fillna(0).to_numpy()
    padded = 2 << len(even).bit_length()
    spectrum = np.fft.rfft(even, padded)
    for start in np.linspace(0, len(even) - _STRETCH, _STRETCHES).astype(np.int64).tolist():
        stretch = np.fft.rfft(even[start : start + _STRETCH], padded)
        correlations = np.fft.irfft(spectrum * stretch.conj())[: len(even)] / _STRETCH
        lags = np.abs(np.arange(len(even)) - start)
        near, far = correlations[(lags > 0) & (lags < _SHORTEST_HISTORY)], lags >= _SHORTEST_HISTORY
        least = max(_STANDARD_ERRORS * correlations[far].std(), _STRONG, 2 * near.max())
        if correlations[far].max() > least:
            return int(lags[far][correlations[far].argmax()])
    return None


def _cross_section(values: Floats) -> int | None:
    """The number of assets, if rows are alike in groups of one size and unlike across them."""
    sizes = np.arange(2, min(len(values) // _SHORTEST_HISTORY, _MOST_ASSETS) + 1)
    for size in sizes[len(values) % sizes == 0].tolist():
        some = values[: size * max(_MOST_ROWS // 10 // size, 2 * _SHORTEST_HISTORY)]
        changes = _ranks(some[size:] - some[:-size]).reshape(-1, size)
        inside = (changes[:, 1:] * changes[:, :-1]).mean(axis=1)
        between, third = changes[:-1, -1] * changes[1:, 0], max(size // 3, 1)
        within, across = float(inside.mean()), max(float(between.mean()), 0.0)
        distant = np.mean(changes[:, :third].mean(axis=1) * changes[:, -third:].mean(axis=1))
        error = np.sqrt(max(inside.var() + between.var(), 1.0) / len(changes))
        least = max(_STANDARD_ERRORS * error, _WEAK)
        # One asset's labels are equal all day, or else grow less alike with distance.
        if within - across > least and 0.55 * within < distant < 0.97:
            return int(size)
    return None


def _ranks(values: Floats) -> Floats:
    """With mean zero and deviation one. Blanks are zero, and rounding errors break no ties."""
    scale = np.nanmax(np.abs(values), initial=0) or 1.0
    ranks = pd.Series((values / scale).round(6)).rank()
    return ((ranks - ranks.mean()) / (ranks.std() or 1.0)).fillna(0).to_numpy()
