"""Read a whole column of dates, so that every row is read in the same way."""

import datetime
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.arrays import Bools, Floats, Ints
from foldwise.files.numeric_dates import DAY, NO_DATE, numeric_style, read_numeric
from foldwise.files.options import CHOICES, Question
from foldwise.files.spellings import FIRST_YEAR, LAST_YEAR, parse_clock, parse_day
from foldwise.files.wording import quoted

_PACKED_CLOCK = r"^\s*(\d{8})[ T_-]?(\d\d)(\d\d)(\d\d)?\d{0,3}\s*$"
_OPEN_ORDER = re.compile(r"\s*\"?\d\d?([-/.])\s?\d\d?\1\s?(\d\d|\d{4})\b")
# Offsets that change are matched to a zone, so that bars keep both their instant and their day.
_ZONES = (
    "America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles",
    "Europe/London", "Europe/Berlin", "Europe/Athens", "Australia/Sydney", "Pacific/Auckland",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Stamps:
    """Each row's wall-clock time in microseconds since 1970, and its UTC offset if it has one."""

    wall: Ints
    offsets: Floats | None = None
    """In minutes. NaN where a row gives none."""
    notes: tuple[str, ...] = ()
    zone: str | None = None
    """Set where the format stores a zone. ``wall`` is then in UTC."""

    @cached_property
    def known(self) -> Bools:
        return self.wall != NO_DATE

    def index(self, rows: Bools) -> tuple[pd.DatetimeIndex, list[str]]:
        """The dates of some rows, in the zone that their offsets imply, and notes."""
        local = pd.DatetimeIndex(self.wall[rows].view("datetime64[us]"), name="date")
        notes = list(self.notes)
        if self.zone is not None:
            return local.tz_localize("UTC").tz_convert(self.zone), notes
        if self.offsets is None or np.isnan(offsets := self.offsets[rows]).all():
            return local, notes
        if np.isnan(offsets).any() or (offsets.any() and local.is_normalized):
            return local, [*notes, "Kept the dates as written, without their UTC offsets."]
        instants = (local - (offsets * 60).astype("timedelta64[s]")).tz_localize("UTC")
        fixed = datetime.timezone(datetime.timedelta(minutes=float(offsets[0])))
        for zone in (fixed, *_ZONES):
            if instants.tz_convert(zone).tz_localize(None).equals(local):
                return instants.tz_convert(zone).rename("date"), notes
        return instants.rename("date"), [*notes, "Converted the times to UTC."]


def parse_dates(cells: pa.ChunkedArray, order: str | None) -> Stamps:
    """Read text or numbers as dates. Rows that hold none are left unknown."""
    if pa.types.is_timestamp(cells.type):
        wall = cells.to_numpy().astype("datetime64[us]").view(np.int64)
        return Stamps(wall, zone=cells.type.tz)
    sample = [str(cell).strip() for cell in cells[:40].to_pylist() if cell is not None]
    style = numeric_style(sample)
    if style is not None:
        wall = read_numeric(cells, style, sample)
        offsets = np.zeros(len(wall)) if style == "Unix times" else None
        return Stamps(wall, offsets, (f"Read the dates as {style}.",))
    text = pc.cast(cells, pa.string())
    try:
        pc.cast(text[:40], pa.timestamp("us"))  # A cast that fails is slow to finish.
        return _within_range(pc.cast(text, pa.timestamp("us")).to_numpy().view(np.int64))
    except pa.ArrowInvalid:
        pass
    if any(re.match(_PACKED_CLOCK, cell) for cell in sample):
        text = pc.replace_substring_regex(text, _PACKED_CLOCK, r"\1 \2:\3:\4")
        text = pc.utf8_rtrim(text, ":")
    return _spelled(pc.fill_null(text, ""), order)


def with_clock(stamps: Stamps, cells: pa.ChunkedArray) -> Stamps:
    """Add a column of times to one of days. Plain numbers are HH, HHMM or HHMMSS."""
    clocks, codes = _distinct(pc.fill_null(pc.cast(cells, pa.string()), ""))
    longest = max((len(clock.strip()) for clock in clocks if clock.strip().isdecimal()), default=0)
    unit_digits = longest + longest % 2
    padded = [
        ":".join(re.findall("..", clock.strip().zfill(unit_digits).ljust(4, "0")))
        if clock.strip().isdecimal()
        else clock
        for clock in clocks
    ]
    micros, offsets = _clocks(padded)
    wall = np.where(stamps.known & (micros[codes] != NO_DATE), stamps.wall + micros[codes], NO_DATE)
    return Stamps(wall, offsets[codes], stamps.notes)


def _within_range(wall: Ints) -> Stamps:
    first, last = (np.datetime64(str(y), "us").astype(np.int64) for y in (FIRST_YEAR, LAST_YEAR))
    return Stamps(np.where((wall >= first) & (wall <= last), wall, NO_DATE))


def _spelled(text: pa.ChunkedArray, order: str | None) -> Stamps:
    """Millions of rows hold only thousands of days and of times, and each is read once."""
    day_text, clock_text = _split_clocks(text)
    (days, day_codes), (clocks, clock_codes) = _distinct(day_text), _distinct(clock_text)
    numbers, notes = _days(days, order)
    micros, offsets = _clocks(clocks)
    day, clock = numbers[day_codes], micros[clock_codes]
    wall = np.where((day != NO_DATE) & (clock != NO_DATE), day * DAY + clock, NO_DATE)
    return Stamps(wall, offsets[clock_codes], notes)


def _split_clocks(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Cut each cell two bytes before its first colon, as ``spellings.split_clock`` does."""
    raw = pc.cast(text, pa.binary())
    colons = pc.find_substring(raw, ":").to_numpy()
    days, clocks = raw, pc.binary_slice(raw, 0, 0)
    for colon in np.flatnonzero(np.bincount(np.clip(colons, 0, 64))[2:64]) + 2:
        here = pa.array(colons == colon)
        days = pc.if_else(here, pc.binary_slice(raw, 0, colon - 2), days)
        clocks = pc.if_else(here, pc.binary_slice(raw, colon - 2, 128), clocks)
    return days, clocks


def _distinct(cells: pa.ChunkedArray) -> tuple[list[str], Ints]:
    encoded = pc.dictionary_encode(pc.cast(cells, pa.binary()).combine_chunks())
    values = [cell[:128].decode(errors="replace") for cell in encoded.dictionary.to_pylist()]
    return values, encoded.indices.to_numpy()


def _clocks(clocks: list[str]) -> tuple[Ints, Floats]:
    parsed = [(parse_clock(text) or (NO_DATE, None)) if text else (0, None) for text in clocks]
    micros, offsets = zip(*parsed, strict=True)
    return np.array(micros, dtype=np.int64), np.array(offsets, dtype=np.float64)


def _days(days: list[str], order: str | None) -> tuple[Ints, tuple[str, ...]]:
    def read(order: str) -> Ints:
        return np.array([NO_DATE if (n := parse_day(d, order)) is None else n for d in days])

    example = next(filter(_OPEN_ORDER.match, days), None)
    if example is None:
        return read("day-first"), ()
    readings = {name: read(name) for name in ([order] if order else CHOICES["date_order"])}
    if not order:
        _settle_year_first(readings, short_years=not re.search(r"\d{4}", example))
    most = max(np.count_nonzero(numbers != NO_DATE) for numbers in readings.values())
    fits = [name for name, found in readings.items() if np.count_nonzero(found != NO_DATE) == most]
    if any(not np.array_equal(readings[name], readings[fits[0]]) for name in fits):
        options = " or ".join(f'date_order="{name}"' for name in fits)
        raise Question(
            f"Dates such as {quoted(example)} can be read {' or '.join(fits)}, and no row "
            f"settles it. Give {options}.",
            "date_order",
            fits,
        )
    return readings[fits[0]], (f"Read dates such as {quoted(example)} {fits[0]}.",)


def _settle_year_first(readings: dict[str, Ints], *, short_years: bool) -> None:
    """Nearly any 31/01/24 is also a valid 2031-01-24, but only one reading runs in order."""

    def disorder(numbers: Ints) -> int:
        steps = np.diff(numbers[numbers != NO_DATE])
        return int(min((steps > 0).sum(), (steps < 0).sum()) + (numbers == NO_DATE).sum())

    year_first = disorder(readings["year-first"])
    others = min(disorder(readings["day-first"]), disorder(readings["month-first"]))
    if not short_years or year_first > others:
        del readings["year-first"]
    elif others > 4 * year_first + 3:
        del readings["day-first"], readings["month-first"]
