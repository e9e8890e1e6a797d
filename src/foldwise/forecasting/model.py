"""The families of models, and their average."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.forecasting import peaks, prior, surfaces
from foldwise.forecasting.floor import Floor
from foldwise.forecasting.history import History
from foldwise.forecasting.layout import Bumps
from foldwise.forecasting.mixture import Mixture


@dataclass(frozen=True, eq=False)
class Model:
    """Every family of models, fitted to one history."""

    history: History
    horizon: float
    """In years."""

    @cached_property
    def bumps(self) -> Bumps | None:
        """The bumps on the parameters, if there are any."""
        return Bumps.on_parameters(self.history)

    @cached_property
    def posterior(self) -> Mixture:
        """The forecast of each column's true Sharpe ratio. Its first model is that of no edge."""
        share = (1 - prior.NO_EDGE) / sum(chance for chance, _ in self._edges)
        edges = [(share * chance, family) for chance, family in self._edges]
        mixture = Mixture.of([(prior.NO_EDGE, self._no_edge()), *edges])
        fixed, relative = prior.MISFIT
        # The deviation under a Sharpe ratio is an estimate too.
        growing = relative**2 + 1 / (2 * self.history.shocks.worth)
        return replace(mixture, variances=mixture.variances + fixed**2 + growing * mixture.means**2)

    def favours_one_peak(self) -> bool:
        """Whether one peak on the parameters is likelier than all other kinds of edge together."""
        first_family = len(self._edges[0][1].evidence)
        return self.bumps is not None and Mixture.of(self._edges).weights[:first_family].sum() > 0.5

    def regimes(self) -> dict[str, float]:
        """The posterior chances of no edge, of a stable one and of one that moves or fades."""
        mixture = self.posterior
        edge = mixture.means.max(axis=1) > 0
        edge[0] = False
        kinds = np.bincount(edge * (1 + mixture.moving), mixture.weights, minlength=3)
        return dict(zip(("no_edge", "stable", "moving"), kinds.clip(0, 1).tolist(), strict=True))

    @cached_property
    def _edges(self) -> list[tuple[float, Mixture]]:
        """Each kind of edge with its prior chance, starting with a peak on the parameters."""
        history, clock = self.history, surfaces.Clock.of(self.history, self.horizon)
        correlation, found = history.noise.correlation, []
        if self.bumps is not None:
            found += [
                (prior.PEAK_ON_PARAMETERS, peaks.roaming(history, self.bumps, self.horizon)),
                (prior.SURFACE_ON_PARAMETERS, surfaces.on_parameters(history, self.bumps, clock)),
            ]
        if (alike := Bumps.on_likeness(history)) is not None:
            found.append((prior.PEAK_ON_LIKENESS, peaks.roaming(history, alike, self.horizon)))
        # If one column is the best that can be done, the others earn in step with their
        # correlation to it, as in the capital asset pricing model.
        best = peaks.in_place(history, correlation, self.horizon)
        return [
            *found,
            (prior.SURFACE_ON_LIKENESS, surfaces.on_likeness(history, clock)),
            (prior.CHANGING_LEVEL, surfaces.of_the_level(history, clock)),
            (prior.BEST_COLUMN * (correlation**2).mean(), best),
            (prior.LONE_COLUMN, peaks.in_place(history, np.eye(history.n_columns), self.horizon)),
        ]

    def _no_edge(self) -> Mixture:
        floor = Floor.of(self.history, ((*prior.NO_EDGE_LEVEL, 1.0),), axes=0)
        everywhere = np.ones(self.history.n_columns)
        return Mixture.flattened(
            floor.evidence, np.array(False), floor.mean * everywhere, everywhere / floor.precision
        )
