"""Sharpe ratios over the grid, as observed and as forecast, in the form that suits the grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data.grid import Axis
from foldwise.report import charts, plots
from foldwise.report.blocks import Chart, Key
from foldwise.report.charts import field, floats, layer, number, where
from foldwise.report.colours import BLUE, INK, ORANGE, SKY
from foldwise.report.subject import Subject
from foldwise.report.thinning import evenly, extremes

_MOST_ROWS, _MOST_CELLS_A_SIDE, _MOST_POINTS, _MOST_PARAMETERS = 20, 40, 800, 6
_LEAST_FILLED = 0.3
_OBSERVED, _FORECAST = Key("Observed", ORANGE, "dot"), Key("Forecast", BLUE, "dot")
_PICK = Key("Best forecast", INK, "ring")


def surface(subject: Subject) -> list[Chart]:
    """A line for one parameter, heat maps for a grid, and dots where there is no grid."""
    axes = subject.result.trials.grid.varying_axes
    if len(axes) == 1 and axes[0].ordered:
        return [_line(subject, axes[0])]
    if len(axes) <= 1:
        return [_ranking(subject)]
    slices = [_Slice.of(subject, *pair) for pair in _pairs(axes[:_MOST_PARAMETERS])]
    if all(part.filled >= _LEAST_FILLED for part in slices):
        return list(_heat_maps(subject, slices))
    return [_cloud(subject, axis) for axis in axes[:_MOST_PARAMETERS]]


def _pairs(axes: tuple[Axis, ...]) -> list[tuple[Axis, Axis]]:
    """Every pair of up to three axes, and beyond that enough pairs to show each axis."""
    if len(axes) <= 3:
        return list(combinations(axes, 2))
    return [(axes[n], axes[(n + 1) % len(axes)]) for n in range(0, len(axes), 2)]


@dataclass(frozen=True, eq=False)
class _Slice:
    """The configurations that differ from the pick in two parameters only."""

    down: Axis
    across: Axis
    inside: Bools
    pick: int
    fixed: str
    """The other parameters' values."""

    @classmethod
    def of(cls, subject: Subject, down: Axis, across: Axis) -> "_Slice":
        grid, pick = subject.result.trials.grid, subject.result.forecast.column
        others = [axis for axis in grid.varying_axes if axis not in (down, across)]
        inside = np.ones(len(grid), dtype=bool)
        for axis in others:
            inside &= axis.ranks == axis.ranks[pick]
        fixed = (f"{axis.name}={charts.label(axis.values[axis.ranks[pick]])}" for axis in others)
        return cls(down, across, inside, pick, charts.clipped(", ".join(fixed)))

    @property
    def filled(self) -> float:
        return int(self.inside.sum()) / (len(self.down.values) * len(self.across.values))

    @property
    def thinned(self) -> bool:
        return max(len(self.down.values), len(self.across.values)) > _MOST_CELLS_A_SIDE

    def shown(self, axis: Axis) -> Ints:
        return evenly(len(axis.values), _MOST_CELLS_A_SIDE, keep=axis.ranks[self.pick])

    def cells(self, values: Floats) -> Floats:
        table = np.full((len(self.down.values), len(self.across.values)), np.nan)
        # Where columns share coordinates, the pick is written last.
        columns = np.append(np.flatnonzero(self.inside), self.pick)
        table[self.down.ranks[columns], self.across.ranks[columns]] = values[columns]
        return table[np.ix_(self.shown(self.down), self.shown(self.across))]

    def heat_map(self, cells: Floats, shading: plots.Shading) -> charts.Spec:
        axes = self.down, self.across
        rows, columns = (
            plots.Side(axis.name, [axis.values[n] for n in self.shown(axis)]) for axis in axes
        )
        y, x = (int(np.searchsorted(self.shown(axis), axis.ranks[self.pick])) for axis in axes)
        return plots.heat_map(cells, rows, columns, shading, (y, x))


def _heat_maps(subject: Subject, slices: list[_Slice]) -> Iterator[Chart]:
    table = subject.result.forecast.table
    views = {"Observed": floats(table["observed"]), "Forecast": floats(table["mean"])}
    maps = [(part, name, part.cells(values)) for part in slices for name, values in views.items()]
    shading = plots.Shading.of(*(cells for _, _, cells in maps))
    for part, name, cells in maps:
        yield Chart(
            f"{name} Sharpe ratio{f', at {part.fixed}' if part.fixed else ''}",
            part.heat_map(cells, shading),
            ramp=shading.ramp,
            keys=[_PICK._replace(shape="frame")],
            caption=f"At most {_MOST_CELLS_A_SIDE} values of a parameter are shown."
            if part.thinned
            else "",
            half=True,
        )


def _line(subject: Subject, axis: Axis) -> Chart:
    table = subject.result.forecast.table
    columns = np.argsort(axis.ranks, kind="stable")
    observed = floats(table["observed"])[columns]
    kept = np.zeros(len(columns), dtype=bool)
    kept[extremes([np.nan_to_num(observed)], _MOST_POINTS)] = True
    columns = columns[kept | (columns == subject.result.forecast.column)]
    band = layer("area", {"color": SKY, "opacity": 0.4}, y=field("low"), y2=field("high"))
    lines = [
        layer("line", {"color": ORANGE, "strokeWidth": 1}, y=field("observed")),
        layer("line", {"color": BLUE, "strokeWidth": 2}),
    ]
    return Chart(
        "Sharpe ratio, observed and forecast",
        _dots(subject, axis, columns, band, *lines),
        keys=[_OBSERVED, _FORECAST, Key("90% interval", SKY, "box"), _PICK],
        caption=_sampled(subject, len(columns)),
    )


def _cloud(subject: Subject, axis: Axis) -> Chart:
    count = subject.result.trials.n_configurations
    columns = evenly(count, _MOST_POINTS // 2, keep=subject.result.forecast.column)
    return Chart(
        f"Sharpe ratio by {charts.clipped(axis.name)}",
        _dots(subject, axis, columns),
        keys=[_OBSERVED, _FORECAST, _PICK],
        caption=f"The other parameters vary too. {_sampled(subject, len(columns))}",
        half=True,
    )


def _dots(subject: Subject, axis: Axis, columns: Ints, *under: charts.Spec) -> charts.Spec:
    """Some configurations along one parameter, whose values are evenly spaced as in the model."""
    found = subject.result.forecast
    table = found.table.iloc[columns]
    ranks, places = np.unique(axis.ranks[columns], return_inverse=True)
    labels = [charts.label(axis.values[rank]) for rank in ranks]
    source = charts.data(
        x=places,
        pick=columns == found.column,
        **{name: floats(table[name]) for name in ("observed", "mean", "low", "high")},
    )
    source["transform"].append({"calculate": "x_names[datum.x]", "as": "name"})
    tooltip = charts.tips(
        name="x",
        observed=("Observed", ".2f"),
        mean=("Forecast", ".2f"),
        low=("From", ".2f"),
        high=("To", ".2f"),
    )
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
        layer("point", plots.PICK_RING, where("datum.pick")),
        zoom="x",
        encoding={
            "x": x,
            "y": number("mean", "Sharpe ratio", scale={"padding": 10, "nice": False}),
        },
        params=[charts.names("x", labels)],
        usermeta={"titles": {"x": charts.clipped(axis.name)}},
        **source,
    )


def _ranking(subject: Subject) -> Chart:
    columns = subject.ranked[:_MOST_ROWS]
    table = subject.result.forecast.table.iloc[columns]
    mean, low, high, observed = floats(table[["mean", "low", "high", "observed"]]).T
    labels = [subject.describe(column) for column in columns.tolist()]
    total = subject.result.trials.n_configurations
    return Chart(
        "Sharpe ratio, observed and forecast",
        plots.intervals(labels, mean, low, high, "Sharpe ratio", observed=observed, marked=0),
        keys=[_OBSERVED, Key("Forecast and 90% interval", BLUE, "dot"), _PICK],
        caption=f"The {len(columns)} best forecasts of {total:,}." if len(columns) < total else "",
    )


def _sampled(subject: Subject, shown: int) -> str:
    total = subject.result.trials.n_configurations
    return f"{shown:,} of the {total:,} configurations are shown." if shown < total else ""
