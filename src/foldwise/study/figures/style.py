"""What the figures share: colours that survive colour blindness, type and plain data."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import altair as alt
import pandas as pd

from foldwise.results import to_plain

BLUE, ORANGE, GREEN, RED, GREY, INK = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#8c8c8c", "#222222",
)  # fmt: skip
_PALETTE = (BLUE, ORANGE, GREEN, GREY, "#cc79a7", "#56b4e9", RED)
PANEL = {"width": 300, "height": 200}
FORWARD = "True forward Sharpe ratio"


def chart(table: pd.DataFrame | list[dict[str, Any]]) -> alt.Chart:
    """A chart of some rows. As JSON text they skip Altair's row limit and its slow validation."""
    rows = pd.DataFrame(table).to_json(orient="records", double_precision=5)
    return alt.Chart(alt.InlineData(rows, format=alt.JsonDataFormat(type="json")))


def colours(field: str, names: Sequence[str], palette: Sequence[str] = _PALETTE) -> alt.Color:
    """A colour for each name, in the order given, with a legend below the panel."""
    scale = alt.Scale(domain=to_plain(names), range=list(islice(cycle(palette), len(names))))
    legend = alt.Legend(title=None, orient="bottom", symbolOpacity=1, symbolSize=60)
    return alt.Color(f"{field}:N", scale=scale, legend=legend)


def guides(axis: str, places: Sequence[float]) -> alt.Chart:
    """Dashed lines across a panel at places on its ``"x"`` or ``"y"`` axis."""
    lines = chart([{"at": place} for place in places])
    channel: dict[str, Any] = {axis: "at:Q"}
    return lines.mark_rule(color=INK, strokeDash=[3, 3], strokeWidth=0.7).encode(**channel)


def side_by_side(*panels: Any) -> Any:
    """Panels in a row, each with its own legend."""
    return alt.hconcat(*panels, spacing=30).resolve_scale(color="independent")


def finished(figure: Any) -> Any:
    """A figure in the house style."""
    return (
        figure.configure(background="white", font="Liberation Sans")
        .configure_view(stroke=None)
        .configure_axis(gridColor="#ececec", titleFontWeight="normal", titleFontSize=11)
        .configure_legend(labelFontSize=11, titleFontWeight="normal")
        .configure_title(anchor="start", frame="group", fontSize=12, subtitleColor="#555555")
    )
