"""Run one configuration on other futures, chosen so that a few runs find even a rare leak.

A *cut* changes everything after one bar. It tests that bar alone against a short look ahead, and
every earlier bar against a statistic of the whole sample. A *comb* reverses one bar in every 17,
and so tests hundreds of bars in a run. Its teeth also have honest effects on later bars, so what
it finds is only suspected, until one tooth alone moves a position that comes before it.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from numbers import Integral
from typing import Any, Protocol

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.leakage.futures import Change, Futures, Redating

# Sums taken in another order, even in float32, move a large position by less than this share.
_ROUNDING = 2e-5
# A strategy that tosses one coin a run passes as repeatable once in 4 ** _REPEATS times.
_REPEATS = 4

FEWEST_RUNS = 3
"""The real data, and one cut both ways."""
COMB_RUNS = 9
"""What a configuration needs for its first comb."""
MOST_RUNS = 50

_TOOTH_SPACING = 17
_LONGEST_LEAD = 10
_ENOUGH_TEETH = 3_000


class Evidence(Protocol):
    """The data that a strategy decides on."""

    @property
    def index(self) -> pd.Index: ...

    @property
    def futures(self) -> Futures: ...

    @property
    def blanks(self) -> Bools:
        """Whether each asset has no price on each bar."""

    def real(self) -> Any:
        """The data as they are."""

    def under(self, change: Change) -> Any:
        """The data with some bars changed."""

    def excerpt(self, data: Any, start: int, stop: int) -> Any:
        """The bars of ``data`` from ``start`` up to ``stop``."""

    def redated(self, data: Any, move: Redating) -> Any:
        """``data`` with all its dates moved, or as it is if it has none."""


class NotRepeatable(Exception):
    """The strategy gave two answers for the same data."""

    def __init__(self, bar: int) -> None:
        self.bar = bar


@dataclass(frozen=True)
class Leak:
    """Proof of look-ahead: the position on ``bar`` moved when only bars after ``cut`` changed."""

    bar: int
    cut: int
    outside: bool = False
    """Whether the future came through data that the strategy looks up for itself."""


class Probe:
    """One configuration. ``decide`` takes the data, and gives a position for each bar and asset."""

    def __init__(self, evidence: Evidence, decide: Callable[[Any], Floats]) -> None:
        self.evidence, self._decide = evidence, decide
        self.runs, self.failures = 1, 0
        self.responds = False
        """Whether any change to the data has moved any position."""
        self.positions = _flat_until_ready(decide(evidence.real()))
        self.n_bars = len(self.positions)
        sizes = np.abs(self.positions[self.positions != 0])
        self._tolerance = _ROUNDING * (np.quantile(sizes, 0.9) if len(sizes) else 1.0)

    @cached_property
    def first_position(self) -> int:
        """The first bar on which anything is held, or 0 if nothing ever is."""
        return int(self.positions.any(axis=1).argmax())

    @cached_property
    def trades(self) -> Ints:
        """The bars, short of the last, on which the position changes."""
        return np.flatnonzero(np.diff(self.positions[:-1], axis=0, prepend=0).any(axis=1))

    def attempt(self, make_data: Callable[[], Any]) -> Floats | None:
        """The positions on other data, or ``None`` if the strategy fails on them."""
        self.runs += 1
        try:
            with np.errstate(all="ignore"):
                return _flat_until_ready(self._decide(make_data()))
        except Exception:  # Made-up data may break what real data do not, and that is no leak.
            return None

    def gap(self, positions: Floats, start: int = 0) -> Floats:
        """How far ``positions`` are from the real ones, from bar ``start`` on."""
        gap = np.abs(positions - self.positions[start : start + len(positions)])
        gap[gap <= self._tolerance] = 0.0
        return gap

    def differs(self, make_data: Callable[[], Any]) -> bool:
        """Whether the strategy fails on other data, or any position moves."""
        positions = self.attempt(make_data)
        return positions is None or bool(self.gap(positions).any())

    def distance(self, data: Any) -> Floats:
        """How far each position moves on other ``data``. Not at all, if the strategy fails."""
        positions = self.attempt(lambda: data)
        self.failures += positions is None
        return self.gap(self.positions if positions is None else positions)

    def effect(self, change: Change) -> Floats:
        """How far each position moves under ``change``."""
        distance = self.distance(self.evidence.under(change))
        self.responds = self.responds or bool(distance.any())
        return distance

    def leak_under(self, change: Change) -> Leak | None:
        """The leak, if any position moves before ``change`` begins."""
        moved = moved_bars(self.effect(change)[: change.start])
        return Leak(int(moved[0]), change.start - 1) if len(moved) else None

    def confirm(self, make_data: Callable[[], Any]) -> None:
        """Raise :class:`NotRepeatable` unless the real data and these give one answer each."""
        first = self.distance(make_data())
        for _ in range(_REPEATS):
            again = np.abs(self.distance(make_data()) - first) > self._tolerance
            moved = moved_bars(again | (self.distance(self.evidence.real()) > 0))
            if len(moved):
                raise NotRepeatable(int(moved[0]))


def moved_bars(distance: Floats | Bools) -> Ints:
    return np.flatnonzero(distance.any(axis=1))


def _flat_until_ready(positions: Floats) -> Floats:
    return np.where(np.isnan(positions), 0.0, positions).reshape(len(positions), -1)


def find_leak(probe: Probe, params: Mapping[str, Any], runs: int) -> Leak | None:
    """Search for look-ahead in about ``runs`` runs. What is found is shown to be repeatable."""
    for change in _changes(probe, params, runs):
        if leak := probe.leak_under(change):
            probe.confirm(partial(probe.evidence.under, change))
            return leak
    return None


def earliest(probe: Probe, leak: Leak) -> int:
    """The earliest bar whose position can be shown to move, given that ``leak``'s does."""
    futures, first, clean = probe.evidence.futures, leak.bar, -1
    if leak.outside:
        return first
    # Try the start, where most leaks begin, and then bisect. A rare leak slips between such cuts.
    starts = iter(sorted({0, probe.first_position}))
    while first - clean > 1:
        cut = min(next(starts, (clean + first) // 2), first - 1)
        changes = (futures.after(cut, against=way) for way in (True, False))
        earlier = next(filter(None, map(probe.leak_under, changes)), None)
        first, clean = (earlier.bar, clean) if earlier else (first, cut)
    if first <= probe.first_position:
        return first
    for tooth in np.sort(_suspects(probe, _TOOTH_SPACING, first + 1))[:6]:
        if earlier := probe.leak_under(futures.spikes(tooth[None])):
            return earlier.bar
    return first


def _changes(probe: Probe, params: Mapping[str, Any], runs: int) -> Iterator[Change]:
    futures = probe.evidence.futures
    needed = min(-(-_ENOUGH_TEETH * _TOOTH_SPACING // probe.n_bars), _TOOTH_SPACING)
    combs = min(needed, (runs - COMB_RUNS) * 3 // 7 + 1) if runs >= COMB_RUNS else 0
    cuts = dict.fromkeys(cut for cut in _cuts(probe, params) if 0 <= cut[0] < probe.n_bars - 1)
    # A calm future lowers a deviation, as no jump can: that of the sample, or of a warm-up.
    third, early = _trade_near(probe, 0.3), min(20, probe.n_bars // 4)
    cycles = [
        (third, 23),
        (third, np.inf),
        (third, 5.3),
        (early, np.inf),
        (third, 110),
        (third, 51),
    ]
    cycles = cycles[: max(runs - 6, 0) // 5]
    for cut, against in islice(cuts, runs - 1 - len(cycles) - (combs + 3 if combs else 0)):
        yield futures.after(cut, against=against)
    for cut, period in cycles:
        yield futures.cycling(cut, period)
    if combs:
        for tooth in _suspects(probe, combs, probe.n_bars)[: 1 + runs // 12]:
            yield futures.spikes(tooth[None])


def _cuts(probe: Probe, params: Mapping[str, Any]) -> Iterator[tuple[int, bool]]:
    """Bars to cut after, and which way to go from there, the most telling first."""
    middle, first = _trade_near(probe, 0.45), probe.first_position
    # A backward fill shows only just before a value that is missing: in a warm-up, or in a gap.
    windows = sorted({int(v) - 2 for v in params.values() if isinstance(v, Integral)})[::-1][:2]
    blanks = probe.evidence.blanks
    gaps = np.flatnonzero((blanks[:-1] & ~blanks[1:]).any(axis=1))
    # Knowing that an asset will leave shows on its last bar, when it lives on instead.
    gone = np.flatnonzero(blanks[-1] & ~blanks.all(axis=0))
    last_bars = probe.n_bars - 1 - blanks[::-1, gone[:2]].argmin(axis=0)
    yield from ((middle, True), (middle, False), (first, True))
    yield from ((cut, False) for cut in last_bars.tolist())
    yield from ((cut, True) for cut in (*windows, *gaps[-1:].tolist(), _trade_near(probe, 0.1)))
    yield from ((cut, False) for cut in (first, *windows, _trade_near(probe, 0.85)))
    yield from ((probe.n_bars * 29 // 30, against) for against in (True, False))
    yield from ((cut, True) for cut in (_trade_near(probe, 0.99), middle - 1, 12, 40))
    for number, cut in enumerate(gaps[:: max(len(gaps) // 3, 1)][:3].tolist()):
        yield cut, number % 2 == 1
    for number, share in enumerate((0.03, 0.25, 0.65, 0.35, 0.75, 0.55)):
        yield _trade_near(probe, share), number % 2 == 0


def _trade_near(probe: Probe, share: float) -> int:
    """A bar on which the position changes is one whose decision was close, or was tipped off."""
    bar, trades = int(share * probe.n_bars), probe.trades
    nearest = int(trades[np.abs(trades - bar).argmin()]) if len(trades) else bar
    return nearest if abs(nearest - bar) <= probe.n_bars // 5 else bar


def _suspects(probe: Probe, combs: int, stop: int) -> Ints:
    """Bars before ``stop`` whose reversal seems to move an earlier position, likeliest first."""
    blocks = np.arange(1, stop, _TOOTH_SPACING)
    # Uneven gaps keep the teeth out of step with any window or calendar.
    jitter = (np.arange(len(blocks)) ** 2 * 0.618 % 1 * 7).astype(np.int64)
    scores = np.zeros(probe.n_bars)
    for comb in range(combs):
        teeth = blocks + (jitter + 5 * comb) % _TOOTH_SPACING
        teeth = teeth[teeth < stop]
        scores[teeth] = _onsets(probe, teeth)
    # With fewer teeth, the honest echoes of those that were taken out fall silent.
    for most in (max(stop // 40, 12), 10):
        teeth = _highest(scores, most)
        scores[:] = 0.0
        scores[teeth] = _onsets(probe, teeth)
    return _highest(scores, 10)


def _highest(scores: Floats, count: int) -> Ints:
    scored = np.flatnonzero(scores)
    return scored[np.argsort(-scores[scored], kind="stable")[:count]]


def _onsets(probe: Probe, teeth: Ints) -> Floats:
    """For each tooth, the most that a position starts to move on the bars just before it."""
    if not len(teeth):
        return np.zeros(0)
    change = probe.evidence.futures.spikes(teeth)
    onset = np.diff(probe.effect(change), axis=0, prepend=0).max(axis=1).clip(min=0)
    onset[change.bars | np.roll(change.bars, 1)] = 0.0
    leads = np.arange(1, _LONGEST_LEAD + 1)
    return (onset[np.maximum(teeth[:, None] - leads, 0)] / np.sqrt(leads)).max(axis=1)
