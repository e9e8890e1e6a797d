"""Run tasks in a pool of local processes.

This drives joblib's pool directly. ``joblib.Parallel`` starts a task whenever one ends, so outcomes
pile up behind a slow consumer, and its workers outlive the call. The tests rule out both.
"""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from foldwise.errors import InputError
from foldwise.parallel.pickling import PickledFunction
from foldwise.parallel.threads import core_count

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_function: PickledFunction
"""In a worker, the work that its pool was started for."""


def process_map(work: Callable[[Any], Any], tasks: Sequence[Any], cores: int) -> Iterator[Any]:
    """Yield ``work(task)`` in order. The pool lasts one call, and needs no ``__main__`` guard."""
    limits = dict.fromkeys(_THREAD_LIMITS, str(max(core_count() // cores, 1)))
    pool = ProcessPoolExecutor(
        cores, initializer=_initialise, initargs=(PickledFunction.of(work),), env=limits
    )
    running: deque[Future[Any]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(_run, task))
            if len(running) > 2 * cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenProcessPool as error:
        raise InputError(
            "A worker process died, by crashing or by running out of memory. Use fewer jobs, or "
            "one to see the cause."
        ) from error
    finally:
        _await_dispatch(running)
        pool.shutdown(kill_workers=True)


def _await_dispatch(futures: Iterable[Future[Any]]) -> None:
    """loky prints a traceback if ended with tasks not yet in its queue, which has room for ours."""
    deadline = time.monotonic() + 1
    while time.monotonic() < deadline and not all(f.running() or f.done() for f in futures):
        time.sleep(0.001)


def _initialise(function: PickledFunction) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C, by ending the pool.
    threading.Thread(target=_die_with, args=(os.getppid(),), daemon=True).start()


def _die_with(parent: int) -> None:
    """A parent that is killed outright cannot end its pool, which would wait for ever."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _run(task: Any) -> Any:
    return _function.run(task)
