"""Read one day or one time of day from text."""

import datetime
import re
from functools import lru_cache

from foldwise.files.names import words

_MONTH_NAMES = (
    "jan january januar janv janvier ene enero gen",
    "feb february februar fevr fevrier fev febrero",
    "mar march marz mrz mars marzo",
    "apr april avr avril abr abril",
    "may mai mayo mag mei",
    "jun june juni juin junio giu",
    "jul july juli juil juillet julio lug",
    "aug august aout ago agosto",
    "sep sept september septembre septiembre set",
    "oct october okt oktober octobre octubre out ott",
    "nov november novembre noviembre",
    "dec december dez dezember decembre dic diciembre",
)
MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}

_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+", re.IGNORECASE)
_THREE_NUMBERS = re.compile(r"(\d{1,4})([-/.])\s?(\d\d?)\2\s?(\d{1,4})\.?")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/ M]|\s?年\s?)(\d\d?)(?:(?: |\s?月\s?)(\d\d?)日?|月)?")
_PACKED = re.compile(r"(\d{4})(\d\d)(\d\d)")
_MONTH_YEAR = re.compile(r"(\d\d?)[-/](\d{4})")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
_CLOCK = re.compile(
    r"[T,_-]?\s*(\d\d?):(\d\d)(?::(\d\d)(?:[.,:](\d{1,9}))?)?\s*(?:([ap])\.?m\.?)?\s*"
    r"(?:(Z|UTC|GMT)?\s*(?:([-+])(\d\d?):?(\d\d)?)?|[A-Z]{2,4}|[A-Z]+/\w+)",
    re.IGNORECASE | re.ASCII,
)
_EPOCH = datetime.date(1970, 1, 1).toordinal()
FIRST_YEAR, LAST_YEAR = 1700, 2260


def split_clock(cell: str) -> tuple[str, str]:
    """A cell's day and its time of day, which starts two characters before the first colon."""
    cut = max(cell.find(":") - 2, 0) if ":" in cell else len(cell)
    return cell[:cut], cell[cut:]


@lru_cache(maxsize=4096)
def is_date(cell: str) -> bool:
    """Whether a cell spells a date in a way that no plain number does."""
    if not 5 < len(cell) < 64 or re.fullmatch(r"[-+]?\d*[.,]?\d*([eE][-+]?\d+)?", cell):
        return False
    day, clock = split_clock(re.sub(r"^(\d{8})[ T_-]\d{4,9}$", r"\1", cell))
    known = any(parse_day(day, order) is not None for order in ("day-first", "month-first"))
    return known and (not clock or parse_clock(clock) is not None)


def parse_day(text: str, order: str) -> int | None:
    """Days since 1970, or ``None``. ``order`` counts only where the spelling leaves it open.

    >>> parse_day("2 Jan 1970", "month-first"), parse_day("01/02/1970", "day-first")
    (1, 31)
    """
    parts = _year_month_day(_WEEKDAY.sub("", text.lstrip(" \t\"'").rstrip(' \t",T_-')), order)
    if parts is None or len(parts[0]) not in (2, 4):
        return None
    try:
        year, month, day = map(int, parts)
        if len(parts[0]) == 2:  # The latest such year that is not in the future.
            latest = datetime.date.today().year + 1
            year = latest - (latest - year) % 100
        ordinal = datetime.date(year, month, day).toordinal()
    except (ValueError, OverflowError):
        return None
    return ordinal - _EPOCH if FIRST_YEAR <= year <= LAST_YEAR else None


def _year_month_day(text: str, order: str) -> tuple[str, str, str] | None:
    if found := _THREE_NUMBERS.fullmatch(text):
        first, _, second, third = found.groups()
        if len(first) == 4 or (order == "year-first" and len(third) < 4):
            return first, second, third
        return (third, first, second) if order == "month-first" else (third, second, first)
    if found := _YEAR_FIRST.fullmatch(text) or _PACKED.fullmatch(text):
        return found[1], found[2], found[3] or "1"
    if found := _MONTH_YEAR.fullmatch(text):
        return found[2], found[1], "1"
    if found := _QUARTER.fullmatch(text):
        return found[1], str(3 * int(found[2]) - 2), "1"
    return _with_month_name(text)


def _with_month_name(text: str) -> tuple[str, str, str] | None:
    parts = [word for word in words(text) if word not in ("st", "nd", "rd", "th", "de")]
    numbers = [word for word in parts if word.isdecimal()]
    months = [MONTHS[word] for word in parts if word in MONTHS]
    if len(months) != 1 or len(parts) != len(numbers) + 1:
        return None
    if len(numbers) == 1 and (len(numbers[0]) == 4 or parts[0] in MONTHS):
        return numbers[0], str(months[0]), "1"
    if len(numbers) != 2:
        return None
    year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
    return year, str(months[0]), day


def parse_clock(text: str) -> tuple[int, int | None] | None:
    """Microseconds since midnight and the UTC offset in minutes, if one is given; or ``None``.

    >>> parse_clock("12:00:01 AM -05:00")
    (1000000, -300)
    """
    found = _CLOCK.fullmatch(text.strip(' \t"'))
    if found is None:
        return None
    hours, minutes, seconds, fraction, half, utc, sign, zone_hours, zone_minutes = found.groups("")
    hour = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
    if hour > 24 or int(minutes) > 59 or int(seconds or 0) > 60 or int(zone_hours or 0) > 14:
        return None
    whole = (hour * 60 + int(minutes)) * 60 + int(seconds or 0)
    offset = int(f"{sign}1") * (int(zone_hours or 0) * 60 + int(zone_minutes or 0))
    return whole * 10**6 + int(fraction[:6].ljust(6, "0")), offset if utc or sign else None
