"""Figure 1: the truth in each regime, and the windows that the procedures lay over it."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from foldwise.arrays import DEFAULT_SEED
from foldwise.engine.timeline import Timeline
from foldwise.study.figures.style import BLUE, FORWARD, INK, ORANGE, chart, colours, guides
from foldwise.study.procedures import PAPER, Lengths, Procedure
from foldwise.study.result import Study
from foldwise.study.worlds import NULL, Bump, World
from foldwise.study.worlds.bump import HORIZON, centre_path, even_points

_LENGTHS = Lengths(history=756, train=252, test=63, holdout=0)
_BARS_A_CELL = 18
_WIDTH = 160
_NAMES = {"anchored": "Anchored", "rolling": "Rolling", "kfold": "Shuffled k-fold", "cpcv": "CPCV"}


def setting_figure(study: Study) -> Any:
    world = study.source
    one_parameter = len(world.draw(_rng(), study.regimes[0], _LENGTHS.history).grid.axes) == 1
    truths = [
        _surface(world, regime)
        if isinstance(world, Bump) and one_parameter
        else _profile(world, regime)
        for regime in study.regimes
    ]
    above = alt.hconcat(*truths, title="True annual Sharpe ratio, in one example of each regime")
    below = alt.hconcat(
        *(_windows(procedure) for procedure in PAPER if procedure.name in _NAMES),
        title="Train and test windows (756 bars; walk-forward trains on 252 and tests on 63)",
    )
    return alt.vconcat(above.resolve_scale(y="shared"), below, spacing=25).resolve_scale(
        color="independent"
    )


def _surface(world: Bump, regime: str) -> Any:
    """A heat map over time and the parameter, with the path of the optimum."""
    n_bars, points = _LENGTHS.history, even_points(41)
    constants = {
        "amplitude": 0.0 if regime == NULL else world.amplitude[1] * 0.75,
        "floor": -0.05,
        "width": float(np.mean(world.width)) * 0.75,
        "first_centre": 0.35,
        "last_centre": 0.75,
        "break_share": 0.5,
        "grid_size": len(points),
    }
    levels, state = world.surface(_rng(), regime, n_bars, constants)
    starts = np.arange(0, len(state), _BARS_A_CELL)
    bar, theta = (axis.ravel() for axis in np.meshgrid(starts, points, indexing="ij"))
    sharpe = levels[state[starts + _BARS_A_CELL // 2]].ravel()
    # Each cell runs on under its later neighbours, so that no seams show between them.
    cells = {"bar": bar, "stop": bar + 2 * _BARS_A_CELL, "sharpe": sharpe}
    cells |= {"low": theta - points[1] / 2, "high": theta + 1.5 * points[1]}
    heat = chart(pd.DataFrame(cells)).mark_rect(clip=True)
    layers = [
        heat.encode(
            _bars(n_bars + HORIZON, "Bar (dashed: end of history)"),
            alt.Y("low:Q", title="Parameter", scale=alt.Scale(domain=[0, 1], nice=False)),
            alt.Color("sharpe:Q", title="Sharpe", scale=alt.Scale(scheme="yellowgreenblue")).legend(
                gradientLength=100, format=".1f"
            ),
            x2="stop:Q",
            y2="high:Q",
        ),
        guides("x", [n_bars]).mark_rule(color=INK, strokeDash=[4, 3], strokeWidth=1.2),
    ]
    if regime != NULL:
        centres, held = centre_path(regime, n_bars, constants)
        path = chart(pd.DataFrame({"bar": np.arange(len(held)), "optimum": centres[held]}))
        layers.append(
            path.mark_line(color=ORANGE, strokeWidth=1.5).encode(x="bar:Q", y="optimum:Q")
        )
    return alt.layer(*layers).properties(width=_WIDTH, height=130, title=_panel_title(regime))


def _profile(world: World, regime: str) -> Any:
    """Where there is no one parameter to plot against: each column's forward truth."""
    forward = world.draw(_rng(), regime, _LENGTHS.history).forward
    columns = chart(pd.DataFrame({"column": np.arange(len(forward)), "forward": forward}))
    return (
        columns.mark_circle(color=BLUE, size=16, opacity=1)
        .encode(alt.X("column:Q", title="Configuration"), alt.Y("forward:Q", title=FORWARD))
        .properties(width=_WIDTH, height=130, title=_panel_title(regime))
    )


def _windows(procedure: Procedure) -> Any:
    scheme = procedure.scheme_with(**procedure.options(_LENGTHS))
    spans = [
        {"fold": number, "bar": start, "stop": stop, "use": use}
        for number, fold in enumerate(scheme.folds(Timeline.of_length(_LENGTHS.history)), start=1)
        for use, bars in (("train", fold.train), ("test", fold.test))
        for start, stop in bars.runs.tolist()
    ]
    return (
        chart(spans)
        .mark_bar()
        .encode(
            _bars(_LENGTHS.history, "Bar"),
            alt.Y(
                "fold:O",
                title="Fold",
                axis=alt.Axis(ticks=False, labelOverlap="parity", minExtent=23),
            ),
            colours("use", ["train", "test"], [BLUE, ORANGE]).legend(title=None, orient="right"),
            x2="stop:Q",
        )
        .properties(width=_WIDTH, height=130, title=_panel_title(_NAMES[procedure.name]))
    )


def _bars(count: int, title: str) -> alt.X:
    axis = alt.Axis(
        values=list(range(0, count + 1, HORIZON)), grid=False, labelOverlap=False, labelFlush=False
    )
    return alt.X("bar:Q", title=title, axis=axis, scale=alt.Scale(domain=[0, count], nice=False))


def _panel_title(text: str) -> alt.Title:
    return alt.Title(text[:1].upper() + text[1:], fontWeight="normal", anchor="middle")


def _rng() -> np.random.Generator:
    return np.random.default_rng(DEFAULT_SEED)
