"""The library gives the same answer from several threads, after a fork, and on a bare machine."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import foldwise as fw
from foldwise import sample
from foldwise.parallel import thread_map


def whole_job(seed):
    trials = fw.sweep(sample.prices(seed)[:800], fw.strategies.ma_cross, sample.GRID)
    return fw.validate(trials).to_dict()


def python(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode().split()


def test_threads_get_what_a_serial_run_gets():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(whole_job, range(4))) == [whole_job(seed) for seed in range(4)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_what_its_parent_got():
    before, context = whole_job(0), multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(whole_job(0)), daemon=True)
    child.start()
    assert answers.get(timeout=120) == before
    child.join()


def test_kernels_run_where_no_cache_can_be_written():
    # With only IPython's locator, Numba finds no folder for the cache, as in a read-only install.
    code = """
import foldwise as fw
from foldwise.engine.moments import _scan_columns
print(fw.performance([0.02, -0.01, 0.03, 0.0], periods_per_year=12).sharpe)
print(_scan_columns.stats.cache_path)
"""
    sharpe, cache = python(code, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator")
    assert (float(sharpe), cache) == (pytest.approx(1.897367), "None")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reads XDG_CACHE_HOME")
@pytest.mark.parametrize("chosen", ["", "chosen"])
def test_kernels_are_cached_outside_the_package_and_numba_is_left_as_it_was(tmp_path, chosen):
    code = """
import numba
before = dict(vars(numba.config))
from foldwise.engine.moments import _scan_columns
print(_scan_columns.stats.cache_path, before == vars(numba.config))
"""
    folders = {
        "XDG_CACHE_HOME": str(tmp_path),
        "NUMBA_CACHE_DIR": chosen and str(tmp_path / chosen),
    }
    cache, untouched = python(code, **folders)
    assert (Path(cache).parent, untouched) == (tmp_path / (chosen or "numba"), "True")


def test_importing_and_asking_for_help_load_nothing_heavy():
    code = """
import contextlib, io, sys
from foldwise.cli import main
with contextlib.redirect_stdout(io.StringIO()):
    main(["--help"])
    main(["validate", "--help"])
print(*{"numpy", "pandas", "numba", "scipy"} & set(sys.modules))
"""
    assert python(code) == []


def test_a_command_runs_without_a_utf8_locale(tmp_path):
    table = sample.prices()[:300].pct_change().rename(columns={"close": "Straße €"})
    table.to_csv(tmp_path / "r.csv")
    arguments = ["validate", str(tmp_path / "r.csv"), "--report", str(tmp_path / "r.html")]
    code = f"import sys; from foldwise.cli import main; sys.exit(main({arguments!r}))"
    shown = python(code, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert r"Stra\xdfe" in shown
    assert "Straße €" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_thread_map_keeps_order_and_stops_at_an_error():
    started = []

    def work(item):
        started.append(item)
        return 1 / (item - 5)

    assert list(thread_map(abs, range(50), threads=3)) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        list(thread_map(work, range(1000), threads=2))
    assert len(started) < 20
