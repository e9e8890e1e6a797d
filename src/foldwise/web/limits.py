"""How much the browser tool takes in, works on and keeps."""

from dataclasses import dataclass

from foldwise.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Sized so that a run ends while its user waits, on a laptop."""

    upload_bytes: int = 200_000_000
    form_bytes: int = 50_000
    configurations: int = 10_000
    bars: int = 600_000
    """A year of minutes. The JSON takes about 200 bytes a bar."""
    cells: int = 50_000_000
    """Bars times configurations, times assets where there are several."""
    folds: int = 500
    tested_bars: int = 3_000_000
    """Over all folds. Only CPCV tests a bar more than once."""
    seconds: float = 600
    """A run that takes longer is stopped."""
    kept: int = 8
    """How many uploads, and how many runs."""
    kept_bytes: int = 400_000_000
    """For the uploads together, and again for the runs' downloads."""


def check_limit(count: float, most: int, what: str, fix: str) -> None:
    """Refuse more than ``most`` of ``what``."""
    if count > most:
        raise InputError(
            f"That makes {count:,.0f} {what}, and the limit here is {most:,}. {fix}, or use the "
            "command line."
        )
