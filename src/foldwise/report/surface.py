"""Sharpe ratios over the grid, as observed and as forecast, in the form that suits the grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data.grid import Axis
from foldwise.report import charts, plots, profiles
from foldwise.report.blocks import Chart, Key
from foldwise.report.charts import floats
from foldwise.report.colours import INK
from foldwise.report.subject import Subject
from foldwise.report.thinning import evenly

_MOST_CELLS_A_SIDE = 40
_LEAST_FILLED = 0.3


def surface(subject: Subject) -> list[Chart]:
    """A line for one parameter, heat maps for a grid, and dots where there is no grid."""
    axes = subject.result.trials.grid.varying_axes
    if len(axes) == 1 and axes[0].ordered:
        return [profiles.line(subject, axes[0])]
    if len(axes) <= 1:
        return [profiles.ranking(subject)]
    slices = [_Slice.of(subject, *pair) for pair in _pairs(axes[: charts.MOST_PARAMETERS])]
    if all(part.filled >= _LEAST_FILLED for part in slices):
        return list(_heat_maps(subject, slices))
    return [profiles.cloud(subject, axis) for axis in axes[: charts.MOST_PARAMETERS]]


def _pairs(axes: tuple[Axis, ...]) -> list[tuple[Axis, Axis]]:
    """Every pair of up to three axes, and beyond that enough pairs to show each axis."""
    if len(axes) <= 3:
        return list(combinations(axes, 2))
    return [(axes[n], axes[(n + 1) % len(axes)]) for n in range(0, len(axes), 2)]


@dataclass(frozen=True, eq=False)
class _Slice:
    """The configurations that differ from the pick in two parameters only."""

    down: Axis
    across: Axis
    inside: Bools
    pick: int
    fixed: str
    """The other parameters' values."""

    @classmethod
    def of(cls, subject: Subject, down: Axis, across: Axis) -> "_Slice":
        grid, pick = subject.result.trials.grid, subject.result.forecast.holding.lead
        others = [axis for axis in grid.varying_axes if axis not in (down, across)]
        inside = np.ones(len(grid), dtype=bool)
        for axis in others:
            inside &= axis.ranks == axis.ranks[pick]
        fixed = (f"{axis.name}={charts.label(axis.values[axis.ranks[pick]])}" for axis in others)
        return cls(down, across, inside, pick, charts.clipped(", ".join(fixed)))

    @property
    def filled(self) -> float:
        return int(self.inside.sum()) / (len(self.down.values) * len(self.across.values))

    @property
    def thinned(self) -> bool:
        return max(len(self.down.values), len(self.across.values)) > _MOST_CELLS_A_SIDE

    def shown(self, axis: Axis) -> Ints:
        return evenly(len(axis.values), _MOST_CELLS_A_SIDE, keep=axis.ranks[self.pick])

    def cells(self, values: Floats) -> Floats:
        table = np.full((len(self.down.values), len(self.across.values)), np.nan)
        # Where columns share coordinates, the pick is written last.
        columns = np.append(np.flatnonzero(self.inside), self.pick)
        table[self.down.ranks[columns], self.across.ranks[columns]] = values[columns]
        return table[np.ix_(self.shown(self.down), self.shown(self.across))]

    def heat_map(self, cells: Floats, shading: plots.Shading) -> charts.Spec:
        axes = self.down, self.across
        rows, columns = (
            plots.Side(axis.name, [axis.values[n] for n in self.shown(axis)]) for axis in axes
        )
        y, x = (int(np.searchsorted(self.shown(axis), axis.ranks[self.pick])) for axis in axes)
        return plots.heat_map(cells, rows, columns, shading, (y, x))


def _heat_maps(subject: Subject, slices: list[_Slice]) -> Iterator[Chart]:
    table = subject.result.forecast.table
    views = {"Observed": floats(table["observed"]), "Forecast": floats(table["mean"])}
    maps = [(part, name, part.cells(values)) for part in slices for name, values in views.items()]
    shading = plots.Shading.of(*(cells for _, _, cells in maps))
    for part, name, cells in maps:
        yield Chart(
            f"{name} Sharpe ratio{f', at {part.fixed}' if part.fixed else ''}",
            part.heat_map(cells, shading),
            ramp=shading.ramp,
            keys=[Key("Best forecast", INK, "frame")],
            caption=f"At most {_MOST_CELLS_A_SIDE} values of a parameter are shown."
            if part.thinned
            else "",
            half=True,
        )
