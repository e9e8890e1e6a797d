"""Whether the result depends on how the windows were laid out."""

from collections.abc import Iterator

import numpy as np

from foldwise.report import plots
from foldwise.report.blocks import Block, Chart, Key, Points, Section, Table
from foldwise.report.charts import floats
from foldwise.report.colours import INK
from foldwise.report.figures import left_out, share
from foldwise.report.numbers import between, decimal
from foldwise.report.subject import Subject
from foldwise.robustness import Robustness
from foldwise.robustness.comparisons import Difference
from foldwise.robustness.matrix import WindowMatrix
from foldwise.wording import chance

_NAMES = {
    "window_matrix": "Window matrix",
    "anchored_vs_rolling": "Anchored against rolling",
    "reoptimisation": "Re-optimising",
    "edge_shifts": "Moving the fold edges",
    "staleness": "Older picks",
}


def windows(subject: Subject) -> Section | None:
    checks = subject.result.robustness
    if subject.single or not any(getattr(checks, name) for name in _NAMES):
        return None
    guide = (
        "A real edge survives other train and test lengths and other fold edges. Judge the matrix "
        "as a whole, since choosing its best cell is one more search."
    )
    return Section("windows", "Other windows", guide, _blocks(subject, checks))


def _blocks(subject: Subject, checks: Robustness) -> Iterator[Block]:
    if checks.window_matrix and checks.window_matrix.sharpes is not None:
        yield _matrix(checks.window_matrix)
    if shifts := checks.edge_shifts:
        labels = [f"{shift:,}" for shift in shifts.sharpes.index]
        yield Chart(
            _NAMES["edge_shifts"],
            plots.bars(labels, floats(shifts.sharpes), "Bars later", height=180),
            caption=f"The same design gives {between(shifts.low, shifts.high)} by timing alone.",
            half=True,
        )
    if rows := [_row(name, difference) for name, difference in _differences(checks)]:
        header = ("Comparison", "First", "Second", "Difference", "95% interval")
        caption = "Sharpe ratios on the same bars. An interval that spans zero shows no difference."
        yield Table("One design against another", header, rows, "wrrrr", caption=caption)
    compared = (checks.anchored_vs_rolling, checks.reoptimisation, checks.staleness)
    yield Points("What the comparisons say", [part.reading for part in compared if part])
    yield Points("Notes", [*left_out(checks.undefined, _NAMES), *subject.unseen(checks.notes)])


def _matrix(matrix: WindowMatrix) -> Chart:
    table = matrix.sharpes
    assert table is not None
    sharpes = floats(table)
    shading = plots.Shading.of(sharpes)
    row, column = np.unravel_index(np.nan_to_num(sharpes, nan=-np.inf).argmax(), sharpes.shape)
    spec = plots.heat_map(
        sharpes,
        plots.Side("Train bars", [f"{bars:,}" for bars in table.index]),
        plots.Side("Test bars", [f"{bars:,}" for bars in table.columns]),
        shading,
        (int(row), int(column)),
    )
    median, positive = decimal(matrix.median_sharpe), share(matrix.share_positive)
    caption = f"The median is {median}, and {positive} are positive."
    if matrix.luck_rate is not None:
        caption += (
            f" With no edge, the best cell is this good {chance(matrix.luck_rate)} of the time."
        )
    keys = [Key("Best cell", INK, "frame")]
    title = "Window matrix: out-of-sample Sharpe ratio"
    return Chart(title, spec, ramp=shading.ramp, keys=keys, caption=caption, half=True)


def _differences(checks: Robustness) -> Iterator[tuple[str, Difference]]:
    if checks.anchored_vs_rolling:
        yield _NAMES["anchored_vs_rolling"], checks.anchored_vs_rolling.difference
    if again := checks.reoptimisation:
        if again.against_first_pick:
            yield "Re-optimising against keeping the first pick", again.against_first_pick
        if again.against_whole_grid:
            yield "Re-optimising against holding the whole grid", again.against_whole_grid
    if stale := checks.staleness:
        yield f"Fresh picks against picks {stale.sharpes.index[-1]:,} bars older", stale.difference


def _row(name: str, found: Difference) -> tuple[str, ...]:
    return (
        name,
        *map(decimal, (found.first, found.second, found.value)),
        between(found.low, found.high),
    )
