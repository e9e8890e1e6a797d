"""The study's four figures, drawn for print in colours that survive colour blindness."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import vl_convert

from foldwise.arrays import DEFAULT_SEED
from foldwise.engine.timeline import Timeline
from foldwise.results import to_plain
from foldwise.study.histories import NULL, World
from foldwise.study.procedures import PAPER, Lengths, Procedure
from foldwise.study.result import Study
from foldwise.study.tables import GRADES, THRESHOLDS, UNPROFITABLE
from foldwise.study.worlds import HORIZON, Bump, centre_path, even_points

BLUE, ORANGE, GREEN, RED, GREY, INK = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#8c8c8c", "#222222",
)  # fmt: skip
_PALETTE = (BLUE, ORANGE, GREEN, GREY, "#cc79a7", "#56b4e9", RED)
PANEL = {"width": 300, "height": 200}
FORWARD = "True forward Sharpe ratio"

_DOTS_PER_INCH = 216
_LENGTHS = Lengths(history=756, train=252, test=63, holdout=0)
_BARS_A_CELL = 18
_WIDTH = 160
_PROCEDURES = {
    "anchored": "Anchored",
    "rolling": "Rolling",
    "kfold": "Shuffled k-fold",
    "cpcv": "CPCV",
}
_RATIOS_SHOWN = (-1.5, 2.0)
_MOST_POINTS = 8_000
_READINGS = {"wfer": "per period", "wfer_raw": "raw"}
_SCHEMES = ["anchored", "rolling"]
_ERROR_BARS = "Mean, with one standard error each way"
_HISTOGRAM_BINS = 40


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


def setting_figure(study: Study) -> Any:
    """Figure 1: the truth in each regime, and the windows that the procedures lay over it."""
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
        *(_windows(procedure) for procedure in PAPER if procedure.name in _PROCEDURES),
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
        .properties(width=_WIDTH, height=130, title=_panel_title(_PROCEDURES[procedure.name]))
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


def ratio_figure(study: Study) -> Any:
    """Figure 2: the efficiency ratio against the truth, and what its folk grades are worth."""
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
    shown = runs[runs["wfer"].between(*_RATIOS_SHOWN).fillna(False) & (runs["denominator_z"] > 0)]
    points = (
        chart(shown[["wfer", "forward_sharpe", "regime"]])
        .mark_circle(size=7 if len(shown) > 2_000 else 18, opacity=1, fillOpacity=0.5)
        .encode(
            alt.X("wfer:Q", title="Per-period efficiency ratio (dashed: folk thresholds)").scale(
                domain=_RATIOS_SHOWN, nice=False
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


def paired_figure(study: Study) -> Any:
    """Figure 3: anchored against rolling."""
    return side_by_side(_means(study), _differences(study))


def sweep_figure(sweep: pd.DataFrame, regimes: Sequence[str]) -> Any:
    """Figure 4: the length of the train window."""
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
