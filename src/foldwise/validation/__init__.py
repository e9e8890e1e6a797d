"""The main job: every check on a table of trials, and a verdict."""

from foldwise.validation.job import validate
from foldwise.validation.result import Validation

__all__ = ["Validation", "validate"]
