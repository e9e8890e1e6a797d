"""Numbers as the summary and the report show them."""

UNDEFINED = "n/a"


def decimal(value: float | None, places: int = 2) -> str:
    """A ratio, with no minus sign on a value that rounds to zero.

    >>> decimal(0.456), decimal(-0.001), decimal(None)
    ('0.46', '0.00', 'n/a')
    """
    return UNDEFINED if value is None else f"{value:z,.{places}f}"


def percent(value: float | None, places: int = 1) -> str:
    """A fraction as a percentage."""
    return UNDEFINED if value is None else f"{value:z,.{places}%}"


def between(low: float | None, high: float | None) -> str:
    """An interval."""
    return UNDEFINED if low is None else f"{decimal(low)} to {decimal(high)}"


def horizon(years: float) -> str:
    """A forecast's horizon, to follow "the next".

    >>> horizon(1.0), horizon(0.5), horizon(3.0), horizon(5 / 252)
    ('year', '6 months', '3 years', '7 days')
    """
    if years < 0.08:
        count, unit = max(round(365 * years), 1), "day"
    elif round(12 * years) % 12:
        count, unit = round(12 * years), "month"
    else:
        count, unit = round(years), "year"
    return unit if count == 1 else f"{count} {unit}s"
