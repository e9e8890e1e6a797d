"""A quick sample of every trap. The full rates come from ``foldwise study --traps``."""

import pytest
from scipy import stats

import foldwise as fw
from foldwise.cli import main
from foldwise.parallel import Workers
from foldwise.study.traps import TRAPS, pass_rate, submission
from foldwise.validation.assessment import Assessor

RUNS = 8
# A look each month for three years is 37 validations in a run.
SAMPLED = [name for name in TRAPS if name not in {"monthly-looks", "ended-five-years-ago"}]


def test_the_traps_pass_no_more_often_than_five_percent_would():
    """The bound on the sum finds a slight excess in many, and that on each a large one in any."""
    passes = {name: round(RUNS * pass_rate(name, 0, RUNS, 1, Workers(1))) for name in SAMPLED}
    assert sum(passes.values()) <= stats.binom.ppf(0.95, RUNS * len(passes), 0.05)
    most = stats.binom.ppf(1 - 0.05 / len(passes), RUNS, 0.05)
    assert {name: count for name, count in passes.items() if count > most} == {}


@pytest.mark.parametrize(
    ("name", "edge", "rate"),
    [("ended-five-years-ago", 0, 0.15), ("one-series", 0, 0.05), ("break-even-plateau", 0, 0.05)],
)
def test_a_larger_sample_keeps_its_rate(name, edge, rate):
    passes = round(60 * pass_rate(name, edge, 60, 1, Workers(1)))
    assert passes <= stats.binom.ppf(0.95, 60, rate)


@pytest.mark.parametrize(
    ("name", "power"), [("one-series", 0.8), ("genetic-search", 0.6), ("shortlist", 0.85)]
)
def test_real_edges_still_pass(name, power):
    passes = round(20 * pass_rate(name, TRAPS[name].edge, 20, 1, Workers(1)))
    assert passes >= stats.binom.ppf(0.05, 20, power)


@pytest.mark.parametrize("name", ["trackers", "shortlist", "bouncing-closes"])
def test_the_traps_measure_the_verdict_that_users_get(name):
    (table,), options, *_ = submission(name, TRAPS[name].edge, 0, 0)
    whole, bare = fw.validate(table, **options), Assessor(table, **options).assess()
    assert (whole.verdict, whole.deploy) == (bare.verdict, bare.deploy)
    assert whole.to_dict()["conditions"] == bare.to_dict()["conditions"]


def test_the_command_prints_a_traps_rates(capsys):
    assert main(["study", "--traps", "--world", "cost-column", "--runs", "8"]) == 0
    assert "cost-column" in capsys.readouterr().out
