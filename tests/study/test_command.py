"""``foldwise study`` as a user runs it, and the files that it writes."""

import inspect
import json

import pandas as pd
import pytest
import vl_convert

from foldwise import study
from foldwise.cli import main
from foldwise.cli.study import study as command
from foldwise.study import figures, output

SMALL = ["study", "--runs", "200", "--sweep-runs", "16", "--seed", "5"]


def test_the_folder_holds_the_runs_and_the_tables(small, tmp_path, capsys):
    out = tmp_path / "new" / "folder"
    assert main([*SMALL, "--out", str(out), "--no-figures"]) == 0
    assert {path.name for path in out.iterdir()} == {
        "runs.csv", "sweep.csv", "results.json", "tables.txt",
    }  # fmt: skip
    for name, expected in (("runs.csv", small.runs), ("sweep.csv", small.sweep)):
        blanks = {"keep_default_na": False, "na_values": "", "dtype": object}
        read = pd.read_csv(out / name, **blanks)
        pd.testing.assert_frame_equal(read.astype(expected.dtypes), expected, check_exact=True)
    assert json.loads((out / "results.json").read_text()) == small.to_dict()
    assert capsys.readouterr().out == (out / "tables.txt").read_text()


def test_json_is_all_that_is_printed(small, capsys):
    assert main([*SMALL, "--json"]) == 0
    rolling = json.loads(capsys.readouterr().out)["procedures"][2]
    assert rolling == {"procedure": "rolling", **small.procedures.loc["rolling"].to_dict()}


def test_the_check_lists_what_differs(capsys):
    assert main([*SMALL, "--check"]) == 1
    printed = capsys.readouterr().out
    assert "differs: printed 0.451" in printed
    assert "Not reproduced" in printed


def test_the_check_passes_on_the_papers_runs(paper, monkeypatch, capsys):
    monkeypatch.setattr(study, "run", lambda *args, **options: paper)
    assert main(["study", "--check"]) == 0
    assert "printed 0.21, computed 0.2045" in capsys.readouterr().out


def test_the_commands_defaults_and_help_follow_the_librarys():
    ours, theirs = (inspect.signature(function).parameters for function in (command, study.run))
    for name in ("sweep_runs", "seed", "select"):
        assert ours[name].default == theirs[name].default
    assert all(name in command.__doc__ for name in study.WORLDS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--world", "mars"], "Unknown world 'mars'"),
        (["--world", "trend-grid", "--regime", "drift"], "The choices are: brief, medium"),
        (["--runs", "4"], "Set --runs to at least 12"),
        (["--scoreboard", "--check"], "do not go with"),
        (["--out", f"{__file__}/below"], "is a file"),
    ],
)
def test_bad_options_get_a_message(arguments, message, capsys):
    assert main(["study", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_the_scoreboard_is_printed(capsys):
    assert main(["study", "--scoreboard", "--world", "sharp", "--runs", "8"]) == 0
    assert "sharp" in capsys.readouterr().out


def test_a_refused_study_makes_no_folder(tmp_path):
    assert main(["study", "--runs", "4", "--out", str(tmp_path / "out")]) == 2
    assert not list(tmp_path.iterdir())


def test_the_smallest_study_has_blanks_and_no_nan():
    found = study.run(runs=3, sweep_runs=2, regimes="null")
    assert json.loads(json.dumps(found.to_dict()))["anchored_vs_rolling"][0]["pvalue"] is None
    assert not {"nan", "NaN", "<NA>", "inf"} & set(output.as_text(found).split())


def test_four_figures_are_written(small, tmp_path):
    written = output.write(small, tmp_path)
    for suffix, signature in ((".pdf", b"%PDF"), (".png", b"\x89PNG")):
        starts = [path.read_bytes()[:4] for path in written if path.suffix == suffix]
        assert starts == [signature] * 4


def test_a_figure_plots_the_tables_numbers(small):
    svg = vl_convert.vegalite_to_svg(figures.charts(small)["figure4_window_sweep"].to_dict())
    for rho in small.window_sweep["rho_wfer"]:
        assert f"Rank correlation with the truth: {round(rho, 5)}".replace("-", "\u2212") in svg


@pytest.mark.parametrize(
    ("world", "regimes"), [("peaks", None), ("fading", "null"), ("trend-grid", "null")]
)
def test_other_worlds_have_figures(world, regimes):
    drawn = figures.charts(study.run(world, runs=12, sweep_runs=0, regimes=regimes))
    assert len(drawn) == 3
    assert all(chart.to_dict()["$schema"] for chart in drawn.values())
