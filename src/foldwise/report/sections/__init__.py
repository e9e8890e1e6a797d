"""The report's sections. Each is a function of the subject, and gives None if it does not apply."""

from dataclasses import replace

from foldwise.report.blocks import Section
from foldwise.report.sections import (
    efficiency,
    equity,
    folds,
    forecast,
    luck,
    method,
    paths,
    returns,
    trading,
    windows,
)
from foldwise.report.sections.answers import cover
from foldwise.report.subject import Subject

__all__ = ["cover", "sections"]

_EVIDENCE = (
    equity.equity,
    folds.folds,
    forecast.forecast,
    luck.luck,
    paths.paths,
    windows.windows,
    efficiency.efficiency,
    trading.costs,
    returns.returns,
)


def sections(subject: Subject) -> list[Section]:
    """The sections that apply, in order. A leak comes first, and marks all that it inflates."""
    found = filter(None, (section(subject) for section in _EVIDENCE))
    evidence = [replace(section, tainted=subject.leaks) for section in found]
    audit = trading.leaks(subject)
    ordered = [audit, *evidence] if subject.leaks else [*evidence, audit]
    return [*filter(None, ordered), method.method(subject)]
