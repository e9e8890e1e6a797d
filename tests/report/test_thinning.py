import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.report.charts import evenly, extremes


def slow_extremes(series, most):
    length = len(series[0])
    if length <= most:
        return list(range(length))
    stretches = (most - 2) // (2 * len(series))
    width = next(width for width in range(1, length + 1) if width * stretches >= length)
    kept = {0, length - 1}
    for values in series:
        for start in range(0, length, width):
            stretch = range(start, min(start + width, length))
            kept |= {min(stretch, key=values.__getitem__), max(stretch, key=values.__getitem__)}
    return sorted(kept)


@given(st.integers(1, 400), st.integers(1, 3), st.integers(8, 60), st.integers(0, 2**16))
def test_matches_the_slow_version_even_with_ties(length, count, most, seed):
    series = list(np.random.default_rng(seed).integers(-2, 3, (count, length)).cumsum(axis=1) * 1.0)
    kept = extremes(series, most)
    assert kept.tolist() == slow_extremes(series, most)
    assert len(kept) <= most


@pytest.mark.parametrize("place", [1, 499_999, 999_998])
def test_a_spike_of_one_bar_survives(place):
    values = np.random.default_rng(0).normal(size=1_000_000)
    values[place] = -50
    assert place in extremes([values], 200)


@given(st.integers(1, 500), st.integers(1, 50), st.data())
def test_an_even_sample_is_ascending_and_holds_the_one_to_keep(length, most, data):
    keep = data.draw(st.integers(0, length - 1))
    chosen = evenly(length, most, keep)
    assert keep in chosen
    assert len(chosen) == min(length, most)
    assert (np.diff(chosen) > 0).all()
