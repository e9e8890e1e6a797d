"""The backtest paths of combinatorial purged cross-validation."""

from collections.abc import Iterator

import numpy as np

from foldwise.engine.record import CrossValidation
from foldwise.report.blocks import Block, Figure, Figures, Key, Section
from foldwise.report.charts import floats
from foldwise.report.colours import BLUE, MIST
from foldwise.report.curves import Curve, Curves
from foldwise.report.figures import figure
from foldwise.report.numbers import between, decimal
from foldwise.report.subject import Subject
from foldwise.report.thinning import evenly

_MOST_PATHS, _MOST_POINTS = 9, 2_000


def paths(subject: Subject) -> Section | None:
    record = subject.result.cpcv
    if record is None or record.paths is None or subject.single:
        return None
    guide = (
        "Combinatorial purged cross-validation (CPCV) tests each bar several times, with picks "
        "trained on different parts of the history. The spread shows how much the pick matters, "
        "and not how the future may differ: all paths share the same bars."
    )
    return Section("paths", "Backtest paths", guide, _blocks(subject, record))


def _blocks(subject: Subject, record: CrossValidation) -> Iterator[Block]:
    assert record.paths is not None
    sharpes = floats(record.path_sharpes)
    known = sharpes[~np.isnan(sharpes)]
    yield Figures(
        [
            figure("Pooled Sharpe", record.diagnostics, "oos_sharpe", note=repr(record.scheme)),
            Figure(
                "Worst to best path",
                between(min(known, default=None), max(known, default=None)),
                "Sharpe ratios",
            ),
            Figure("Profitable paths", f"{(known > 0).sum():,} of {len(sharpes):,}"),
        ]
    )
    ranked = np.argsort(np.nan_to_num(sharpes), kind="stable")
    shown = ranked[evenly(len(ranked), _MOST_PATHS)].tolist()
    lines = [Curve(Key("Median path", BLUE), record.oos.to_numpy() + subject.cash)]
    for path in shown:
        # A custom scheme's later paths can have gaps, in which nothing is held.
        returns = np.nan_to_num(record.paths[path].to_numpy())
        if not np.array_equal(returns, record.oos.to_numpy()):
            sharpe = None if np.isnan(sharpes[path]) else sharpes[path]
            key = Key(f"Path {path + 1} (Sharpe {decimal(sharpe)})", MIST)
            lines.append(Curve(key, returns + subject.cash))
    bars = np.flatnonzero(record.plan.paths[0] >= 0)
    keys, caption = [lines[0].key, Key("Other paths", MIST)], ""
    if len(lines) == 1:
        keys, caption = [], "The paths coincide."
    elif len(shown) < len(ranked):
        caption = f"{len(shown)} paths are shown, spread from the worst to the best."
    curves = Curves(lines, subject.clock, bars, most_points=_MOST_POINTS)
    yield curves.growth("Equity on each path", height=240, caption=caption, keys=keys)
