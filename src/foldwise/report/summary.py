"""A validation on one screen of plain text."""

import textwrap
from collections.abc import Iterator

from foldwise.data.calendar import show_date
from foldwise.validation.assessment import GIVEN_BENCHMARK
from foldwise.validation.result import Validation
from foldwise.wording import (
    WIDTH,
    between,
    bullets,
    chance,
    counted,
    decimal,
    horizon,
    labelled,
    percent,
)


def summary_text(result: Validation, width: int = WIDTH) -> str:
    """The verdict and its reasons, the pick and its forecast, and the walk-forward record."""
    headline, *reasons = result.reasons
    blocks = [
        "\n".join([textwrap.fill(headline, width), *bullets(reasons, width)]),
        labelled(_answer(result), width),
        labelled(_record(result), width),
        labelled(_checks(result), width),
        "\n".join(bullets(result.notes, width)),
    ]
    return "\n\n".join(filter(None, blocks))


def _answer(result: Validation) -> Iterator[tuple[str, str]]:
    forecast = result.forecast
    pick = result.trials.grid.describe(forecast.holding.lead)
    yield ("Deploy", pick) if result.verdict == "pass" else ("Best so far", pick)
    if result.audit and result.audit.leaks:
        yield "Forecast", "not shown, since the leak would inflate it"
        return
    span = horizon(forecast.horizon_years)
    yield (
        "Forecast",
        f"Sharpe {decimal(forecast.mean)} over the next {span} "
        f"(90% interval {between(forecast.low, forecast.high)}), "
        f"chance of loss {chance(forecast.p_loss)}",
    )
    yield (
        "",
        f"the next {span}'s returns may show "
        f"{between(forecast.realised_low, forecast.realised_high)}",
    )
    odds = {name.replace("_", " "): percent(value, 0) for name, value in forecast.evidence.items()}
    yield "Evidence", ", ".join(f"{name} {value}" for name, value in odds.items())


def _record(result: Validation) -> Iterator[tuple[str, str]]:
    record, grown = result.cross_validation, result.performance
    diagnostics, dates = record.diagnostics, record.oos.index
    yield (
        "Out of sample",
        f"{record.scheme!r}, {counted(len(record.folds), 'fold')}, "
        f"{show_date(dates[0])} to {show_date(dates[-1])}",
    )
    yield (
        "  Sharpe",
        f"{decimal(diagnostics.oos_sharpe)} (95% interval "
        f"{between(diagnostics.oos_sharpe_low, diagnostics.oos_sharpe_high)}), against "
        f"{decimal(diagnostics.is_sharpe)} in sample",
    )
    yield (
        "  t-statistic",
        f"{decimal(diagnostics.oos_tstat)}, "
        f"or {decimal(diagnostics.oos_tstat_hac)} given autocorrelation",
    )
    yield "  Growth", f"{percent(grown.cagr)} a year, worst drawdown {percent(grown.max_drawdown)}"
    withheld = diagnostics.undefined.get("wfer")
    efficiency = f"withheld, since {withheld}" if withheld else decimal(diagnostics.wfer)
    yield (
        "  Folds",
        f"{percent(diagnostics.win_rate, 0)} profitable, rank correlation "
        f"{decimal(diagnostics.rank_correlation)}, efficiency {efficiency}",
    )
    if trading := record.trading:
        even = trading.break_even_cost_bps
        yield (
            "  Trading",
            f"{'no cost breaks even' if even is None else f'breaks even at {even:,.1f} bps'}; "
            f"Sharpe {decimal(trading.delayed_sharpe)} a bar later, "
            f"{decimal(trading.buy_and_hold_sharpe)} for buy-and-hold",
        )
    yield (
        "  Its pick",
        f"{result.trials.grid.describe(record.picks.holdings[-1].lead)}, by {record.select}",
    )


def _checks(result: Validation) -> Iterator[tuple[str, str]]:
    luck, deflated, trials = result.luck, result.luck.deflated_sharpe, result.trials
    rival = GIVEN_BENCHMARK if result.provenance.benchmark == GIVEN_BENCHMARK else "cash"
    tests = [
        f"PBO {decimal(luck.pbo.value)}" if luck.pbo else "",
        f"Deflated Sharpe Ratio {chance(deflated.value)}" if deflated else "",
        f"SPA p-value {decimal(luck.spa.pvalue, 3)} against {rival}" if luck.spa else "",
    ]
    if any(tests):
        yield "Luck", ", ".join(filter(None, tests))
    yield (
        "Data",
        f"{counted(trials.n_configurations, 'configuration')}, {trials.n_bars:,} bars from "
        f"{show_date(trials.index[0])} to {show_date(trials.index[-1])}, "
        f"{trials.periods_per_year:,g} bars a year",
    )
