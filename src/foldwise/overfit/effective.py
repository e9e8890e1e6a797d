"""How many independent tries a table of correlated configurations amounts to."""

import numpy as np

from foldwise.engine.moments import Moments
from foldwise.engine.schemes.kfold import even_edges

_STRETCHES = 256
_DRAWS = 512


class EffectiveTrials:
    """The number of independent trials whose luckiest would be as lucky as this table's.

    Giving each stretch of time a normal weight turns the columns into standard normal scores with
    the table's own correlations. The mean of their maximum is then matched to that of n
    independent scores. The weights belong to times, so the order of the columns plays no part.
    """

    def __init__(self, n_bars: int, rng: np.random.Generator) -> None:
        self.edges = even_edges(n_bars, min(n_bars, _STRETCHES))
        self._weights = rng.standard_normal((_DRAWS, len(self.edges) - 1), dtype=np.float32)
        self._highest, self._lowest = np.full(_DRAWS, -np.inf), np.full(_DRAWS, np.inf)
        self._columns = 0

    def add(self, stretches: Moments, whole: Moments) -> None:
        """Take in some columns' moments, between ``edges`` and over the whole history."""
        shocks = ((stretches.mean - whole.mean) * np.sqrt(stretches.count[:, :1])).astype("f4")
        sizes = np.sqrt(np.einsum("ij,ij->j", shocks, shocks))
        varies = ~whole.flat & (sizes > 0)
        if varies.any():
            scores = self._weights @ (np.compress(varies, shocks, axis=1) / sizes[varies])
            np.maximum(self._highest, scores.max(axis=1), out=self._highest)
            np.minimum(self._lowest, scores.min(axis=1), out=self._lowest)
            self._columns += int(varies.sum())

    @property
    def value(self) -> float:
        """From 1, for identical columns, to the number of columns that vary."""
        from scipy.special import log_ndtr

        if self._columns < 2:
            return 1.0
        # Minus the minimum is as good a draw as the maximum, and cancels what the columns share.
        luckiest = (self._highest - self._lowest).mean() / 2
        log_counts = np.linspace(0, np.log(self._columns), 100)
        counts, scores = np.exp(log_counts)[:, None], np.linspace(0, 9, 181)
        beyond = 1 - np.exp(counts * log_ndtr(scores)) - np.exp(counts * log_ndtr(-scores))
        expected = np.trapezoid(beyond, scores)
        return round(float(np.exp(np.interp(luckiest, expected, log_counts))), 1)
