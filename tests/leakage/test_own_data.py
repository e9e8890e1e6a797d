"""Tables, caches and files of a strategy's own, and the calendar rules that resemble them."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest

import foldwise as fw
from tests.leakage import markets

close = markets.closes(1200)
CENTRED = close.rolling(21, center=True, min_periods=1).mean()
SEASONS = close.pct_change().shift(-1).groupby(close.index.day_of_year).mean()
ARRAY, BY_DATE = CENTRED.to_numpy(), CENTRED.to_dict()


def doubts(strategy, prices=close, **options):
    result = fw.audit(prices, strategy, **options)
    return ["leak"] if result.leaks else [finding.kind for finding in result.doubts]


def cached(key):
    cache = {}

    def mean(p):
        if key(p) not in cache:
            cache[key(p)] = p.rolling(21, center=True).mean().to_numpy()
        return cache[key(p)][: len(p)]

    return mean


@functools.cache
def memoised():
    return CENTRED


class Holder:
    def __init__(self):
        self._table = CENTRED

    def __call__(self, p):
        return self._table.asof(p.index)


LOOK_UPS = {
    "by date": lambda p: CENTRED.loc[p.index],
    "filled forward": lambda p: CENTRED.reindex(p.index, method="ffill"),
    "by position": lambda p: ARRAY[: len(p)],
    "from the end": lambda p: ARRAY[-len(p) :],
    "in a dict": lambda p: p.index.map(BY_DATE).to_numpy(),
    "by day of the year": lambda p: 100 + 1e4 * SEASONS.reindex(p.index.day_of_year).to_numpy(),
    "memoised": lambda p: memoised().reindex(p.index),
    "in an object": Holder(),
    "as a default": lambda p, table=CENTRED: table.reindex(p.index),
}


@pytest.mark.parametrize("look_up", LOOK_UPS.values(), ids=LOOK_UPS)
def test_a_table_of_its_own_is_a_doubt_alone_and_mixed_with_prices(look_up):
    assert doubts(lambda p: np.sin(np.asarray(look_up(p)))) == ["unresponsive"]
    assert "own-data" in doubts(lambda p: np.sign(look_up(p) - p))


@pytest.mark.parametrize("key", [lambda p: 0, len], ids=["one key", "by length"])
def test_a_stale_cache_is_a_doubt(key):
    alone, mixed = cached(key), cached(key)
    assert doubts(lambda p: np.sign(np.gradient(alone(p))))
    assert doubts(lambda p: np.sign(mixed(p) - p))


def test_a_file_of_its_own_is_a_doubt(tmp_path):
    file = str(tmp_path / "mean.npy")
    np.save(file, ARRAY)
    assert doubts(lambda p: np.sin(np.load(file)[: len(p)])) == ["unresponsive"]
    assert "own-data" in doubts(lambda p: np.sign(np.load(file)[: len(p)] - p))


@pytest.mark.parametrize("name", ["by date", "filled forward", "by position", "from the end"])
def test_behaviour_alone_tells_a_look_up_from_a_calendar(name, monkeypatch):
    monkeypatch.setattr("foldwise.leakage.auditing.data_held", lambda code: [])
    look_up = LOOK_UPS[name]
    assert doubts(lambda p: np.sin(np.asarray(look_up(p)))) == ["unresponsive"]
    if name == "by date":
        assert "own-data" in doubts(lambda p: np.sign(look_up(p) - p))


def test_a_model_fitted_outside_is_a_doubt_and_one_fitted_inside_is_not():
    from sklearn.linear_model import Ridge

    def lags(p):
        return p.pct_change().fillna(0).to_numpy()[:, None]

    model = Ridge().fit(lags(close)[:-1], lags(close)[1:, 0])
    assert doubts(lambda p: np.sign(model.predict(lags(p)))) == ["own-data"]

    def refitted(p):
        model.fit(lags(p)[:100], lags(p)[1:101, 0])
        return np.where(np.arange(len(p)) > 100, np.sign(lags(p)[:, 0] + model.coef_), 0)

    assert doubts(refitted) == []


def test_one_configuration_that_looks_up_is_not_hidden_by_those_that_respond():
    def rule(p, mode):
        return np.sign(p.diff(5) if mode else CENTRED.diff().reindex(p.index))

    findings = fw.audit(close, rule, {"mode": [0, 1]}).doubts
    assert {f.kind: f.affected for f in findings}["unresponsive"] == ({"mode": 0},)


def turn_of_the_month(dates):
    months = pd.Series(0, dates).groupby([dates.year, dates.month])
    return ((months.cumcount() < 3) | (months.cumcount(ascending=False) < 1)).to_numpy()


CALENDAR = {
    "buy and hold": lambda dates: np.ones(len(dates)),
    "weekday": lambda dates: dates.day_of_week == 0,
    "turn of the month": turn_of_the_month,
    "sell in May": lambda dates: ~dates.month.isin(range(5, 11)),
    "options week": lambda dates: (dates.day + 4 - dates.day_of_week - 1) // 7 == 2,
    "before a closure": lambda dates: np.r_[np.diff(dates.day_of_week) != 1, False],
    "hour or weekday": lambda dates: (dates.hour == 15) | (dates.day_of_week == 2),
    "election cycle": lambda dates: dates.year % 4 == 3,
}
AROUND_THE_CLOCK = pd.date_range("2021-10-01", periods=1200, freq="h", tz="Europe/London")
FORMS = {
    "daily": (close, lambda p: p.index),
    "hourly": (markets.hourly(1200), lambda p: p.index),
    "through a change of clocks": (close.set_axis(AROUND_THE_CLOCK), lambda p: p.index),
    "before 1901": (close.set_axis(pd.bdate_range("1897", periods=1200)), lambda p: p.index),
    "text in a column": (
        pd.DataFrame({"date": close.index.astype(str), "close": close.to_numpy()}),
        lambda p: pd.DatetimeIndex(p["date"]),
    ),
    "polars": (
        markets.polars_bars(1200).with_columns(pl.col("date").dt.date()),
        lambda p: pd.DatetimeIndex(p["date"].to_numpy()),
    ),
}


@pytest.mark.parametrize("rule", CALENDAR.values(), ids=CALENDAR)
@pytest.mark.parametrize("form", FORMS)
def test_a_calendar_rule_is_shown_to_be_one(rule, form):
    prices, dates = FORMS[form]
    result = fw.audit(prices, lambda p: rule(dates(p)), runs=20)
    assert [finding.kind for finding in result.findings] == ["calendar"]
    assert not result.doubts


@pytest.mark.parametrize("form", FORMS)
def test_a_rule_of_particular_dates_or_rows_is_no_calendar_rule(form):
    prices, dates = FORMS[form]
    day = dates(prices)[600]
    assert doubts(lambda p: dates(p) > day, prices, runs=20) == ["unresponsive"]
    assert doubts(lambda p: np.arange(len(p)) % 50 < 9, prices, runs=20) == ["unresponsive"]


def test_without_dates_only_a_constant_is_cleared():
    assert doubts(lambda p: np.ones(len(p)), close.to_numpy()) == []
    assert doubts(lambda p: np.arange(len(p)) % 2, close.to_numpy()) == ["unresponsive"]


def test_settings_logs_and_names_that_a_global_shares_are_no_data():
    weights, log = 0.98 ** np.arange(200), []

    def rule(p):
        moves = p.close.pct_change().fillna(0)
        log.append(moves)
        return pd.Series(np.convolve(moves, weights)[: len(p)], p.index).mask(p.index < "2013")

    assert doubts(rule, close.to_frame()) == []


def test_a_walk_forward_doubts_a_table_in_fit_or_in_signal_and_clears_a_calendar():
    def doubted(fit, signal):
        record = fw.walk_forward(close.pct_change().dropna(), fit, signal)
        return [finding.kind for finding in record.recipe.findings if finding.is_doubt]

    assert doubted(len, lambda r, _: turn_of_the_month(r.index)) == []
    assert doubted(len, lambda r, _: np.sin(CENTRED.reindex(r.index))) == ["unresponsive"]
    assert doubted(lambda r: close.diff().mean(), lambda r, side: r * side) == ["own-data"]
