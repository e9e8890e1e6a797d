"""Other futures for a history. Whatever is decided before one begins must not depend on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.arrays import Bools, Floats, Ints

# In deviations of one bar. A future opens with a run of moves that no threshold can ignore.
_OPENING = np.array([12.0, 6.0, 6.0, 6.0, 6.0])[:, None]
_LARGEST_MOVE = 0.35
_SPIKE = 4.0
_MIRRORED_BARS = 260


@dataclass(frozen=True, eq=False)
class Change:
    """A change to some bars of a history. The bars before the first of them keep every bit."""

    bars: Bools
    offset: Floats
    """What is added to each asset's log price."""
    against: bool
    """Whether the change opens against what really happened, or exaggerates it."""

    @cached_property
    def start(self) -> int:
        return int(self.bars.argmax())

    @cached_property
    def rows(self) -> slice | Ints:
        """An index that takes the changed bars from an array."""
        return (
            slice(self.start, None) if self.bars[self.start :].all() else np.flatnonzero(self.bars)
        )

    @property
    def revives(self) -> bool:
        """Whether assets that really left live on, which exposes a choice of survivors."""
        return not self.against


class Futures:
    """Makes changes to a history of log returns, which has a column per asset and no blanks."""

    def __init__(self, moves: Floats, rng: np.random.Generator) -> None:
        self.moves = moves
        self._deviation = np.maximum(moves.std(axis=0), 1e-5)
        # Assets must part ways, or their ranks would stay as they were.
        self._size = self._deviation * rng.uniform(0.7, 1.3, moves.shape[1])
        self._walk = (rng.standard_normal(moves.shape) * self._deviation).cumsum(axis=0)
        self._path = moves.cumsum(axis=0)

    def after(self, cut: int, *, against: bool = True) -> Change:
        """A new history after bar ``cut``, with a jump, a trend and another volatility.

        The two values of ``against`` go opposite ways, so between them they move any statistic
        of the whole sample and any comparison with a later bar.
        """
        n_bars, start = len(self.moves), cut + 1
        ahead = np.arange(1.0, n_bars - cut)[:, None]
        side = np.where((self.moves[start] > 0) == against, -1.0, 1.0)
        jump = np.minimum(_OPENING * self._size, _LARGEST_MOVE).cumsum(axis=0)
        span = np.minimum(np.ptp(self._path, axis=0) + 3 * self._size * np.sqrt(len(ahead)), 3.0)
        trend = ahead * np.minimum(span / len(ahead), self._size)
        trend[: len(jump)] += jump[: len(trend)]
        trend[len(jump) :] += jump[-1]
        noise = self._walk[start:] - self._walk[cut]
        # The two ways are mirror images at first, and only then differ in volatility.
        mirrored = min(len(ahead) // 3, _MIRRORED_BARS)
        noise[mirrored:] += (1.5 if against else -0.6) * (noise[mirrored:] - noise[mirrored])
        return self._replacing(cut, side * (trend + noise), against)

    def cycling(self, cut: int, period: float) -> Change:
        """Prices that swing every ``period`` bars, which changes what window would do best.

        With an infinite period they are merely calm.
        """
        angle = 2 * np.pi * np.arange(1.0, len(self.moves) - cut)[:, None] / period
        swing = np.minimum(self._size * (2 + period / 2), 1.0) * np.sin(angle)
        swing[:, 1::2] *= -1
        noise = 0.4 * (self._walk[cut + 1 :] - self._walk[cut])
        return self._replacing(cut, swing + noise, against=True)

    def spikes(self, at: Ints) -> Change:
        """Reverse the moves of single bars, and leave the prices between them as they are."""
        bars, offset = np.zeros(len(self.moves), dtype=bool), np.zeros(self.moves.shape)
        size = np.minimum(_SPIKE * self._size, _LARGEST_MOVE)
        bars[at], offset[at] = True, np.where(self.moves[at] > 0, -size, size) - self.moves[at]
        return Change(bars, offset, against=True)

    def _replacing(self, cut: int, path: Floats, against: bool) -> Change:
        """Log prices that follow ``path`` from where they stand at bar ``cut``."""
        offset = np.zeros(self.moves.shape)
        offset[cut + 1 :] = path - (self._path[cut + 1 :] - self._path[cut])
        return Change(np.arange(len(offset)) > cut, offset, against)
