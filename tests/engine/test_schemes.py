import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import foldwise as fw
from foldwise.engine.timeline import Bars, Timeline, bars_in

SCHEMES = [
    fw.Holdout(),
    fw.Anchored(),
    fw.Rolling(),
    fw.ShuffledKFold(),
    fw.PurgedKFold(label_horizon=2, embargo=1),
    fw.CPCV(embargo=2),
]


def splits(scheme, table, groups=None):
    return [(a.tolist(), b.tolist()) for a, b in scheme.split(table, groups=groups)]


def spans(scheme, n_bars):
    return [(a[0], a[-1] + 1, b[0], b[-1] + 1) for a, b in splits(scheme, range(n_bars))]


def dated(index):
    return pd.Series(0.0, index)


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        (fw.Holdout(test=0.25), [(0, 15, 15, 20)]),
        (fw.Holdout(test=5, gap=2), [(0, 13, 15, 20)]),
        (fw.Rolling(train=10, test=4), [(0, 10, 10, 14), (4, 14, 14, 18), (8, 18, 18, 20)]),
        (fw.Rolling(train=10, test=4, tail="drop"), [(0, 10, 10, 14), (4, 14, 14, 18)]),
        (fw.Rolling(train=10, test=5, tail="drop"), [(0, 10, 10, 15), (5, 15, 15, 20)]),
        (fw.Anchored(train=0.5, test="25%"), [(0, 10, 10, 15), (0, 15, 15, 20)]),
        (fw.Rolling(train=10, test=4, gap=2), [(0, 10, 12, 16), (4, 14, 16, 20)]),
        (fw.Rolling(train=10, test=2, step=6), [(0, 10, 10, 12), (6, 16, 16, 18)]),
        (fw.Rolling(train=10, test=6, step=4), [(0, 10, 10, 14), (4, 14, 14, 18), (8, 18, 18, 20)]),
        (fw.Rolling(train=10, test=6, step=4, tail="drop"), [(0, 10, 10, 14), (4, 14, 14, 20)]),
        (
            fw.Rolling(train=10, test=4, refit_every=2),
            [(0, 10, 10, 14), (0, 10, 14, 18), (8, 18, 18, 20)],
        ),
        (fw.Anchored(train=10, test=5, label_horizon=3), [(0, 7, 10, 15), (0, 12, 15, 20)]),
    ],
    ids=str,
)
def test_forward_windows(scheme, expected):
    assert spans(scheme, 20) == expected


def test_the_default_scheme_trains_on_30_percent_and_tests_a_fifth_of_that():
    folds = spans(fw.Rolling(), 1000)
    assert folds[0] == (0, 300, 300, 360)
    assert len(folds) == 12


def test_purging_removes_labels_that_run_into_or_out_of_the_test_block():
    timeline, test = Timeline.of_length(12), Bars.between(5, 8)
    for scheme in (fw.PurgedKFold(label_horizon=2), fw.PurgedKFold(label_ends=np.arange(12) + 2)):
        (fold,) = scheme.around(timeline, [test])
        assert timeline.rows(fold.train).tolist() == [0, 1, 2, 10, 11]


@pytest.mark.parametrize(
    ("sides", "train"),
    [("after", [0, 1, 2, 3, 9, 10, 11, 17, 18, 19]), ("both", [0, 1, 2, 9, 10, 17, 18, 19])],
)
def test_an_embargo_spares_the_rows_between_two_test_blocks(sides, train):
    scheme = fw.CPCV(groups=5, test_groups=2, embargo=1, embargo_sides=sides)
    assert (train, [4, 5, 6, 7, 12, 13, 14, 15]) in splits(scheme, range(20))


@given(st.lists(st.integers(0, 4), min_size=60, max_size=90), st.integers(0, 3))
def test_purging_by_end_times_matches_a_check_of_every_pair(lengths, embargo):
    days = pd.date_range("2020-01-01", periods=len(lengths))
    ends = pd.Series(days + pd.to_timedelta(lengths, "D"), days)
    for train, test in splits(fw.CPCV(label_ends=ends, embargo=embargo), dated(days)):
        expected = [
            row
            for row in range(len(days))
            if not any(row + lengths[row] >= t and row <= t + lengths[t] + embargo for t in test)
        ]
        assert train == expected


def test_the_longest_label_of_a_date_decides_its_purge():
    days = np.repeat(np.arange(9), 2)
    ends = days + np.tile([2, 0], 9)
    train, _ = splits(fw.PurgedKFold(k=3, label_ends=ends), days, groups=days)[1]
    assert sorted(set(days[train])) == [0, 8]


@pytest.mark.parametrize(
    ("frequency", "bars_a_year", "expected"), [("ME", 12, 24), ("D", 365, 730)]
)
def test_a_horizon_counts_the_data_s_own_bars(frequency, bars_a_year, expected):
    timeline = Timeline(pd.date_range("2020", periods=20, freq=frequency), bars_a_year)
    assert bars_in(timeline, "2y", "horizon") == expected


def test_a_label_horizon_can_be_a_span():
    days = pd.bdate_range("2020-01-06", periods=30)
    by_span = splits(fw.PurgedKFold(k=3, label_horizon="1w"), dated(days))
    assert by_span == splits(fw.PurgedKFold(k=3, label_horizon=5), dated(days))


@pytest.mark.parametrize(
    "scheme",
    [
        fw.Holdout(test=0.5),
        fw.Anchored(train=1, test=1),
        fw.Rolling(train=2, test=1),
        fw.ShuffledKFold(k=2),
        fw.PurgedKFold(k=3),
        fw.CPCV(groups=4),
    ],
    ids=str,
)
def test_one_date_is_never_on_both_sides(scheme):
    days = np.array([3, 1, 2, 4, 2, 1, 3, 2, 3])
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    stacked = pd.MultiIndex.from_arrays([list("abcdefghi"), dates])
    by_group = splits(scheme, np.zeros((9, 1)), groups=days)
    assert by_group == splits(scheme, dated(dates)) == splits(scheme, dated(stacked))
    columns = {"x": np.zeros(9), "date": dates}
    assert (
        by_group == splits(scheme, pd.DataFrame(columns)) == splits(scheme, pl.DataFrame(columns))
    )
    for train, test in by_group:
        assert not set(days[train]) & set(days[test])
        assert len(test) == np.isin(days, days[test]).sum()
        if isinstance(scheme, fw.Holdout | fw.Anchored | fw.Rolling):
            assert days[train].max() < days[test].min()


@given(
    kind=st.sampled_from([fw.Rolling, fw.Anchored]),
    train=st.sampled_from([5, 40, 0.3, "1mo", "3w"]),
    test=st.sampled_from([None, 1, 7, 0.1, "1w", "1mo", "3d"]),
    step=st.sampled_from([None, 3, 30, "2w"]),
    gap=st.sampled_from([0, 2, "1w"]),
    refit_every=st.integers(1, 3),
    tail=st.sampled_from(["keep", "drop"]),
    n_bars=st.integers(100, 160),
)
def test_forward_folds_train_before_they_test_and_count_no_bar_twice(kind, n_bars, **options):
    folds = splits(kind(**options), dated(pd.bdate_range("2020-01-01", periods=n_bars)))
    tested = [bar for _, test in folds for bar in test]
    assert all(max(train) < min(test) for train, test in folds)
    assert tested == sorted(set(tested))
    if options["step"] is None and options["tail"] == "keep":
        assert tested == list(range(tested[0], n_bars))


@given(st.integers(60, 120), st.integers(3, 7), st.integers(1, 2), st.integers(0, 2))
def test_grouped_folds_never_overlap_and_test_every_bar_equally(n_bars, groups, tested, reach):
    assume(tested < groups)
    scheme = fw.CPCV(groups=groups, test_groups=tested, label_horizon=reach, embargo=reach)
    for folds in (splits(scheme, range(n_bars)), splits(fw.ShuffledKFold(k=groups), range(n_bars))):
        assert not any(set(train) & set(test) for train, test in folds)
        assert np.ptp(np.bincount(np.concatenate([test for _, test in folds]))) == 0


def test_calendar_windows_follow_the_calendar():
    days = pd.bdate_range("2001-01-01", "2006-12-29")
    folds = splits(fw.Rolling(train="2y", test="6mo", tail="drop"), dated(days))
    halves = days.year * 2 + (days.month > 6)
    assert len(folds) == 8
    for number, (train, test) in enumerate(folds):
        assert test == np.flatnonzero(halves == 2003 * 2 + number).tolist()
        assert train[-1] + 1 == test[0]
        assert 520 <= len(train) <= 523


@pytest.mark.parametrize("frequency", ["ME", "BME", "MS"])
def test_spans_of_monthly_bars_are_whole_months(frequency):
    months = pd.date_range("2000-01-01", periods=60, freq=frequency)
    folds = splits(fw.Rolling(train="2y", test="3mo"), dated(months))
    assert {(len(train), len(test)) for train, test in folds} == {(24, 3)}


def test_weeks_keep_their_hour_through_daylight_saving():
    hours = pd.date_range("2021-10-04", "2021-11-28 23:00", freq="h", tz="America/New_York")
    folds = splits(fw.Rolling(train="2w", test="1w"), dated(hours))
    assert {(hours[test[0]].day_of_week, hours[test[0]].hour) for _, test in folds} == {(0, 0)}


def test_shuffled_folds_are_the_same_each_time():
    scheme = fw.ShuffledKFold(rng=np.random.default_rng(3))
    assert splits(scheme, range(50)) == splits(scheme, range(50))
    assert splits(scheme, range(50)) != splits(fw.ShuffledKFold(), range(50))


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_schemes_serve_as_cv_in_a_grid_search(scheme):
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV

    rng = np.random.default_rng(0)
    features = pd.DataFrame(
        rng.normal(size=(200, 2)), pd.bdate_range("2020", periods=100).repeat(2)
    )
    search = GridSearchCV(Ridge(), {"alpha": [1e4, 0.1]}, cv=scheme)
    search.fit(features, features[0] + rng.normal(0, 0.1, 200))
    assert search.best_params_ == {"alpha": 0.1}
    assert search.n_splits_ == len(splits(scheme, features))


@pytest.mark.parametrize(
    "scheme",
    [
        fw.Rolling(train=20, test=5),
        fw.Rolling(train=8, test=5, tail="drop"),
        fw.Holdout(test=10),
        fw.ShuffledKFold(k=11),
        fw.CPCV(groups=11),
        fw.PurgedKFold(k=2, label_horizon=9),
    ],
    ids=str,
)
def test_too_little_data_is_one_error_from_counting_and_splitting(scheme):
    for call in (scheme.split, scheme.get_n_splits):
        with pytest.raises(fw.InputError, match="Too little data: 10 bars"):
            call(np.zeros(10))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fw.Rolling(train="6m"), "not a window"),
        (lambda: fw.Rolling(train="30s"), "not a window"),
        (lambda: fw.Rolling(train=1.0), "not a window"),
        (lambda: fw.Rolling(train=2.5), "not a window"),
        (lambda: fw.Rolling(label_horizon=10**30), "not a window"),
        (lambda: fw.Rolling(test=0), "not a window"),
        (lambda: fw.Rolling(gap=-1), "not a window"),
        (lambda: fw.Rolling(tail="dorp"), "Did you mean 'drop'"),
        (lambda: fw.Rolling(refit_every=0), "at least 1"),
        (lambda: fw.CPCV(groups=4, test_groups=4), "limit is 3"),
        (lambda: fw.CPCV(groups=40, test_groups=20), "more than 5,000 folds"),
        (lambda: fw.PurgedKFold(label_horizon=1, label_ends=[1]), "not both"),
        (lambda: fw.Rolling(train="1y").split(range(500)), "no dates"),
        (lambda: fw.Rolling().get_n_splits(), "Pass X"),
        (lambda: fw.Rolling().split(range(5), groups=[1, 2]), "2 values for 5 rows"),
        (lambda: fw.PurgedKFold(label_ends=[0] * 10).split(range(10)), "ends before it begins"),
    ],
)
def test_bad_options_name_the_cause(make, message):
    with pytest.raises(fw.InputError, match=message):
        make()
