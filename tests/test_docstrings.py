"""``help`` on a public call names each of its parameters, and says what it returns."""

import inspect
import re

import pytest

import foldwise as fw
from foldwise.engine.schemes import Scheme
from foldwise.overfit import luck_tests

PUBLIC = {name: getattr(fw, name) for name in fw.__all__}
# The other public classes are results and errors, which users are given and do not call.
CALLS = {
    **{name: value for name, value in PUBLIC.items() if inspect.isfunction(value)},
    **{name: value for name, value in PUBLIC.items() if Scheme in getattr(value, "__mro__", ())},
    **fw.strategies.BY_NAME,
    "study.run": fw.study.run,
    "luck_tests": luck_tests,
}


def sections(call):
    """The text under each heading of a NumPy-style docstring."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(call), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("name", CALLS)
def test_the_docstring_describes_exactly_the_parameters(name):
    entries = re.findall(r"^(\S[^:\n]*).*\n +\S", sections(CALLS[name])["Parameters"], re.M)
    described = re.findall(r"\w+", " ".join(entries))
    assert sorted(described) == sorted(inspect.signature(CALLS[name]).parameters)


@pytest.mark.parametrize("name", CALLS)
def test_the_docstring_says_what_is_returned(name):
    returns_something = inspect.signature(CALLS[name]).return_annotation is not None
    assert ("Returns" in sections(CALLS[name])) == returns_something
