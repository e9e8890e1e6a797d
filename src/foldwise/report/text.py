"""Plain text laid out for a terminal."""

import textwrap
from collections.abc import Iterable

WIDTH = 100
_LABEL = 14


def labelled(rows: Iterable[tuple[str, str]], width: int = WIDTH) -> str:
    """Rows of text, each wrapped beside its label."""
    return "\n".join(_hanging(f"{label:<{_LABEL - 1}} ", text, width) for label, text in rows)


def bullets(lines: Iterable[str], width: int = WIDTH) -> list[str]:
    """Each line as a wrapped list item."""
    return [_hanging("- ", line, width) for line in lines]


def _hanging(lead: str, text: str, width: int) -> str:
    return textwrap.fill(
        text, width, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )
