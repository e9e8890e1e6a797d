"""Whatever a strategy does, standard output holds only results and status 0 means a pass."""

import json
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import foldwise as fw
from foldwise import sample
from foldwise.cli import main

PRICES = sample.prices()[:400]
RULE = """
import atexit, ctypes, os, sys
import numpy as np

def rule(prices, n):
    {}
    return np.sign(prices.diff(n))
"""
NOISE = (
    'print("python"); sys.__stdout__.write("original"); os.write(1, b"descriptor"); '
    'ctypes.CDLL(None).printf(b"buffered"); atexit.register(print, "goodbye")'
)
POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs the C library by no name")
GLIBC = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")


def arguments(folder, line, *options):
    PRICES.to_csv(folder / "prices.csv")
    (folder / "rule.py").write_text(RULE.format(line))
    strategy = ["--strategy", f"{folder / 'rule.py'}:rule", "--param", "n=2:40:1"]
    return ["validate", str(folder / "prices.csv"), *strategy, "--json", *options]


def command(*parts):
    line = [sys.executable, "-m", "foldwise", *arguments(*parts)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("line", "jobs"),
    [
        ("sys.exit()", "1"),
        ("sys.exit(0)", "2"),
        ("os._exit(0)", "1"),
        ("os._exit(0)", "2"),
        pytest.param("ctypes.CDLL(None).exit(0)", "1", marks=GLIBC),
    ],
)
def test_a_strategy_that_exits_is_bad_input(tmp_path, line, jobs):
    done = command(tmp_path, line, "--gate", "--jobs", jobs)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: ")


@POSIX
def test_nothing_that_a_strategy_prints_reaches_standard_output(tmp_path):
    done = command(tmp_path, NOISE, "--jobs", "2")
    assert (done.returncode, json.loads(done.stdout)["trials"]["configurations"]) == (0, 39)
    for word in ("python", "original", "descriptor", "buffered", "goodbye"):
        assert word in done.stderr


@POSIX
def test_a_program_that_calls_main_gets_its_output_back(tmp_path, capfd):
    import ctypes
    import os

    ends = os._exit
    assert main(arguments(tmp_path, 'ctypes.CDLL(None).printf(b"buffered")')) == 0
    ctypes.CDLL(None).fflush(None)
    os.write(1, b"mine")
    result, after = capfd.readouterr().out.split("\n")
    assert (json.loads(result)["trials"]["configurations"], after, os._exit) == (39, "mine", ends)


def leave(*_):
    sys.exit(0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fw.sweep(PRICES, leave),
        lambda: fw.audit(PRICES, leave),
        lambda: fw.walk_forward(PRICES.pct_change().dropna(), leave, leave),
        lambda: fw.walk_forward(PRICES.pct_change().dropna(), len, leave, n_jobs=2),
        lambda: fw.cross_validate(
            fw.sweep(PRICES, fw.strategies.momentum, {"lookback": [5, 9]}), select=leave
        ),
    ],
    ids=["sweep", "audit", "fit", "signal in a process", "select"],
)
def test_in_python_an_exit_is_an_input_error_on_any_thread(call):
    with ThreadPoolExecutor(1) as thread, pytest.raises(fw.InputError, match="SystemExit"):
        thread.submit(call).result()
