"""Check that ``signal`` does not look ahead, in the returns or through a label among the features.

A label is a column whose value on a bar tells of later returns, so cutting a table by date cannot
keep it honest. ``fit`` may learn from it once the train window is purged, and ``signal`` may read
it only after its horizon has passed.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foldwise.arrays import Floats, Seed, generator
from foldwise.callbacks.inputs import Callback, Features, Inputs
from foldwise.data.frames import as_dates
from foldwise.engine.timeline import Bars
from foldwise.errors import InputError
from foldwise.leakage.auditing import Inspection, default_runs, shares
from foldwise.leakage.findings import Finding
from foldwise.leakage.futures import (
    Change,
    Futures,
    OtherColumns,
    Redating,
    numeric_places,
    spelled_as,
    with_values,
)
from foldwise.leakage.search import Probe
from foldwise.progress import track

_RECENT_BARS = 10_000
_LONGEST_HORIZON = 260
_MOST_PAIRS = 2_000
_STACKED_ASSETS = 4
_FEWEST_INFORMATIVE = 10
# Rank correlations with the future. Real predictors of liquid markets stay below 0.1.
_SUSPICIOUS, _STRONG, _EXACT = 0.25, 0.5, 0.98
_STANDARD_ERRORS = 6

_MOST_RUNS = 120


@dataclass(frozen=True)
class Label:
    """A column that tells of the return ``horizon`` bars ahead, or of all those up to it."""

    place: int
    name: Hashable
    horizon: int
    correlation: float
    certain: bool
    """Whether it was computed from the future, rather than being an uncannily good predictor."""

    @property
    def purge(self) -> int:
        """The bars to keep between training and testing, with a margin for an estimate."""
        if self.certain:
            return self.horizon
        return math.ceil(1.5 * self.horizon) if self.correlation > _STRONG else 0


def find_labels(inputs: Inputs) -> list[Label]:
    """The labels among the features, judged on the most recent bars."""
    features, moves = inputs.features, inputs.moves[-_RECENT_BARS:]
    longest = min(_LONGEST_HORIZON, len(moves) // 5)
    if features is None or longest < 1:
        return []
    series = list(_series(features, len(inputs.returns)))
    market = cache(lambda at: _Future(moves.mean(axis=1) if at < 0 else moves[:, at], longest))
    assets = inputs.returns.columns
    labels: dict[int, Label] = {}
    for place, tags, values in series:
        named = [at for at in assets.get_indexer(pd.Index(tags, dtype=object)) if at >= 0]
        anyone = range(-(len(assets) > 1), min(len(assets), _MOST_PAIRS // len(series)))
        futures = [market(at) for at in named or anyone or [-1]]
        label = _as_label(place, features.table.columns[place], values, futures)
        if label and (place not in labels or label.certain > labels[place].certain):
            labels[place] = label
    return list(labels.values())


def _series(features: Features, n_bars: int) -> Iterator[tuple[int, list[Hashable], Floats]]:
    """Each column by bar, for a few assets if it is stacked, with names that may be its asset's."""
    table = features.table
    places = numeric_places(table)
    values = table.iloc[:, places].to_numpy(dtype=np.float64, na_value=np.nan)
    levels = (table.index.get_level_values(level) for level in range(table.index.nlevels))
    names = (*levels, *(column for _, column in table.items() if column.dtype.kind == "O"))
    stacked = bool((np.diff(features.bars) == 0).any())
    owners = next((n for n in names if stacked and n.dtype.kind != "M"), np.zeros(len(table)))
    for owner in pd.Series(np.asarray(owners)).value_counts().index[:_STACKED_ASSETS]:
        rows = np.asarray(owners == owner)
        for place, column in zip(places, values.T, strict=True):
            by_bar, name = np.full(n_bars, np.nan), table.columns[place]
            by_bar[features.bars[rows]] = np.where(np.isinf(column), np.nan, column)[rows]
            words = name if isinstance(name, tuple) else (name, *str(name).split("_"))
            yield int(place), [*words, *[owner] * stacked], by_bar[-_RECENT_BARS:].copy()


class _Future:
    """What one asset did after each bar: over the next bars, on one of them, and how violently."""

    def __init__(self, moves: Floats, longest: int) -> None:
        self.longest, self.size = longest, 1 << (len(moves) + longest).bit_length()
        self._moves, self._path = moves, moves.cumsum()
        self._spectra = np.fft.rfft([_standard(moves), _standard(np.abs(moves))], self.size)

    def guesses(
        self, spectrum: NDArray[np.complex128], sizes: bool
    ) -> Iterator[tuple[float, int, "_Target"]]:
        """For each kind of target, the best correlation with a feature, and its horizon."""
        crossed = np.fft.irfft(spectrum.conj() * self._spectra[: 1 + sizes], self.size)
        ahead = crossed[:, 1 : self.longest + 1]
        # An honest feature predicts the size of many bars alike. A label stops short at one.
        ahead[1:] -= crossed[1:, 2 : self.longest + 2]
        totals = ahead[0].cumsum() / np.sqrt(np.arange(1, self.longest + 1))
        targets = (self._total, self._single, self._violence)
        for scores, target in zip(np.abs([totals, *ahead]), targets, strict=False):
            yield float(scores.max()), int(scores.argmax()) + 1, target

    def _total(self, horizon: int) -> tuple[Floats, int]:
        return self._path[horizon:] - self._path[:-horizon], horizon

    def _single(self, horizon: int) -> tuple[Floats, int]:
        return self._moves[horizon:], 1

    def _violence(self, horizon: int) -> tuple[Floats, int]:
        return np.abs(self._moves[horizon:]), 1


_Target = Callable[[int], tuple[Floats, int]]
"""From a horizon to what followed each bar, and the number of bars that each value spans."""


def _as_label(place: int, name: Hashable, values: Floats, futures: list[_Future]) -> Label | None:
    present = ~np.isnan(values)
    blanks, longest, candidates = int(present[::-1].argmax()), futures[0].longest, []
    # A future price or a centred mean shows in its changes. An honest volatility predicts sizes.
    for feature, sizes in ((values, False), (np.diff(values, prepend=np.nan), True)):
        known = feature[~np.isnan(feature)]
        if (
            len(known) - np.unique(known, return_counts=True)[1].max(initial=0)
            < _FEWEST_INFORMATIVE
        ):
            continue
        spectrum = np.fft.rfft(_standard(feature), futures[0].size) / len(known)
        guesses = (guess for future in futures for guess in future.guesses(spectrum, sizes))
        score, horizon, target = max(guesses, key=lambda guess: guess[0])
        if score < _SUSPICIOUS / 2:
            continue
        horizon, correlation, purity = _best_horizon(feature, target, horizon, longest)
        independent = min(len(known), len(values) / target(horizon)[1])
        if purity > _EXACT and independent > 4 and not sizes:
            return Label(place, name, horizon, correlation, certain=True)
        if correlation > max(_SUSPICIOUS, _STANDARD_ERRORS / math.sqrt(independent)):
            # shift(-h) leaves its last h rows blank.
            shifted = blanks == horizon or (horizon < blanks <= longest and correlation > _STRONG)
            candidates.append(
                Label(place, name, blanks if shifted else horizon, correlation, shifted)
            )
    return max(candidates, key=lambda label: (label.certain, label.correlation), default=None)


def _best_horizon(
    feature: Floats, target: _Target, guess: int, longest: int
) -> tuple[int, float, float]:
    """Climb from ``guess`` to the horizon whose target ranks most nearly as ``feature`` does."""
    fit = cache(lambda horizon: _rank_agreement(feature[:-horizon], target(horizon)[0]))
    step = max(guess // 4, 1)
    while step and fit(guess)[1] < 1 - 1e-9:
        near = (
            horizon for horizon in (guess, guess - step, guess + step) if 1 <= horizon <= longest
        )
        best = max(near, key=fit)
        guess, step = best, step // 2 if best == guess else step
    return guess, *fit(guess)


def _rank_agreement(feature: Floats, target: Floats) -> tuple[float, float]:
    """The size of the rank correlation, and its share of the most that the feature's ties allow."""
    known = ~np.isnan(feature)
    ours, theirs = (_standard(pd.Series(x[known]).rank().to_numpy()) for x in (feature, target))
    agreement, most = abs(ours @ theirs), np.sort(ours) @ np.sort(theirs)
    return float(agreement / max(len(ours), 1)), float(agreement / most) if most else 0.0


def _standard(values: Floats) -> Floats:
    """Mean zero and deviation one, with zero for a blank."""
    known = values[~np.isnan(values)]
    deviation = known.std() if len(known) else 0.0
    return (
        np.nan_to_num((values - known.mean()) / deviation) if deviation else np.zeros(len(values))
    )


def check_signal(
    fitter: Callback,
    signal: Callback,
    inputs: Inputs,
    fits: Sequence[Any],
    labels: Sequence[Label],
    rng: Seed,
) -> tuple[list[Finding], list[str]]:
    """Raise if ``signal`` looks ahead with a sample of ``fits``. Else give warnings and notes."""
    # Fitted models print alike whatever they learnt, so only plain values are compared.
    distinct = list({repr(fit) if _is_plain(fit) else id(fit): fit for fit in fits[::-1]}.values())
    cells = inputs.returns.size + (inputs.features.table.size if inputs.features else 0)
    budgets = shares(len(distinct), min(default_runs(cells), _MOST_RUNS))
    tried = [distinct[len(distinct) * place // len(budgets)] for place in range(len(budgets))]
    certain = [label for label in labels if label.certain]
    evidence = _Evidence(inputs, certain, generator(rng))
    inspection = Inspection(signal.function, {"fit": fitter.function})
    for fit, runs in track(zip(tried, budgets, strict=True), "Check signal", len(tried)):
        inspection.examine(Probe(evidence, partial(_decide, signal, fit)), plain_params(fit), runs)
        for finding in inspection.findings:
            if finding.severity == "leak":
                raise InputError(f"signal looks ahead. {finding}{_label_hint(certain)}")
    notes = [f"In signal: {finding}" for finding in inspection.findings]
    if len(tried) < len(distinct):
        notes.append(f"signal was checked with {len(tried):,} of {len(distinct):,} distinct fits.")
    return inspection.findings, notes


def plain_params(fit: Any) -> dict[str, Any]:
    """The named numbers, flags and words in what ``fit`` returned."""
    items = fit.items() if isinstance(fit, Mapping) else ()
    return {str(name): value for name, value in items if pd.api.types.is_scalar(value)}


def _is_plain(fit: Any) -> bool:
    if isinstance(fit, Mapping | tuple | list):
        return all(map(_is_plain, fit.values() if isinstance(fit, Mapping) else fit))
    return pd.api.types.is_scalar(fit)


def _decide(signal: Callback, fit: Any, inputs: Inputs) -> Floats:
    return signal.positions(inputs, fit).T


def _label_hint(labels: Sequence[Label]) -> str:
    if not labels:
        return ""
    name, horizon = labels[0].name, labels[0].horizon
    return (
        f"\nThe feature {name!r} was computed from later returns. fit may learn from it, but "
        f"signal must leave it out, or read it through shift({horizon})."
    )


class _Evidence:
    """Returns and features under other futures. A label changes with the bar that it ends on."""

    def __init__(self, inputs: Inputs, labels: Sequence[Label], rng: np.random.Generator) -> None:
        self._inputs, self._values = inputs, inputs.returns.to_numpy()
        self.index, self.blanks = inputs.returns.index, np.isnan(self._values)
        self.futures = Futures(inputs.moves, rng)
        if (features := inputs.features) is not None:
            self._places = numeric_places(features.table)
            horizons = {label.place: label.horizon for label in labels}
            delays = np.array([horizons.get(place, 0) for place in self._places], dtype=np.int64)
            numbers = features.table.iloc[:, self._places].to_numpy(np.float64, na_value=np.nan)
            self._redrawn = OtherColumns(numbers, features.bars, delays, rng)

    def real(self) -> Inputs:
        return self._inputs

    def under(self, change: Change) -> Inputs:
        inputs, shock = self._inputs, np.diff(change.offset, axis=0, prepend=0)
        values = np.where(shock == 0, self._values, np.expm1(self.futures.moves + shock))
        if not change.revives:
            values[self.blanks] = np.nan
        if (features := inputs.features) is not None:
            table = with_values(features.table, self._places, self._redrawn.under(change))
            features = replace(features, table=table)
        returns = pd.DataFrame(values, self.index, inputs.returns.columns)
        return replace(inputs, returns=returns, features=features)

    def excerpt(self, data: Inputs, start: int, stop: int) -> Inputs:
        return data.take(Bars.between(start, stop))

    def redated(self, data: Inputs, move: Redating) -> Inputs:
        dates, features = data.returns.index, data.features
        if not isinstance(dates, pd.DatetimeIndex):
            return data
        if features is not None:
            index = features.table.index
            levels = [_moved(index.get_level_values(n), move) for n in range(index.nlevels)]
            index = pd.MultiIndex.from_arrays(levels) if index.nlevels > 1 else levels[0]
            features = replace(features, table=features.table.set_axis(index))
        return replace(data, returns=data.returns.set_axis(move(dates)), features=features)


def _moved(labels: pd.Index, move: Redating) -> pd.Index:
    dates = as_dates(labels)
    return labels if dates is None else spelled_as(labels, move(dates))
