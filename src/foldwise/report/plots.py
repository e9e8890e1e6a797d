"""Kinds of chart that several sections draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foldwise.arrays import Floats
from foldwise.report import charts
from foldwise.report.blocks import Ramp
from foldwise.report.charts import Spec, layer, number, where
from foldwise.report.colours import BLUE, GREY, INK, RED, diverging
from foldwise.report.numbers import decimal

DOT = {"filled": True, "opacity": 1, "size": 55}


class Side(NamedTuple):
    """One side of a heat map."""

    title: str
    labels: Sequence[Any]


@dataclass(frozen=True)
class Shading:
    """One colour scale for heat maps that are compared. Zero is always white."""

    low: float
    high: float

    @classmethod
    def of(cls, *tables: Floats) -> "Shading":
        values = np.concatenate([table.ravel() for table in tables])
        return cls(float(np.nanmin(values, initial=0)), float(np.nanmax(values, initial=0)))

    @property
    def reach(self) -> float:
        return max(-self.low, self.high) or 1.0

    @property
    def ramp(self) -> Ramp:
        stops = np.linspace(self.low, self.high, 9) / self.reach
        return Ramp(decimal(self.low), decimal(self.high), [diverging(stop) for stop in stops])


def heat_map(
    sharpes: Floats, rows: Side, columns: Side, shading: Shading, marked: tuple[int, int]
) -> Spec:
    """Sharpe ratios, with the first row at the bottom and a frame on the ``marked`` cell."""
    down, across = sharpes.shape
    y, x = np.nonzero(~np.isnan(sharpes))
    source = charts.data(x=x, y=y, value=sharpes[y, x])
    source["transform"] += [
        {"calculate": "x_names[datum.x]", "as": "column"},
        {"calculate": "y_names[datum.y]", "as": "row"},
    ]
    scale = {
        "domain": [-shading.reach, 0, shading.reach],
        "range": [diverging(stop) for stop in (-1, 0, 1)],
        "interpolate": "rgb",
    }
    cells = layer(
        "rect",
        {"stroke": "white", "strokeWidth": 1 if max(down, across) <= 20 else 0},
        color={"field": "value", "type": "quantitative", "scale": scale, "legend": None},
        tooltip=charts.tips(column="x", row="y", value=("Sharpe ratio", ".2f")),
    )
    height = min(max(32 * down, 64), 320)
    roomy = f"width / {across} >= 33 && height / {down} >= 16"
    numbers = layer(
        "text",
        {"color": INK, "fontSize": 11},
        where(roomy),
        text={"field": "value", "type": "quantitative", "format": ".2f"},
        tooltip=cells["encoding"]["tooltip"],
    )
    frame = layer(
        "rect",
        {"filled": False, "stroke": INK, "strokeWidth": 2.2},
        where(f"datum.y == {marked[0]} && datum.x == {marked[1]}"),
    )
    return charts.chart(
        cells,
        numbers,
        frame,
        height=height,
        encoding={
            "x": charts.named("x", columns.title, across, labelLimit=max(300 // across, 60)),
            "y": charts.named("y", rows.title, down, upward=True),
        },
        params=[charts.names("x", columns.labels), charts.names("y", rows.labels)],
        usermeta={"titles": {"x": charts.clipped(columns.title), "y": charts.clipped(rows.title)}},
        **source,
    )


def degradation(train: Floats, test: Floats, name: str, labels: Sequence[Any]) -> Spec:
    """In-sample against out-of-sample Sharpe ratios, with the line on which they are equal."""
    ends = np.array([np.nanmin(train, initial=0), np.nanmax(train, initial=0)])
    equal = layer(
        "line", {"color": GREY, "strokeWidth": 1, "strokeDash": [4, 3]}, charts.data(x=ends, y=ends)
    )
    crowded = {"size": 20, "opacity": 0.4} if len(train) > 60 else {"opacity": 0.85}
    dots = layer(
        "point",
        DOT | crowded,
        charts.data(x=train, y=test, name=labels),
        color=by_sign("y"),
        tooltip=charts.tips(name=name, x=("In sample", ".2f"), y=("Out of sample", ".2f")),
    )
    encoding = {
        "x": number("x", "In-sample Sharpe ratio", scale={"padding": 10, "nice": False}),
        "y": number("y", "Out-of-sample Sharpe ratio", scale={"padding": 10, "nice": False}),
    }
    return charts.chart(charts.rule("y"), equal, dots, zoom="xy", encoding=encoding)


def bars(labels: Sequence[Any], sharpes: Floats, title: str, *, height: int = 130) -> Spec:
    """A bar for each Sharpe ratio."""
    return charts.chart(
        layer(
            "bar",
            {"width": {"band": 0.62}},
            color=by_sign("y"),
            tooltip=charts.tips(name=title, y=("Sharpe ratio", ".2f")),
        ),
        charts.rule("y"),
        height=height,
        encoding={
            "x": charts.named("x", title, len(labels)),
            "y": number("y", "Sharpe ratio", scale={"zero": True}, tickCount=4),
        },
        params=[charts.names("x", labels)],
        **charts.data(x=range(len(labels)), name=labels, y=sharpes),
    )


def by_sign(name: str) -> Spec:
    """Blue, or red below zero."""
    return {"condition": {"test": f"datum.{name} < 0", "value": RED}, "value": BLUE}
