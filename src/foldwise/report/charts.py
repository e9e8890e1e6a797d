"""Small helpers that write Vega-Lite in the report's style.

Specifications are plain dicts, since importing Altair takes longer than making a report. Users'
text goes only into data values and axis titles: never into a field's name or an expression.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.report.colours import FAINT, GREY, MUTED

MOST_PARAMETERS = 6
"""Charts that show one parameter, or one pair, are drawn for at most this many."""

Spec = dict[str, Any]

_LONGEST_LABEL = 80
_AXIS = {
    "domainColor": FAINT,
    "gridColor": "#eef0f3",
    "tickColor": FAINT,
    "labelColor": MUTED,
    "labelFontSize": 11,
    "labelOverlap": "parity",
    "labelSeparation": 6,
    "titleColor": MUTED,
    "titleFontSize": 11.5,
    "titleFontWeight": "normal",
    "titleLimit": 260,
    "titlePadding": 8,
}
_CONFIG = {
    "font": "-apple-system, BlinkMacSystemFont, 'Segoe UI', Roboto, 'Liberation Sans', sans-serif",
    # Descriptions of marks are expressions built from titles, which can hold users' text.
    "aria": False,
    "background": "transparent",
    "view": {"stroke": None},
    "axis": _AXIS,
    "axisX": {"grid": False, "labelFlush": True},
    # The fixed margin lines up charts that stand above one another.
    "axisY": {
        "domain": False,
        "ticks": False,
        "labelPadding": 6,
        "minExtent": 40,
        "titleLimit": 160,
    },
}


def chart(*layers: Spec, height: int = 240, zoom: str = "", **shared: Any) -> Spec:
    """Layers on common axes. The page's script sets the width, and zooms the axes in ``zoom``."""
    spec = {
        "width": 600,
        "height": height,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "padding": {"left": 0, "right": 6, "top": 8, "bottom": 2},
        "config": _CONFIG,
        "layer": list(layers),
        **shared,
    }
    for channel in zoom:
        spec["params"] = [*spec.get("params", ()), {"name": f"window_{channel}", "value": None}]
        spec["encoding"][channel].setdefault("scale", {})["domainRaw"] = expr(f"window_{channel}")
    for part in layers if zoom else ():
        part["mark"]["clip"] = True
    return spec


def layer(
    mark: str, style: Spec | None = None, source: Spec | None = None, **encoding: Any
) -> Spec:
    """A mark with its fixed ``style``. ``source`` is its own data, or transforms of the chart's."""
    return {"mark": {"type": mark, **(style or {})}, "encoding": encoding, **(source or {})}


def data(**columns: Any) -> Spec:
    """Columns of equal length. They are stored as columns, at a third of the size of rows."""
    values = {name: _plain(column) for name, column in columns.items()}
    return {"data": {"values": [values]}, "transform": [{"flatten": list(columns)}]}


def where(condition: str) -> Spec:
    """The rows of the chart's data that meet a condition."""
    return {"transform": [{"filter": condition}]}


def expr(text: str) -> Spec:
    return {"expr": text}


def number(name: str, title: str | None = None, *, scale: Spec | None = None, **axis: Any) -> Spec:
    """A numeric axis."""
    scale = scale or {}
    return {
        "field": name,
        "type": "quantitative",
        "scale": scale if scale.get("type") == "log" else {"zero": False, **scale},
        "axis": {"title": title and clipped(title), "tickCount": 6, **axis},
    }


def field(name: str) -> Spec:
    """Another field on an axis that the chart has already described."""
    return {"field": name}


def named(name: str, title: str | None, count: int, *, upward: bool = False, **axis: Any) -> Spec:
    """An axis of ranks, labelled from the list that :func:`names` gives for the same field."""
    labels = {"labelExpr": f"{name}_names[datum.value]", "labelAngle": 0, "labelLimit": 130}
    return {
        "field": name,
        "type": "ordinal",
        "scale": {"domain": list(range(count)), "reverse": upward},
        "axis": {"title": title and clipped(title), "ticks": False, "labelPadding": 6}
        | {"domain": False, **labels, **axis},
    }


def names(name: str, values: Sequence[Any]) -> Spec:
    """The parameter that holds the labels of a :func:`named` axis."""
    return {"name": f"{name}_names", "value": [label(value) for value in values]}


def rule(channel: str, *places: float, **style: Any) -> Spec:
    """Lines across the chart at ``places`` on its ``"x"`` or ``"y"`` axis. By default, at zero."""
    across, extent = {"x": ("y", "height"), "y": ("x", "width")}[channel]
    encoding: Spec = {across: {"value": 0}, f"{across}2": {"value": extent}, "tooltip": None}
    source = data(at=places or [0])
    line = {"color": GREY, "strokeWidth": 0.8, **style}
    return layer("rule", line, source, **encoding, **{channel: field("at")})


def tips(**titles: str | tuple[str, str]) -> list[Spec]:
    """A tooltip: for each field its title, or its title and a d3 number format."""
    return [
        {"field": name, "type": "nominal", "title": title}
        if isinstance(title, str)
        else {"field": name, "type": "quantitative", "title": title[0], "format": title[1]}
        for name, title in titles.items()
    ]


def label(value: Any) -> str:
    """A parameter's value, short enough for an axis.

    >>> label(0.1 + 0.2), label(20), label(None)
    ('0.3', '20', 'None')
    """
    return f"{value:.8g}" if isinstance(value, float) else clipped(str(value))


def clipped(text: str) -> str:
    """``text`` at a length that keeps the page small. Names tend to differ at either end."""
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def floats(values: Any) -> Any:
    """A column or a table of a result as an array, with NaN for what is missing."""
    return values.to_numpy(dtype=np.float64, na_value=np.nan)


def _plain(column: Any) -> list[Any]:
    if not isinstance(column, np.ndarray):
        return list(column)
    if column.dtype.kind != "f":
        return column.tolist()
    finite = np.isfinite(column).tolist()
    return [
        float(f"{v:.6g}") if ok else None for v, ok in zip(column.tolist(), finite, strict=True)
    ]
