"""What an audit reports."""

from collections.abc import Iterator, Mapping
from dataclasses import field
from typing import Any, Literal, TypeAlias

from foldwise.data.calendar import show_date
from foldwise.results import Result

Kind: TypeAlias = Literal[
    "look-ahead",
    "hindsight",
    "random",
    "unchecked",
    "unresponsive",
    "length",
    "warm-up",
    "survivorship",
]
# Warnings about something other than look-ahead. Every other warning leaves a leak open.
_BESIDE_LOOK_AHEAD = ("warm-up", "survivorship")


class Finding(Result):
    """One thing that may make a backtest look better than trading would have been."""

    kind: Kind
    severity: Literal["leak", "warning"]
    """A leak was shown to happen. A warning needs the reader's judgement."""
    message: str
    """What was seen."""
    cause: str
    """The likely cause, and the fix."""
    first_date: Any = None
    """The earliest bar at which it was seen."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """The configuration in which it was seen."""
    affected: tuple[Mapping[str, Any], ...] = ()
    """Every audited configuration in which it was seen."""

    @property
    def is_doubt(self) -> bool:
        """Whether this is a warning that leaves a leak neither shown nor ruled out."""
        return self.severity == "warning" and self.kind not in _BESIDE_LOOK_AHEAD

    def __str__(self) -> str:
        where = [f"{name}={value}" for name, value in self.params.items()]
        if self.first_date is not None:
            where.insert(0, f"first on {show_date(self.first_date)}")
        place = f" ({', '.join(where)})" if where else ""
        return f"{self.kind.capitalize()}{place}: {self.message} {self.cause}"


class Audit(Result):
    """What came of trying a strategy on other futures."""

    leaks: bool
    """Whether any finding is a leak. Warnings do not count."""
    findings: tuple[Finding, ...]
    """Leaks come first."""
    audited: int
    """The number of configurations tried."""
    configurations: int
    """The number in the grid."""
    runs: int
    """The number of times that the strategy was called."""
    notes: tuple[str, ...]
    """What was sampled, and what could not be seen."""

    @property
    def doubts(self) -> tuple[Finding, ...]:
        """The warnings that leave a leak neither shown nor ruled out. Each withholds a pass."""
        return tuple(finding for finding in self.findings if finding.is_doubt)

    def _rows(self) -> Iterator[tuple[str, str]]:
        yield "leaks", str(self.leaks)
        yield from ((finding.severity, str(finding)) for finding in self.findings)
        yield from (("note", note) for note in self.notes)
