"""Where bars lie on a chart's time axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Ints
from foldwise.engine.timeline import Bars, Timeline
from foldwise.report import charts
from foldwise.report.charts import Spec

_TICKS = charts.expr("max(5, floor(width / 115))")
_DATES = {
    "year": "%Y",
    "quarter": "%b %Y",
    "month": "%b %Y",
    "week": "%-d %b",
    "date": "%-d %b",
    "hours": "%H:%M",
    "minutes": "%H:%M",
    "seconds": "%H:%M:%S",
}


@dataclass(frozen=True, eq=False)
class Clock:
    """Dates are in the data's own local time, so that every reader sees the same ones."""

    index: pd.Index
    closes: np.ndarray[Any, Any]
    """The place of the start, and then of the end of each bar. Milliseconds, if dated."""
    pattern: str | None
    """How a date is written, or ``None`` where there are none."""

    @classmethod
    def of(cls, timeline: Timeline) -> "Clock":
        index = timeline.index
        if not timeline.dated:
            numbered = index.dtype.kind in "iu" and index.is_monotonic_increasing
            places, pattern = index.to_numpy(np.int64) if numbered else np.arange(len(index)), None
        else:
            places = timeline.clock[:-1].as_unit("ms").asi8
            pattern = "%Y-%m-%d"
            if timeline.spacing < pd.Timedelta(days=1):
                pattern += " %H:%M:%S" if (places % 60_000).any() else " %H:%M"
        return cls(index, np.concatenate([[2 * places[0] - places[1]], places]), pattern)

    def before(self, bars: Ints | int) -> Any:
        """The places at which ``bars`` begin."""
        return self.closes[bars]

    def after(self, bars: Ints | int) -> Any:
        """The places at which ``bars`` end."""
        return self.closes[bars + 1]

    def name(self, bar: int) -> str:
        """A bar's date, or else its label."""
        label = self.index[bar]
        return label.strftime(self.pattern) if self.pattern else charts.label(label)

    def span(self, first: int, last: int) -> str:
        return f"{'' if self.pattern else 'bars '}{self.name(first)} to {self.name(last)}"

    def window(self, bars: Bars) -> str:
        """When a window was. One with gaps is given by its ends and its pieces."""
        pieces = f", in {len(bars.runs):,} pieces" if len(bars.runs) > 1 else ""
        return self.span(bars.start, bars.stop - 1) + pieces

    def axis(self, name: str = "x") -> Spec:
        if self.pattern is None:
            return charts.number(name, "Bar", scale={"nice": False}, format=",d", tickCount=_TICKS)
        axis = {"title": None, "tickCount": _TICKS, "format": _DATES}
        return {"field": name, "type": "temporal", "scale": {"type": "utc"}, "axis": axis}
