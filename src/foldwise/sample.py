"""The simulated market of the demo and the browser tool, whose truth is known."""

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, generator
from foldwise.data.frames import NOTES
from foldwise.study import trend

GRID = trend.PAIRS
COST_BPS = 5.0
SEED = 1
"""A history that passes, as about four in five of this market's do."""

_HALF_LIFE, _STRENGTH, _BARS = 126, 2.0, 5_040


def prices(seed: int = SEED) -> pd.DataFrame:
    """About twenty years of daily closes whose drift changes slowly, so that trends are real."""
    returns = trend.market_returns(generator(seed), _HALF_LIFE, _STRENGTH, _BARS)
    days = pd.bdate_range("2001-01-01", periods=len(returns), name="date")
    frame = pd.DataFrame({"close": 100 * np.cumprod(1 + returns)}, days)
    frame.attrs[NOTES] = (f"These prices are simulated (seed {seed}). No real market made them.",)
    return frame


def true_sharpe() -> Floats:
    """The long-run Sharpe ratio of ``ma_cross`` for each configuration of ``GRID``, after costs."""
    return trend.long_run_sharpe(_HALF_LIFE, _STRENGTH, COST_BPS)
