"""Simulated tables whose true Sharpe ratios are known."""

import numpy as np
import pandas as pd

from foldwise import as_trials
from foldwise.engine.scan import Scan
from foldwise.forecasting.panel import Panel
from foldwise.forecasting.screen import screens

VOLATILITY = 0.01


def table(seed, sharpes, n_bars=756, *, shared=0.3, periods_per_year=252):
    """Dated returns with one factor. ``sharpes`` has a column each, and may have a row a bar."""
    rng, n_columns = np.random.default_rng(seed), np.shape(sharpes)[-1]
    noise = np.sqrt(1 - shared) * rng.standard_normal((n_bars, n_columns))
    noise += np.sqrt(shared) * rng.standard_normal((n_bars, 1))
    frequency = {252: "B", 12: "ME"}[periods_per_year]
    dates = pd.date_range("1990-01-01", periods=n_bars, freq=frequency)
    returns = VOLATILITY * (noise + np.divide(sharpes, periods_per_year**0.5))
    return pd.DataFrame(returns, dates, pd.RangeIndex(n_columns, name="x"))


def bump(centre, height=2.0, n_columns=21, width=3.0):
    """A Gaussian peak of Sharpe ratio over the columns' positions."""
    distances = np.arange(n_columns) - np.asarray(centre)[..., None]
    return height * np.exp(-(distances**2) / (2 * width**2))


def names(count):
    """Labels that hold no coordinates."""
    return [f"{chr(97 + i // 26 % 26)}{chr(97 + i % 26)}" for i in range(count)]


def panel_of(returns, **options):
    trials = as_trials(returns, **options)
    return Panel.of(screens(Scan(trials), None)().plain, np.arange(trials.n_configurations))
