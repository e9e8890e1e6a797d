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


def chance(value: float | None) -> str:
    """A probability, which is never rounded to certainty.

    >>> chance(0.0002), chance(0.054), chance(0.5), chance(0.999)
    ('under 0.1%', '5.4%', '50%', 'over 99%')
    """
    if value is not None and not 0.001 <= value <= 0.99:
        return "under 0.1%" if value < 0.5 else "over 99%"
    return percent(value, 1 if value is not None and value < 0.25 else 0)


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
