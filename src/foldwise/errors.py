"""The error that bad input raises, messages that name options, and the checks that options share.

An option has a different name in each interface: ``cost_bps=``, ``--cost-bps`` or "Cost". So a
message keeps the options that it mentions apart from its other text, and a front end spells them.
"""

import difflib
import math
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from string import Formatter
from typing import NamedTuple


class Mention(NamedTuple):
    """An option within a message, and any value that goes with it."""

    option: str
    value: str | None
    in_python: str


Spelling = Callable[[Mention], str]
"""How an interface writes an option."""


class Message(str):
    """Text as Python's users read it, which knows where it mentions options.

    :func:`phrase` makes one. ``+`` keeps the mentions, and an f-string gives plain text.
    """

    parts: tuple[str | Mention, ...]

    @classmethod
    def of(cls, *pieces: str | Mention) -> "Message":
        """The pieces, one after another."""
        parts = tuple(part for piece in pieces for part in getattr(piece, "parts", [piece]))
        message = cls("".join(getattr(part, "in_python", part) for part in parts))
        message.parts = parts
        return message

    def __add__(self, other: str) -> "Message":
        return Message.of(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message.of(other, self)


def phrase(template: str, *values: object) -> Message:
    """A message from a literal template, in which each ``{}`` takes the next of ``values``.

    A named field mentions an option: ``{delay}``, ``{delay=}``, or with a value ``{fill=open}``.

    >>> phrase("No column is called {!r}. Set {columns=}, or {kind=prices}.", "{x}")
    'No column is called \\'{x}\\'. Set columns=, or kind="prices".'
    """
    formatter, remaining = Formatter(), iter(values)
    pieces: list[str | Mention] = []
    for text, field, spec, conversion in formatter.parse(template):
        pieces.append(text)
        if field:
            option, _, value = field.partition("=")
            pieces.append(Mention(option, value or None, f'{option}="{value}"' if value else field))
        elif field is not None:
            given = formatter.convert_field(next(remaining), conversion)
            pieces.append(given if isinstance(given, Message) else format(given, spec or ""))
    return Message.of(*pieces)


def named(option: str) -> Message:
    """``{option}``, for an option that is known only when the message is made."""
    return Message.of(Mention(option, None, option))


def setting(option: str, value: object) -> Message:
    """``{option=value}``, for an option or a value that is known only then."""
    return Message.of(Mention(option, str(value), f"{option}={shown(value)}"))


def joined(messages: Iterable[str], between: str) -> Message:
    """As ``between.join(messages)``, which would lose their mentions."""
    return Message.of(*[piece for message in messages for piece in (between, message)][1:])


def spelled(text: str, spelling: Spelling) -> str:
    """``text`` in an interface's terms. Only the mentions of a :class:`Message` change.

    >>> spelled("No column is called kind=1. " + phrase("Set {kind=}."), lambda it: it.option)
    'No column is called kind=1. Set kind.'
    """
    parts = text.parts if isinstance(text, Message) else [text]
    return "".join(spelling(part) if isinstance(part, Mention) else part for part in parts)


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the fix.

    ``option`` is the keyword to change, or ``None`` if the fault is in the data as a whole.
    """

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.message, self.option = message, option


def shown(value: object) -> str:
    """A wrong value as a message gives it: itself, or its type if it would not fit a line."""
    text = repr(value)
    return text if len(text) <= 80 and "\n" not in text else f"a {type(value).__name__}"


def check_choice(option: str, value: object, choices: Collection[str], *, what: str = "") -> str:
    """Return ``value`` if it is one of ``choices``, or refuse it and name the nearest.

    ``what`` is the noun for a choice, where the option's name is not that.
    """
    if isinstance(value, str) and value in choices:
        return value
    nearest = difflib.get_close_matches(str(value).lower(), list(choices), n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    unknown = f"Unknown {what or option.replace('_', ' ')} {shown(value)}."
    raise InputError(f"{unknown}{hint} The choices are: {', '.join(choices)}.", option)


def check_count(option: str, value: object, *, least: int = 1, most: int | None = None) -> int:
    """Return ``value`` if it is a whole number within the limits, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise refusal(option, f"must be a whole number of at least {least}, not {shown(value)}.")
    if most is not None and int(value) > most:
        raise refusal(option, f"is {int(value):,}, and the limit is {most:,}. Use less.")
    return int(value)


def check_number(
    option: str,
    value: object,
    *,
    least: float = -math.inf,
    above: float = -math.inf,
    most: float = math.inf,
) -> float:
    """Return ``value`` if it is a finite number within the limits, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise refusal(option, f"must be a finite number, not {shown(value)}.")
    if float(value) < least:
        raise refusal(option, f"must be at least {least:g}, not {shown(value)}.")
    if float(value) <= above:
        raise refusal(option, f"must be above {above:g}, not {shown(value)}.")
    if float(value) > most:
        raise refusal(option, f"must be at most {most:g}, not {shown(value)}.")
    return float(value)


def refusal(option: str, fault: str) -> InputError:
    """The error whose message is an option's name, followed by its ``fault``."""
    return InputError(named(option) + " " + fault, option)
