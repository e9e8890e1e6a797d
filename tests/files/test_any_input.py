"""Whatever the bytes, a reader gives a sound table or an InputError."""

import contextlib
import gzip
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.errors import InputError
from foldwise.files import CHOICES, inspect_file, read_prices, read_returns, read_table
from tests.files.samples import bars, grid, returns, workbook
from tests.files.test_layouts import LAYOUTS
from tests.files.test_returns import TRADES

PIECES = [
    *[
        "date",
        "Time",
        "Close",
        "adj close",
        "open",
        "high",
        "low",
        "symbol",
        "return",
        "%",
        "equity",
        "pnl",
        "Exit",
        "Entry",
        "year",
        "month",
    ],
    *[
        "2024-01-02",
        "2024-01-03",
        "01/02/2024",
        "13/02/24",
        "20240102",
        "202401",
        "2024",
        "45000",
        "1700000000",
        "9:30",
    ],
    *["2024-01-02 09:30+05:00", "2024-01-02T00:00Z", "0001-01-01", "9999-12-31", "Jan 5 2024"],
    *[
        "0",
        "1",
        "-1",
        "0.01",
        "1,5",
        "1.234",
        "5%",
        "($3)",
        "1e308",
        "1e-320",
        "inf",
        "null",
        "",
        " ",
    ],
    *['"', "é", "٣", "²", "Total", "=1", "\n", ",", ";", "\t", ":", "\r"],
]
SEEDS = [
    *(text.encode()[:700] for text in LAYOUTS.values()),
    TRADES.encode(),
    returns(grid(), 6).to_csv().encode(),
    returns(grid(), 4).stack([0, 1]).to_csv().encode(),
]
PACKED = [bars(8).to_parquet(), workbook(a=bars(8)).read(), gzip.compress(SEEDS[0], mtime=0)]

options = st.fixed_dictionaries(
    {},
    optional={
        **{name: st.sampled_from(values) for name, values in CHOICES.items()},
        "capital": st.just(1000),
    },
) | st.sampled_from([{}, {"columns": "2"}, {"date_column": "2"}, {"start": "2021-01-06"}])
cells = st.sampled_from(PIECES)


@st.composite
def tables(draw):
    pools = draw(st.lists(st.lists(cells, min_size=1, max_size=3), min_size=1, max_size=5))
    rows = [[draw(cells) for _ in pools] for _ in range(draw(st.integers(0, 2)))]
    rows += [[draw(st.sampled_from(p)) for p in pools] for _ in range(draw(st.integers(1, 6)))]
    return "\n".join(map(draw(st.sampled_from(",;\t")).join, rows)).encode()


@st.composite
def damaged(draw, seeds):
    data = draw(st.sampled_from(seeds))
    for _ in range(draw(st.integers(1, 3))):
        place, patch = draw(st.integers(0, len(data))), draw(cells).encode()
        data = data[:place] + patch + data[place + draw(st.sampled_from([0, len(patch), 11])) :]
    return data


def check(data, chosen):
    for read in (read_prices, read_returns, read_table):
        with contextlib.suppress(InputError):
            frame = read(io.BytesIO(data), **chosen)
            assert frame.size
            assert frame.index.is_monotonic_increasing
            assert frame.index.is_unique
            assert not np.isinf(frame.to_numpy()).any()
            assert read is not read_prices or not (frame["close"].to_numpy() <= 0).any()
    with contextlib.suppress(InputError):
        json.dumps(inspect_file(io.BytesIO(data), **chosen).to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "files", [tables(), damaged(SEEDS), damaged(PACKED), st.binary()], ids=range(4)
)
@settings(max_examples=80)
@given(data=st.data())
def test_only_tables_or_input_errors(files, data):
    check(data.draw(files), data.draw(options))
