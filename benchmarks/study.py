"""The study, against the time that NumPy needs on one core just to draw its normals."""

import subprocess
import sys
import tempfile

import numpy as np

from benchmarks.harness import Case, Peer
from foldwise.study.experiments import RUNS, SWEEP_RUNS, main_runs, window_runs

SCALES = {"usual": 1, "large": 10}
NORMALS_A_RUN = 25_000
"""756 bars of a factor and about 32 columns."""


def cases(size, rng):
    if size not in SCALES:
        return
    runs, sweep_runs = RUNS * SCALES[size], SWEEP_RUNS * SCALES[size]
    total, seed = runs + 6 * sweep_runs, int(rng.integers(10**6))
    normals = Peer(f"NumPy, {total * NORMALS_A_RUN / 1e6:,.0f}M normals", lambda: draw(rng, total))

    def experiments():
        main_runs(runs=runs, seed=seed)
        window_runs(runs=sweep_runs, seed=seed)

    def command():
        options = ["--runs", runs, "--sweep-runs", sweep_runs, "--seed", seed, "--no-figures"]
        with tempfile.TemporaryDirectory() as folder:
            line = [sys.executable, "-m", "foldwise", "study", "--out", folder, *map(str, options)]
            subprocess.run(line, check=True, capture_output=True)

    shape = f"{total:,} runs"
    yield Case("study: the runs", shape, experiments, normals, least_ratio=1)
    if size == "usual":
        job = "study: whole command, no figures"
        yield Case(job, shape, command, normals, least_ratio=1 / 1.5, most_megabytes=1_000)


def draw(rng, runs):
    """Into one buffer that stays in the cache, which is NumPy at its fastest."""
    buffer = np.empty(NORMALS_A_RUN)
    for _ in range(runs):
        rng.standard_normal(out=buffer)
