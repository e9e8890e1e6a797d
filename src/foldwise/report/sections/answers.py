"""The first screen: the verdict, and the three questions in plain words."""

from foldwise.data.frames import counted
from foldwise.forecasting.verdict import MOST_LOSS_CHANCE, SIGNIFICANCE
from foldwise.report.blocks import Answer, Cover, Points
from foldwise.report.numbers import between, chance, decimal, horizon
from foldwise.report.sections.efficiency import implausible
from foldwise.report.sections.equity import stitched
from foldwise.report.subject import Subject

_REAL = "Is the edge real?"
_WHICH = "Which configuration?"
_EXPECT = "What Sharpe ratio to expect?"


def cover(subject: Subject) -> Cover:
    result, trials = subject.result, subject.result.trials
    headline, *reasons = result.reasons
    size = counted(trials.n_configurations, "configuration")
    strategy = result.provenance.strategy
    answers = (
        _LEAK_ANSWERS if subject.leaks else (_real(subject), _which(subject), _expect(subject))
    )
    finding = headline.removeprefix(f"{result.verdict.capitalize()}: ")
    return Cover(
        verdict=result.verdict,
        title=strategy or ("One series of returns" if subject.single else size),
        facts=[
            *([size] if strategy else []),
            counted(trials.n_bars, "bar"),
            subject.clock.span(0, trials.n_bars - 1),
        ],
        headline=finding[:1].upper() + finding[1:],
        answers=answers,
        # A leak's reasons are the audit's findings, which come next in full.
        blocks=[
            *implausible(subject),
            stitched(subject),
            Points("Why", [] if subject.leaks else reasons),
        ],
    )


_LEAK_ANSWERS = (
    Answer(
        _REAL,
        "No: it has a leak",
        "The audit caught the strategy using information that it would not have had at the time.",
    ),
    Answer(_WHICH, "None", "Fix the leak and run again. The leak decides the ranking too."),
    Answer(
        _EXPECT, "No forecast", "Any forecast from these returns would be inflated by the leak."
    ),
)


def _real(subject: Subject) -> Answer:
    result, test = subject.result, subject.result.edge_test
    answer = {"pass": "It looks real", "inconclusive": "Not shown yet", "fail": "No"}
    tried = f", allowing for all {test.total_trials:,} tried" if test.total_trials > 1 else ""
    detail = f"Luck alone would look this good {chance(test.pvalue)} of the time{tried}."
    if result.verdict == "inconclusive" and test.pvalue <= SIGNIFICANCE:
        risky = result.forecast.p_loss > MOST_LOSS_CHANCE
        doubt = "the risk of a loss from here is too high" if risky else "the pick has no alpha"
        detail = f"The history beats luck, but {doubt}."
    if result.verdict == "fail" and test.pvalue <= SIGNIFICANCE:
        detail = "The history beats luck, but the forecast is for a loss from here."
    if result.audit is None:
        detail += " Leaks were not checked."
    return Answer(_REAL, answer[result.verdict], detail)


def _which(subject: Subject) -> Answer:
    result = subject.result
    pick = subject.describe(result.forecast.column)
    if result.verdict == "pass" and subject.single:
        return Answer(_WHICH, "This one", "Any others that were tried should be counted too.")
    if result.verdict == "pass":
        rivals = result.trials.n_configurations
        return Answer(_WHICH, pick, f"Deploy this one: it has the best forecast of the {rivals:,}.")
    if result.verdict == "fail":
        best = "This one" if subject.single else f"Even the best, {pick},"
        return Answer(_WHICH, "None", f"{best} is expected to lose money.")
    best = "This one" if subject.single else f"The best so far is {pick}, but it"
    return Answer(_WHICH, "None yet", f"{best} has not earned a pass.")


def _expect(subject: Subject) -> Answer:
    found = subject.result.forecast
    whose = "" if subject.result.verdict == "pass" or subject.single else " for the best one"
    return Answer(
        _EXPECT,
        f"{decimal(found.mean)} ({between(found.low, found.high)})",
        f"Forecast and 90% interval{whose} over the next {horizon(found.horizon_years)}. The "
        f"backtest showed {decimal(found.observed)}. The chance that it truly loses is "
        f"{chance(found.p_loss)}.",
    )
