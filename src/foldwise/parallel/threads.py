"""Run independent pieces of work side by side, with results in the order given."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_THREAD_NAME = "foldwise-worker"


def core_count() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_map(
    function: Callable[[Item], Outcome], items: Sequence[Item], *, threads: int | None = None
) -> Iterator[Outcome]:
    """Map on local threads, for work that releases the GIL: kernels and NumPy.

    Only a few items run ahead of the consumer, which bounds memory and makes Ctrl-C prompt.
    The pool lives for one call, so nothing is left over to break after a fork.
    """
    workers = min(threads or core_count(), len(items))
    if workers <= 1 or threading.current_thread().name.startswith(_THREAD_NAME):
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers, thread_name_prefix=_THREAD_NAME)
    running: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
