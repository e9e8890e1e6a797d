"""Run tasks on a Dask cluster."""

import asyncio
import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle

from foldwise.errors import InputError
from foldwise.parallel.pickling import PickledFunction

CONNECT_SECONDS = 4.0
IDLE_SECONDS = 120.0
"""How long a cluster may have no workers, as while they start or restart."""

_POLL_SECONDS = 1.0
# A scheduler spends about a millisecond on a task, so quick ones go in batches up to these limits.
_BATCH_SECONDS, _BATCH_BYTES = 0.25, 8e6


@dataclass(frozen=True)
class _Batch:
    outcomes: bytes
    seconds: float


def cluster_map(work: Callable[[Any], Any], tasks: Sequence[Any], scheduler: Any) -> Iterator[Any]:
    """Yield ``work(task)`` in order, from the workers of a scheduler's address or a client."""
    with _connected(scheduler) as client:
        name = uuid.uuid4().hex
        function = _broadcast(client, PickledFunction.with_users_code(work), name)
        running: deque[Any] = deque()
        sent, size, threads, counted_at = 0, 1, 1, -_POLL_SECONDS
        try:
            while sent < len(tasks) or running:
                if time.monotonic() > counted_at + _POLL_SECONDS:
                    threads, counted_at = max(_threads(client), 1), time.monotonic()
                while sent < len(tasks) and len(running) < 3 * threads:
                    stop = sent + max(min(size, (len(tasks) - sent) // (2 * threads)), 1)
                    # As bytes, since Dask would search a list for keys and tasks of its own.
                    packed = cloudpickle.dumps([tasks[task] for task in range(sent, stop)])
                    key = (f"foldwise-{name}", sent)
                    running.append(client.submit(_run_batch, function, packed, key=key))
                    sent = stop
                batch = _await(client, running[0])
                running.popleft()
                outcomes = pickle.loads(batch.outcomes)
                fullness = max(batch.seconds / _BATCH_SECONDS, len(batch.outcomes) / _BATCH_BYTES)
                size = min(int(len(outcomes) / fullness), 4 * len(outcomes))
                yield from outcomes
        finally:
            for future in (*running, function):
                future.release()


@contextmanager
def _connected(scheduler: Any) -> Iterator[Any]:
    if not isinstance(scheduler, str):
        yield scheduler
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "A scheduler needs Dask. Install it with: pip install 'foldwise[dask]'", "scheduler"
        ) from error
    try:
        # On its own thread, since a notebook's already has an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _handshake(scheduler)).result()
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # Whatever else may answer at the address, it is not a scheduler.
        raise InputError(
            f"No Dask scheduler answered at {scheduler!r} ({str(error) or 'timed out'}). Check "
            "the address, such as 'tcp://host:8786', and that `dask scheduler` is running there.",
            "scheduler",
        ) from error
    with client:
        yield client


async def _handshake(address: str) -> None:
    """A client's own timeout stops at the socket, so it waits for ever on one that says nothing."""
    from distributed import Security
    from distributed.comm import connect

    security = Security().get_connection_args("client")
    link = await asyncio.wait_for(connect(address, **security), CONNECT_SECONDS)
    await link.close()


def _broadcast(client: Any, function: PickledFunction, name: str) -> Any:
    """Send the shared work as a task, which the scheduler can run again if its holder dies.

    Scattered data would be lost with the worker, and would take the whole run with it.
    """
    import dask.config

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return client.submit(PickledFunction, function.payload, key=f"foldwise-shared-{name}")


def _run_batch(function: PickledFunction, packed: bytes) -> _Batch:
    start = time.perf_counter()
    outcomes = [function.run(task) for task in pickle.loads(packed)]
    return _Batch(cloudpickle.dumps(outcomes), time.perf_counter() - start)


def _await(client: Any, future: Any) -> _Batch:
    from distributed import KilledWorker

    staffed_at = time.monotonic()
    try:
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=_POLL_SECONDS)
            if future.done() or _threads(client):
                staffed_at = time.monotonic()
            elif time.monotonic() > staffed_at + IDLE_SECONDS:
                raise InputError(
                    f"The Dask scheduler has had no workers for {IDLE_SECONDS:g} seconds. "
                    "Start some with `dask worker ADDRESS`.",
                    "scheduler",
                )
        return future.result()
    except KilledWorker as error:
        raise InputError(
            "One task has killed several workers in turn, by crashing or by running out of "
            "memory. Run it without a scheduler to see which, or give the workers more memory.",
            "scheduler",
        ) from error
    except CancelledError as error:
        raise _lost() from error


def _threads(client: Any) -> int:
    if client.status != "running":
        raise _lost()
    try:
        return sum(client.nthreads().values())
    except OSError as error:
        raise _lost() from error


def _lost() -> InputError:
    return InputError(
        "The Dask scheduler went away, or cancelled the run. Check it and run again.", "scheduler"
    )
