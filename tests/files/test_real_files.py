"""Files from brokers and data sites give the readings that their manifest records."""

import json

import numpy as np
import pandas as pd
import pytest

from foldwise.files import read_prices, read_returns
from tests.files.samples import asked


@pytest.fixture(scope="module")
def real(shared):
    manifest = json.loads((shared / "files" / "manifest.json").read_text(encoding="utf-8"))
    return {f["file"].rsplit(".")[0]: (shared / "files" / f["file"], f) for f in manifest["files"]}


def assert_matches(series, facts):
    series = series.dropna()
    assert len(series) == facts["n_valid"] - facts["n_duplicate_timestamps"]
    ends = [pd.Timestamp(facts[f"{end}_timestamp"]).tz_localize(None) for end in ("first", "last")]
    assert series.index.tz_localize(None)[[0, -1]].tolist() == ends
    found = [series.iloc[0], series.iloc[-1], series.min(), series.max()]
    np.testing.assert_allclose(
        found, [facts[k] for k in ("first_value", "last_value", "min", "max")]
    )
    if not facts["n_duplicate_timestamps"]:
        assert series.sum() == pytest.approx(facts["sum"])


@pytest.mark.parametrize(
    "name",
    [
        "yahoo_download_null",
        "yfinance_three_row_header",
        "yfinance_multi_ticker",
        "investing_com",
        "metatrader4",
        "metatrader5_tab",
        "tradingview_unix",
        "binance_klines_us",
        "cryptodatadownload",
        "european_semicolon",
        "long_tidy",
    ],
)
def test_prices(real, name):
    path, facts = real[name]
    close = read_prices(path)["close"]
    for asset, expected in facts.get("series", {None: facts}).items():
        assert_matches(close if asset is None else close[asset], expected)


def test_a_negative_oil_price(real):
    path, facts = real["fred_dot_missing"]
    assert "(2020-04-20), the price in 'DCOILWTICO' is -36.98" in str(asked(read_prices, path))
    parts = [read_prices(path, end="2020-04-19"), read_prices(path, start="2020-04-21")]
    assert pd.concat(parts)["close"].sum() == pytest.approx(facts["sum"] + 36.98)


def test_factors_in_percent(real):
    path, facts = real["ken_french_monthly"]
    assert asked(read_returns, path).option == "kind"
    assert_matches(100 * read_returns(path, kind="percent")["Mkt-RF"], facts)


def test_daily_profits(real):
    path, facts = real["ninjatrader_daily_pnl"]
    assert asked(read_returns, path).option == "capital"
    found = read_returns(path, capital=50_000)["Net profit"]
    assert 50_000 * ((1 + found).prod() - 1) == pytest.approx(facts["sum"])


def test_an_equity_curve(real):
    path, facts = real["equity_curve"]
    assert_matches((1 + read_returns(path, capital=1)["equity"]).cumprod(), facts)
    market = read_returns(path, capital=1, sheet="btc_eq_full")["eq_btc"]
    assert_matches((1 + market).cumprod(), facts["series"]["btc_eq_full"])


def test_a_vectorbt_sweep(real):
    path, facts = real["vectorbt_sweep_returns"]
    found = read_returns(path)
    sharpe = found.mean() / found.std() * 252**0.5
    assert {f"{a}/{b}": v for (a, b), v in sharpe.items()} == pytest.approx(
        facts["sharpe_252_ddof1"]
    )
