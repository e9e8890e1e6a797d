"""An error knows its option, and a message knows which of its words are options."""

import ast
import copy
import io
import pickle
from pathlib import Path

import pytest

import foldwise as fw
from foldwise import sample
from foldwise.errors import phrase, setting, spelled
from foldwise.results import reworded
from tests.tables import random_table


def shouted(mention):
    return f"<{mention.option.upper()} {mention.value}>"


def sweep(**options):
    return fw.sweep(sample.prices()[:400], fw.strategies.ma_cross, **options)


def cross_validate(scheme):
    return fw.cross_validate(random_table(300), scheme)


def read(text=b"date,return\n2024-01-02,0.01\n2024-01-03,0.02", **options):
    return fw.read_returns(io.BytesIO(text), **options)


@pytest.mark.parametrize(
    ("option", "call"),
    [
        ("delay", lambda: sweep(delay=99_999)),
        ("volatility_window", lambda: sweep(target_volatility=0.1, volatility_window=999, delay=1)),
        ("grid", lambda: sweep(grid={"fast": [5], "slow": [999]}, delay=1)),
        ("cost_bps", lambda: sweep(cost_bps=0.001)),
        ("n_jobs", lambda: sweep(n_jobs=0)),
        ("gap", lambda: cross_validate(fw.Rolling(train=100, test=20, gap=5000))),
        ("train", lambda: cross_validate(fw.Rolling(train=5000, test=20, gap=5))),
        ("test", lambda: cross_validate(fw.Holdout(test=5000))),
        ("embargo", lambda: cross_validate(fw.CPCV(embargo=5000, embargo_sides="both"))),
        ("k", lambda: cross_validate(fw.PurgedKFold(k=400))),
        ("scheme", lambda: cross_validate(fw.Rolling(train=5000, gap=5000))),
        ("end", lambda: read(start="2024-01-03", end="2024-01-02")),
        ("end", lambda: read(end="2020")),
        ("start", lambda: read(start="2030")),
        ("capital", lambda: read(b"Date,Net P&L\n2024-01-02,$120\n2024-01-03,($40)")),
        ("rng", lambda: fw.validate(random_table(300), rng=-1)),
        ("audit_runs", lambda: fw.validate(sweep(), audit_runs=1)),
        ("benchmark", lambda: fw.validate(random_table(300), benchmark=[0.01, 0.02])),
        (None, lambda: read(b"")),
    ],
)
def test_an_error_carries_its_option_even_from_a_worker(option, call):
    with pytest.raises(fw.InputError) as raised:
        call()
    error, sent = raised.value, pickle.loads(pickle.dumps(raised.value))
    assert (error.option, sent.option, type(sent)) == (option, option, type(error))
    assert str(sent) == str(error)
    assert spelled(sent.message, shouted) == spelled(error.message, shouted)


def test_only_mentions_are_spelled():
    own = "kind=1 {kind=}"
    message = f"In {own}: " + phrase("{} or {kind=log}, {}.", own, setting("sheet", own))
    assert message == f"In {own}: {own} or kind=\"log\", sheet='{own}'."
    for each in (message, copy.deepcopy(message)):
        assert spelled(each, shouted) == f"In {own}: {own} or <KIND log>, <SHEET {own}>."


def test_a_result_is_reworded_in_every_part_and_its_json_is_plain():
    text = random_table(300).add_prefix("n=").to_csv(index_label="date").encode()
    result = fw.validate(read(text, start=str(random_table(300).index[9].date())))
    note = "Left out 9 rows by <START None> and <END None>."
    again = reworded(result, shouted)
    assert all(note in part.notes for part in (again, again.trials, again.cross_validation))
    assert "<BENCHMARK None>" in again.reasons[0]
    assert "Left out 9 rows by start= and end=." in result.notes
    assert {type(line) for line in result.to_dict()["notes"]} == {str}


def test_every_template_is_a_literal_so_no_user_s_text_is_read_as_one():
    templates = [
        node.args[0]
        for path in Path(fw.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "phrase"
    ]
    assert {type(template) for template in templates} == {ast.Constant}
