"""The families of models, and their average."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from foldwise.forecasting import peaks, prior, surfaces
from foldwise.forecasting.history import History
from foldwise.forecasting.layout import Bumps
from foldwise.forecasting.mixture import Mixture, normalised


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
    def families(self) -> dict[str, tuple[float, Mixture]]:
        """Each family's prior chance and its models. The first is that there is no edge."""
        history, horizon = self.history, self.horizon
        # If one column is the best that can be done, the others earn in step with their
        # correlation to it, as in the capital asset pricing model.
        best = peaks.in_place(history, history.noise.correlation, horizon)
        lone = peaks.in_place(history, np.eye(history.n_columns), horizon)
        found = {
            "no edge": (prior.NO_EDGE, _no_edge(history)),
            "best column": (prior.BEST_COLUMN, best),
            "lone column": (prior.LONE_COLUMN, lone),
            "likeness": (prior.SURFACE_ON_LIKENESS, surfaces.on_likeness(history, horizon)),
        }
        if self.bumps is not None:
            found["peak"] = prior.PEAK_ON_PARAMETERS, peaks.roaming(history, self.bumps, horizon)
            surface = surfaces.on_parameters(history, self.bumps, horizon)
            found["surface"] = prior.SURFACE_ON_PARAMETERS, surface
        if (alike := Bumps.on_likeness(history)) is not None:
            found["likeness peak"] = prior.PEAK_ON_LIKENESS, peaks.roaming(history, alike, horizon)
        return found

    @cached_property
    def posterior(self) -> Mixture:
        """The forecast of each column's true Sharpe ratio over the horizon."""
        mixture = Mixture.of(list(self.families.values()))
        fixed, share = prior.MISFIT
        # The deviation under a Sharpe ratio is an estimate too.
        relative = share**2 + 1 / (2 * self.history.shocks.worth)
        return replace(
            mixture, variances=mixture.variances + fixed**2 + relative * mixture.means**2
        )

    def favours_one_peak(self) -> bool:
        """Whether one peak on the parameters is likelier than every other kind of edge."""
        names = [name for name in self.families if name != "no edge"]
        parts = [self.families[name] for name in names]
        chances = normalised(np.array([np.log(c) + logsumexp(m.evidence) for c, m in parts]))
        return "peak" in names and bool(chances[names.index("peak")] > 0.5)

    def regimes(self) -> dict[str, float]:
        """The posterior chances of no edge, of a stable one and of one that moves or fades."""
        mixture = self.posterior
        edge = mixture.means.max(axis=1) > 0
        edge[0] = False
        kinds = np.bincount(edge * (1 + mixture.moving), mixture.weights, minlength=3)
        return dict(zip(("no_edge", "stable", "moving"), kinds.tolist(), strict=True))


def _no_edge(history: History) -> Mixture:
    mean, deviation = prior.NO_EDGE_LEVEL
    precision = history.level @ history.level * history.years + 1 / deviation**2
    pull = history.level @ history.whitened.sum(axis=0) + mean / deviation**2
    evidence = (
        pull**2 / precision - (mean / deviation) ** 2 - np.log(precision * deviation**2)
    ) / 2
    everywhere = np.ones((1, history.n_columns))
    return Mixture(
        np.array([evidence]),
        np.array([False]),
        everywhere * pull / precision,
        everywhere / precision,
    )
