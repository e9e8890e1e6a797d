"""Run the benchmarks and print a row for each. Exits with 1 if an answer differs from a peer's."""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path

import numpy as np

from benchmarks.harness import SIZES, measure

AREAS = [
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name not in ("__main__", "accuracy", "harness")
]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(AREAS)} (default: all)")
    parser.add_argument("--size", nargs="+", choices=SIZES, default=SIZES[:3])
    parser.add_argument("--match", default="", help="only jobs whose name or shape has this text")
    parser.add_argument("--seed", type=int, default=np.random.SeedSequence().entropy % 10**6)
    options = parser.parse_args()
    print(f"Seed {options.seed}\n")
    print("| Job | Input | Time | Memory | Peer | Peer's time | Peer's memory | Ratio | Check |")
    print("|---|---|--:|--:|---|--:|--:|--:|---|")
    all_agree = True
    for area in options.areas or AREAS:
        cases = importlib.import_module(f"benchmarks.{area}").cases
        for size in options.size:
            for case in cases(size, np.random.default_rng(options.seed)):
                if options.match in f"{case.job} {case.shape}":
                    all_agree &= run(case)
    return 0 if all_agree else 1


def run(case):
    ours = measure(case.run)
    peer_cells, checks, agree = ["", "", "", ""], [], True
    if case.peer:
        theirs = measure(case.peer.run)
        ratio = theirs.seconds / ours.seconds
        peer_cells = [case.peer.name, *cells(theirs), f"{ratio:.{2 if ratio < 2 else 1}f}x"]
        if case.peer.agrees:
            agree = bool(case.peer.agrees(ours.answer, theirs.answer))
            checks.append("agrees" if agree else "DIFFERS")
        if case.least_ratio:
            checks.append(target(f"{case.least_ratio:.3g}x", ratio >= case.least_ratio))
    if case.most_seconds:
        checks.append(target(f"{case.most_seconds:g} s", ours.seconds <= case.most_seconds))
    if case.most_megabytes:
        checks.append(target(f"{case.most_megabytes:g} MB", ours.megabytes <= case.most_megabytes))
    row = [case.job, case.shape, *cells(ours), *peer_cells, "; ".join(checks)]
    print(f"| {' | '.join(row)} |", flush=True)
    return agree


def cells(timing):
    time = f"{timing.seconds:.2f} s" if timing.seconds >= 1 else f"{timing.seconds * 1e3:.1f} ms"
    return time, f"{timing.megabytes:,.0f} MB"


def target(name, met):
    return f"{name} {'met' if met else 'MISSED'}"


if __name__ == "__main__":
    sys.exit(main())
