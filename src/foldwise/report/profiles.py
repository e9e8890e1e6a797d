"""Observed and forecast Sharpe ratios as dots, along one parameter or in order of merit."""

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.grid import Axis
from foldwise.report import charts, plots
from foldwise.report.blocks import Chart, Key
from foldwise.report.charts import field, floats, layer, number, where
from foldwise.report.colours import BLUE, INK, ORANGE, SKY
from foldwise.report.subject import Subject
from foldwise.report.thinning import evenly, extremes

_MOST_ROWS, _MOST_POINTS = 20, 800
_TITLE = "Sharpe ratio, observed and forecast"
_OBSERVED, _FORECAST = Key("Observed", ORANGE, "dot"), Key("Forecast", BLUE, "dot")
_INTERVAL, _PICK = Key("90% interval", SKY, "box"), Key("Best forecast", INK, "ring")
_RING = {"filled": False, "color": INK, "opacity": 1, "size": 230, "strokeWidth": 1.8}


def line(subject: Subject, axis: Axis) -> Chart:
    """Along the only parameter."""
    table = subject.result.forecast.table
    columns = np.argsort(axis.ranks, kind="stable")
    observed = floats(table["observed"])[columns]
    kept = np.zeros(len(columns), dtype=bool)
    kept[extremes([np.nan_to_num(observed)], _MOST_POINTS)] = True
    columns = columns[kept | (columns == subject.result.forecast.holding.lead)]
    band = layer("area", {"color": SKY, "opacity": 0.4}, y=field("low"), y2=field("high"))
    lines = [
        layer("line", {"color": ORANGE, "strokeWidth": 1}, y=field("observed")),
        layer("line", {"color": BLUE, "strokeWidth": 2}),
    ]
    return Chart(
        _TITLE,
        _dots(subject, axis, columns, band, *lines),
        keys=[_OBSERVED, _FORECAST, _INTERVAL, _PICK],
        caption=_sampled(subject, len(columns)),
    )


def cloud(subject: Subject, axis: Axis) -> Chart:
    """Along one of several parameters, where the configurations do not fill a grid."""
    count = subject.result.trials.n_configurations
    columns = evenly(count, _MOST_POINTS // 2, keep=subject.result.forecast.holding.lead)
    return Chart(
        f"Sharpe ratio by {charts.clipped(axis.name)}",
        _dots(subject, axis, columns),
        keys=[_OBSERVED, _FORECAST, _PICK],
        caption=f"The other parameters vary too. {_sampled(subject, len(columns))}",
        half=True,
    )


def _dots(subject: Subject, axis: Axis, columns: Ints, *under: charts.Spec) -> charts.Spec:
    """Some configurations along one parameter, whose values are evenly spaced as in the model."""
    pick = subject.result.forecast.holding.lead
    ranks, places = np.unique(axis.ranks[columns], return_inverse=True)
    labels = [charts.label(axis.values[rank]) for rank in ranks]
    source = charts.data(x=places, pick=columns == pick, **_sharpes(subject, columns))
    source["transform"].append({"calculate": "x_names[datum.x]", "as": "name"})
    tooltip = _tips("x")
    dot = plots.DOT | ({"size": 14, "opacity": 0.7} if len(columns) > 100 else {"size": 40})
    x = number(
        "x",
        axis.name,
        scale={"nice": False, "padding": 12},
        labelExpr="x_names[datum.value] || ''",
        labelFlush=False,
        labelLimit=130,
        tickMinStep=1,
        tickCount=charts.expr("width / 50"),
    )
    return charts.chart(
        *under,
        charts.rule("y"),
        layer("point", dot | {"color": ORANGE}, y=field("observed"), tooltip=tooltip),
        layer("point", dot | {"color": BLUE}, tooltip=tooltip),
        layer("point", _RING, where("datum.pick")),
        zoom="x",
        encoding={
            "x": x,
            "y": number("mean", "Sharpe ratio", scale={"padding": 10, "nice": False}),
        },
        params=[charts.names("x", labels)],
        usermeta={"titles": {"x": charts.clipped(axis.name)}},
        **source,
    )


def ranking(subject: Subject) -> Chart:
    """The best forecasts, a row each."""
    columns, total = subject.ranked[:_MOST_ROWS], subject.result.trials.n_configurations
    labels = [subject.describe(column) for column in columns.tolist()]
    y = charts.named("y", None, len(labels), labelLimit=charts.expr("width > 400 ? 240 : 130"))
    spec = charts.chart(
        charts.rule("x"),
        layer("rule", {"color": SKY, "strokeWidth": 5}, x=field("low"), x2=field("high")),
        layer("point", plots.DOT | {"color": ORANGE}, x=field("observed")),
        layer("point", plots.DOT | {"color": BLUE}),
        layer("point", _RING, where("datum.y == 0")),
        height=24 * len(labels) + 8,
        encoding={"x": number("mean", "Sharpe ratio", grid=True), "y": y, "tooltip": _tips("Name")},
        params=[charts.names("y", labels)],
        **charts.data(y=range(len(labels)), name=labels, **_sharpes(subject, columns)),
    )
    caption = f"The {len(columns)} best forecasts of {total:,}." if len(columns) < total else ""
    return Chart(_TITLE, spec, keys=[_OBSERVED, _FORECAST, _INTERVAL, _PICK], caption=caption)


def _sharpes(subject: Subject, columns: Ints) -> dict[str, Floats]:
    table = subject.result.forecast.table.iloc[columns]
    return {name: floats(table[name]) for name in ("observed", "mean", "low", "high")}


def _tips(title: str) -> list[charts.Spec]:
    sharpes = {"observed": "Observed", "mean": "Forecast", "low": "90% from", "high": "90% to"}
    return charts.tips(name=title, **{name: (text, ".2f") for name, text in sharpes.items()})


def _sampled(subject: Subject, shown: int) -> str:
    total = subject.result.trials.n_configurations
    return f"{shown:,} of the {total:,} configurations are shown." if shown < total else ""
