"""``foldwise demo``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from foldwise.cli import terminal


def demo(
    *,
    report: Annotated[Path | None, Parameter(negative="--no-report")] = Path("foldwise-demo.html"),
    json: bool = False,
    seed: int = 1,
) -> None:
    """Validate a strategy on a simulated market, then reveal the truth.

    Parameters
    ----------
    report
        Where to write the report.
    json
        Print the whole result as JSON, with the truth under "truth".
    seed
        Draws another history of the same market.
    """
    from foldwise import sample
    from foldwise.backtest import sweep
    from foldwise.cli.validate import save_report, show_summary
    from foldwise.strategies import ma_cross
    from foldwise.validation.validate import validate
    from foldwise.wording import between, decimal, labelled

    terminal.check_report(report)
    with terminal.working():
        prices = sample.prices(seed)
        trials = sweep(prices, ma_cross, sample.GRID, cost_bps=sample.COST_BPS)
        result = validate(trials).run_as(terminal.command(), "a simulated market")
        truth, found = sample.true_sharpe(), result.forecast
    revealed = {"sharpe": float(truth[found.holding.lead]), "best_sharpe": float(truth.max())}
    if json:
        terminal.show_json({**result.to_dict(), "truth": revealed})
    else:
        terminal.show("A moving-average cross on a simulated market, whose truth is known.\n")
        show_summary(result)
        reveal = (
            f"In this simulated market the pick's true long-run Sharpe ratio is "
            f"{decimal(revealed['sharpe'])}. The forecast was {decimal(found.mean)} "
            f"({between(found.low, found.high)}), and the backtest showed "
            f"{decimal(found.observed)}. The grid's best is {decimal(revealed['best_sharpe'])}."
        )
        terminal.show("", labelled([("The truth", reveal)], terminal.width()))
    save_report(result, report)
