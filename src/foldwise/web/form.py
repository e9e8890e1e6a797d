"""Read what was typed, and put each of the library's refusals beside the field that caused it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from foldwise.errors import InputError, check_choice
from foldwise.web.fields import ALL, Field

FILE, RUN = "file", "run"
"""Where a message goes if it is about the file, or the run, as a whole."""

_LABELS = {field.name: field.label for field in ALL}
# A keyword, with or without its value. Calls and quoted text are matched only to be passed over.
_KEYWORD = re.compile(
    r"""\w\([^()]*\)|(?<!\w)'[^']*'"""
    r"""|\b(?P<name>[a-z_]+)(?:=(?:(?P<quote>["'])(?P<value>.*?)(?P=quote)|(?P<bare>-?\w))?"""
    r"""|(?= must| is ))"""
)


class Refusal(Exception):
    """What is wrong with a form: a message for each field at fault."""

    def __init__(self, errors: Mapping[str, str]) -> None:
        super().__init__(errors)
        self.errors = {name: with_labels(message) for name, message in errors.items()}


class Form:
    """The text of each field. It gathers faults, so that the page shows them all at once."""

    def __init__(self, typed: Mapping[str, str]) -> None:
        self._typed = typed
        self._errors: dict[str, str] = {}

    def text(self, field: Field) -> str:
        """What a field holds."""
        return self._typed.get(field.name, field.value).strip()

    def choice(self, field: Field) -> str:
        """The choice in a menu that decides which other fields apply."""
        with blaming(field.name):
            return check_choice(field.name, self.text(field), field.choices or ())

    def values(self, fields: Iterable[Field]) -> dict[str, Any]:
        """The value of each field that is filled in and can be read."""
        values = {}
        for field in filter(self.text, fields):
            with self.checking(field.name):
                values[field.name] = field.parse(self.text(field))
        return values

    @contextmanager
    def checking(self, *names: str) -> Iterator[None]:
        """As :func:`blaming`, but carry on after the block. :meth:`settle` raises the faults."""
        try:
            yield
        except InputError as error:
            self._errors.setdefault(_culprit(str(error), names), str(error))

    def settle(self) -> None:
        """Refuse the form if any fault has been found."""
        if self._errors:
            raise Refusal(self._errors)


@contextmanager
def blaming(*names: str) -> Iterator[None]:
    """Lay a refusal at whichever of these fields it mentions first, or else at the first."""
    try:
        yield
    except InputError as error:
        raise Refusal({_culprit(str(error), names): str(error)}) from error


def with_labels(message: str) -> str:
    """A library message in the page's terms.

    >>> with_labels('Give kind="percent", or periods_per_year=. cost_bps must be 0.')
    'Give Kind “percent”, or Bars a year. Cost must be 0.'
    """
    return _KEYWORD.sub(_as_label, message)


def _as_label(match: re.Match[str]) -> str:
    name, in_prose = match["name"], "=" not in match.group() and match.start() > 0
    if name not in _LABELS or (in_prose and "_" not in name):
        return match.group()
    value = f"“{match['value']}”" if match["quote"] else match["bare"]
    return f"{_LABELS[name]} {value}" if value else _LABELS[name]


def _culprit(message: str, names: tuple[str, ...]) -> str:
    by_keyword = {name.rpartition(".")[2]: name for name in names}
    keywords = re.findall(r"^\w+|\w+(?==)", message)
    return next((by_keyword[word] for word in keywords if word in by_keyword), names[0])
