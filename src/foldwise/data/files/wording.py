"""How messages and notes quote a file."""

from collections.abc import Iterable, Sequence


def quoted(cell: object) -> str:
    """A cell in quotes, cut short, with control characters escaped."""
    text = "" if cell is None else str(cell).strip()
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def listed(names: Sequence[object], most: int = 6) -> str:
    """The first few names in quotes.

    >>> listed(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    shown = ", ".join(map(quoted, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def on_lines(lines: Iterable[int], most: int = 3) -> str:
    """``line 4``, or ``lines 4, 9, 12 and 5 more``."""
    numbers = sorted(lines)
    shown = ", ".join(map(str, numbers[:most]))
    rest = f" and {len(numbers) - most:,} more" if len(numbers) > most else ""
    return f"line{'s' * (len(numbers) > 1)} {shown}{rest}"
