"""The customary second opinions: other windows, the efficiency ratio and the checklist."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldwise.engine.diagnostics import WEAK_DENOMINATOR
from foldwise.report import charts
from foldwise.report.blocks import (
    Block,
    Callout,
    Chart,
    Figure,
    KeyFigures,
    LegendEntry,
    Points,
    ReportSection,
    TextTable,
    cell,
    figure,
    left_out,
)
from foldwise.report.charts import INK, floats
from foldwise.report.subject import Subject
from foldwise.robustness import Robustness
from foldwise.robustness.checklist import Checklist
from foldwise.robustness.comparisons import Difference
from foldwise.robustness.matrix import WindowMatrix
from foldwise.wording import between, chance, decimal, percent, share

_CHECKS = {
    "window_matrix": "Window matrix",
    "anchored_vs_rolling": "Anchored against rolling",
    "reoptimisation": "Re-optimising",
    "edge_shifts": "Moving the fold edges",
    "staleness": "Older picks",
}

_IMPLAUSIBLE_SHARPE = 3.0
_SUSPECT_EFFICIENCY = 0.8
_TRAPS = (
    "The usual causes are scaling by statistics of the whole history, a universe of survivors, "
    "data joined before it was published, a grid chosen after seeing the results, and fills at "
    "the very close that gave the signal."
)


def windows_section(subject: Subject) -> ReportSection | None:
    checks = subject.result.robustness
    if subject.single or not any(getattr(checks, name) for name in _CHECKS):
        return None
    guide = (
        "A real edge survives other train and test lengths and other fold edges. Judge the matrix "
        "as a whole, since choosing its best cell is one more search."
    )
    return ReportSection("windows", "Other windows", guide, _windows_blocks(subject, checks))


def _windows_blocks(subject: Subject, checks: Robustness) -> Iterator[Block]:
    if checks.window_matrix and checks.window_matrix.sharpes is not None:
        yield _matrix(checks.window_matrix)
    if shifts := checks.edge_shifts:
        labels = [f"{shift:,}" for shift in shifts.sharpes.index]
        yield Chart(
            _CHECKS["edge_shifts"],
            charts.bars(labels, floats(shifts.sharpes), "Bars later", height=180),
            caption=f"The same design gives {between(shifts.low, shifts.high)} by timing alone.",
            half=True,
        )
    if rows := [_difference_row(name, difference) for name, difference in _differences(checks)]:
        header = ("Comparison", "First", "Second", "Difference", "95% interval")
        caption = "Sharpe ratios on the same bars. An interval that spans zero shows no difference."
        yield TextTable("One design against another", header, rows, "wrrrr", caption=caption)
    compared = (checks.anchored_vs_rolling, checks.reoptimisation, checks.staleness)
    yield Points("What the comparisons say", [part.reading for part in compared if part])
    yield Points("Notes", [*left_out(checks.undefined, _CHECKS), *subject.unseen(checks.notes)])


def _matrix(matrix: WindowMatrix) -> Chart:
    table = matrix.sharpes
    assert table is not None
    sharpes = floats(table)
    shading = charts.ColourScale.of(sharpes)
    row, column = np.unravel_index(np.nan_to_num(sharpes, nan=-np.inf).argmax(), sharpes.shape)
    spec = charts.heat_map(
        sharpes,
        charts.HeatMapAxis("Train bars", [f"{bars:,}" for bars in table.index]),
        charts.HeatMapAxis("Test bars", [f"{bars:,}" for bars in table.columns]),
        shading,
        (int(row), int(column)),
    )
    median, positive = decimal(matrix.median_sharpe), share(matrix.share_positive)
    caption = f"The median is {median}, and {positive} are positive."
    if matrix.luck_rate is not None:
        caption += (
            f" With no edge, the best cell is this good {chance(matrix.luck_rate)} of the time."
        )
    keys = [LegendEntry("Best cell", INK, "frame")]
    title = "Window matrix: out-of-sample Sharpe ratio"
    return Chart(title, spec, ramp=shading.ramp, keys=keys, caption=caption, half=True)


def _differences(checks: Robustness) -> Iterator[tuple[str, Difference]]:
    if checks.anchored_vs_rolling:
        yield _CHECKS["anchored_vs_rolling"], checks.anchored_vs_rolling.difference
    if again := checks.reoptimisation:
        if again.against_first_pick:
            yield "Re-optimising against keeping the first pick", again.against_first_pick
        if again.against_whole_grid:
            yield "Re-optimising against holding the whole grid", again.against_whole_grid
    if stale := checks.staleness:
        yield f"Fresh picks against picks {stale.sharpes.index[-1]:,} bars older", stale.difference


def _difference_row(name: str, difference: Difference) -> tuple[str, ...]:
    return (
        name,
        *map(decimal, (difference.first, difference.second, difference.value)),
        between(difference.low, difference.high),
    )


class Grade(NamedTuple):
    """What became of the study's runs in one bin of the per-period ratio."""

    name: str
    runs: int
    forward: float
    """The mean true Sharpe ratio of what was deployed."""
    losers: float


# The bins that `foldwise study` prints. A test holds these to the study's own figures.
THRESHOLDS = (0.0, 0.3, 0.5, 0.8)
GRADES = (
    Grade("Below 0", 1947, 0.246, 0.565),
    Grade("0 to 0.3", 2324, 0.588, 0.284),
    Grade("0.3 to 0.5", 1728, 0.830, 0.160),
    Grade("0.5 to 0.8", 1543, 0.994, 0.114),
    Grade("0.8 and up", 454, 0.980, 0.119),
)


def efficiency_section(subject: Subject) -> ReportSection:
    guide = (
        "The ratio is the share of the in-sample profit that survives out of sample. It says less "
        "about the future than the Sharpe ratio does, so it never decides the verdict."
    )
    return ReportSection("efficiency", "The efficiency ratio", guide, _efficiency_blocks(subject))


def implausible(subject: Subject) -> Iterator[Callout]:
    """A warning if the record is too good to believe, and no leak has been found to explain it."""
    diagnostics = subject.record.diagnostics
    sharpe = diagnostics.oos_sharpe or 0.0
    # A short record can be this good by chance alone.
    if (
        sharpe > _IMPLAUSIBLE_SHARPE
        and (diagnostics.oos_sharpe_low or 0.0) > 0
        and not subject.leaks
    ):
        unseen = ""
        if subject.result.audit:
            unseen = " The audit found none in the code, but cannot see how the data were made."
        text = (
            f"An out-of-sample Sharpe ratio of {decimal(sharpe)} is rarely real.{unseen} {_TRAPS}"
        )
        yield Callout("Look for a leak.", text, "warning")


def _suspect(subject: Subject) -> Iterator[Callout]:
    kept = subject.record.diagnostics.sharpe_efficiency
    if kept is not None and kept > _SUSPECT_EFFICIENCY and subject.result.audit is None:
        text = (
            f"The out-of-sample Sharpe ratio is {decimal(kept)} of the in-sample one, and no audit "
            f"was run. Above {_SUSPECT_EFFICIENCY} can be honest, but a leak looks the same. "
            f"{_TRAPS}"
        )
        yield Callout("Look for a leak.", text, "warning")


def _efficiency_blocks(subject: Subject) -> Iterator[Block]:
    diagnostics = subject.record.diagnostics
    sound = diagnostics.denominator_z is not None and diagnostics.denominator_z >= WEAK_DENOMINATOR
    check = f"standard errors of in-sample profit: {'enough' if sound else 'too few'} to divide by"
    ratios = [
        figure("Efficiency ratio", diagnostics, "wfer", note="profit per bar, test over train"),
        figure(
            "Raw ratio", diagnostics, "wfer_raw", note="of total profits, so window lengths move it"
        ),
        figure("Sharpe efficiency", diagnostics, "sharpe_efficiency", note="test over train"),
    ]
    if not sound:
        ratios = [Figure("Efficiency ratio", "Withheld", diagnostics.undefined["wfer"])]
    yield KeyFigures(
        [*ratios, figure("Denominator check", diagnostics, "denominator_z", note=check)]
    )
    yield from [*implausible(subject), *_suspect(subject)][:1]
    if diagnostics.wfer is not None and not subject.leaks:
        yield _grades(diagnostics.wfer)
    if checklist := subject.result.robustness.checklist:
        yield _checklist(checklist)


def _grades(ratio: float) -> TextTable:
    own = bisect_right(THRESHOLDS, ratio)
    rows = [
        (
            grade.name + " (this one)" * (place == own),
            f"{grade.runs:,}",
            decimal(grade.forward),
            percent(grade.losers),
        )
        for place, grade in enumerate(GRADES)
    ]
    return TextTable(
        "What the study measured for such ratios",
        ("Ratio", "Runs", "True Sharpe next", "True losers"),
        rows,
        "lrrr",
        marked=own,
        caption="From 8,000 simulated rolling walk-forwards whose truth is known, a quarter of "
        "them with no edge. Above 0.5, a higher ratio was no better. "
        "This is no forecast for your strategy.",
        half=True,
    )


def _checklist(checklist: Checklist) -> TextTable:
    rows = [
        (
            rule.requirement.capitalize(),
            cell(rule.value, share),
            "Met" if rule.passed else "Not met",
            cell(rule.luck_rate, percent),
        )
        for rule in checklist.rules.itertuples()
    ]
    caption = "TradeStation's five rules, for those who must report them."
    if checklist.luck_rate is not None:
        caption += f" With no edge, all five are met {chance(checklist.luck_rate)} of the time."
    header = ("Rule", "Value", "Result", "Met by luck")
    return TextTable("The customary checklist", header, rows, "wrrr", caption=caption, half=True)
