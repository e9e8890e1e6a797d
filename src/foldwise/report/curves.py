"""Charts of growth and drawdown through time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.engine.performance import log_wealth, underwater
from foldwise.report import charts
from foldwise.report.blocks import Chart, Key
from foldwise.report.charts import Spec, field, layer
from foldwise.report.clock import Clock
from foldwise.report.colours import MIST
from foldwise.report.thinning import extremes

MOST_POINTS = 4_000
_LOG_SCALE_FROM = 4
_LARGEST_LOG_GROWTH = 200
_GROWTH_LABELS = (
    "format(datum.value, inrange(datum.value, [1e-3, 99999]) || !datum.value ? ',~f' : '~e')"
)
# The axis fits what is in view, and the margin lets lines run off its sides.
_IN_VIEW = "!window_x || abs(datum.x - (window_x[0] + window_x[1]) / 2) <= 0.65 * span(window_x)"


@dataclass(frozen=True, eq=False)
class Curve:
    key: Key
    returns: Floats


@dataclass(frozen=True, eq=False)
class Curves:
    """Series of returns on the same ``bars``. The first is the one that matters most."""

    curves: Sequence[Curve]
    clock: Clock
    bars: Ints
    edges: Sequence[int] = ()
    """The bars at which a new fold starts."""
    most_points: int = MOST_POINTS

    def growth(
        self,
        title: str,
        *,
        height: int,
        caption: str = "",
        link: str = "",
        keys: Sequence[Key] = (),
    ) -> Chart:
        """What one unit grew to. Returns that cannot compound are summed."""
        logs = [log_wealth(curve.returns) for curve in self.curves]
        ruinous = any(curve.returns.min() < -1 for curve in self.curves)
        if ruinous or max(values.max() for values in logs) > _LARGEST_LOG_GROWTH:
            series = [np.cumsum(curve.returns) for curve in self.curves]
            y = charts.number("y0", "Sum of returns", format=",~%")
            spec = self._lines(series, 0.0, y, ",.1%", height, link)
            caption = f"{caption} These returns are too large to compound, so they are summed."
        else:
            series = [np.exp(values) for values in logs]
            y = _growth_axis(min(1, *map(np.min, series)), max(1, *map(np.max, series)), height)
            spec = self._lines(series, 1.0, y, ",.4g", height, link)
        return Chart(title, spec, keys=keys or self._keys(), caption=caption.strip())

    def drawdown(self, title: str, *, height: int, link: str = "") -> Chart:
        """The fall from the highest value so far."""
        series = [underwater(curve.returns) for curve in self.curves]
        y = charts.number("y0", "Below peak", scale={"zero": True}, format="~%", tickCount=4)
        shade = layer("area", {"color": self.curves[0].key.colour, "opacity": 0.14})
        return Chart(title, self._lines(series, 0.0, y, ".1%", height, link, shade))

    def _keys(self) -> list[Key]:
        keys = [curve.key for curve in self.curves]
        if len(self.edges):
            keys.append(Key("Fold edge", MIST, "dashed"))
        return keys if len(keys) > 1 else []

    def _lines(
        self,
        series: list[Floats],
        start: float,
        y: Spec,
        pattern: str,
        height: int,
        link: str,
        *under: Spec,
    ) -> Spec:
        kept = extremes(series, self.most_points)
        columns = {f"y{n}": np.append(start, values[kept]) for n, values in enumerate(series)}
        x = np.append(self.clock.before(self.bars[0]), self.clock.after(self.bars[kept]))
        source = charts.data(x=x, **columns)
        source["transform"].append({"filter": _IN_VIEW})
        keys = dict(zip(columns, (curve.key for curve in self.curves), strict=True))
        lines = [_line(name, key, leading=name == "y0") for name, key in reversed(keys.items())]
        readout = {
            "date": self.clock.pattern,
            "format": pattern,
            "series": {name: key.label for name, key in keys.items()},
        }
        baseline = charts.rule("y", start)
        # Placed in pixels, so that it does not hold the axis open once the reader zooms in.
        baseline["encoding"]["y"] = {"value": charts.expr(f"scale('y', {start})")}
        return charts.chart(
            *self._edges(),
            baseline,
            *under,
            *lines,
            height=height,
            zoom="x",
            encoding={"x": self.clock.axis(), "y": y},
            usermeta={"readout": readout, "link": link},
            **source,
        )

    def _edges(self) -> list[Spec]:
        if not len(self.edges):
            return []
        places = self.clock.before(np.asarray(self.edges)).tolist()
        return [charts.rule("x", *places, color=MIST, strokeWidth=1, strokeDash=[2, 3])]


def _line(name: str, key: Key, *, leading: bool) -> Spec:
    style = {"color": key.colour, "strokeWidth": 1.7 if leading else 1.1, "strokeJoin": "round"}
    return layer("line", style, y=field(name))


def _growth_axis(low: float, high: float, height: int) -> Spec:
    scale: Spec = {"nice": False, "padding": 8}
    title, ticks = "Growth of 1", height // 35
    decades = np.log10(high) - np.log10(low) if low > np.exp(-_LARGEST_LOG_GROWTH) else 0
    if decades > np.log10(_LOG_SCALE_FROM):
        title += ", log scale"
        # Asked for more ticks than decades, a scale in tens marks 1 to 9 in every one.
        base, ticks = (2, ticks) if decades < 3 else (10, min(ticks, int(decades)))
        scale |= {"type": "log", "base": base}
    return charts.number("y0", title, scale=scale, labelExpr=_GROWTH_LABELS, tickCount=ticks)
