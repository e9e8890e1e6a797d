"""Harvey and Liu's haircuts: the Sharpe ratio that is left once the search is allowed for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.data.tables import as_trials
from foldwise.overfit.deflation import FEWEST_BARS, trials_counted
from foldwise.overfit.parts import LEVEL, Undefined, answer
from foldwise.overfit.survey import Survey, survey
from foldwise.results import Result


class Haircuts(Result):
    """The best configuration's annualised Sharpe ratio, before and after three corrections."""

    best: Any
    sharpe: float | None
    pvalue: float | None
    """Two-sided, as if nothing else had been tried."""
    n_trials: int | None
    table: pd.DataFrame | None
    """Rows ``bonferroni``, ``holm`` and ``bhy``. The columns are the corrected ``pvalue``, the
    ``sharpe`` that a single test would need for it, the share lost (``haircut``), and how many
    configurations stay significant at 5% (``survivors``)."""
    notes: tuple[str, ...]
    undefined: Mapping[str, str]


def haircuts(
    trials: Any, *, n_trials: int | None = None, periods_per_year: float | None = None
) -> Haircuts:
    """Correct the best Sharpe ratio's p-value for the search, and turn it back into a ratio.

    Each configuration has ``t = SR * sqrt(n)``, with the per-bar Sharpe ratio and the best one's
    effective number of bars. Losers, and tries that ``n_trials`` counts beyond the table, have a
    p-value of 1. Source: Harvey and Liu (2015), "Backtesting".
    """
    table = as_trials(trials, periods_per_year=periods_per_year)
    count = trials_counted(table, n_trials)
    return answer(Haircuts, lambda: cut(survey(table), count))


def cut(found: Survey, n_trials: int) -> Haircuts:
    """The haircuts of a survey's best column."""
    from scipy.special import stdtr, stdtrit

    per_bar, trials = found.whole.sharpe, found.trials
    if not per_bar[found.best] > 0:
        raise Undefined("no Sharpe ratio is above zero")
    if trials.n_bars < FEWEST_BARS:
        raise Undefined(f"a p-value needs at least {FEWEST_BARS} bars")
    freedom = found.effective_bars - 1
    tstats = np.sort(per_bar[per_bar > 0])[::-1][:n_trials] * np.sqrt(found.effective_bars)
    single = 2 * stdtr(freedom, -tstats)
    corrected = corrections(single, n_trials)
    pvalue = np.array([row[0] for row in corrected.values()])
    # A p-value too small to represent has lost nothing.
    kept = np.where(pvalue > 1e-300, np.abs(stdtrit(freedom, pvalue / 2)) / tstats[0], 1.0)
    kept = np.minimum(kept.round(12), 1.0)
    sharpe = float(per_bar[found.best] * np.sqrt(trials.periods_per_year))
    columns = {
        "pvalue": pvalue,
        "sharpe": sharpe * kept,
        "haircut": 1 - kept,
        "survivors": [int((row <= LEVEL).sum()) for row in corrected.values()],
    }
    return Haircuts(
        best=trials.grid.label(found.best),
        sharpe=sharpe,
        pvalue=float(single[0]),
        n_trials=n_trials,
        table=pd.DataFrame(columns, pd.Index(list(corrected), name="method")),
        notes=(),
        undefined={},
    )


def corrections(ascending: Floats, n_tests: int) -> dict[str, Floats]:
    """The smallest p-values of ``n_tests``, corrected by each method. The rest are taken as 1.

    >>> corrections(np.array([0.01, 0.02]), 3)["holm"].tolist()
    [0.03, 0.04]
    """
    from scipy.special import digamma

    rank = np.arange(1, len(ascending) + 1)
    harmonic = digamma(n_tests + 1) + np.euler_gamma
    corrected = {
        "bonferroni": ascending * n_tests,
        "holm": np.maximum.accumulate(ascending * (n_tests + 1 - rank)),
        "bhy": np.minimum.accumulate((ascending * n_tests * harmonic / rank)[::-1])[::-1],
    }
    return {method: np.minimum(values, 1.0) for method, values in corrected.items()}
