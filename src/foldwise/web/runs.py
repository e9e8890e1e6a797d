"""Run submissions one at a time, off the server's thread, and keep only their downloads."""

import json
import pickle
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from foldwise import progress, report
from foldwise.data.trials import InMemory
from foldwise.files import csv_bytes
from foldwise.results import reworded
from foldwise.validation.result import Validation
from foldwise.web.fields import RUN, Form, Refusal, as_label
from foldwise.web.submission import Limits, Reader, Submission, Upload

_PIECES_A_CHUNK = 50_000


@dataclass(frozen=True)
class Downloads:
    """The report, and enough to make the other files, which can take longer than the run."""

    page: bytes
    packed: bytes
    """The result without its table, pickled so that its size is known."""

    @classmethod
    def of(cls, result: Validation) -> "Downloads":
        bare = replace(result.trials, source=InMemory(np.empty((0, 0))), book=None, recipe=None)
        page = report.render(reworded(result, as_label))
        return cls(page.encode(), pickle.dumps(replace(result, trials=bare)))

    @property
    def n_bytes(self) -> int:
        return len(self.page) + len(self.packed)

    def report_html(self) -> Iterator[bytes]:
        yield self.page

    def result_json(self) -> Iterator[bytes]:
        # json.dumps would hold the GIL, and so the server, for seconds on a long history.
        pieces = json.JSONEncoder(allow_nan=False).iterencode(self._result().to_dict())
        while chunk := "".join(islice(pieces, _PIECES_A_CHUNK)):
            yield chunk.encode()

    def returns_csv(self) -> Iterator[bytes]:
        result = self._result()
        name = "oos_excess_return" if result.provenance.risk_free else "oos_return"
        yield csv_bytes(result.cross_validation.oos.to_frame(name))

    def _result(self) -> Validation:
        return pickle.loads(self.packed)


FILES: Mapping[str, tuple[str, Callable[[Downloads], Iterator[bytes]]]] = {
    "report.html": ("text/html", Downloads.report_html),
    "result.json": ("application/json", Downloads.result_json),
    "returns.csv": ("text/csv", Downloads.returns_csv),
}
"""Each file's media type, and what writes it."""


class _Stopped(BaseException):
    """Unwinds a run. Like an interrupt, it must pass the library's ``except Exception``."""


@dataclass(frozen=True)
class _Outcome:
    status: Mapping[str, Any]
    downloads: Downloads | None


class Run:
    """One validation's progress, and then its outcome. The first outcome stands."""

    def __init__(self, most_seconds: float) -> None:
        self._most_seconds, self._started = most_seconds, time.monotonic()
        self._tasks: tuple[tuple[str, int, int], ...] = ()
        self._outcome: _Outcome | None = None
        self._lock = threading.Lock()

    @property
    def downloads(self) -> Downloads | None:
        """Its files, once it is done."""
        return self._outcome.downloads if self._outcome else None

    @property
    def n_bytes(self) -> int:
        return self.downloads.n_bytes if self.downloads else 0

    def status(self) -> Mapping[str, Any]:
        """Its ``state`` (running, done, cancelled or failed), and what goes with that."""
        if self._seconds > self._most_seconds:
            self._fail(
                f"Stopped at the limit of {self._most_seconds:g} seconds. Use fewer configurations "
                "or folds, or the command line."
            )
        if self._outcome:
            return self._outcome.status
        tasks = [{"name": name, "done": done, "total": total} for name, done, total in self._tasks]
        return {"state": "running", "seconds": self._seconds, "tasks": tasks}

    def cancel(self, message: str = "Cancelled.") -> None:
        """End the run now. Its thread stops at the next report of progress."""
        self._end("cancelled", message=message)

    def work(self, submission: Submission, turn: threading.Lock) -> None:
        """Wait for ``turn``, which a cancelled run may still hold, and validate."""
        try:
            while not turn.acquire(timeout=0.05):
                self._advance("Waiting for the last run to stop", 0, 1)
            try:
                self._tasks = ()
                with progress.watch(self._advance):
                    result = submission.run()
                    with progress.stages("Drawing the report", 1):
                        downloads = Downloads.of(result)
                self._end("done", downloads, verdict=result.verdict)
            finally:
                turn.release()
        except _Stopped:
            pass
        except Refusal as refusal:
            self._end("failed", errors=refusal.errors)
        except Exception as error:
            traceback.print_exc()
            self._fail(
                f"foldwise failed with {type(error).__name__}. The terminal has the details."
            )

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def _advance(self, task: str, done: int, total: int) -> None:
        if self.status()["state"] != "running":
            raise _Stopped
        # Tasks nest, so news of one means that those begun after it are over.
        names = [name for name, _, _ in self._tasks]
        outer = self._tasks[: names.index(task)] if task in names else self._tasks
        self._tasks = (*outer, (task, done, total)) if done < total else outer

    def _fail(self, message: str) -> None:
        self._end("failed", errors={RUN: message})

    def _end(self, state: str, downloads: Downloads | None = None, **details: Any) -> None:
        with self._lock:
            status = {"state": state, "seconds": self._seconds, **details}
            self._outcome = self._outcome or _Outcome(status, downloads)


class Worker:
    """Works on the newest run. One in a tab that has been closed must not hold up the next."""

    def __init__(self, most_seconds: float) -> None:
        self._most_seconds, self._turn = most_seconds, threading.Lock()
        self._newest: Run | None = None

    def start(self, submission: Submission) -> Run:
        """Begin ``submission``, in place of any that is under way."""
        if self._newest:
            self._newest.cancel("Cancelled, since a run was started in another tab.")
        self._newest = run = Run(self._most_seconds)
        threading.Thread(target=run.work, args=(submission, self._turn), daemon=True).start()
        return run


def warm_up() -> None:
    """Run the sample while the user picks a file, which loads or compiles what a run needs."""
    with suppress(Exception):  # A real run reports any fault.
        upload, form, limits = Upload.sample(), Form({}), Limits()
        Downloads.of(
            Submission.of(form, upload.name, Reader(limits).read(upload, form), limits).run()
        )
