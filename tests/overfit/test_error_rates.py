from scipy import stats

from foldwise.cli import main
from foldwise.study.error_rates import error_rates


def test_the_worlds_with_an_edge_are_found_more_often():
    rates = error_rates(["paper"], runs=40)
    assert round(40 * rates.false_positives.loc["paper", "spa"]) <= stats.binom.ppf(0.95, 40, 0.05)
    assert rates.power.loc["paper", "spa"] >= 0.25


def test_the_command_writes_both_tables(capsys):
    assert main(["study", "--error-rates", "--world", "overlapping", "--runs", "4"]) == 0
    text = capsys.readouterr().out
    assert text.count("reality_check") == text.count("overlapping") == 2
