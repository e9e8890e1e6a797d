"""Where tasks run, and the one way to run them."""

import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

from foldwise.errors import refusal
from foldwise.parallel.threads import core_count, thread_map
from foldwise.progress import track

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Workers:
    """A user's ``n_jobs=`` and ``scheduler=``.

    >>> list(Workers().map(pow, 2, [3, 4], label="Powers"))
    [8, 16]
    """

    n_jobs: int | None = None
    """Local cores, or -1 for all. By default, all for threaded work and one for any other."""
    scheduler: Any = None
    """A Dask scheduler's address, or a client. joblib's Dask back end serves where it is active."""

    def __post_init__(self) -> None:
        n_jobs, scheduler = self.n_jobs, self.scheduler
        whole = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
        if n_jobs is not None and not (whole and (n_jobs == -1 or n_jobs >= 1)):
            raise refusal("n_jobs", f"must be a number of cores, or -1 for all, not {n_jobs!r}.")
        if not (scheduler is None or isinstance(scheduler, str) or hasattr(scheduler, "submit")):
            raise refusal(
                "scheduler",
                "must be a Dask scheduler's address, such as 'tcp://host:8786', or a "
                f"dask.distributed.Client, not {scheduler!r}.",
            )

    def map(
        self,
        function: Callable[[Shared, Task], Outcome],
        shared: Shared,
        tasks: Sequence[Task],
        *,
        label: str,
        threaded: bool = False,
    ) -> Generator[Outcome, None, None]:
        """Yield ``function(shared, task)`` for each task in order, as progress named ``label``.

        ``function`` and ``shared`` travel once to each worker, and may be lambdas or closures.
        ``threaded`` says that the work releases the GIL, so local cores need no processes.
        Only a few tasks run ahead of the consumer, and an error or Ctrl-C stops them.
        """
        with closing(self._run(partial(function, shared), tasks, threaded)) as outcomes:
            yield from track(outcomes, label, len(tasks))

    def cores(self, *, threaded: bool) -> int:
        """The number of local cores to use."""
        every_core = self.n_jobs == -1 or (self.n_jobs is None and threaded)
        return core_count() if every_core else self.n_jobs or 1

    @property
    def cluster(self) -> Any:
        """The address or client that tasks would go to now, or None."""
        if self.scheduler is not None or "distributed" not in sys.modules:
            return self.scheduler
        from joblib.parallel import get_active_backend

        return getattr(get_active_backend()[0], "client", None)

    def _run(
        self, work: Callable[[Task], Outcome], tasks: Sequence[Task], threaded: bool
    ) -> Generator[Outcome, None, None]:
        cores = min(self.cores(threaded=threaded), len(tasks))
        if tasks and (cluster := self.cluster) is not None:
            from foldwise.parallel.cluster import cluster_map

            yield from cluster_map(work, tasks, cluster)
        elif threaded or cores <= 1:
            yield from thread_map(work, tasks, threads=cores)
        else:
            from foldwise.parallel.processes import process_map

            yield from process_map(work, tasks, cores)
