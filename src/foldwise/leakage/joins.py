"""Join data by the date on which each value became known."""

import datetime
import re
from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from foldwise.data.calendar import later
from foldwise.data.frames import as_dates, as_frame
from foldwise.errors import InputError, check_count

_SPAN = re.compile(r"(\d+)\s*([a-z]+)")
_UNITS = {"y": "years", "mo": "months", "w": "weeks", "d": "days", "h": "hours", "min": "minutes"}


def as_of(
    features: Any,
    index: Any,
    *,
    lag: int | str | datetime.timedelta = 1,
    known: Hashable | None = None,
    by: Hashable | None = None,
) -> Any:
    """For each date in ``index``, the latest value of each feature that was known by then.

    Parameters
    ----------
    features
        A Series or a table, dated by its index or by the column ``known``. A period counts as its
        last day.
    index
        The dates of the bars, in order, or a table that has them.
    lag
        How long after its date a value may be used: a number of bars of ``index``, or a span such
        as ``"45d"`` or ``"3mo"``. The default of one bar allows for news after the close.
    known
        The column with each row's date of publication.
    by
        The column of assets in a stacked table. They become a level of the result's columns.

    Returns
    -------
    Series or DataFrame
        A row for each date in ``index``, missing until a first value is known.

    References
    ----------
    Banz and Breen (1986). Sample-dependent results using accounting and market data: some evidence.
    Journal of Finance 41(4).

    Examples
    --------
    >>> profit = pd.Series([1.0, 2.0], pd.to_datetime(["2024-01-02", "2024-01-04"]))
    >>> as_of(profit, pd.bdate_range("2024-01-02", periods=4)).tolist()
    [nan, 1.0, 1.0, 2.0]
    """
    bars, table = _bars(index), _table(features, known, by)
    times = _dates(table.index if known is None else pd.Index(table.pop(known)), "features")
    first_bars = _first_bars(_in_zone_of(bars, times), bars, lag)
    if by is None and times.has_duplicates and any(kind.kind == "O" for kind in table.dtypes):
        raise InputError("Several rows share a date. Name the column of assets with by=.", "by")
    order = np.argsort(times, kind="stable")
    table = table.iloc[order].set_axis(first_bars[order])
    if by is None:
        latest = table.groupby(level=0).last()
    else:
        latest = table.groupby([table.index, by]).last().unstack(by)
    joined = latest.ffill().reindex(range(len(bars)), method="ffill").set_axis(bars)
    return joined.iloc[:, 0].rename(features.name) if isinstance(features, pd.Series) else joined


def _table(features: Any, known: Hashable | None, by: Hashable | None) -> pd.DataFrame:
    table = as_frame(features, "features")
    if isinstance(features, pd.DataFrame) and known in features.columns:
        table = features
    if isinstance(features, pd.DataFrame | pd.Series) and isinstance(
        features.index, pd.PeriodIndex
    ):
        table = table.set_axis(features.index)
    table = table.copy(deep=False)
    if known is not None and known == table.index.name:
        table[known] = table.index
    for option, name in (("known", known), ("by", by)):
        if name is not None and name not in table.columns:
            columns = ", ".join(map(str, table.columns[:12]))
            raise InputError(
                f"{option}={name!r} is not a column of the features: {columns}.", option
            )
    return table


def _bars(index: Any) -> pd.DatetimeIndex:
    if isinstance(index, pd.DataFrame | pd.Series) and isinstance(index.index, pd.DatetimeIndex):
        index = index.index
    if np.ndim(index) != 1:
        raise InputError("index must be the dates of the bars, such as prices.index.")
    bars = _dates(pd.Index(index), "index")
    if not (bars.is_monotonic_increasing and bars.is_unique):
        raise InputError("The index must hold each date once, in ascending order. Sort it.")
    return bars


def _dates(labels: pd.Index, what: str) -> pd.DatetimeIndex:
    if isinstance(labels, pd.PeriodIndex):  # A quarter's figure is not known before its end.
        labels = labels.to_timestamp(how="end").normalize()
    dates = as_dates(labels)
    if dates is None or dates.hasnans:
        raise InputError(
            f"Every row of the {what} needs a date. Convert them with pandas.to_datetime, and for "
            "features name their column with known=."
        )
    return dates


def _in_zone_of(bars: pd.DatetimeIndex, times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    if (bars.tz is None) != (times.tz is None):
        raise InputError(
            "Only one of the features and the index has a time zone, so their order is unknown. "
            "Give the other one with tz_localize."
        )
    return times if bars.tz is None else times.tz_convert(bars.tz)


def _first_bars(times: pd.DatetimeIndex, bars: pd.DatetimeIndex, lag: Any) -> Any:
    """The first bar that may use each value."""
    if not isinstance(lag, Integral):
        return bars.as_unit("ns").searchsorted(later(times, _span(lag)).as_unit("ns"))
    count = check_count("lag", lag, least=0)
    bars, times = bars.as_unit("ns"), times.as_unit("ns")
    if count == 0:
        return bars.searchsorted(times)
    # A date with no time could mean that evening, so on intraday bars its whole day is too soon.
    if times.tz_localize(None).is_normalized:
        bars, times = bars.tz_localize(None).normalize(), times.tz_localize(None)
    return bars.searchsorted(times, side="right") + count - 1


def _span(lag: Any) -> Any:
    if isinstance(lag, datetime.timedelta) and lag >= datetime.timedelta(0):
        return lag
    match = _SPAN.fullmatch(lag.strip().lower()) if isinstance(lag, str) else None
    if match is None or match[2] not in _UNITS:
        raise InputError(
            f"lag={lag!r} is not a lag. Give bars (2), or a span of zero or more in y, mo, w, d, h "
            "or min ('45d').",
            "lag",
        )
    return pd.DateOffset(**{_UNITS[match[2]]: int(match[1])})
