"""Join the statistics and the audit into a verdict that says what it covers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats
from foldwise.callbacks import WalkRecipe
from foldwise.data.calendar import show_date
from foldwise.data.trials import Trials
from foldwise.engine.moments import Moments
from foldwise.forecasting import Judgement
from foldwise.forecasting.verdict import Verdict
from foldwise.leakage import Audit

_FINDINGS = {
    "pass": "Pass: the edge looks real",
    "inconclusive": "Inconclusive: the evidence does not yet show an edge worth trading",
    "fail": "Fail: the evidence is that even the best configuration loses",
}
# Findings that leave the audit unable to vouch for the strategy.
_DOUBTS = ("random", "unchecked", "hindsight")


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reasons: tuple[str, ...]
    overruled: bool = False
    """Whether something other than the statistics decided, so that more history would not help."""


def decide(
    judgement: Judgement, audit: Audit | None, trials: Trials, benchmark: str | None
) -> Decision:
    """A leak fails a strategy whatever its statistics say. A doubt, or ruin, withholds a pass."""
    findings = audit.findings if audit else ()
    if audit and audit.leaks:
        sentence = (
            "Fail: the strategy uses information that it would not have had, so none of its "
            "figures can be trusted until the leak is fixed."
        )
        leaks = (str(finding) for finding in findings if finding.severity == "leak")
        return Decision("fail", (sentence, *leaks), overruled=True)
    pick, scope = trials.column(judgement.forecast.column), _scope(audit, trials, benchmark)
    warnings = (*map(str, findings), *_ruin(pick, trials), *_idleness(pick, trials))
    doubted = _doubted(audit, trials)
    if judgement.verdict == "pass" and (doubted or pick.min() <= -1):
        obstacle = "the figures alone would pass" if doubted else "the pick was wiped out"
        reasons = (f"Inconclusive: {obstacle}, {scope}", *warnings, *judgement.reasons)
        return Decision("inconclusive", reasons, overruled=True)
    sentence = f"{_FINDINGS[judgement.verdict]}, {scope}"
    return Decision(judgement.verdict, (sentence, *judgement.reasons, *warnings))


def _doubted(audit: Audit | None, trials: Trials) -> bool:
    findings = trials.recipe.findings if isinstance(trials.recipe, WalkRecipe) else None
    return any(finding.kind in _DOUBTS for finding in (audit.findings if audit else findings or ()))


def _ruin(pick: Floats, trials: Trials) -> Iterator[str]:
    """A Sharpe ratio averages over a total loss, which no account outlives."""
    if pick.min() <= -1:
        date = show_date(trials.index[np.argmax(pick <= -1)])
        yield f"The pick lost all its capital on {date}. Trade it smaller, and validate that."


def _idleness(pick: Floats, trials: Trials) -> Iterator[str]:
    """In a table, a column whose data stopped looks like one that is out of the market."""
    quarter = max(int(trials.periods_per_year / 4), 3)
    if trials.book is None and Moments.of(pick[-quarter:]).flat:
        last = show_date(trials.index[np.flatnonzero(pick != pick[-1])[-1]])
        yield f"The pick's returns have not moved since {last}. Check that its data did not stop."


def _scope(audit: Audit | None, trials: Trials, benchmark: str | None) -> str:
    against = "cash" if benchmark is None else benchmark
    if _doubted(audit, trials):
        return f"judged against {against}, but the audit could not rule out a leak."
    if isinstance(trials.recipe, WalkRecipe):
        checked = trials.recipe.findings is not None
        seen = "only signal checked for leaks" if checked else "leaks unchecked"
        return f"judged against {against} after costs, with {seen}."
    if audit is None:
        source = "the strategy itself (--strategy, or fw.sweep in Python)"
        if benchmark is None:
            return (
                "judged against cash, with leaks and market exposure unchecked. To check them, "
                f"give a benchmark (--benchmark) and {source}."
            )
        return f"judged against {against}, with leaks unchecked. To check them, give {source}."
    if any(finding.kind == "unresponsive" for finding in audit.findings):
        return f"judged against {against}. It ignores the prices, so leaks are unchecked."
    if trials.book is None:
        return (
            f"judged against {against}, with no leak found. The strategy's own fills and costs "
            "are unchecked."
        )
    return f"judged against {against} after costs, with no leak found."
