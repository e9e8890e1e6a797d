"""What the commands share for output: results on standard output, all else on standard error."""

import json
import re
import shlex
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldwise import progress
from foldwise.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

_command: ContextVar[str] = ContextVar("command", default="foldwise")

# The library's messages name its keywords, which are flags here. Calls are left as they are.
_KEYWORD = re.compile(r"""\w\([^()]*\)|\b([a-z_]+)=(?:["']([^"']*)["']|(True\b)|(?=[\s.,;)]|$))""")
_FLAGS = {"n_jobs": "jobs", "rng": "seed"}
# Control characters in a file's text could rewrite what the terminal shows.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_QUIET_SECONDS = 0.5
_WIDEST = 100


@contextmanager
def invoked_as(arguments: Sequence[str]) -> Iterator[None]:
    """Remember the command, and let a terminal with a narrow encoding print any name."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    token = _command.set(shlex.join(["foldwise", *arguments]))
    try:
        yield
    finally:
        _command.reset(token)


def command() -> str:
    """The command that is running, as it would be typed again."""
    return _command.get()


@contextmanager
def working() -> Iterator[None]:
    """Show progress while the block runs, and keep whatever a strategy prints off the results."""
    from rich.console import Console
    from rich.progress import Progress

    console, started = Console(file=sys.stderr), time.monotonic()
    bars = Progress(console=console, transient=True, disable=not console.is_terminal)
    tasks: dict[str, Any] = {}

    def advance(task: str, done: int, total: int) -> None:
        if task not in tasks:
            tasks[task] = bars.add_task(task, visible=False)
        visible = done < total and time.monotonic() - started > _QUIET_SECONDS
        bars.update(tasks[task], completed=done, total=total, visible=visible)

    with redirect_stdout(sys.stderr), bars, progress.watch(advance):
        yield


def check_writable(path: Path | None, *, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
    if any(other and Path(other).resolve() == path.resolve() for other in inputs):
        raise InputError(f"{path} is also an input, and would be lost. Write to another file.")


def check_report(path: Path | None, *, inputs: Iterable[str | Path | None] = ()) -> None:
    """As :func:`check_writable`. The ending keeps a slip from replacing a strategy or its data."""
    check_writable(path, inputs=inputs)
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is HTML, so its name must end in .html, unlike {path}.")


def width() -> int:
    """The columns that output may fill. A pipe always gets the same."""
    if not sys.stdout.isatty():
        return _WIDEST
    return max(min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST), 40)


def show(*parts: "RenderableType") -> None:
    """Print results. Text is never read as markup."""
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    for part in parts:
        console.print(printable(part) if isinstance(part, str) else part)


def show_json(document: Mapping[str, Any]) -> None:
    """Print a result as JSON, and nothing else."""
    print(json.dumps(document, allow_nan=False))


def tell(message: str) -> None:
    """Say something that is not part of the result, such as where a file was written."""
    print(printable(message), file=sys.stderr)


def complain(message: str) -> None:
    """Say why the command cannot go on."""
    tell(f"Error: {with_flags(message)}")


def printable(text: str) -> str:
    """``text`` without control characters."""
    return _CONTROLS.sub("?", text)


def with_flags(message: str) -> str:
    """A library message in the command line's terms.

    >>> with_flags('Pass kind="percent", or periods_per_year=.')
    'Pass --kind percent, or --periods-per-year.'
    """
    return _KEYWORD.sub(_as_flag, message)


def _as_flag(match: re.Match[str]) -> str:
    name, value, _ = match.groups()
    if name is None:
        return match.group()
    flag = "--" + _FLAGS.get(name, name).replace("_", "-")
    return f"{flag} {shlex.quote(value)}" if value else flag
