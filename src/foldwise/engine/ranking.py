"""Order configurations by score: the best one, and how well two orders agree."""

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.compiled import kernel

TIE = 1e-11
"""Scores this close, relative to their size, are tied: equal positions differ by rounding."""
_UNRANKED = 1e300


@kernel
def best_columns(scores: Floats, precedence: Ints) -> Ints:
    """The column with the highest score in each row. Ties go to the lowest ``precedence``.

    NaN, an undefined score, loses to everything.
    """
    picks = np.empty(len(scores), dtype=np.int64)
    for row in range(len(scores)):
        line, top, defined = scores[row], -np.inf, 0
        for column in range(len(line)):
            defined += line[column] == line[column]
            if line[column] > top:
                top = line[column]
        good_enough = top * (1 - TIE) if top > 0 else top * (1 + TIE)
        pick = -1
        for column in range(len(line)):
            if line[column] >= good_enough or defined == 0:  # noqa: SIM102 - the rare case
                if pick < 0 or precedence[column] < precedence[pick]:
                    pick = column
        picks[row] = pick
    return picks


def rank_correlations(first: Floats, second: Floats) -> Floats:
    """Spearman's correlation of each row of ``first`` with that of ``second``.

    It covers the columns that are defined in both. NaN where either row is all ties.

    >>> rank_correlations(np.array([[1.0, 2.0, 3.0]]), np.array([[9.0, 4.0, 1.0]])).tolist()
    [-1.0]
    """
    both = np.stack([first, second])
    np.copyto(both, _UNRANKED, where=np.isnan(first) | np.isnan(second))
    # Sorting values that carry their column in their last bits takes a third of an argsort's time.
    # For the widest table that is ranked, it moves a value by about the size of a tie.
    last_bits = (1 << (first.shape[1] - 1).bit_length()) - 1
    keys = both.view(np.int64) & ~last_bits
    keys |= np.arange(first.shape[1])
    keys.view(np.float64).sort(axis=-1)
    keys &= last_bits
    return _correlate_ranks(both, keys)


@kernel
def _correlate_ranks(both: Floats, orders: Ints) -> Floats:
    correlations = np.empty(both.shape[1])
    ranks = np.empty((2, both.shape[2]))
    for row in range(both.shape[1]):
        for side in range(2):
            defined = _centred_ranks(both[side, row], orders[side, row], ranks[side])
        cross, left, right = 0.0, 0.0, 0.0
        for column in range(both.shape[2]):
            cross += ranks[0, column] * ranks[1, column]
            left += ranks[0, column] ** 2
            right += ranks[1, column] ** 2
        # Rounded as numpy.corrcoef rounds. Equal correlations are common, and the paper's ranking
        # of runs splits them by their last digit.
        each = 1 / (defined - 1)
        correlation = cross * each / np.sqrt(right * each) / np.sqrt(left * each)
        correlations[row] = np.sign(correlation) if abs(correlation) > 1 else correlation
    return correlations


@kernel
def _centred_ranks(values: Floats, order: Ints, ranks: Floats) -> int:
    """Ranks less their mean, with ties averaged and zero for the unranked. Returns how many."""
    defined = len(values)
    while defined and values[order[defined - 1]] == _UNRANKED:
        defined -= 1
        ranks[order[defined]] = 0.0
    start = 0
    while start < defined:
        value, stop = values[order[start]], start + 1
        while stop < defined and values[order[stop]] - value <= TIE * abs(value):
            stop += 1
        for place in range(start, stop):
            ranks[order[place]] = (start + stop - defined) / 2
        start = stop
    return defined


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
