"""Portfolios of the columns, each built to detect one kind of edge."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from foldwise.arrays import Bools, Floats
from foldwise.forecasting.history import History
from foldwise.forecasting.layout import Bumps
from foldwise.forecasting.paths import Paths

Singles = NDArray[np.float32]
"""Resampling is all matrix products, and twice as fast in single precision."""

_COURSES = 600


@dataclass(frozen=True, eq=False)
class Portfolios:
    """Return series, one in each column, whose totals are Sharpe ratios times years."""

    totals: Floats
    shocks: Singles
    """Centred, so that a column's sum of squares is the variance of its total."""
    freedom: float

    @classmethod
    def of(cls, history: History, weights: Floats) -> "Portfolios":
        """Hold each row of ``weights`` throughout."""
        shocks = _shocks(history) @ weights.T.astype(np.float32)
        return cls(weights @ history.gains.sum(axis=0), shocks, history.shocks.freedom)

    @classmethod
    def of_columns(cls, history: History) -> "Portfolios":
        """Hold each column alone."""
        return cls(history.gains.sum(axis=0), _shocks(history), history.shocks.freedom)

    def beside(self, other: "Portfolios") -> "Portfolios":
        """These portfolios and the others."""
        totals = np.concatenate([self.totals, other.totals])
        return replace(self, totals=totals, shocks=np.hstack([self.shocks, other.shocks]))

    def mixed(self, weights: Floats) -> "Portfolios":
        """One portfolio of these portfolios."""
        column = weights[:, None]
        shocks = self.shocks @ column.astype(np.float32)
        return replace(self, totals=self.totals @ column, shocks=shocks)

    @cached_property
    def errors(self) -> Singles:
        """The standard error of each total."""
        return np.sqrt(np.einsum("ij,ij->j", self.shocks, self.shocks)).clip(min=1e-12)

    def scores(self) -> Floats:
        """Each t-statistic, as the normal score with the same tail.

        Rare large losses make a t-statistic too high in the histories that miss them, which
        Hall's (1992) cubic undoes. Wallace's (1959) formula then allows for few rows.
        """
        freedom, standard = self.freedom, self.shocks / self.errors
        lean = np.einsum("ij,ij,ij->j", standard, standard, standard).clip(max=0) / 3
        ratio = self.totals / self.errors
        ratio = ratio * (1 + lean * ratio + (lean * ratio) ** 2 / 3) + lean / 2
        return np.sign(ratio) * np.sqrt((freedom - 0.5) * np.log1p(ratio**2 / freedom))

    def resampled(self, multipliers: Singles) -> Singles:
        """The scores with the edge removed and each row times a normal number: a wild bootstrap."""
        return multipliers @ self.shocks / self.errors


@dataclass(frozen=True, eq=False)
class Trackers:
    """For each of many courses that a peak may have taken, the portfolio that best detects it."""

    peaks: Portfolios
    floor: Portfolios
    """The one portfolio that best detects a level that all columns share."""
    sizes: Floats
    """The total that each would earn from its peak, at a height of one."""
    overlaps: Floats
    """The same from a level of one, which is also what ``floor`` would earn from the peak."""
    floor_size: float
    rounded: Bools
    """Whether each peak is Gaussian, and not a plateau."""

    @classmethod
    def of(cls, history: History, bumps: Bumps) -> "Trackers":
        """Courses drawn evenly from the forecast's prior, so that all have the same chance."""
        paths = Paths.roaming(bumps.apart, history.times, fading=False)
        reach = np.cumsum(np.outer(bumps.chances, paths.chances))
        drawn = np.searchsorted(reach, (np.arange(_COURSES) + 0.5) / _COURSES * reach[-1])
        shapes, courses = np.divmod(drawn, len(paths.chances))
        held = shapes[:, None] * len(bumps.apart) + paths.centres[courses]

        whitened = bumps.whitened.reshape(-1, history.n_columns)
        weights = history.noise.portfolios(whitened)
        shocks, singles = _shocks(history), weights.astype(np.float32)
        blocks = zip(pairwise(history.edges), held.T, strict=True)
        series = np.concatenate(
            [shocks[start:stop] @ singles[now].T for (start, stop), now in blocks]
        )
        totals = (weights @ history.gains.T)[held, np.arange(len(history.times))].sum(axis=1)
        floor = Portfolios.of(history, history.noise.portfolios(history.level)[None])
        # Weights fitted to these rows make them look quieter than they are (Kan and Smith, 2008).
        flattery = np.float32(1 - history.noise.overfit)
        return cls(
            peaks=replace(floor, totals=totals, shocks=series / flattery),
            floor=replace(floor, shocks=floor.shocks / flattery),
            sizes=(whitened**2).sum(axis=1)[held] @ history.lengths,
            overlaps=(whitened @ history.level)[held] @ history.lengths,
            floor_size=float(history.level @ history.level * history.years),
            rounded=bumps.rounded[shapes],
        )

    def tops(self) -> Portfolios:
        """Portfolios that earn in step with the Sharpe ratio at each peak's top, on any floor."""
        of_peak, of_floor = self.floor_size - self.overlaps, self.sizes - self.overlaps
        return Portfolios(
            of_peak * self.peaks.totals + of_floor * self.floor.totals,
            (of_peak * self.peaks.shocks + of_floor * self.floor.shocks).astype(np.float32),
            self.peaks.freedom,
        )

    def contrasts(self) -> tuple[Floats, Floats]:
        """The score of each peak above an unknown floor, and its mean at a height of one."""
        share = self.overlaps / self.floor_size
        signals = np.sqrt((self.sizes - share * self.overlaps).clip(min=1e-12))
        return (self.peaks.totals - share * self.floor.totals) / signals, signals


def _shocks(history: History) -> Singles:
    return (history.shocks.values * np.sqrt(history.years / (history.n_rows - 1))).astype(
        np.float32
    )
