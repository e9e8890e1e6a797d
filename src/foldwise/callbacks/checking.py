"""Check that ``signal`` does not look ahead, as the audit checks a strategy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Seed, generator
from foldwise.callbacks.calling import Callback
from foldwise.callbacks.inputs import Inputs
from foldwise.callbacks.labels import Label
from foldwise.engine.bars import Bars
from foldwise.errors import InputError
from foldwise.leakage.columns import OtherColumns, numeric_places, with_values
from foldwise.leakage.findings import Finding
from foldwise.leakage.futures import Change, Futures
from foldwise.leakage.inspection import Inspection
from foldwise.leakage.probe import Probe
from foldwise.leakage.sampling import default_runs, shares
from foldwise.progress import track

_MOST_RUNS = 120


def check_signal(
    signal: Callback, inputs: Inputs, fits: Sequence[Any], labels: Sequence[Label], rng: Seed
) -> tuple[list[Finding], list[str]]:
    """Raise if ``signal`` looks ahead with a sample of ``fits``. Else give warnings and notes."""
    # Fitted models print alike whatever they learnt, so only plain values are compared.
    distinct = list({repr(fit) if _is_plain(fit) else id(fit): fit for fit in fits[::-1]}.values())
    cells = inputs.returns.size + (inputs.features.table.size if inputs.features else 0)
    budgets = shares(len(distinct), min(default_runs(cells), _MOST_RUNS))
    tried = [distinct[len(distinct) * place // len(budgets)] for place in range(len(budgets))]
    certain = [label for label in labels if label.certain]
    evidence = _Evidence(inputs, certain, generator(rng))
    inspection = Inspection(signal.function)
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

    def relabelled(self, index: pd.Index) -> Inputs:
        head = self._inputs.take(Bars.between(0, len(index)))
        features = head.features
        if features is not None and features.table.index.equals(head.returns.index):
            features = replace(features, table=features.table.set_axis(index))
        return replace(head, returns=head.returns.set_axis(index), features=features)
