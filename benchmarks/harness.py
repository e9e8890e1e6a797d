"""Time a job beside its peer in one run, check that they agree, and measure its memory."""

import gc
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import psutil

SIZES = ("small", "usual", "large", "huge")
"""``large`` is ten times ``usual``. ``huge`` does not fit in memory, and runs only when asked."""


@dataclass(frozen=True)
class Peer:
    """Another tool's way to do a job. ``agrees(ours, theirs)`` compares the two answers."""

    name: str
    run: Callable[[], Any]
    agrees: Callable[[Any, Any], bool] | None = None


@dataclass(frozen=True)
class Case:
    """One job on one input. Each benchmark module has ``cases(size, rng)``, which yields these."""

    job: str
    shape: str
    run: Callable[[], Any]
    peer: Peer | None = None
    least_ratio: float | None = None
    """The target for the peer's time over ours."""
    most_seconds: float | None = None
    most_megabytes: float | None = None


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    """The peak resident memory that the job added, child processes included."""
    answer: Any


def measure(run, budget=1.5):
    """The best time of several runs after a warm-up. A job of over 30 s runs only once."""
    first = _watched(run)
    if first.seconds > 30:
        return first
    warm = _watched(run)
    # The memory watcher takes time from the job, so at least one run is made without it.
    best, deadline = warm.seconds, time.perf_counter() + budget
    while warm.seconds < 10 and time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        best = min(best, time.perf_counter() - start)
    return Timing(best, warm.megabytes, warm.answer)


def returns_table(rng, n_bars, n_columns):
    """Daily returns whose columns share a factor, labelled with two parameters."""
    values = rng.normal(2e-4, 0.007, (n_bars, n_columns))
    values += rng.normal(0, 0.007, (n_bars, 1))
    side = int(np.ceil(np.sqrt(n_columns)))
    labels = pd.MultiIndex.from_arrays(np.divmod(np.arange(n_columns), side), names=["a", "b"])
    return pd.DataFrame(values, dates(n_bars), labels, copy=False)


def dates(n_bars):
    """Weekdays, or minutes where that many weekdays would not fit the calendar."""
    return pd.date_range("1990-01-01", periods=n_bars, freq="B" if n_bars <= 60_000 else "min")


def _watched(run):
    gc.collect()
    before = peak = _resident()
    done = threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.02):
            peak = max(peak, _resident())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        start = time.perf_counter()
        answer = run()
        seconds = time.perf_counter() - start
    finally:
        done.set()
        watcher.join()
    return Timing(seconds, (max(peak, _resident()) - before) / 1e6, answer)


def _resident():
    total, this = 0, psutil.Process()
    for process in (this, *this.children(recursive=True)):
        try:
            total += process.memory_info().rss
        except psutil.NoSuchProcess:
            continue
    return total
