"""How messages and notes quote a file."""

from collections.abc import Iterable, Sequence

from foldwise.wording import first_few


def quoted(cell: object) -> str:
    """A cell in quotes, cut short, with control characters escaped."""
    text = "" if cell is None else str(cell).strip()
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def listed(names: Sequence[object], most: int = 6) -> str:
    """The first few names in quotes.

    >>> listed(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    return first_few(names, most, quoted)


def on_lines(lines: Iterable[int], most: int = 3) -> str:
    """``line 4``, or ``lines 4, 9, 12 and 5 more``."""
    numbers = sorted(lines)
    return f"line{'s' * (len(numbers) > 1)} {first_few(numbers, most)}"
