"""Let vectorbt simulate each configuration, stops and all, and validate the returns here."""

import vectorbt as vbt
from skfolio.datasets import load_sp500_index

import foldwise as fw


def cross_with_stop(close, fast, slow, stop):
    """Long above the slow average, with a trailing stop. Gives vectorbt's own net returns."""
    slow_mean = close.rolling(slow).mean()
    above = close.rolling(fast).mean() > slow_mean
    was_above = above.shift(fill_value=False)
    portfolio = vbt.Portfolio.from_signals(
        close, above & ~was_above, ~above, sl_stop=stop, sl_trail=True, fees=0.0005
    )
    # Missing means "not ready", so that all configurations are compared over the same bars.
    return portfolio.returns().where(slow_mean.notna())


def run(close):
    grid = {"fast": [10, 20], "slow": [100, 200], "stop": [0.05, 0.10]}
    return fw.sweep(close, cross_with_stop, grid, output="returns")


if __name__ == "__main__":
    print(fw.cross_validate(run(load_sp500_index()["SP500"])))
