"""Score every way of halving a history's blocks. This is the inner loop of PBO."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.compiled import kernel
from foldwise.engine.moments import Moments
from foldwise.engine.ranking import TIE
from foldwise.parallel import thread_map

_TASK_CELLS = 1_000_000
# Squares this small, against those of the whole column, are left over from cancellation.
_CANCELLED = 1e-13


@dataclass(frozen=True, eq=False)
class Splits:
    """How the in-sample best did, for each split in which any configuration traded in sample."""

    is_sharpe: Floats
    oos_sharpe: Floats
    """Per bar, like ``is_sharpe``. Zero where the pick never traded out of sample."""
    oos_rank: Floats
    """From 1, the worst, with ties averaged."""


def score_splits(blocks: Moments) -> Splits:
    """Score the halves of ``blocks`` (rows), where ties go to the first column.

    Every subset of the earlier blocks is summed once, and every subset of the later ones. A half
    is then one of each, so it costs two additions a column, however many blocks it has.
    """
    n_blocks, width = blocks.mean.shape
    whole = blocks.pooled(axis=0)
    # Measuring from each column's mean keeps the sums accurate where it dwarfs the deviation.
    count, offset = np.broadcast_to(blocks.count, (n_blocks, width)), blocks.mean - whole.mean
    terms = np.stack([count * offset, blocks.squares + count * offset**2], axis=1)
    earlier, later = np.split(terms, 2)
    tables = _subset_sums(earlier), _subset_sums(later)
    pairs = _halves(n_blocks // 2)
    earlier_bars, later_bars = map(_subset_sums, np.split(count[:, 0], 2))
    bars = earlier_bars[pairs[:, 0]] + later_bars[pairs[:, 1]]
    bars = np.column_stack([bars, count[:, 0].sum() - bars])
    columns = np.stack([whole.mean, _CANCELLED * whole.squares])
    found = np.empty((len(pairs), 2, 3))
    size = max(1, _TASK_CELLS // width)
    tasks = [slice(start, start + size) for start in range(0, len(pairs), size)]
    list(thread_map(lambda t: _score(*tables, columns, pairs[t], bars[t], found[t]), tasks))
    found = found[found[..., 0] > -np.inf]
    is_sharpe, oos_sharpe = (np.sign(found[:, :2]) * np.sqrt(np.abs(found[:, :2]))).T
    return Splits(is_sharpe, oos_sharpe, oos_rank=found[:, 2])


@kernel
def first_highest(keys: Floats) -> int:
    """The place of the first key that ties with the highest. No key may be NaN.

    A maximum of floats does not vectorise, so this compares their bits as integers. Those are in
    the same order for positive floats, and in reverse order for negative ones.
    """
    bits = keys.view(np.int64)
    most = least = bits[0]
    for place in range(len(bits)):
        most, least = max(most, bits[place]), min(least, bits[place])
    top = np.int64(most if most >= 0 else least).view(np.float64)
    good_enough, first = top - 2 * TIE * abs(top), len(keys)
    for place in range(len(keys)):
        first = min(first, place if keys[place] >= good_enough else len(keys))
    return first


def _subset_sums(terms: Floats) -> Floats:
    """Row m sums the terms whose bits are set in m."""
    sums = np.zeros((2 ** len(terms), *terms.shape[1:]))
    for bit, term in enumerate(terms):
        np.add(sums[: 2**bit], term, out=sums[2**bit : 2 ** (bit + 1)])
    return sums


def _halves(size: int) -> Ints:
    """The halves that hold the first block, as subsets of the earlier and the later blocks."""
    subsets = np.arange(2**size)
    members = np.bitwise_count(subsets)
    pairs = [
        np.meshgrid(subsets[1::2][members[1::2] == taken], subsets[members == size - taken])
        for taken in range(1, size + 1)
    ]
    return np.concatenate([np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs])


@kernel
def _score(
    earlier: Floats, later: Floats, columns: Floats, pairs: Ints, bars: Floats, found: Floats
) -> None:
    """Each half and its complement give two splits, as either can be the one in sample."""
    width, everything = columns.shape[1], len(earlier) - 1
    means, noise, keys = columns[0], columns[1], np.empty((2, width))
    for pair in range(len(pairs)):
        for side in range(2):
            early = earlier[pairs[pair, 0] ^ (side * everything)]
            late = later[pairs[pair, 1] ^ (side * everything)]
            share, own = 1 / bars[pair, side], keys[side]
            for column in range(width):
                total = early[0, column] + late[0, column]
                squares = early[1, column] + late[1, column] - total * total * share
                mean = means[column] + total * share
                # The signed square of the Sharpe ratio ranks as it does, and needs no root.
                key = mean * abs(mean) / squares
                own[column] = key if squares > noise[column] else -np.inf
        for side in range(2):
            pick, tested = first_highest(keys[side]), keys[1 - side]
            trained = keys[side, pick]
            result = tested[pick] if tested[pick] > -np.inf else 0.0
            low, high = result - 2 * TIE * abs(result), result + 2 * TIE * abs(result)
            balance = 0
            for column in range(width):
                key = tested[column] if tested[column] > -np.inf else 0.0
                balance += (key < low) - (key > high)
            found[pair, side, 0] = trained * (bars[pair, side] - 1)
            found[pair, side, 1] = result * (bars[pair, 1 - side] - 1)
            found[pair, side, 2] = (width + 1 + balance) / 2
