"""The forecast of columns that are judged together: every family of models, averaged."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from foldwise.forecasting.models import peaks, prior, surfaces
from foldwise.forecasting.models.mixture import Floor, Mixture
from foldwise.forecasting.panel import Panel
from foldwise.forecasting.shapes import Bumps


@dataclass(frozen=True, eq=False)
class Problem:
    """A panel to forecast, with the work that several families share."""

    panel: Panel
    horizon: float
    """In years."""

    @cached_property
    def bumps(self) -> Bumps | None:
        """The bumps on the parameters, if there are any."""
        return Bumps.on_parameters(self.panel, prior.PEAKS)

    @cached_property
    def clock(self) -> surfaces.Clock:
        return surfaces.Clock.of(self.panel, self.horizon)


class Model(Protocol):
    """A family of models of one kind of edge. To add one, write it and list it in ``MODELS``."""

    def __call__(self, problem: Problem) -> tuple[float, Mixture] | None:
        """Its prior weight and its posterior, or None if the table cannot have such an edge."""


def _peak_on_parameters(problem: Problem) -> tuple[float, Mixture] | None:
    if problem.bumps is None:
        return None
    return prior.PEAK_ON_PARAMETERS, peaks.roaming(problem.panel, problem.bumps, problem.horizon)


def _surface_on_parameters(problem: Problem) -> tuple[float, Mixture] | None:
    if problem.bumps is None:
        return None
    surface = surfaces.on_parameters(problem.panel, problem.bumps, problem.clock)
    return prior.SURFACE_ON_PARAMETERS, surface


def _peak_on_likeness(problem: Problem) -> tuple[float, Mixture] | None:
    if (bumps := Bumps.on_likeness(problem.panel, prior.LIKENESS_WIDTH)) is None:
        return None
    return prior.PEAK_ON_LIKENESS, peaks.roaming(problem.panel, bumps, problem.horizon)


def _surface_on_likeness(problem: Problem) -> tuple[float, Mixture]:
    return prior.SURFACE_ON_LIKENESS, surfaces.on_likeness(problem.panel, problem.clock)


def _changing_level(problem: Problem) -> tuple[float, Mixture]:
    return prior.CHANGING_LEVEL, surfaces.of_the_level(problem.panel, problem.clock)


def _best_column(problem: Problem) -> tuple[float, Mixture]:
    """The others earn in step with their correlation to it, as in the asset pricing model."""
    panel, correlation = problem.panel, problem.panel.noise.correlation
    best = peaks.in_place(panel, correlation, panel.noise.whiten(correlation), problem.horizon)
    return prior.BEST_COLUMN * (correlation**2).mean(), best


def _lone_column(problem: Problem) -> tuple[float, Mixture]:
    panel, noise = problem.panel, problem.panel.noise
    alone, whitened = np.eye(panel.n_columns), noise.components / np.sqrt(noise.variances)
    return prior.LONE_COLUMN, peaks.in_place(panel, alone, whitened, problem.horizon)


MODELS: tuple[Model, ...] = (
    _peak_on_parameters,
    _surface_on_parameters,
    _peak_on_likeness,
    _surface_on_likeness,
    _changing_level,
    _best_column,
    _lone_column,
)


def pooled_posterior(panel: Panel, horizon: float) -> Mixture:
    """The forecast of each column's true Sharpe ratio. Its first model is that of no edge."""
    problem = Problem(panel, horizon)
    families = [family for model in MODELS if (family := model(problem))]
    share = (1 - prior.NO_EDGE) / sum(weight for weight, _ in families)
    edges = [(share * weight, family) for weight, family in families]
    mixture = Mixture.of([(prior.NO_EDGE, _no_edge(panel)), *edges])
    fixed, relative = prior.MISFIT
    # The deviation under a Sharpe ratio is an estimate too.
    growing = relative**2 + 1 / (2 * panel.worth)
    return replace(mixture, variances=mixture.variances + fixed**2 + growing * mixture.means**2)


def _no_edge(panel: Panel) -> Mixture:
    floor = Floor.of(panel, ((*prior.NO_EDGE_LEVEL, 1.0),), axes=0)
    everywhere = np.ones(panel.n_columns)
    return Mixture.flattened(
        floor.evidence, np.array(False), floor.mean * everywhere, everywhere / floor.precision
    )
