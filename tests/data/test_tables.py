import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import foldwise as fw
from tests.tables import random_table

TABLE = random_table(60, 3).set_axis(list("abc"), axis=1)
FLAT = TABLE.reset_index(names="date")


def changed(row, column, value):
    table = TABLE.astype(object) if isinstance(value, str) else TABLE.copy()
    table.iloc[row, column] = value
    return table


@pytest.mark.parametrize(
    "table",
    [
        TABLE[::-1],
        TABLE.sample(frac=1, random_state=0),
        pd.concat([TABLE, TABLE[5:9]]),
        TABLE.astype("Float64"),
        TABLE.astype(object),
        TABLE.set_axis(TABLE.index.date),
        TABLE.set_axis(TABLE.index.strftime("%Y-%m-%d"))[::-1],
        TABLE.to_period("D"),
        FLAT,
        pl.from_pandas(FLAT),
        pl.from_pandas(FLAT).with_columns(pl.col("date").cast(pl.Date)).lazy(),
        pa.Table.from_pandas(FLAT),
    ],
)
def test_every_form_of_a_table_gives_the_same_trials(table):
    trials = fw.as_trials(table)
    np.testing.assert_array_equal(trials.values, TABLE)
    assert trials.index.tolist() == TABLE.index.tolist()
    assert (trials.grid.labels.tolist(), trials.periods_per_year) == (list("abc"), 252)


def test_float32_is_summed_in_double_precision():
    narrow = TABLE.astype(np.float32)
    assert fw.cross_validate(narrow).to_dict() == fw.cross_validate(narrow.astype(float)).to_dict()


def test_blanks_are_dropped_absent_or_flat_and_counted():
    table = TABLE.assign(empty=np.nan)
    table.iloc[:4, 1] = table.iloc[10] = table.iloc[20:22, 2] = np.nan
    untouched = table.copy()
    trials = fw.as_trials(table)
    expected = table.drop(columns="empty").dropna(how="all").fillna(0)
    expected.iloc[:4, 1] = np.nan
    pd.testing.assert_frame_equal(trials.returns, expected, check_freq=False)
    assert trials.notes == (
        "Dropped 1 empty column.",
        "Dropped 1 empty row.",
        "Starting late or ending early, and so judged on their own bars: 1 column.",
        "Counted 2 blank values as flat bars.",
    )
    pd.testing.assert_frame_equal(table, untouched)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (changed(2, 1, np.inf), "'b' has an infinite return at 2015-01-05"),
        (changed(2, 1, "oops"), "'b' of the returns holds text: 'oops' at 2015-01-05"),
        (pd.concat([TABLE, 2 * TABLE[2:3]]), "2015-01-05 appears more than once"),
        (100 * (1 + TABLE).cumprod(), "as prices or an equity curve do"),
        (0.009 * (1 + TABLE).cumprod(), "as prices or an equity curve do"),
        (1 + TABLE, "subtract 1"),
        (TABLE.assign(close=np.linspace(20, 30, 60)), "'close' never loses"),
        (TABLE.set_axis(list("aab"), axis=1), "both labelled 'a'"),
        (TABLE.set_axis(TABLE.index.strftime("%d/%m/%Y")), "to_datetime"),
        (TABLE.set_axis(TABLE.index.insert(3, pd.NaT)[:-1]), "Row 3 of the returns has no date"),
        (TABLE.assign(row=np.arange(60)), "'row' stays near its last value"),
        (random_table(2000, 2).cumsum(), "cumulative returns"),
        (TABLE.set_axis(TABLE.index.strftime("%Y%m%d").astype(int))[::-1], "not in rising order"),
        (TABLE.stack(), "several index levels"),
        (TABLE > 0, "bool"),
        (TABLE[:0], "empty"),
        (TABLE[:1], "1 usable bar"),
        (TABLE * np.nan, "all blank"),
        (TABLE.to_numpy(), "periods_per_year="),
        (np.zeros((3, 3, 3)), "a row per bar"),
        ("returns.csv", "read_returns"),
    ],
)
def test_bad_tables_name_the_cause(table, message):
    with pytest.raises(fw.InputError, match=message):
        fw.as_trials(table)


def test_a_bill_rate_is_not_taken_for_a_price():
    assert fw.as_trials(TABLE.assign(bills=np.linspace(0.01, 0.15, 60) / 252)).n_configurations == 4


def test_a_saved_length_of_year_does_not_outlive_a_change_of_bars(tmp_path):
    fw.write_trials(fw.as_trials(random_table(), periods_per_year=260), tmp_path / "t.parquet")
    saved = fw.read_returns(tmp_path / "t.parquet")
    assert fw.as_trials(saved[100:]).periods_per_year == 260
    assert fw.as_trials(saved.resample("ME").sum()).periods_per_year == 12
