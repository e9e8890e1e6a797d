"""What the forecast believes before it sees the returns. Sizes are annualised Sharpe ratios.

Distances are shares of the grid's side, and times are shares of the history. Where a table gives
chances, they are scaled to sum to one. ``docs/forecast.md`` explains each part.
"""

# The families of models.
NO_EDGE = 0.2
PEAK_ON_PARAMETERS = 0.45
PEAK_ON_LIKENESS = 0.06
BEST_COLUMN = 0.1
LONE_COLUMN = 0.04
SURFACE_ON_PARAMETERS = 0.06
SURFACE_ON_LIKENESS = 0.09

NO_EDGE_LEVEL = (-0.03, 0.05)
"""The mean and deviation of every column's Sharpe ratio where there is no edge."""

FLOORS = ((0.0, 0.13, 0.8), (-0.3, 0.7, 0.2))
"""The level that all columns share (mean, deviation, chance): near zero, or moved by costs."""

HEIGHTS = ((0.35, 0.2, 0.25), (1.15, 0.45, 0.68), (2.0, 1.5, 0.07))
"""How far a peak rises above the floor (mean, deviation, chance)."""

TESTED_HEIGHT = (0.9, 0.6)
"""The same as one normal distribution, which the test of an edge aims at."""

WIDTHS = {0.04: 0.12, 0.09: 0.2, 0.16: 0.28, 0.26: 0.28, 0.4: 0.12}
"""Of a bump on the parameters, with their chances."""
PLATEAUS = {0.13: 0.05, 0.24: 0.05}
RIDGE_WIDTH = 0.2
RIDGES = 0.3
LIKENESS_WIDTHS = {0.18: 0.5, 0.35: 0.5}

OFF_CENTRE = 0.3
"""The deviation of a peak's place from the middle of the grid."""
MOVE = 0.3
"""The deviation of the distance that a peak moves."""
STAYS, FADES, JUMPS, DRIFTS = 0.35, 0.1, 0.3, 0.25
FADED_BY = (0.6, 1.0, 1.6)
"""When a fading peak is gone."""

SCALES = {0.15: 0.15, 0.3: 0.25, 0.55: 0.3, 1.0: 0.2, 2.0: 0.07, 5.0: 0.03}
"""The deviation of a surface around the floor, with their chances."""
MEMORIES = ((1.0, 1.0, 0.4), (0.5, 0.15, 0.2), (0.0, 1.0, 0.4))
"""How a surface changes (the share that lasts, the time in which the rest decays, chance)."""

MISFIT = (0.04, 0.08)
"""No model is exact, so each forecast also errs by this much, and this share of itself."""
