"""Schemes inside estimators that hand over a bare array."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from skfolio.datasets import load_sp500_dataset
from sklearn.feature_selection import RFECV
from sklearn.linear_model import ElasticNetCV, LassoCV, LogisticRegressionCV, Ridge
from sklearn.model_selection import GridSearchCV, cross_validate

import foldwise as fw

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
PRICES = load_sp500_dataset()["2017":]
SCHEME = fw.Rolling(label_horizon=5)


def features(close, horizon=5):
    moves = close.pct_change()
    columns = {"day": moves, "month": close.pct_change(21), "risk": moves.rolling(21).std()}
    return pd.DataFrame({**columns, "y": close.pct_change(horizon).shift(-horizon)}).dropna()


def panel(assets=PRICES.columns[:4], horizon=5, starts=None):
    starts = starts or [0] * len(assets)
    tables = {a: features(PRICES[a][s:], horizon) for a, s in zip(assets, starts, strict=True)}
    table = pd.concat(tables)
    return table.drop(columns="y"), table["y"]


X, Y = panel()
DATES = X.index.get_level_values(1)
ESTIMATORS = {
    "LassoCV": lambda cv: LassoCV(cv=cv, alphas=3),
    "ElasticNetCV": lambda cv: ElasticNetCV(cv=cv, alphas=3),
    "LogisticRegressionCV": lambda cv: LogisticRegressionCV(cv=cv, Cs=2),
    "RFECV": lambda cv: RFECV(Ridge(), cv=cv),
    "GridSearchCV": lambda cv: GridSearchCV(Ridge(), {"alpha": [1]}, cv=cv),
}


@pytest.fixture
def splits(monkeypatch):
    """Every split that a scheme hands out."""
    seen, split = [], fw.Rolling.split

    def recording(*arguments, **named):
        seen.extend(folds := list(split(*arguments, **named)))
        return iter(folds)

    monkeypatch.setattr(fw.Rolling, "split", recording)
    return seen


@pytest.mark.parametrize("routed", [False, True], ids=["with_dates", "routing"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_no_fold_trains_on_the_future(name, routed, splits):
    target = Y > 0 if name.startswith("Logistic") else Y
    with sklearn.config_context(enable_metadata_routing=routed):
        estimator = sklearn.clone(ESTIMATORS[name](SCHEME if routed else SCHEME.with_dates(X)))
        estimator.fit(X.to_numpy(), target, **({"groups": DATES} if routed else {}))
    assert len(splits) >= 12
    for train, test in splits:
        assert DATES[train].max() < DATES[test].min() - pd.Timedelta(days=5)


def test_routed_dates_reach_an_inner_search(splits):
    with sklearn.config_context(enable_metadata_routing=True):
        inner = LassoCV(cv=fw.Rolling(train="6mo", test="6mo"), alphas=2)
        cross_validate(inner, X.to_numpy(), Y, cv=fw.Holdout(), params={"groups": DATES})
    assert splits
    assert all(len(test) % 4 == 0 for _, test in splits)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_bare_panel_is_refused(name):
    target = Y > 0 if name.startswith("Logistic") else Y
    with pytest.raises(fw.InputError, match="with_dates"):
        ESTIMATORS[name](SCHEME).fit(X.to_numpy(), target)


def is_refused(table, target):
    try:
        SCHEME.split(np.asarray(table), np.asarray(target))
    except fw.InputError:
        return True
    return False


@pytest.mark.parametrize("seed", range(8))
def test_real_panels_are_refused_however_they_are_stacked(seed):
    rng = np.random.default_rng(seed)
    assets, horizon = rng.choice(PRICES.columns, rng.integers(3, 9), replace=False), 1 + 2 * seed
    table, target = panel(assets, horizon)
    assert is_refused(table, target)
    assert is_refused(table, target > 0)
    assert is_refused(table.sort_index(level=1), target.sort_index(level=1))
    assert is_refused(*panel(assets, horizon, rng.integers(0, 300, len(assets)).tolist()))


def calendar(dates):
    angle = 2 * np.pi * dates.day_of_year / 365.25
    fields = [dates.day_of_week, dates.day, dates.month, dates.year, dates.day_of_year, dates.hour]
    return np.column_stack([*fields, np.sin(angle), dates.month == 12, np.arange(len(dates))])


@pytest.mark.parametrize("horizon", [1, 5, 60])
def test_no_real_single_asset_is_refused(horizon):
    for _, close in PRICES.items():
        table = features(close, horizon)[: 261 * 5]
        target, extra = table.pop("y"), calendar(table.index)
        columns = np.column_stack([table, close[table.index], extra])
        assert not any(is_refused(columns, y) for y in (target, target > 0, target.abs()))
        assert not is_refused(columns, target < target.quantile(0.01))


@pytest.mark.parametrize(("frequency", "period"), [("h", 24), ("h", 168), ("D", 365), ("min", 390)])
def test_seasons_are_not_taken_for_assets(frequency, period):
    rng, n_rows = np.random.default_rng(period), 12 * period * (4 if period < 100 else 1)
    phase = np.arange(n_rows) % period
    season = 1 + 8 * (phase / period - 0.5) ** 2 + 3 * (phase == 0)
    moves, volume = season * rng.normal(size=n_rows), season * rng.lognormal(0, 0.2, n_rows)
    dates = pd.date_range("2001", periods=n_rows, freq=frequency)
    columns = np.column_stack([moves, volume, season, calendar(dates)])
    days = pd.Series(moves).groupby(np.arange(n_rows) // period)
    to_the_close = days.transform("sum") - days.cumsum()
    for target in (
        np.roll(moves, -1),
        volume,
        np.log(volume) - 0.5,
        to_the_close,
        days.transform("sum"),
    ):
        assert not is_refused(columns, target)


def test_dates_come_from_a_table_an_index_or_a_column():
    flat = X.reset_index(level=0, drop=True)
    column = flat.reset_index(names="date")
    forms = (
        X.index,
        Y,
        flat,
        DATES,
        DATES.to_numpy(),
        column,
        column["date"],
        pl.from_pandas(column),
    )
    expected = [test.tolist() for _, test in SCHEME.split(X)]
    for rows in forms:
        assert [
            test.tolist() for _, test in SCHEME.with_dates(rows).split(X.to_numpy())
        ] == expected


def test_dates_that_are_missing_or_for_other_rows_are_refused():
    for undated in (X.to_numpy(), X.reset_index(drop=True), Y.reset_index(drop=True), None):
        with pytest.raises(fw.InputError, match="each row's date"):
            SCHEME.with_dates(undated)
    with pytest.raises(fw.InputError, match="X has 100"):
        SCHEME.with_dates(X).split(X[:100])


def test_scikit_learn_is_not_needed():
    code = "import sys; sys.modules['sklearn'] = None; import foldwise as fw; "
    code += "assert fw.Holdout().with_dates(range(9)).get_n_splits() == 1"
    subprocess.run([sys.executable, "-c", code], check=True)
