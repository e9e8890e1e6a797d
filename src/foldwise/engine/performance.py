"""Risk-adjusted returns of one series, its compounded growth and the falls from its peaks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foldwise.arrays import Floats
from foldwise.compiled import kernel
from foldwise.data.tables import as_series, refuse_large_moves
from foldwise.engine.diagnostics import ratio
from foldwise.engine.exposure import Hedge, aligned_benchmark
from foldwise.engine.moments import Moments
from foldwise.engine.timeline import Bars
from foldwise.errors import check_number, refusal
from foldwise.results import Result, Statistics

_FLAT = "the returns never vary"
# Drawdowns this small are rounding in a sum of logs.
_AT_PEAK = -1e-12


class Performance(Result):
    """Annualised where a rate or a ratio. Returns and drawdowns are fractions."""

    sharpe: float | None
    """Mean excess return over its deviation (ddof=1)."""
    sortino: float | None
    """Mean excess return over the root mean square of the excess losses, on all bars."""
    calmar: float | None
    """``cagr`` over the size of ``max_drawdown``."""
    tail_ratio: float | None
    """The size of the 95th percentile of the returns over that of the 5th."""
    cagr: float | None
    total_return: float | None
    volatility: float | None
    max_drawdown: float | None
    """The deepest fall from a peak, zero or negative. The starting capital is a peak."""
    longest_drawdown: int | None
    """The most bars in a row spent below a peak."""
    skew: float | None
    kurtosis: float | None
    """Excess kurtosis, zero for normal returns. Like ``skew``, with no small-sample correction."""
    alpha: float | None
    """The mean excess return that ``beta`` does not explain, compounded over a year."""
    beta: float | None
    bars: int
    periods_per_year: float
    notes: tuple[str, ...]
    undefined: Mapping[str, str]


def performance(
    returns: Any,
    *,
    benchmark: Any = None,
    risk_free: float = 0.0,
    periods_per_year: float | None = None,
) -> Performance:
    """Sharpe, Sortino, Calmar and the rest, for one series of simple returns.

    Parameters
    ----------
    returns
        One simple return for each bar.
    benchmark
        A market's returns, for alpha and beta.
    risk_free
        An annual rate, as a fraction. It compounds.
    periods_per_year
        Bars in a year, where there are no dates or they mislead.

    Returns
    -------
    Performance
        Annualised ratios and rates, with returns and drawdowns as fractions.

    Examples
    --------
    >>> round(performance([0.02, -0.01, 0.03, 0.0], periods_per_year=12).sharpe, 6)
    1.897367
    """
    trials = as_series(returns, "returns", periods_per_year=periods_per_year)
    series = trials.column(0)
    refuse_large_moves([series], trials.periods_per_year, "returns")
    market = None if benchmark is None else aligned_benchmark(benchmark, trials)
    return measure(series, trials.periods_per_year, market, risk_free, trials.notes)


def measure(
    returns: Floats,
    periods_per_year: float,
    market: Floats | None = None,
    risk_free: float = 0.0,
    notes: tuple[str, ...] = (),
) -> Performance:
    """As :func:`performance`, for arrays that are already checked and aligned."""
    cash = rate_per_bar(risk_free, periods_per_year)
    figures = Statistics()
    _add_ratios(figures, returns, cash, periods_per_year)
    _add_compounded(figures, returns, periods_per_year)
    _add_shape(figures, returns)
    if market is None:
        for name in ("alpha", "beta"):
            figures.add(name, None, "there is no benchmark")
    else:
        flat = Moments.of(market).flat
        alpha, beta = (np.nan, np.nan) if flat else Hedge.of(market - cash).fit(returns - cash)
        yearly = annual_growth(np.log1p(alpha), 1, periods_per_year) if alpha > -1 else None
        figures.add("alpha", yearly, "the benchmark never varies, or the returns cannot compound")
        figures.add("beta", beta, "the benchmark never varies")
    return Performance(
        **figures.fields(), bars=len(returns), periods_per_year=periods_per_year, notes=notes
    )


def rate_per_bar(risk_free: float, periods_per_year: float) -> float:
    """The return on one bar that compounds to the annual rate ``risk_free``."""
    if check_number("risk_free", risk_free, above=-1) >= 1:
        raise refusal("risk_free", f"is a fraction: for {risk_free:g}%, give {risk_free / 100:g}.")
    return float(np.expm1(np.log1p(risk_free) / periods_per_year))


def _add_ratios(figures: Statistics, returns: Floats, cash: float, periods_per_year: float) -> None:
    excess, annual = returns - cash, np.sqrt(periods_per_year)
    moments = Moments.of(excess)
    figures.add("sharpe", moments.sharpe * annual, _FLAT)
    figures.add("volatility", moments.deviation * annual)
    downside = np.sqrt(np.square(np.minimum(excess, 0)).mean())
    lost = downside > -_AT_PEAK * moments.deviation and not moments.flat
    sortino = moments.mean / downside * annual if lost else None
    figures.add("sortino", sortino, _FLAT if moments.flat else "no bar lost")
    low, high = np.abs(np.interp([0.05, 0.95], np.linspace(0, 1, len(returns)), np.sort(returns)))
    figures.add(
        "tail_ratio", high / low if low > -_AT_PEAK * high else None, "the low tail is zero"
    )


def _add_compounded(figures: Statistics, returns: Floats, periods_per_year: float) -> None:
    if returns.min() < -1:
        reason = "a loss beyond 100% cannot compound; if the returns are percent, divide by 100"
        for name in ("total_return", "cagr", "max_drawdown", "longest_drawdown", "calmar"):
            figures.add(name, None, reason)
        return
    with np.errstate(divide="ignore"):
        log_growth = np.log1p(returns).sum()
    too_large = "the growth is too large to represent"
    figures.add("total_return", annual_growth(log_growth, 1, 1), too_large)
    cagr = annual_growth(log_growth, len(returns), periods_per_year)
    figures.add("cagr", cagr, too_large)
    drawdowns = underwater(returns)
    spells = np.diff(Bars.where(drawdowns < _AT_PEAK).runs)
    depth = drawdowns.min() if spells.size else 0.0
    figures.add("max_drawdown", depth)
    figures.values["longest_drawdown"] = int(spells.max(initial=0))
    figures.add(
        "calmar", ratio(cagr, np.abs(depth)), too_large if depth else "there is no drawdown"
    )


def _add_shape(figures: Statistics, returns: Floats) -> None:
    moments = Moments.of(returns)
    spread = np.nan if moments.flat else np.sqrt(moments.squares / moments.count)
    standard = (returns - moments.mean) / spread
    squared = standard * standard
    figures.add("skew", (squared * standard).mean(), _FLAT)
    figures.add("kurtosis", (squared * squared).mean() - 3, _FLAT)


@kernel
def growth_and_drawdown(values: Floats) -> tuple[Floats, Floats]:
    """For each column: the log of its growth, and its deepest drawdown (zero or negative).

    The starting capital counts as a peak. A loss of 100% or more is ruin, for good.
    """
    width = values.shape[1]
    # Wealth is tracked against its peak, and the peak in logs, so nothing overflows.
    below_peak, peak, log_peak = np.ones(width), np.ones(width), np.zeros(width)
    lowest = np.ones(width)
    for bar in range(len(values)):
        for column in range(width):
            level = below_peak[column] * max(1 + values[bar, column], 0.0)
            peak[column] *= max(level, 1.0)
            below_peak[column] = min(level, 1.0)
            lowest[column] = min(lowest[column], level)
        if bar % 32 == 31 or bar == len(values) - 1:
            for column in range(width):
                log_peak[column] += np.log(peak[column])
                peak[column] = 1.0
    for column in range(width):
        log_peak[column] += np.log(below_peak[column])
        lowest[column] -= 1
    return log_peak, lowest


def annual_growth(log_growth: Floats, n_bars: Floats | int, periods_per_year: float) -> Floats:
    """The compound annual growth rate: ``growth ** (periods_per_year / n_bars) - 1``."""
    with np.errstate(over="ignore"):
        return np.expm1(log_growth * periods_per_year / n_bars)


def log_wealth(returns: Floats) -> Floats:
    """The log of what one unit has grown to after each bar. Minus infinity after ruin."""
    with np.errstate(divide="ignore"):
        return np.cumsum(np.log1p(np.maximum(returns, -1.0)))


def underwater(returns: Floats) -> Floats:
    """The drawdown after each bar: wealth over its highest value so far, less one."""
    wealth = log_wealth(returns)
    return np.expm1(wealth - np.maximum(np.maximum.accumulate(wealth), 0.0))
