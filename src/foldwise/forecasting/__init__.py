"""The Sharpe ratio forecast, the test of an edge, and the verdict that joins them."""

from foldwise.forecasting.edge import EdgeTest, edge_test
from foldwise.forecasting.judgement import Judgement, judge
from foldwise.forecasting.outlook import Forecast, forecast
from foldwise.forecasting.rule import ForecastRule

__all__ = ["EdgeTest", "Forecast", "ForecastRule", "Judgement", "edge_test", "forecast", "judge"]
