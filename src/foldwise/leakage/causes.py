"""Name the likely cause of a leak: from how far it reaches, and then from the source code."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from tokenize import TokenError
from typing import Any

from foldwise.leakage.search import Leak, Probe


@dataclass(frozen=True)
class _Suspect:
    pattern: str
    cause: str


_SHIFT = _Suspect(
    r"(shift|diff|pct_change)\(\s*(periods\s*=\s*)?-|\broll\(.*-|\[[^\]]*\b[it]\s*\+\s*\w|gradient",
    "a negative shift, or an index past the present bar. Shift by zero or more",
)
_CENTRED = _Suspect(
    r"center\s*=\s*(?!False)|[\"']same[\"']|filtfilt|savgol|gaussian_filter|argrel|find_peaks",
    "a centred window or a two-sided filter. Use a trailing one",
)
_RESAMPLED = _Suspect(
    r"resample\(|\.transform\(\s*[\"']|groupby\(",
    "a resampled bar that is used before its period ends. Label it by its end, or shift it by one",
)
_FILLED = _Suspect(
    r"bfill|backfill|interpolate\(|[\"']nearest[\"']",
    "a backward fill or an interpolation. Fill forward, or leave the value missing",
)
_FITTED = _Suspect(
    r"\.fit(_transform|_predict)?\(|polyfit|lstsq|detrend",
    "a scaler or a model fitted on the whole sample. Fit it on past bars only",
)
_RANKED = _Suspect(
    r"\.rank\(|quantile\(|percentile\(|qcut\(",
    "a rank or a quantile of the whole sample. Take it over an expanding or rolling window",
)
_NORMALISED = _Suspect(
    r"(?<!\))\.(mean|std|min|max|median|var|cov)\((?!axis=1)|zscore\("
    r"|^(?!.*(rolling|expanding|ewm)\().*\.(mean|std|min|max|median|var|cov)\((?!axis=1)",
    "normalisation by a statistic of the whole sample. Take it over an expanding or rolling window",
)
_SURVIVORS = _Suspect(
    r"dropna\(.*axis|\[-1\]\.(not|is|drop)n",
    "a choice of assets by which of them survive. Give the members as a universe instead",
)


def explain(probe: Probe, leak: Leak, function: Any) -> tuple[str, str]:
    """How the leak behaves, and its likely cause."""
    if leak.outside:
        return (
            "Positions move when later dates are cut off, though not when later prices change.",
            "The strategy looks up other data by date, and uses their later values. Join them with "
            "as_of, and use only trailing statistics of them.",
        )
    seen, fallback, suspects = _behaviour(probe, leak)
    for suspect in suspects:
        for number, line in _source_lines(function):
            if re.search(suspect.pattern, line):
                return seen, f"The likely cause is {suspect.cause}. See line {number}: {line}"
    return seen, f"The likely cause is {fallback}."


def _behaviour(probe: Probe, leak: Leak) -> tuple[str, str, tuple[_Suspect, ...]]:
    n_bars, futures = probe.n_bars, probe.evidence.futures
    cuts = [min(int(share * n_bars) + odd, n_bars - 2) for odd, share in enumerate((0.3, 0.5, 0.8))]
    leaks = [probe.leak_under(futures.after(c, against=way)) for c in cuts for way in (True, False)]
    reaches = [other.cut + 1 - other.bar for other in leaks if other]
    reach = max([leak.cut + 1 - leak.bar, *reaches])
    if reach > n_bars // 4:
        return (
            "Positions move when prices change long after them.",
            "a statistic of the whole sample, as in global normalisation, ranks, quantiles, or a "
            "scaler, model or parameter fitted on everything. Use an expanding or rolling window",
            (_FITTED, _RANKED, _SURVIVORS, _NORMALISED),
        )
    ahead = "the next bar" if reach == 1 else f"bars up to {reach:,} ahead"
    if reaches:
        return (
            f"Positions depend on {ahead}.",
            _SHIFT.cause
            if reach == 1
            else "a negative shift, a centred window, or a resampled bar labelled by its start",
            (_CENTRED, _SHIFT, _RESAMPLED, _FILLED),
        )
    if probe.evidence.blanks[leak.cut].any() or leak.bar <= probe.first_position:
        return (
            f"Some positions depend on {ahead}.",
            f"{_FILLED.cause}. A negative shift that acts on few bars would also do it",
            (_FILLED, _SHIFT, _CENTRED, _FITTED, _RANKED, _NORMALISED),
        )
    return (
        f"On a few bars, positions depend on {ahead}.",
        "a negative shift inside a condition, such as a filter, a stop or an event rule",
        (_SHIFT, _CENTRED, _FILLED, _RESAMPLED, _FITTED, _RANKED, _NORMALISED),
    )


def _source_lines(function: Any) -> Iterator[tuple[int, str]]:
    try:
        lines, first = inspect.getsourcelines(getattr(function, "func", function))
    except (OSError, TypeError, SyntaxError, TokenError):
        return
    for number, line in enumerate(lines, start=first):
        if not re.match(r"\s*(def |import |from |@)", line):
            yield number, line.partition("#")[0].strip()
