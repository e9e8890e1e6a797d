"""The page, and the parts of it that the server redraws. Jinja escapes users' text in each."""

import math
from functools import cache
from typing import Any

import jinja2
import pandas as pd

from foldwise import report, sample
from foldwise.data.calendar import show_date
from foldwise.engine.timeline import Bars
from foldwise.files import Inspection
from foldwise.web import fields
from foldwise.web.form import with_labels
from foldwise.web.job import Job
from foldwise.web.limits import Limits
from foldwise.web.pictures import SIDE, FoldSketch, LineSketch
from foldwise.web.tables import benchmark_names
from foldwise.web.uploads import Upload
from foldwise.wording import counted

_END_ROWS, _MOST_COLUMNS, _MOST_SUGGESTIONS = 4, 8, 200
_HEAD_BYTES, _HEAD_LINES, _HEAD_WIDTH = 20_000, 8, 200


def page(limits: Limits) -> str:
    """The whole page, before there is a file."""
    return _render("page.html", fields=fields, limits=limits, too_large=too_large(limits))


def too_large(limits: Limits) -> str:
    """Why an upload is refused."""
    return (
        f"The file is over the limit of {limits.upload_bytes / 1e6:,g} MB. Give it to the command "
        "line instead."
    )


def sample_settings() -> dict[str, str]:
    """The demo's grid, as its fields hold it."""
    return {f"ma_cross.{name}": fields.as_typed(values) for name, values in sample.GRID.items()}


def reading(upload: Upload, found: Inspection | None) -> dict[str, Any]:
    """How a file was read: in brief, in full, and as what its blank fields stand for."""
    found = found or Inspection()
    shown = {"upload": upload, "found": found, "head": _head(upload.data)}
    benchmarks = []
    if found.frame is not None:
        shown.update(_contents(found.frame, found.holds == "prices"))
        benchmarks = benchmark_names(found.frame) if found.holds == "returns" else []
    sheets = found.choices if found.option == "sheet" else found.sheets
    return {
        "holds": None if found.frame is None else found.holds,
        "parts": {
            "summary": _render("summary.html", **shown),
            "contents": _render("contents.html", **shown),
        },
        "defaults": {
            "kind": found.kind and f"Automatic: {fields.in_words(found.kind).lower()}",
            "date_column": found.date_column,
            "start": found.first and str(found.first.date()),
            "end": found.last and str(found.last.date()),
            "periods_per_year": found.periods_per_year and f"{found.periods_per_year:g}",
        },
        "choices": {
            "benchmark": benchmarks,
            "sheet": sheets[:_MOST_SUGGESTIONS],
            "date_column": found.columns[:_MOST_SUGGESTIONS],
        },
    }


def preview(upload: Upload, job: Job) -> dict[str, Any]:
    """What a run would do: its folds, the size of its table, and any trials that it would omit."""
    plan, table = job.plan, job.table
    tried = len(upload.tried | table.configurations)
    uncounted = tried > job.options.get("n_trials", table.n_configurations)
    return {
        "parts": {
            "size": _render("size.html", table=table),
            "tally": _render("tally.html", tried=tried) if uncounted else "",
            "folds": _render(
                "folds.html",
                plan=plan,
                sketch=FoldSketch.of(plan),
                train=_lengths([fold.train for fold in plan.folds]),
                test=_lengths([fold.test for fold in plan.folds]),
                first_test=plan.timeline.index[min(fold.test.start for fold in plan.folds)],
            ),
        },
        "defaults": {"n_trials": str(table.n_configurations)},
    }


def _lengths(windows: list[Bars]) -> str:
    least, most = min(map(len, windows)), max(map(len, windows))
    return f"{most:,}" if least == most else f"{least:,} to {most:,}"


def _contents(frame: pd.DataFrame, prices: bool) -> dict[str, Any]:
    if prices and isinstance(frame.columns, pd.MultiIndex):
        frame = frame[["close"]]  # Several assets' other fields would crowd out their closes.
    ends = [*range(_END_ROWS), *range(-_END_ROWS, 0)] if len(frame) > 2 * _END_ROWS else slice(None)
    corner = frame.iloc[ends, :_MOST_COLUMNS]
    spell = _price_format(float(corner.abs().min().min())) if prices else "{:z,.3%}"
    return {
        "sketch": (
            LineSketch.of_prices(pd.DataFrame(frame["close"]))
            if prices
            else LineSketch.of_returns(frame)
        ),
        "header": corner.columns.tolist(),
        "rows": [
            (date, ["" if pd.isna(value) else spell.format(value) for value in values])
            for date, *values in corner.itertuples()
        ],
        "n_columns": frame.shape[1],
        "gap_after": _END_ROWS if len(corner) < len(frame) else None,
    }


def _price_format(least: float) -> str:
    """One number of decimals for a table, which gives its lowest price five figures."""
    decimals = 4 - math.floor(math.log10(least)) if least > 0 else 2
    return f"{{:,.{max(decimals, 2)}f}}"


def _label(column: Any) -> str:
    return ", ".join(map(str, column)) if isinstance(column, tuple) else str(column)


def _head(data: bytes) -> str:
    """A text file's first lines, for whoever must say what it holds."""
    start = data[:_HEAD_BYTES]
    lines = [] if b"\0" in start else start.decode("utf-8-sig", "replace").splitlines()
    return "\n".join(line[:_HEAD_WIDTH] for line in lines[:_HEAD_LINES])


def _render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(context)


@cache
def _templates() -> jinja2.Environment:
    templates = report.templates("foldwise.web")
    templates.filters.update(
        counted=counted,
        date=show_date,
        label=_label,
        in_words=fields.in_words,
        with_labels=with_labels,
    )
    templates.globals["SIDE"] = SIDE
    return templates
