"""Files that the page has sent. They stay in memory, and their names are only ever labels."""

import io
from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any

from foldwise import sample
from foldwise.data.frames import NOTES
from foldwise.files import Inspection, csv_bytes, inspect_file, limited
from foldwise.web.fields import READING
from foldwise.web.form import FILE, Form, blaming
from foldwise.web.limits import Limits

SAMPLE_NAME = "simulated-prices.csv"

_MOST_COUNTED = 100_000


@dataclass(frozen=True, eq=False)
class Upload:
    """A file's bytes."""

    name: str
    data: bytes
    notes: tuple[str, ...] = ()
    """What its reader must be told, and the bytes do not say."""
    is_sample: bool = False
    tried: set[Hashable] = field(default_factory=set)
    """The configurations that have been run on it. Luck had a chance in each."""

    @classmethod
    def sample(cls) -> "Upload":
        """The demo's market, as a file that the command line can read too."""
        prices = sample.prices()
        return cls(SAMPLE_NAME, csv_bytes(prices), prices.attrs[NOTES], is_sample=True)

    @property
    def n_bytes(self) -> int:
        return len(self.data)

    def note_run(self, configurations: Set[Hashable]) -> None:
        """Count a run's configurations among those tried."""
        if len(self.tried) < _MOST_COUNTED:
            self.tried.update(configurations)


class Reader:
    """Remembers the last file that it read, since every keystroke asks for it. One thread only."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._last: tuple[Upload, Mapping[str, Any], Inspection] | None = None

    def read(self, upload: Upload, form: Form) -> Inspection:
        """What ``upload`` holds, as far as the form's options let it be read."""
        options = form.values(READING)
        form.settle()
        if self._last is None or self._last[:2] != (upload, options):
            self._last = None  # Frees one table before the next is made.
            self._last = upload, options, self._inspect(upload, options)
        return self._last[2]

    def _inspect(self, upload: Upload, options: Mapping[str, Any]) -> Inspection:
        within = limited(most_bytes=self._limits.upload_bytes, most_cells=self._limits.cells)
        with blaming(FILE, *(option.name for option in READING)), within:
            found = inspect_file(io.BytesIO(upload.data), **options)
        if found.frame is None:
            return found
        found.frame.attrs[NOTES] = notes = (*upload.notes, *found.notes)
        return replace(found, notes=notes)
