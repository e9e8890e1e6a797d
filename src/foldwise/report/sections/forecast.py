"""The forecast for the pick, and the configurations nearest to it."""

from collections.abc import Iterator

from foldwise.report.blocks import Block, Figure, Figures, Section, Table
from foldwise.report.charts import MOST_PARAMETERS
from foldwise.report.figures import cell
from foldwise.report.numbers import between, decimal, horizon
from foldwise.report.subject import Subject
from foldwise.report.surface import surface
from foldwise.wording import chance

_LEADERS = 5


def forecast(subject: Subject) -> Section | None:
    if subject.leaks:
        return None
    title, guide = "The forecast", "The forecast allows for the luck in what was observed. "
    if any(axis.ordered for axis in subject.result.trials.grid.varying_axes):
        title = "The parameter surface and the forecast"
        guide += (
            "It weighs each configuration against neighbours that share its noise, and follows a "
            "peak that has moved, so its pick need not have the best backtest."
        )
    else:
        guide += "Even if it is right, one stretch of trading can land far from it."
    if len(subject.result.trials.grid.varying_axes) > MOST_PARAMETERS:
        guide += f" The report charts only the first {MOST_PARAMETERS} parameters."
    return Section("forecast", title, guide, _blocks(subject))


def _blocks(subject: Subject) -> Iterator[Block]:
    found = subject.result.forecast
    span = horizon(found.horizon_years)
    whose = "over the whole history" if subject.single else subject.describe(found.holding.lead)
    odds = {name: chance(value) for name, value in found.evidence.items()}
    yield Figures(
        [
            Figure("Observed Sharpe", decimal(found.observed), whose),
            Figure(
                "Forecast", decimal(found.mean), f"90% interval {between(found.low, found.high)}"
            ),
            Figure(
                "Chance of loss", chance(found.p_loss), "that its true Sharpe ratio is negative"
            ),
            Figure(
                f"Next {span}, with luck",
                between(found.realised_low, found.realised_high),
                "90% range of what trading will show",
            ),
            Figure(
                "Chance of no edge",
                odds["no_edge"],
                f"a stable one {odds['stable']}, a moving or fading one {odds['moving']}",
            ),
        ]
    )
    if not subject.single:
        yield from surface(subject)
        yield _leaders(subject)


def _leaders(subject: Subject) -> Table:
    result, record = subject.result, subject.record
    columns = subject.ranked[:_LEADERS].tolist()
    rows = [
        (
            subject.describe(column),
            cell(row.observed),
            cell(row.mean),
            between(row.low, row.high),
            chance(row.p_loss),
        )
        for column, row in zip(
            columns, result.forecast.table.iloc[columns].itertuples(), strict=True
        )
    ]
    classic = record.picks.holdings[-1].lead
    choice = "the same one" if classic == columns[0] else subject.describe(classic)
    return Table(
        "The best forecasts",
        ("Configuration", "Observed", "Forecast", "90% interval", "Chance of loss"),
        rows,
        "wrrrr",
        marked=0,
        caption=f"The classic walk-forward rule ({record.select}) would now pick {choice}.",
    )
