"""Figures 3 and 4: anchored against rolling, and the length of the train window."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from foldwise.study.figures.style import (
    FORWARD,
    INK,
    PANEL,
    RED,
    chart,
    colours,
    guides,
    side_by_side,
)
from foldwise.study.result import Study

_SCHEMES = ["anchored", "rolling"]
_ERROR_BARS = "Mean, with one standard error each way"
_HISTOGRAM_BINS = 40


def paired_figure(study: Study) -> Any:
    return side_by_side(_means(study), _differences(study))


def sweep_figure(sweep: pd.DataFrame, regimes: Sequence[str]) -> Any:
    trains = sweep.index.tolist()
    axis = alt.X("train:Q", title="Train window, in bars", axis=alt.Axis(values=trains)).scale(
        domain=[trains[0] - 30, trains[-1] + 30], nice=False
    )
    return side_by_side(_deployments(sweep, regimes, axis), _estimates(sweep, axis))


def _means(study: Study) -> Any:
    table = study.anchored_vs_rolling.iloc[1:]
    means = pd.concat(
        _with_errors(table[name], table[f"{name}_se"]).assign(scheme=name) for name in _SCHEMES
    )
    base = chart(means).encode(
        alt.X("regime:N", title=None, sort=list(study.regimes), axis=alt.Axis(labelAngle=0)),
        alt.XOffset("scheme:N"),
    )
    bars = base.mark_bar().encode(
        alt.Y("mean:Q", title=FORWARD), colours("scheme", _SCHEMES, ["#56b4e9", RED])
    )
    errors = base.mark_rule(color=INK, strokeWidth=1.5).encode(y="low:Q", y2="high:Q")
    title = alt.Title("What each scheme deploys", subtitle=_ERROR_BARS)
    return (bars + errors).properties(title=title, **PANEL)


def _differences(study: Study) -> Any:
    pairs = study.runs.pivot(index=["run", "regime"], columns="procedure", values="forward_sharpe")
    differences = pairs["rolling"] - pairs["anchored"]
    moved = differences[differences != 0]
    reach = float(moved.abs().max()) if len(moved) else 1.0
    edges = np.linspace(-reach, reach, _HISTOGRAM_BINS + 1)
    steps = [
        {"regime": regime, "edge": edge, "runs": count}
        for regime, values in moved.groupby(level="regime")
        for edge, count in zip(edges, [*np.histogram(values, edges)[0], 0], strict=True)
    ]
    lines = chart(steps).mark_line(interpolate="step-after", strokeWidth=1.4)
    histogram = lines.encode(
        alt.X("edge:Q", title="Forward Sharpe ratio: rolling less anchored"),
        alt.Y("runs:Q", title="Runs"),
        colours("regime", study.regimes),
    )
    ties = 1 - len(moved) / len(differences)
    title = alt.Title("The paired difference", subtitle=f"Ties, {ties:.0%} of runs, are left out")
    return (histogram + guides("x", [0])).properties(title=title, **PANEL)


def _deployments(sweep: pd.DataFrame, regimes: Sequence[str], trains: alt.X) -> Any:
    means = pd.concat(
        _with_errors(sweep[f"forward_{name}"], sweep[f"se_{name}"]).assign(regime=name)
        for name in regimes
    )
    base = chart(means).encode(trains, colours("regime", regimes))
    lines = base.mark_line(point=True, strokeWidth=1.5).encode(alt.Y("mean:Q", title=FORWARD))
    title = alt.Title("What rolling deploys", subtitle=_ERROR_BARS)
    return (lines + base.mark_rule().encode(y="low:Q", y2="high:Q")).properties(
        title=title, **PANEL
    )


def _estimates(sweep: pd.DataFrame, trains: alt.X) -> Any:
    names = {"rho_oos_sharpe": "OOS Sharpe ratio", "rho_wfer": "efficiency ratio"}
    rhos = sweep.rename(columns=names).reset_index()
    long = rhos.melt("train", list(names.values()), var_name="statistic", value_name="rho")
    lines = (
        chart(long)
        .mark_line(point=True, strokeWidth=1.5)
        .encode(
            trains,
            alt.Y(
                "rho:Q",
                title="Rank correlation with the truth",
                scale=alt.Scale(zero=False, padding=16),
            ),
            colours("statistic", list(names.values()), [INK, RED]),
        )
    )
    tops = chart(rhos[["train", "folds"]].assign(top=sweep[list(names)].max(axis=1).array))
    folds = tops.mark_text(dy=-10, fontSize=10, color=INK).encode(trains, y="top:Q", text="folds:Q")
    title = alt.Title("What rolling tells you about it", subtitle="Numbers count the folds")
    return (lines + folds).properties(title=title, **PANEL)


def _with_errors(mean: pd.Series, error: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"mean": mean, "low": mean - error, "high": mean + error}).reset_index()
