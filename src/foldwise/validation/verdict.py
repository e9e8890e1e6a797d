"""Join the statistics and the audit into a verdict that says what it covers."""

from foldwise.callbacks import WalkRecipe
from foldwise.data.trials import Trials
from foldwise.forecasting import Judgement
from foldwise.forecasting.verdict import Verdict
from foldwise.leakage import Audit

_FINDINGS = {
    "pass": "Pass: the edge looks real",
    "inconclusive": "Inconclusive: the evidence does not yet show an edge worth trading",
    "fail": "Fail: the evidence is that even the best configuration loses",
}
# Findings that leave the audit unable to vouch for the strategy.
_BLIND = ("random", "unchecked")


def decide(
    judgement: Judgement, audit: Audit | None, trials: Trials, benchmark: str | None
) -> tuple[Verdict, tuple[str, ...]]:
    """The verdict and its reasons. A leak fails a strategy whatever its statistics say."""
    findings = audit.findings if audit else ()
    if audit and audit.leaks:
        return "fail", (
            "Fail: the strategy uses information that it would not have had, so none of its "
            "figures can be trusted until the leak is fixed.",
            *(str(finding) for finding in findings if finding.severity == "leak"),
        )
    sentence = f"{_FINDINGS[judgement.verdict]}, {_scope(audit, trials, benchmark)}"
    return judgement.verdict, (sentence, *judgement.reasons, *map(str, findings))


def _scope(audit: Audit | None, trials: Trials, benchmark: str | None) -> str:
    against = "cash" if benchmark is None else benchmark
    if isinstance(trials.recipe, WalkRecipe):
        seen = "only signal checked for leaks" if trials.recipe.checked else "leaks unchecked"
        return f"judged against {against} after costs, with {seen}."
    if audit is None:
        source = "the strategy itself (--strategy, or fw.sweep in Python)"
        if benchmark is None:
            return (
                "judged against cash, with leaks and market exposure unchecked. To check them, "
                f"give a benchmark (--benchmark) and {source}."
            )
        return f"judged against {against}, with leaks unchecked. To check them, give {source}."
    if any(finding.kind in _BLIND for finding in audit.findings):
        return f"judged against {against}, but the audit could not rule out a leak."
    if trials.book is None:
        return (
            f"judged against {against}, with no leak found. The strategy's own fills and costs "
            "are unchecked."
        )
    return f"judged against {against} after costs, with no leak found."
