"""Costs and delay, and the audit for leaks."""

from collections.abc import Iterator

from foldwise.leakage import Audit
from foldwise.report.blocks import Block, Callout, Figures, Points, Section
from foldwise.report.figures import figure, setting, share
from foldwise.report.numbers import decimal
from foldwise.report.subject import Subject
from foldwise.wording import counted


def costs(subject: Subject) -> Section | None:
    found, result = subject.record.trading, subject.result
    if found is None:
        return None
    guide = (
        "The break-even cost should be well above what you really pay, and the Sharpe ratio "
        "should survive a bar's delay. One that collapses rests on fast fills, or on a leak."
    )
    charged = f"against {setting(result.provenance.execution.get('cost_bps'))} charged"
    figures = [
        figure("Break-even cost", found, "break_even_cost_bps", _basis_points, charged),
        figure(
            "Sharpe a bar later",
            found,
            "delayed_sharpe",
            note=f"against {decimal(result.performance.sharpe)} as traded",
        ),
        figure("Turnover", found, "turnover", _tenths, "times the capital a year"),
        figure("Trades", found, "trades_per_fold", _tenths, "in the average fold"),
        figure("Time in the market", found, "time_in_market", share, "of the bars"),
        figure("Buy-and-hold Sharpe", found, "buy_and_hold_sharpe", note="on the same bars"),
    ]
    return Section("costs", "Costs and delay", guide, [Figures(figures)])


def leaks(subject: Subject) -> Section | None:
    if subject.result.audit is None:
        return None
    guide = (
        "The audit runs the strategy again with the future changed or removed. A past decision "
        "that changes is a leak. A warning needs your judgement."
    )
    return Section("audit", "The audit for leaks", guide, _findings(subject.result.audit))


def _findings(audit: Audit) -> Iterator[Block]:
    for finding in audit.findings:
        leak, count = finding.severity == "leak", len(finding.affected)
        title = ("Leak" if leak else "Warning") + (f" in {count:,} configurations" * (count > 1))
        yield Callout(f"{title}.", str(finding), "fail" if leak else "warning")
    if not audit.findings:
        yield Callout(
            "No leak was found.",
            f"No past decision changed in {counted(audit.runs, 'run')} of the strategy.",
        )
    yield Points("Notes", audit.notes)


def _tenths(value: float | None) -> str:
    return decimal(value, 1)


def _basis_points(value: float | None) -> str:
    return "None" if value is None else f"{_tenths(value)} bps"
