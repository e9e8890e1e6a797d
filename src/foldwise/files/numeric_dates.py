"""Dates written as plain numbers. Each reader gives microseconds since 1970, or ``NO_DATE``."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from foldwise.arrays import Floats, Ints
from foldwise.files.numbers import parse_numbers
from foldwise.files.spellings import parse_day

DAY = 86_400 * 10**6
_SPREADSHEET_1970 = 25_569
NO_DATE = np.iinfo(np.int64).min
_PLAIN = re.compile(r"-?\d{4,19}(\.\d*)?|\d(\.\d+)?[eE]\+?\d\d?")
_GROUPED = re.compile(r"(?=.{7})\d{1,3}(?:[,.\s]\d{3})+")


def numeric_style(cells: Sequence[str]) -> str | None:
    """How a sample of plain numbers would serve as dates, if nearly all of it would."""
    plain = (re.sub(r"\D", "", cell) if _GROUPED.fullmatch(cell) else cell for cell in cells)
    found = [float(cell) for cell in plain if _PLAIN.fullmatch(cell)]
    if not found or len(found) < 0.5 * len(cells):
        return None
    counts = {
        style: np.count_nonzero(read(np.array(found)) != NO_DATE)
        for style, read in _NUMERIC.items()
    }
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] >= 0.7 * len(found) else None


def read_numeric(cells: pa.ChunkedArray, style: str, sample: Sequence[str]) -> Ints:
    """A column of numbers as dates in one of the styles that ``numeric_style`` names."""
    grouped_by_points = all("." in cell and _GROUPED.fullmatch(cell) for cell in sample[:3])
    return _NUMERIC[style](parse_numbers(cells, "comma" if grouped_by_points else "point").values)


def _from_packed(width: int, suffix: str) -> Callable[[Floats], Ints]:
    def read(values: Floats) -> Ints:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        spelled = [
            f"{v:.0f}" if v.is_integer() and v < 2100 * 10 ** (width - 4) else ""
            for v in distinct.tolist()
        ]
        days = [parse_day(s + suffix, "") if len(s) == width else None for s in spelled]
        return np.array([NO_DATE if day is None else day * DAY for day in days], np.int64)[codes]

    return read


def _from_packed_times(values: Floats) -> Ints:
    stamps = np.where(values < 1e12, values * 100, values)
    days, clock = np.divmod(np.where(np.abs(stamps) < 1e14, stamps, 0), 1e6)
    hours, minutes, seconds = clock // 10_000, clock // 100 % 100, clock % 100
    midnights = _NUMERIC["YYYYMMDD"](days)
    valid = (midnights != NO_DATE) & (hours < 24) & (minutes < 60) & (seconds < 60)
    micros = (((hours * 60 + minutes) * 60 + seconds) * 1e6).astype(np.int64)
    return np.where(valid, midnights + micros, NO_DATE)


def _from_epochs(values: Floats) -> Ints:
    """Each row's size gives its unit, since some files change unit part of the way down."""
    micros, sizes = np.full(len(values), NO_DATE), np.abs(values)
    if (values < 0).any():  # The history passes through 1970, where size tells nothing.
        sizes = np.where(np.isnan(values), np.nan, np.nanmax(sizes))
    for per_second in (1, 1e3, 1e6, 1e9):
        rows = (sizes >= 1e8 * per_second) & (sizes < 4.2e9 * per_second)
        # From late 1970 to 1973 only whole minutes count, or 31012024 would be a time too.
        early = np.flatnonzero((sizes >= 2.3e7 * per_second) & (sizes < 1e8 * per_second))
        rows[early] = np.rint(values[early] / per_second) % 60 == 0
        micros[rows] = np.rint(values[rows] * (1e6 / per_second))
    return micros


def _from_serials(values: Floats) -> Ints:
    rows = (values > 3_000) & (values < 80_000)
    seconds = np.rint((np.where(rows, values, 0) - _SPREADSHEET_1970) * 86_400)
    return np.where(rows, seconds.astype(np.int64) * 10**6, NO_DATE)


_NUMERIC: dict[str, Callable[[Floats], Ints]] = {
    "YYYYMMDD": _from_packed(8, ""),
    "YYYYMM": _from_packed(6, "01"),
    "years": _from_packed(4, "0101"),
    "YYYYMMDDhhmm": _from_packed_times,
    "Unix times": _from_epochs,
    "spreadsheet day numbers": _from_serials,
}
