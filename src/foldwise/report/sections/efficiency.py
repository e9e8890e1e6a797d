"""The walk-forward efficiency ratio, and what values like it have been worth."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from foldwise.engine.diagnostics import WEAK_DENOMINATOR
from foldwise.report.blocks import Block, Callout, Figure, Figures, Section, Table
from foldwise.report.figures import cell, figure, share
from foldwise.report.numbers import decimal, percent
from foldwise.report.subject import Subject
from foldwise.robustness.checklist import Checklist
from foldwise.wording import chance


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

_IMPLAUSIBLE_SHARPE = 3.0
_SUSPECT_EFFICIENCY = 0.8
_TRAPS = (
    "The usual causes are scaling by statistics of the whole history, a universe of survivors, "
    "data joined before it was published, a grid chosen after seeing the results, and fills at "
    "the very close that gave the signal."
)


def efficiency(subject: Subject) -> Section:
    guide = (
        "The ratio is the share of the in-sample profit that survives out of sample. It says less "
        "about the future than the Sharpe ratio does, so it never decides the verdict."
    )
    return Section("efficiency", "The efficiency ratio", guide, _blocks(subject))


def implausible(subject: Subject) -> Iterator[Callout]:
    """A warning if the record is too good to believe, and no leak has been found to explain it."""
    found = subject.record.diagnostics
    sharpe = found.oos_sharpe or 0.0
    # A short record can be this good by chance alone.
    if sharpe > _IMPLAUSIBLE_SHARPE and (found.oos_sharpe_low or 0.0) > 0 and not subject.leaks:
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


def _blocks(subject: Subject) -> Iterator[Block]:
    found = subject.record.diagnostics
    sound = found.denominator_z is not None and found.denominator_z >= WEAK_DENOMINATOR
    check = f"standard errors of in-sample profit: {'enough' if sound else 'too few'} to divide by"
    ratios = [
        figure("Efficiency ratio", found, "wfer", note="profit per bar, test over train"),
        figure("Raw ratio", found, "wfer_raw", note="of total profits, so window lengths move it"),
        figure("Sharpe efficiency", found, "sharpe_efficiency", note="test over train"),
    ]
    if not sound:
        ratios = [Figure("Efficiency ratio", "Withheld", found.undefined["wfer"])]
    yield Figures([*ratios, figure("Denominator check", found, "denominator_z", note=check)])
    yield from [*implausible(subject), *_suspect(subject)][:1]
    if found.wfer is not None and not subject.leaks:
        yield _grades(found.wfer)
    if checklist := subject.result.robustness.checklist:
        yield _checklist(checklist)


def _grades(ratio: float) -> Table:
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
    return Table(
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


def _checklist(checklist: Checklist) -> Table:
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
    return Table("The customary checklist", header, rows, "wrrr", caption=caption, half=True)
