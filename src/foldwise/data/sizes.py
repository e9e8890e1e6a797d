"""Tell when the sizes of some figures contradict their being simple returns."""

import numpy as np

from foldwise.arrays import Bools, Floats, evenly_spread
from foldwise.data.trials import Trials
from foldwise.errors import InputError

ENOUGH_BARS = 20
_COLUMNS_SEEN = 9
_DAILY = 200


def is_running_total(series: Floats) -> bool:
    """Whether a series starts near zero, and moves in steps below half of its deviation."""
    known = series[~np.isnan(series)]
    if len(known) < 3 * ENOUGH_BARS:
        return False
    step = np.sqrt(np.mean(np.diff(known) ** 2))
    return bool(abs(known[0]) < 4 * step and step < 0.5 * known.std())


def too_large_for_fractions(values: Floats) -> Bools:
    """The sizes above 0.1 in each series, a row here, where they are most of the bars that move."""
    large = (values > 0.1) | (values < -0.1)
    for row in np.flatnonzero(large.any(axis=1)):
        known = values[row][~np.isnan(values[row])]
        moving = np.count_nonzero(known)
        large[row] &= len(known) >= ENOUGH_BARS and 5 <= moving < 2 * large[row].sum()
    return large


def refuse_other_units(trials: Trials) -> None:
    """Refuse a table that mostly holds percent, money or positions.

    A file's reader asks when in doubt. A refusal cannot be answered, so it needs more evidence.
    """
    seen = trials.source.columns(evenly_spread(trials.n_configurations, _COLUMNS_SEEN))
    columns = [series for series in seen.T if np.nan_to_num(series).any()]
    refuse_large_moves(columns, trials.periods_per_year, "returns")


def refuse_large_moves(columns: list[Floats], bars_a_year: float, what: str) -> None:
    """Refuse series most of which lose everything repeatedly, or usually move 10% within a day."""
    wild = sum(
        np.count_nonzero(series <= -1) >= 3
        or (bars_a_year >= _DAILY and too_large_for_fractions(series[None]).any())
        for series in columns
    )
    if 2 * wild > len(columns):
        raise InputError(
            f"The {what} are too large to be fractions, in which 0.01 is 1%. Divide percent by "
            "100, and profits by the capital behind them. If these are positions, sweep a "
            "strategy that gives them, without output='returns'."
        )
