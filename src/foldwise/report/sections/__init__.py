"""The report's sections. Each is a function of the subject, and gives None if it does not apply."""

from dataclasses import replace

from foldwise.report.blocks import Section
from foldwise.report.sections.answers import cover
from foldwise.report.sections.equity import equity
from foldwise.report.subject import Subject

__all__ = ["cover", "sections"]

_EVIDENCE = (equity,)


def sections(subject: Subject) -> list[Section]:
    """The sections that apply, in order."""
    found = filter(None, (section(subject) for section in _EVIDENCE))
    return [replace(section, tainted=subject.leaks) for section in found]
