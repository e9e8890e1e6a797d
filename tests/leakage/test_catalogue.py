import pytest

import foldwise as fw
from tests.leakage import honest, idioms, leaking

LEAKING = [*leaking.LEAKING, *idioms.LEAKING]
HONEST = [*honest.HONEST, *idioms.HONEST]


def audit(entry):
    return fw.audit(entry.market(1000, 20), entry.strategy, entry.grid)


@pytest.mark.parametrize("entry", LEAKING, ids=lambda entry: entry.name)
def test_no_leak_is_missed(entry):
    result = audit(entry)
    assert result.leaks
    assert result.findings[0].kind == "look-ahead"
    assert result.findings[0].first_date is not None
    assert result.findings[0].params.keys() == entry.grid.keys()


@pytest.mark.parametrize("entry", HONEST, ids=lambda entry: entry.name)
def test_no_honest_strategy_is_accused(entry):
    result = audit(entry)
    assert not result.leaks
    # Nothing shows whether a table of the strategy's own is honest, so it stays in doubt.
    doubts = [finding.kind for finding in result.doubts]
    own_table = entry.name.startswith("outside_series")
    assert doubts in ([["own-data"], ["unresponsive"]] if own_table else [[]])
    assert not any("raised an error" in note for note in result.notes)
