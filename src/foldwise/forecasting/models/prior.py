"""What the forecast believes before it sees the returns. Sizes are annualised Sharpe ratios.

Distances are shares of the grid's side, and times are shares of the history. Chances that compete
are scaled to sum to one. ``docs/forecast.md`` explains each part.
"""

from foldwise.forecasting.shapes import PeakPrior

NO_EDGE = 0.2
NO_EDGE_LEVEL = (-0.02, 0.04)
"""The mean and deviation of every column's Sharpe ratio where there is no edge."""

# The kinds of edge. Those that a table can have share the remaining chance.
PEAK_ON_PARAMETERS = 0.7
SURFACE_ON_PARAMETERS = 0.05
BEST_COLUMN = 0.35
"""Times the mean squared correlation: the more alike the columns, the more they are one bet."""
LONE_COLUMN = 0.05
CHANGING_LEVEL = 0.02
PEAK_ON_LIKENESS = 0.04
SURFACE_ON_LIKENESS = 0.1

FLOORS = ((0.0, 0.11, 0.75), (-0.5, 0.75, 0.25))
"""The level that all columns share (mean, deviation, chance): near zero, or moved by costs."""
HEIGHTS = ((0.4, 0.2, 0.2), (1.15, 0.45, 0.75), (2.0, 1.5, 0.05))
"""How far a peak rises above the floor (mean, deviation, chance)."""

PEAKS = PeakPrior(
    widths={0.04: 0.1, 0.09: 0.2, 0.16: 0.3, 0.26: 0.3, 0.4: 0.1},
    plateaus={0.11: 0.05, 0.18: 0.06, 0.27: 0.05},
    ridge_width=0.2,
    ridges=0.3,
    off_centre=0.3,
    move=0.3,
    stays=0.35,
    jumps=0.29,
    drifts=0.27,
    fades=0.09,
    faded_by=(0.7, 1.0, 1.6),
    ended_at=(0.4, 0.6, 0.8),
)
LIKENESS_WIDTH = 0.25

NO_EDGE_ALONE = 0.3
LEVELS_ALONE = ((0.3, 0.3, 0.3), (1.0, 0.5, 0.3), (2.0, 2.0, 0.1), (-0.5, 0.75, 0.3))
"""The Sharpe ratio of a column that is judged alone (mean, deviation, chance), if it is not nil."""

SCALES = {0.2: 0.27, 0.45: 0.45, 1.0: 0.2, 2.2: 0.06, 6.0: 0.02}
"""The deviation of a surface around the floor, with its chance."""
MEMORIES = ((1.0, 1.0, 0.15), (0.35, 0.02, 0.3), (0.0, 0.5, 0.55))
"""How a surface changes (the share that lasts, the time in which the rest decays, chance).

It is fixed, or has good and bad spells around a fixed mean, or wanders.
"""

MISFIT = (0.02, 0.05)
"""No model is exact, so each forecast also errs by this much, and by this share of itself."""
