"""Sets of bars, and the folds that pair them."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Bars:
    """A set of bars by position, held as ascending runs ``[start, stop)`` that do not overlap.

    >>> Bars.where(np.array([True, True, False, True])).runs.tolist()
    [[0, 2], [3, 4]]
    """

    runs: Ints

    @classmethod
    def between(cls, start: int, stop: int) -> "Bars":
        """The bars from ``start`` up to, but not including, ``stop``."""
        return cls(np.array([[start, stop]] if stop > start else np.empty((0, 2)), dtype=np.int64))

    @classmethod
    def where(cls, mask: Bools) -> "Bars":
        """The bars at which ``mask`` is true."""
        padded = np.zeros(len(mask) + 2, dtype=bool)
        padded[1:-1] = mask
        return cls((padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2))

    def __len__(self) -> int:
        if len(self.runs) == 1:
            return self.stop - self.start
        return int((self.runs[:, 1] - self.runs[:, 0]).sum())

    @property
    def start(self) -> int:
        """The first bar."""
        return int(self.runs[0, 0])

    @property
    def stop(self) -> int:
        """One past the last bar."""
        return int(self.runs[-1, 1])

    @property
    def rows(self) -> slice | Ints:
        """An index that takes these bars from an array, with no copy where they are one run."""
        return slice(self.start, self.stop) if len(self.runs) == 1 else self.positions

    @property
    def positions(self) -> Ints:
        """Every bar in the set, ascending."""
        return np.flatnonzero(self.mask(self.stop if len(self.runs) else 0))

    def mask(self, n_bars: int) -> Bools:
        """Whether each of ``n_bars`` bars is in the set."""
        edges = np.concatenate([[0], self.runs.ravel(), [n_bars]])
        return np.repeat(np.arange(len(edges) - 1) % 2 == 1, edges[1:] - edges[:-1])


@dataclass(frozen=True, eq=False)
class Fold:
    """The bars on which a configuration is picked, and those on which the pick is scored."""

    train: Bars
    test: Bars


def covered(runs: Ints, n_bars: int) -> Bools:
    """Whether each bar lies in any of the ``runs``, which may overlap or pass either end."""
    starts, stops = np.clip(runs, 0, n_bars).T
    depth = np.bincount(starts, minlength=n_bars + 1) - np.bincount(stops, minlength=n_bars + 1)
    return np.cumsum(depth[:n_bars]) > 0
