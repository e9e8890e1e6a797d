"""The study's four figures, drawn for print."""

from collections.abc import Iterator
from typing import Any

import vl_convert

from foldwise.study.figures.ratio import ratio_figure
from foldwise.study.figures.setting import setting_figure
from foldwise.study.figures.style import finished
from foldwise.study.figures.windows import paired_figure, sweep_figure
from foldwise.study.result import Study

_DOTS_PER_INCH = 216


def charts(study: Study) -> dict[str, Any]:
    """The figures as Altair charts, by file name. The fourth needs the window sweep."""
    drawn = {
        "figure1_setting": setting_figure(study),
        "figure2_efficiency_ratio": ratio_figure(study),
        "figure3_anchored_vs_rolling": paired_figure(study),
    }
    if study.window_sweep is not None:
        drawn["figure4_window_sweep"] = sweep_figure(study.window_sweep, study.regimes)
    return {name: finished(chart) for name, chart in drawn.items()}


def render(chart: Any) -> Iterator[tuple[str, bytes]]:
    """A chart as PDF and as PNG, each with its file extension."""
    svg = vl_convert.vegalite_to_svg(chart.to_dict(validate=False))
    yield "pdf", vl_convert.svg_to_pdf(svg)
    yield "png", vl_convert.svg_to_png(svg, ppi=_DOTS_PER_INCH)
