import numpy as np
import pandas as pd
import pytest

import foldwise as fw
from foldwise.data.calendar import periods_per_year


def sessions(first, last, frequency, *, zone=None, days=30):
    clock = pd.date_range("2021-03-01", periods=days * 1440, freq="min", tz=zone)
    bars = pd.Series(0, clock).between_time(first, last).asfreq(frequency).dropna().index
    return bars[bars.day_of_week < 5]


@pytest.mark.parametrize(
    ("frequency", "periods", "expected"),
    [
        ("B", 3, 252),
        ("B", 600, 252),
        ("D", 9, 365),
        ("D", 600, 365),
        ("W-FRI", 100, 52),
        ("2W", 100, 26),
        ("ME", 3, 12),
        ("BME", 100, 12),
        ("MS", 100, 12),
        ("QE", 40, 4),
        ("YE", 30, 1),
        ("h", 1000, 8760),
        ("15min", 5000, 35040),
    ],
)
def test_regular_dates(frequency, periods, expected):
    assert (
        periods_per_year(pd.date_range("2021-03-01", periods=periods, freq=frequency)) == expected
    )


def test_real_holidays_still_give_252(sp500):
    for start in range(0, 8000, 97):
        for length in (25, 300):
            assert periods_per_year(sp500.index[start : start + length]) == 252


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_intraday_bars_count_only_the_session(zone):
    bars = sessions("09:30", "15:30", "30min", zone=zone)
    assert periods_per_year(bars) == periods_per_year(bars[9:-11]) == 3276


def test_a_session_that_spans_midnight_in_utc():
    bars = sessions("10:00", "15:00", "h", zone="Australia/Sydney")
    assert periods_per_year(bars.tz_convert("UTC")) == 6 * 252


def test_sunday_evening_is_not_a_sixth_day():
    hours = pd.date_range("2021-03-01", periods=2000, freq="h")
    in_week = hours.day_of_week * 24 + hours.hour
    assert periods_per_year(hours[(in_week < 4 * 24 + 22) | (in_week >= 6 * 24 + 22)]) == 24 * 252


def test_a_hole_does_not_change_the_bar():
    days = pd.bdate_range("2010", periods=1500)
    assert periods_per_year(days.delete(slice(400, 1000))) == 252


@pytest.mark.parametrize("share", [0.2, 0.5, 0.75])
def test_sparse_dates_are_counted_rather_than_taken_as_daily(share):
    days = pd.bdate_range("2000", periods=5000)
    kept = days[np.random.default_rng(0).random(5000) < share]
    assert periods_per_year(kept) == pytest.approx(261 * share, rel=0.08)


def test_with_no_dates_the_user_must_say():
    with pytest.raises(fw.InputError, match="periods_per_year="):
        periods_per_year(pd.RangeIndex(100))
    with pytest.raises(fw.InputError, match=r"at least 0\.01"):
        periods_per_year(pd.RangeIndex(100), 0)


def test_bars_cut_by_volume_are_counted():
    days = pd.bdate_range("2020", periods=500)
    counts = np.random.default_rng(0).lognormal(2, 1, 500).astype(int) + 1
    bars = days.repeat(counts) + pd.to_timedelta(np.concatenate([*map(np.arange, counts)]), "s")
    assert periods_per_year(bars) == pytest.approx(261 * counts.mean(), rel=0.05)


def rate(index):
    return (len(index) - 1) * 365.25 / (index[-1] - index[0]).days


@pytest.mark.parametrize("daily", [100, 400, 2000])
@pytest.mark.parametrize("first", ["D", "ME"])
def test_a_history_that_changes_its_bar_agrees_with_its_span(daily, first):
    early = pd.date_range(
        end="2020-12-31", periods=daily // (1 if first == "D" else 30), freq=first
    )
    index = early.append(pd.date_range("2021", periods=24 * 300, freq="h"))
    assert periods_per_year(index) == pytest.approx(rate(index), rel=0.15)


@pytest.mark.parametrize(("held", "flat"), [(20, 40), (60, 60), (9, 1)])
def test_a_history_of_only_its_traded_days_agrees_with_its_span(held, flat):
    days = pd.bdate_range("2010", periods=2500)
    index = days[np.arange(2500) % (held + flat) < held]
    assert periods_per_year(index) == pytest.approx(rate(index), rel=0.03)


def test_a_day_with_no_midnight():
    hours = pd.date_range("2023-04-28 01:00", periods=3000, freq="h", tz="Africa/Cairo")
    noise = pd.DataFrame(np.random.default_rng(0).normal(0, 0.002, (3000, 3)), hours)
    result = fw.validate(noise)
    assert result.trials.periods_per_year == 8760
    assert "2023-04-28 01:00" in repr(result.trials)
    assert result.to_dict()
    bars = pd.date_range("2023-04-26", periods=5000, freq="h", tz="Africa/Cairo")
    counts = pd.Series(np.arange(5000.0), bars)
    assert fw.as_of(counts, bars, lag="1d").iloc[-1] == 4975
    assert fw.as_of(counts, bars).iloc[-1] == 4998
