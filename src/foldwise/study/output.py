"""A study as text, and as a folder of files."""

import json
import os
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.errors import InputError
from foldwise.files import write_csv, write_whole
from foldwise.progress import track
from foldwise.study.result import TITLES, Study

_WIDTH = 100
_MOST_ROWS_SIDEWAYS = 6
_GRADED = ("bins", "top_grades", "decisions", "weak_denominators", "weak_folds")
_KEY = """\
forward: the true Sharpe ratio of what was deployed. loser: a run in which that is negative.
rho: a rank correlation with forward. auc: the chance that a winner outscores a loser.
bias, rmse: of the out-of-sample Sharpe ratio as an estimate of forward. se: a standard error.
with_edge: without the null regime. instability is negated, so that higher is better.
-: too few runs fall in the cell, or they do not differ."""


def as_text(study: Study) -> str:
    """Every table, under its title."""
    parts = [
        f"World {study.world}: {study.n_runs:,} runs, seed {study.seed}, picking by {study.select}."
    ]
    for name, table in study.tables.items():
        title = f"{TITLES[name]} ({study.graded})" if name in _GRADED else TITLES[name]
        parts.append(f"{title}\n{table_text(table)}")
    return "\n\n".join([*parts, _KEY])


def table_text(table: pd.DataFrame) -> str:
    """A table in plain text. One with few rows and many columns lies on its side."""
    cells = pd.DataFrame(
        {name: [_cell(value, str(name)) for value in column] for name, column in table.items()},
        table.index,
    )
    sideways = len(cells) <= _MOST_ROWS_SIDEWAYS and len(cells) < cells.shape[1]
    text = (cells.T if sideways else cells).to_string(line_width=_WIDTH - 4)
    return "\n".join(line.rstrip(" \\") for line in text.splitlines())


def check_folder(folder: str | os.PathLike[str]) -> Path:
    """Refuse a folder that cannot be written in. It makes nothing, so call it before a long run."""
    path = Path(folder).expanduser().absolute()
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        cause = "is read-only" if nearest.is_dir() else "is a file"
        raise InputError(f"Cannot write in {str(folder)!r}: {nearest} {cause}. Choose a folder.")
    return path


def write(study: Study, folder: str | os.PathLike[str], *, figures: bool = True) -> list[Path]:
    """Write the runs, the tables and the figures into ``folder``, and return the files' paths."""
    path, written = check_folder(folder), []
    path.mkdir(parents=True, exist_ok=True)
    for name, runs in (("runs.csv", study.runs), ("sweep.csv", study.sweep)):
        if runs is not None:
            write_csv(runs, path / name, index=False)
            written.append(path / name)
    results = json.dumps(study.to_dict(), indent=1, allow_nan=False)
    for name, text in (("results.json", results), ("tables.txt", as_text(study))):
        written.append(_write(path / name, f"{text}\n".encode()))
    if figures:
        from foldwise.study.figures import charts, render

        drawn = charts(study)
        for name, chart in track(drawn.items(), "Figures", len(drawn)):
            written += [_write(path / f"{name}.{kind}", data) for kind, data in render(chart)]
    return written


def _write(path: Path, content: bytes) -> Path:
    with write_whole(path) as file:
        file.write(content)
    return path


def _cell(value: Any, column: str) -> str:
    if value is None or pd.isna(value):
        return "-"
    if not isinstance(value, float):
        return str(value)
    if column.endswith("pvalue") and value < 0.001:
        return f"{value:.0e}" if value > 1e-300 else "<1e-300"
    return f"{value:.3f}"
