"""From positions to returns: fills, costs, and the sweep of a strategy over a grid."""

from foldwise.backtest.broker import Broker
from foldwise.backtest.configurations import Configurations
from foldwise.backtest.execution import Execution
from foldwise.backtest.loading import load_strategy
from foldwise.backtest.market import Market
from foldwise.backtest.positions import checked_positions
from foldwise.backtest.prices import Prices
from foldwise.backtest.recipe import Recipe, expand_grid
from foldwise.backtest.sweeping import sweep

__all__ = [
    "Broker",
    "Configurations",
    "Execution",
    "Market",
    "Prices",
    "Recipe",
    "checked_positions",
    "expand_grid",
    "load_strategy",
    "sweep",
]
