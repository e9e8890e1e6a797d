"""The out-of-sample record's equity and drawdown, beside the benchmark and hindsight."""

from collections.abc import Iterator

import numpy as np

from foldwise.arrays import Ints
from foldwise.engine.performance import measure
from foldwise.report.blocks import Block, Chart, Key, Section, Table
from foldwise.report.colours import BLUE, GREY, ORANGE, RED
from foldwise.report.curves import MOST_POINTS, Curve, Curves
from foldwise.report.figures import growth
from foldwise.report.numbers import decimal, percent
from foldwise.report.subject import Subject
from foldwise.wording import counted

_MOST_EDGES = 60
_RECORD = "Out of sample"


def stitched(subject: Subject) -> Chart:
    """The first screen's curve."""
    title, colour, caption = "Out-of-sample equity", BLUE, _origin(subject)
    if subject.leaks:
        title, colour = f"{title}, inflated by the leak", RED
        caption = "No trader could have earned this."
    curve = Curve(Key(_RECORD, colour), subject.account)
    curves = Curves([curve], subject.clock, subject.tested, most_points=MOST_POINTS // 2)
    return curves.growth(title, height=210, caption=caption)


def _origin(subject: Subject) -> str:
    record, found = subject.record, subject.result.performance
    what = f"The record of {counted(len(record.folds), 'test window')}"
    if record.paths is not None:
        what = f"The median of {record.paths.shape[1]:,} backtest paths"
    how = "" if subject.single else ", each bar traded with a pick made without it"
    return (
        f"{what}{how}. Sharpe ratio {decimal(found.sharpe)}, growth {growth(found.cagr)} a year, "
        f"worst drawdown {percent(found.max_drawdown)}. {record.scheme.caveat or ''}"
    )


def equity(subject: Subject) -> Section:
    guide = "The blue line joins the test windows end to end"
    if subject.single:
        guide += ", and the drawdown shows how far it stood below its peak."
    else:
        guide += (
            ". The orange one is the best backtest, chosen after seeing everything: any lead that "
            "it has is optimism that a trader could not have had."
        )
    return Section("equity", "Equity and drawdown", guide, _blocks(subject))


def _blocks(subject: Subject) -> Iterator[Block]:
    lines, edges = list(_curves(subject)), _edges(subject)
    captions = []
    if not subject.single and np.allclose(lines[0].returns[1:], lines[1].returns[1:]):
        captions.append("The record and the best in hindsight coincide.")
    if len(edges) > _MOST_EDGES:
        captions.append("The fold edges are too many to draw.")
        edges = edges[:0]
    if len(subject.tested) > MOST_POINTS:
        captions.append(f"Thinned from {len(subject.tested):,} bars, keeping peaks and troughs.")
    curves = Curves(lines, subject.clock, subject.tested, edges.tolist())
    yield curves.growth("Equity", height=290, caption=" ".join(captions), link="record")
    yield curves.drawdown("Drawdown", height=130, link="record")
    if len(lines) > 1:
        yield _comparison(subject, lines)


def _curves(subject: Subject) -> Iterator[Curve]:
    result, bars = subject.result, subject.tested
    yield Curve(Key(_RECORD, BLUE), subject.account)
    if not subject.single:
        key = Key(f"Best in hindsight ({subject.describe(subject.best)})", ORANGE)
        yield Curve(key, np.nan_to_num(result.trials.column(subject.best)[bars]) + subject.cash)
    if result.benchmark is not None:
        yield Curve(Key(subject.benchmark_name, GREY), result.benchmark[bars] + subject.cash)


def _edges(subject: Subject) -> Ints:
    """The bars, after the first, at which a test window starts."""
    starts = np.concatenate([fold.test.runs[:, 0] for fold in subject.record.plan.folds])
    return np.unique(starts)[1:]


def _comparison(subject: Subject, curves: list[Curve]) -> Table:
    result, bars_a_year = subject.result, subject.record.periods_per_year
    rate = result.provenance.risk_free
    others = (measure(curve.returns, bars_a_year, risk_free=rate) for curve in curves[1:])
    rows = [
        (
            curve.key.label,
            decimal(found.sharpe),
            growth(found.cagr),
            percent(found.volatility),
            percent(found.max_drawdown),
        )
        for curve, found in zip(curves, (result.performance, *others), strict=True)
    ]
    header = ("", "Sharpe", "Growth a year", "Volatility", "Worst drawdown")
    return Table("On the same bars", header, rows, "wrrrr", marked=0)
