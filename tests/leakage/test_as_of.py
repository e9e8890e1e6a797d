import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import foldwise as fw

WEEKS = pd.bdate_range("2024-01-01", periods=10)


def first_use(date, index=WEEKS, **options):
    return fw.as_of(pd.Series([1.0], [date]), index, **options).first_valid_index()


@pytest.mark.parametrize(
    ("known", "lag", "used"),
    [
        ("2024-01-03", 0, "2024-01-03"),
        ("2024-01-03", 1, "2024-01-04"),
        ("2024-01-04", 3, "2024-01-09"),
        ("2024-01-06", 0, "2024-01-08"),
        ("2024-01-06", 1, "2024-01-08"),
        ("2024-01-03 17:00", 0, "2024-01-04"),
        ("2024-01-04", "2d", "2024-01-08"),
        ("2023-10-09", "3mo", "2024-01-09"),
        ("2024-01-03", pd.Timedelta(hours=1), "2024-01-04"),
    ],
)
def test_a_value_is_first_used_once_its_lag_has_passed(known, lag, used):
    assert first_use(pd.Timestamp(known), lag=lag) == pd.Timestamp(used)


def test_by_default_a_dated_value_waits_for_the_next_day_even_on_intraday_bars():
    hours = pd.date_range("2024-01-03 09:00", periods=40, freq="h")
    assert first_use(pd.Timestamp("2024-01-03"), hours) == pd.Timestamp("2024-01-04")
    assert first_use(pd.Timestamp("2024-01-03 10:30"), hours) == pd.Timestamp("2024-01-03 11:00")


def test_a_periods_figure_is_not_known_before_the_period_ends():
    quarterly = pd.Series([1.0], pd.period_range("2024Q1", periods=1, freq="Q"))
    days = pd.bdate_range("2024-01-01", "2024-06-01")
    assert fw.as_of(quarterly, days).first_valid_index() == pd.Timestamp("2024-04-01")


@pytest.mark.parametrize("form", [lambda table: table, pl.from_pandas])
@pytest.mark.parametrize("seed", range(4))
def test_a_stacked_table_agrees_with_a_search_of_every_row(seed, form):
    rng = np.random.default_rng(seed)
    filings = pd.DataFrame(
        {
            "period": WEEKS[0] - pd.Timedelta(days=90),
            "filed": WEEKS[0] + pd.to_timedelta(rng.permutation(20)[:12] - 5, "D"),
            "ticker": rng.permutation(list("AB") * 6),
            "profit": np.where(rng.random(12) < 0.2, np.nan, rng.normal(size=12)),
        }
    )
    joined = fw.as_of(form(filings), WEEKS, known="filed", by="ticker", lag="1d")["profit"]
    for ticker, rows in filings.dropna().sort_values("filed").groupby("ticker"):
        latest = [[np.nan, *rows.profit[rows.filed < day]][-1] for day in WEEKS]
        assert_array_equal(joined[ticker], latest)


def test_time_zones_are_converted():
    bars = pd.date_range("2024-01-03 09:00", periods=8, freq="h", tz="America/New_York")
    assert first_use(pd.Timestamp("2024-01-03 15:30", tz="UTC"), bars, lag=0) == bars[2]


@pytest.mark.parametrize(
    ("index", "options", "message"),
    [
        (WEEKS, {"lag": -1}, "at least 0"),
        (WEEKS, {"lag": "-2d"}, "not a lag"),
        (WEEKS, {"lag": pd.Timedelta(days=-1)}, "not a lag"),
        (WEEKS, {"known": "filed"}, "not a column"),
        (WEEKS[::-1], {}, "ascending"),
        (WEEKS.tz_localize("UTC"), {}, "time zone"),
        (range(5), {}, "needs a date"),
    ],
)
def test_bad_input_is_refused(index, options, message):
    with pytest.raises(fw.InputError, match=message):
        first_use(WEEKS[0], index, **options)


def test_rows_of_several_assets_are_not_mixed_in_silence():
    stacked = pd.DataFrame({"ticker": ["A", "B"], "profit": [1.0, 2.0]}, WEEKS[[0, 0]])
    with pytest.raises(fw.InputError, match="by="):
        fw.as_of(stacked, WEEKS)
