"""What is kept of a finished run, and the files that are made from it."""

import json
import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from foldwise import report
from foldwise.data.trials import InMemory
from foldwise.files import csv_bytes
from foldwise.validation.result import Validation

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
        return cls(report.render(result).encode(), pickle.dumps(replace(result, trials=bare)))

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
