"""Figure 2: the efficiency ratio against the truth, and what its folk grades are worth."""

from typing import Any

import altair as alt
import pandas as pd

from foldwise.study.figures.style import (
    BLUE,
    FORWARD,
    INK,
    RED,
    chart,
    colours,
    guides,
    side_by_side,
)
from foldwise.study.folklore import GRADES, THRESHOLDS, UNPROFITABLE
from foldwise.study.result import Study

_SHOWN = (-1.5, 2.0)
_MOST_POINTS = 8_000
_READINGS = {"wfer": "per period", "wfer_raw": "raw"}


def ratio_figure(study: Study) -> Any:
    bins = study.bins.drop(UNPROFITABLE, level="bin").reset_index()
    bins["reading"] = bins["reading"].map(_READINGS)
    bins = bins[bins["runs"] > 0]
    forward = _by_grade(bins, "forward", alt.Y("forward:Q", title="Mean forward Sharpe"))
    losers = _by_grade(bins, "losers", alt.Y("losers:Q", title="Losers").axis(format="%"))
    grades = alt.vconcat(
        forward, losers, title=alt.Title("By folk grade", subtitle="Numbers count the runs")
    )
    return side_by_side(_scatter(study), grades)


def _scatter(study: Study) -> Any:
    runs = study.runs[study.runs["procedure"] == study.graded].head(_MOST_POINTS)
    shown = runs[runs["wfer"].between(*_SHOWN).fillna(False) & (runs["denominator_z"] > 0)]
    points = (
        chart(shown[["wfer", "forward_sharpe", "regime"]])
        .mark_circle(size=7 if len(shown) > 2_000 else 18, opacity=1, fillOpacity=0.5)
        .encode(
            alt.X("wfer:Q", title="Per-period efficiency ratio (dashed: folk thresholds)").scale(
                domain=_SHOWN, nice=False
            ),
            alt.Y("forward_sharpe:Q", title=FORWARD),
            colours("regime", study.regimes),
        )
    )
    title = alt.Title(
        f"The efficiency ratio against the truth ({study.graded})",
        subtitle=f"{len(runs):,} runs; {len(runs) - len(shown):,} off the scale or ungraded",
    )
    return (points + guides("x", THRESHOLDS)).properties(width=340, height=315, title=title)


def _by_grade(bins: pd.DataFrame, measure: str, height: alt.Y) -> Any:
    readings = list(_READINGS.values())
    base = chart(bins.assign(top=bins[measure].clip(lower=0))).encode(
        alt.X("bin:N", title="Efficiency ratio", scale=alt.Scale(domain=GRADES)).axis(labelAngle=0),
        alt.XOffset("reading:N", scale=alt.Scale(domain=readings)),
    )
    bars = base.mark_bar().encode(height, colours("reading", readings, [BLUE, RED]))
    counts = base.mark_text(dy=-6, fontSize=8, color=INK).encode(
        y="top:Q", text=alt.Text("runs:Q", format=",")
    )
    return (bars + counts).properties(width=290, height=130)
