"""Selection rules by name, and the public ``cross_validate``.

This sits above the engine because one of the rules is the forecast.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import pandas as pd

from foldwise.data.tables import as_trials
from foldwise.engine import rules
from foldwise.engine.crossval import cross_validation
from foldwise.engine.record import CrossValidation, Plan
from foldwise.engine.scan import Scan
from foldwise.engine.schemes import Rolling, Scheme
from foldwise.errors import check_choice

Select: TypeAlias = str | rules.Rule | Callable[[pd.DataFrame], Any]


def _forecast_rule() -> rules.Rule:
    from foldwise.forecasting.forecast import ForecastRule

    return ForecastRule()


RULES: dict[str, Callable[[], rules.Rule]] = {
    "sharpe": rules.Rule,
    "mean": rules.MeanReturn,
    "sortino": rules.Sortino,
    "calmar": rules.Calmar,
    "plateau": rules.Plateau,
    "forecast": _forecast_rule,
}


def as_rule(select: Select) -> rules.Rule:
    """The rule that a name or a user's function stands for."""
    if isinstance(select, rules.Rule):
        return select
    if callable(select):
        return rules.UserFunction(select)
    return RULES[check_choice("select", select, RULES, what="selection rule")]()


def cross_validate(
    trials: Any,
    scheme: Scheme | None = None,
    *,
    select: Select = "sharpe",
    periods_per_year: float | None = None,
) -> CrossValidation:
    """Pick the best configuration in each train window, and stitch its test returns together.

    Parameters
    ----------
    trials
        What :func:`foldwise.sweep` gives, or simple returns with a column for each configuration.
    scheme
        How the history is cut. By default rolling, with a train window of 30% of the history and a
        test window a fifth of that.
    select
        ``"sharpe"``, ``"mean"``, ``"sortino"``, ``"calmar"``, ``"plateau"``, ``"forecast"``, or a
        function that takes the train window's returns as a frame and gives a score for each column,
        or one column's label.
    periods_per_year
        Bars in a year, where there are no dates or they mislead.

    Returns
    -------
    CrossValidation
        The stitched returns ``oos``, the ``folds``, their ``diagnostics``, and what to ``deploy``.

    References
    ----------
    Soloviov (2026), "Does Walk-Forward Validation Predict Out-of-Sample Performance?".

    Examples
    --------
    >>> table = {"idle": [0.0] * 6, "active": [0.02, -0.01, 0.03, 0.0, 0.01, -0.02]}
    >>> result = cross_validate(table, Rolling(train=4, test=2), periods_per_year=252)
    >>> result.deploy, result.oos.tolist()
    ('active', [0.01, -0.02])
    """
    rule = as_rule(select)
    table = as_trials(trials, periods_per_year=periods_per_year)
    plan = Plan.over(table, Rolling() if scheme is None else scheme)
    return cross_validation(Scan(table, set_aside=False), plan, rule)()
