"""Work packed to travel to another process."""

import pickle
from collections.abc import Callable
from functools import cached_property
from typing import Any

import cloudpickle

from foldwise.errors import InputError


class Parcel:
    """A function of one task, pickled once and unpacked once by each process that calls it."""

    def __init__(self, payload: bytes) -> None:
        self.payload = payload

    @classmethod
    def of(cls, work: Callable[[Any], Any]) -> "Parcel":
        try:
            return cls(cloudpickle.dumps(work))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"The work cannot be sent to other processes: {error}. Open files, locks and "
                "connections inside the function that uses them, or drop n_jobs and scheduler."
            ) from error

    def __reduce__(self) -> tuple[type["Parcel"], tuple[bytes]]:
        return Parcel, (self.payload,)

    def run(self, task: Any) -> Any:
        return self._work(task)

    @cached_property
    def _work(self) -> Callable[[Any], Any]:
        try:
            return pickle.loads(self.payload)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"A worker cannot load the work: {error}. Install the same packages, at the same "
                "versions, on every worker."
            ) from error
