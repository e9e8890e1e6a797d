"""Run tasks in a pool of local processes."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from foldwise.errors import InputError
from foldwise.jobs.parcel import Parcel
from foldwise.parallel import core_count

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_parcel: Parcel
"""In a worker, the work that its pool was started for."""


def process_map(work: Callable[[Any], Any], tasks: Sequence[Any], cores: int) -> Iterator[Any]:
    """Yield ``work(task)`` in order. The pool lasts one call, and needs no ``__main__`` guard."""
    limits = dict.fromkeys(_THREAD_LIMITS, str(max(core_count() // cores, 1)))
    pool = ProcessPoolExecutor(cores, initializer=_receive, initargs=(Parcel.of(work),), env=limits)
    running: deque[Future[Any]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(_run, task))
            if len(running) > 4 * cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenProcessPool as error:
        raise InputError(
            "A worker process died, by crashing or by running out of memory. Use fewer jobs, or "
            "one to see the cause."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _receive(parcel: Parcel) -> None:
    global _parcel
    _parcel = parcel


def _run(task: Any) -> Any:
    return _parcel.run(task)
