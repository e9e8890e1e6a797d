"""Everything that is asked of one configuration, as findings."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.leakage import search
from foldwise.leakage.causes import explain
from foldwise.leakage.cutoff import cut_off
from foldwise.leakage.findings import Finding
from foldwise.leakage.probe import Leak, NotRepeatable, Probe, moved_bars
from foldwise.leakage.same_bar import earns_its_own_bar
from foldwise.wording import counted

_THOROUGH_RUNS = 18
_SHORTEST_WARM_UP = 5
# Correlations between the side held and the direction of the next bar.
_UNCANNY, _PERFECT = 0.3, 0.9


class Inspection:
    """Gathers one finding of each kind over the configurations of a strategy.

    ``function`` is the user's code, which is read only to point at a likely cause.
    """

    def __init__(self, function: Any, *, holds_positions: bool = True) -> None:
        self._function, self._holds_positions = function, holds_positions
        self._found: dict[str, Finding] = {}
        self.runs = self.failures = 0
        self._examined = self._responsive = 0

    def examine(self, probe: Probe, params: Mapping[str, Any], runs: int) -> None:
        """Try one configuration in about ``runs`` runs, and a few dozen more to explain a leak."""
        try:
            findings = list(self._findings(probe, params, runs))
        except NotRepeatable as random:
            findings = [_random(probe.evidence.index[random.bar])]
            probe.responds = True
        for finding in findings:
            first = self._found.get(finding.kind, replace(finding, params=params))
            self._found[finding.kind] = replace(first, affected=(*first.affected, params))
        self.runs += probe.runs
        self.failures += probe.failures
        self._examined += 1
        self._responsive += probe.responds

    @property
    def findings(self) -> list[Finding]:
        """Leaks first, and then warnings."""
        findings = sorted(self._found.values(), key=lambda finding: finding.severity)
        if 2 * self.failures >= self.runs - self._examined:
            findings.append(_FAILS)
        elif not self._responsive and not findings:
            findings.append(_UNRESPONSIVE)
        return findings

    def _findings(self, probe: Probe, params: Mapping[str, Any], runs: int) -> Iterator[Finding]:
        thorough, distant = runs >= _THOROUGH_RUNS, None
        leak = search.find_leak(probe, params, runs - 2 * thorough)
        if leak is None and thorough:
            leak, distant = cut_off(probe)
        if leak is not None:
            yield self._found.get("look-ahead") or self._look_ahead(probe, leak)
            return
        if distant is not None:
            yield _length(probe.evidence.index[distant])
        if self._holds_positions:
            yield from _hindsight(probe)
            if thorough:
                yield from _warm_up(probe)
        elif (thorough or not self._examined) and (bar := earns_its_own_bar(probe)) is not None:
            yield _same_bar(probe.evidence.index[bar])

    def _look_ahead(self, probe: Probe, leak: Leak) -> Finding:
        message, cause = explain(probe, leak, self._function)
        return Finding(
            kind="look-ahead",
            severity="leak",
            message=message if self._holds_positions else message.replace("ositions", "rofits"),
            cause=cause,
            first_date=probe.evidence.index[search.earliest(probe, leak)],
        )


def _warm_up(probe: Probe) -> Iterator[Finding]:
    """Positions that are the same whichever way the first prices go, before some that are not."""
    if probe.first_position > 1 or not probe.positions.any() or not probe.responds:
        return
    futures = probe.evidence.futures
    one_way, other_way = (probe.effect(futures.after(0, against=way)) for way in (True, False))
    moved = moved_bars(one_way + other_way)
    blind = int(probe.positions[: moved[0]].any(axis=1).sum()) if len(moved) else 0
    if blind >= _SHORTEST_WARM_UP:
        yield Finding(
            kind="warm-up",
            severity="warning",
            message=f"A position is held for {counted(blind, 'bar')} before any price affects it.",
            cause="An indicator that is not ready compares as false, which here becomes a "
            "position. Return NaN until it is ready, as with .where(indicator.notna()).",
            first_date=probe.evidence.index[probe.first_position],
        )


def _hindsight(probe: Probe) -> Iterator[Finding]:
    """Foresight that no change could expose, since it comes from data that the audit lacks."""
    sides, directions = np.sign(probe.positions[:-1]), np.sign(probe.evidence.futures.moves[1:])
    sides, directions = sides - sides.mean(axis=0), directions - directions.mean(axis=0)
    scale = np.sqrt((sides**2).sum() * (directions**2).sum())
    agreement = (sides * directions).sum() / scale if scale else 0.0
    if agreement > max(_UNCANNY, 8 / np.sqrt(len(sides))):
        yield Finding(
            kind="hindsight",
            severity="leak" if agreement > _PERFECT and not probe.responds else "warning",
            message=f"The side held has a correlation of {agreement:.2f} with the next bar's "
            "direction, far beyond what liquid markets allow.",
            cause="The strategy may read the future from data of its own, such as a global table, "
            "or the prices may be stale or smoothed.",
            first_date=probe.evidence.index[probe.first_position],
        )


def _same_bar(date: Any) -> Finding:
    return Finding(
        kind="look-ahead",
        severity="leak",
        message="The side that earns a bar changes with that bar's own close.",
        cause="A shift is probably missing: the returns are position.shift() * close.pct_change(). "
        "Better, return the positions, and let the sweep fill them.",
        first_date=date,
    )


def _random(date: Any) -> Finding:
    return Finding(
        kind="random",
        severity="warning",
        message="The strategy is random: it gives different answers for the same data, so "
        "look-ahead could not be tested.",
        cause="Seed its generator or model inside the function, and keep no state between calls.",
        first_date=date,
    )


def _length(date: Any) -> Finding:
    return Finding(
        kind="length",
        severity="warning",
        message="Early positions move when the history is cut short, though not when later prices "
        "change.",
        cause="They depend on the number of bars, as after a split at a share of the sample, or on "
        "a whole-sample statistic of data that the strategy holds itself, which would be a leak.",
        first_date=date,
    )


_FAILS = Finding(
    kind="unchecked",
    severity="warning",
    message="The strategy raised an error on most changed data, so look-ahead was barely tested.",
    cause="It may depend on these exact prices. Make it work on any.",
)
_UNRESPONSIVE = Finding(
    kind="unresponsive",
    severity="warning",
    message="No change to the data moved any position, so there was no look-ahead to see in them.",
    cause="That is right for a constant or calendar rule. If the strategy reads a table of its own "
    "or caches its answer, make it work from its arguments.",
)
