"""The path of the folds' picks through the grid."""

import numpy as np

from foldwise.arrays import Ints
from foldwise.data.grid import Axis
from foldwise.report import charts, plots
from foldwise.report.blocks import Chart
from foldwise.report.charts import layer, number
from foldwise.report.colours import BLUE
from foldwise.report.subject import Subject
from foldwise.report.thinning import evenly

_MOST_ROWS, _MOST_STEPS = 12, 100


def pick_paths(subject: Subject, folds: Ints, caption: str) -> list[Chart]:
    """A chart for each parameter, or one of the picks' names where there are no parameters."""
    axes, picks = subject.result.trials.grid.varying_axes, subject.picks[folds]
    tracks = [
        (f"The picks: {charts.clipped(axis.name)}", *_track(axis, picks))
        for axis in axes[: charts.MOST_PARAMETERS]
    ]
    if not axes:
        columns, rows = np.unique(picks, return_inverse=True)
        tracks = [("The picks", rows, [subject.describe(column) for column in columns.tolist()])]
    height = max(80, *(20 * min(len(labels), _MOST_ROWS) for _, _, labels in tracks))
    return [
        Chart(title, _steps(folds, rows, labels, height), caption=caption, half=True)
        for title, rows, labels in tracks
    ]


def _track(axis: Axis, picks: Ints) -> tuple[Ints, list[str]]:
    """Each pick's row among some of a parameter's values, which include all that were picked."""
    ranks = axis.ranks[picks]
    if axis.ordered:
        rows = np.union1d(ranks, evenly(len(axis.values), _MOST_STEPS))
    else:
        rows = np.arange(len(axis.values)) if len(axis.values) <= _MOST_ROWS else np.unique(ranks)
    return np.searchsorted(rows, ranks), [charts.label(axis.values[row]) for row in rows]


def _steps(folds: Ints, rows: Ints, labels: list[str], height: int) -> charts.Spec:
    line = {"color": BLUE, "strokeWidth": 1.3, "interpolate": "step"}
    dot = plots.DOT | {"color": BLUE, "size": 40 if len(folds) <= 60 else 10}
    x = number("x", "Fold", scale={"nice": False, "padding": 10}, format="d", tickMinStep=1)
    y = charts.named("y", None, len(labels), upward=True, grid=len(labels) <= _MOST_ROWS)
    source = charts.data(x=folds + 1, y=rows)
    source["transform"].append({"calculate": "y_names[datum.y]", "as": "name"})
    return charts.chart(
        layer("line", line, order={"field": "x", "type": "quantitative"}),
        layer("point", dot, tooltip=charts.tips(x="Fold", name="Pick")),
        height=height,
        zoom="x",
        encoding={"x": x, "y": y},
        params=[charts.names("y", labels)],
        **source,
    )
