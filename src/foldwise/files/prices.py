"""Make a frame of price bars from a table: find the fields and assets, and notice splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from foldwise.arrays import Floats, Ints
from foldwise.data.calendar import show_date
from foldwise.errors import phrase, setting
from foldwise.files import names
from foldwise.files.arrange import Arranged, Stack, arrange, find_stack
from foldwise.files.options import Question, listed, on_lines, quoted
from foldwise.files.table import SMALLEST_PRICE, Column, Reading, Table, find_columns
from foldwise.wording import counted

Bar: TypeAlias = dict[str, Column]
"""The columns of one asset, by field."""

_CLOSES = ("adj close", "close", "price")
_SAMPLE_ROWS = 3_000

_RATIOS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100])
_LEAST_JUMP = np.log(1.45)
_NEAR, _VERY_NEAR = 0.08, 0.03
"""How far from a round ratio a jump may be, since the price also moves on the day of a split."""
_USUAL_MOVES = 10
"""A jump is this many times the median move, or the asset is merely wild."""

FIELDS = ("open", "high", "low", "close", "volume")
_OPEN, _CLOSE, _VOLUME = 0, 3, 4
# Two feeds of one bar differ in their last digits and their volume. The closes must agree.
_SAME_BAR = (1e-3, 1e-3, 1e-3, 1e-12, 1.0)
_MOST_JUMP_NOTES = 5


def named_bars(columns: Sequence[Column]) -> dict[str, Bar]:
    """The assets that have a column named as their close. A lone asset's name is empty."""
    bars: dict[str, Bar] = {}
    if names.are_tickers([column.name for column in columns]):
        return bars
    level = _field_level(columns)
    for column in columns:
        if column.label and (found := names.price_field(column.label[level])):
            field, rest = found
            asset = (*column.label[:level], rest, *column.label[level + 1 :])
            bars.setdefault(" ".join(filter(None, asset)), {}).setdefault(field, column)
    priced = {asset: bar for asset, bar in bars.items() if not bar.keys().isdisjoint(_CLOSES)}
    sides = {asset.casefold(): bar for asset, bar in priced.items()}
    if "" in sides or (sides and sides.keys() <= {"mid", "bid", "ask"}):
        bar = next(sides[side] for side in ("", "mid", "bid", "ask") if side in sides)
        return {"": {**bars.get("", {}), **bar}}
    return priced


def _field_level(columns: Sequence[Column]) -> int:
    """The header level that most often names a field. The tickers C, O and LOW only look so."""
    levels = zip(*(column.label for column in columns[:200]), strict=True)
    counts = [sum(len(name) for name in level if names.price_field(name)) for level in levels]
    return int(np.argmax(counts or [0]))


def close_of(bar: Bar) -> Column:
    return next(bar[field] for field in _CLOSES if field in bar)


def find_bars(table: Table, columns: Sequence[Column]) -> tuple[dict[str, Bar], list[str]]:
    """Each asset's columns, by their names or else by how they behave, and notes."""
    if names.are_tickers([column.name for column in columns]):
        return _as_assets(columns)
    bars = named_bars(columns)
    if _is_row_of_tickers(bars, columns):
        bars = {}
    _refuse_twin_closes(bars, columns)
    if len(bars) > 1 or any("open" in bar or "adj open" in bar for bar in bars.values()):
        return bars, []
    found = _bar_by_behaviour(table, columns)
    if found and (not bars or close_of(*bars.values()) in found.values()):
        fields = ", ".join(f"{quoted(column.name)} as {field}" for field, column in found.items())
        return {"": {**bars.get("", {}), **found}}, [f"Took {fields}, from how they behave."]
    return (bars, []) if bars else _each_as_an_asset(table, columns)


def _refuse_twin_closes(bars: dict[str, Bar], columns: Sequence[Column]) -> None:
    closes = {close.label: close for close in map(close_of, bars.values())}
    for column in columns:
        close = closes.get(column.label, column)
        if not column.cells.equals(close.cells):
            raise Question(
                phrase(
                    "Columns {} and {} are both called {}. Rename one, or choose by position, as "
                    "{}.",
                    close.position + 1,
                    column.position + 1,
                    quoted(close.name),
                    setting("columns", close.position + 1),
                ),
                "columns",
            )


def behaves_as_bars(table: Table) -> bool:
    """Whether four of the columns behave as opens, highs, lows and closes."""
    return _bar_by_behaviour(table, table.numeric) is not None


def _is_row_of_tickers(bars: dict[str, Bar], columns: Sequence[Column]) -> bool:
    """Whether the only close is a column called C, as Citigroup's is, with no O, H and L."""
    bar = bars.get("", {})
    lettered = "close" in bar and len(bar["close"].name) == 1
    return lettered and len(columns) > 1 and not bar.keys() >= {"open", "high", "low"}


def _each_as_an_asset(table: Table, columns: Sequence[Column]) -> tuple[dict[str, Bar], list[str]]:
    if table.options.columns is None:
        columns = [column for column in columns if not _is_no_price(column)]
        stack = find_stack(table, columns[-1:])
        columns = [column for column in columns if column not in stack.keys]
        unnamed = len(columns) > 1 and not all(any(column.label) for column in columns)
        if not columns or unnamed or _some_are_erratic(table, columns, len(stack.labels)):
            choices = [column.name for column in table.numeric]
            raise Question(
                phrase(
                    "Nothing says which of {} hold closing prices. Name them, as {}.",
                    listed(choices),
                    setting("columns", choices[-1]),
                ),
                "columns",
                choices,
            )
    return _as_assets(columns)


def _as_assets(columns: Sequence[Column]) -> tuple[dict[str, Bar], list[str]]:
    assets = {column.name: {"close": column} for column in columns}
    if len(assets) < len(columns):
        raise Question("Two columns of prices have the same name. Rename one.", "columns")
    return assets, [f"Took {listed(list(assets))} as closing prices."]


def _is_no_price(column: Column) -> bool:
    field = (
        None if column.name.isupper() and len(column.name) < 4 else names.price_field(column.name)
    )
    kind = (names.quantity(column.name) or ("equity",))[0]
    bystander = names.is_bystander(column.name) and not names.is_benchmark(column.name)
    return field is not None or kind != "equity" or bystander


def _some_are_erratic(table: Table, columns: Sequence[Column], series: int) -> bool:
    """Whether, among several columns, one jumps about as a volume does and no price would."""
    if len(columns) < 2 or series > 1:
        return len(columns) > 1
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.abs(np.diff(np.log(_sample(table, columns))))
    moves = [np.median(row[np.isfinite(row)]) for row in steps if np.isfinite(row).any()]
    return bool(moves and max(moves) > max(0.12, 5 * min(moves)))


def _sample(table: Table, columns: Sequence[Column]) -> Floats:
    """The first rows of some columns, in date order. Text counts as blank."""
    order = np.argsort(table.index[:_SAMPLE_ROWS], kind="stable")
    return np.array([table.rough_numbers(column, _SAMPLE_ROWS)[order] for column in columns])


def _bar_by_behaviour(table: Table, columns: Sequence[Column]) -> Bar | None:
    """Four neighbours of which one is always highest and one lowest, by about a bar's move."""
    if not 4 <= len(columns) <= 24:
        return None
    values = _sample(table, columns)
    series = find_stack(table, columns).series[:_SAMPLE_ROWS]
    by_series = np.argsort(
        series[np.argsort(table.index[:_SAMPLE_ROWS], kind="stable")], kind="stable"
    )
    values = values[:, by_series]
    for first in range(len(columns) - 3):
        places = _ohlc_places(values[first : first + 4])
        if places is None:
            continue
        fields = zip(("open", "high", "low", "close"), places, strict=True)
        bar = {field: columns[first + place] for field, place in fields}
        if first + 4 < len(columns) and _is_adjusted(values[first + 4], values[first + places[3]]):
            bar["adj close"] = columns[first + 4]
        return bar
    return None


def _ohlc_places(four: Floats) -> tuple[int, int, int, int] | None:
    four = four[:, (four > SMALLEST_PRICE).all(axis=0)]
    if four.shape[1] < 2:
        return None
    highest, lowest = (
        (four == four.max(axis=0)).mean(axis=1),
        (four == four.min(axis=0)).mean(axis=1),
    )
    # Ties go to the usual order.
    high, low = (
        max((1, 2, 0, 3), key=highest.__getitem__),
        max((2, 1, 3, 0), key=lowest.__getitem__),
    )
    if high == low or min(highest[high], lowest[low]) < 0.9:
        return None
    opening, closing = (place for place in range(4) if place not in (high, low))
    ranges = np.log(four[high] / four[low])
    if (
        ranges.mean() > 15 * np.abs(np.diff(np.log(four[closing]))).mean()
        or np.median(ranges) > 0.5
    ):
        return None
    forwards = _opens_first(four[opening], four[closing], usual=(high, low) == (1, 2))
    if forwards is None:
        return None
    return (opening, high, low, closing) if forwards else (closing, high, low, opening)


def _opens_first(first: Floats, second: Floats, *, usual: bool) -> bool | None:
    """Which of two columns is the open, or ``None`` if their behaviour does not tell.

    An open is nearer to the close before it than a close is to the open before it.
    """
    gap = np.median(np.abs(first[1:] - second[:-1]))
    swapped_gap = np.median(np.abs(second[1:] - first[:-1]))
    decisive = 0.7 if len(first) >= 20 else 0.15
    if swapped_gap < decisive * gap:
        return False
    return True if gap < decisive * swapped_gap or (usual and swapped_gap >= 0.7 * gap) else None


def _is_adjusted(candidate: Floats, close: Floats) -> bool:
    """An adjusted close is the close times a factor that seldom changes."""
    both = (candidate > SMALLEST_PRICE) & (close > SMALLEST_PRICE)
    if both.sum() < 3:
        return False
    factor_moves = np.abs(np.diff(np.log(candidate[both] / close[both])))
    return bool(np.median(factor_moves) < 0.05 * np.median(np.abs(np.diff(np.log(close[both])))))


def selected(table: Table) -> tuple[Table, list[Column]]:
    """Apply ``columns=``, whose names may be columns, assets or the symbols of a stacked file."""
    wanted = list(table.options.columns or ())
    for position in [column.position for column in table.columns if not column.is_numeric]:
        column = next(c for c in table.columns if c.position == position)
        symbols = column.cells.to_pandas().astype("str").str.strip() if wanted else None
        if symbols is not None and (rows := symbols.isin(wanted).to_numpy()).any():
            kept = list(symbols[rows].unique())
            wanted = [name for name in wanted if name not in kept]
            table = table.take(rows, f"Kept only the rows of {listed(kept)}.")
    if not wanted:
        return table, table.numeric
    bars = named_bars(table.numeric)
    chosen = [
        column
        for name in wanted
        for column in (
            bars[name].values() if name in bars else find_columns(table.numeric, name, "columns")
        )
    ]
    return table, list(dict.fromkeys(chosen))


def stacked_assets(table: Table, used: Sequence[Column]) -> Stack:
    """The assets that share the rows, given the columns that hold their prices."""
    stack = find_stack(table, [*used, *filter(_is_measure, table.numeric)])
    if not stack.keys and table.options.columns is None:
        _refuse_changing_symbols(table)
    if any(names.words(text) == ("close",) for label in stack.labels for text in label):
        raise Question("The fields are stacked in rows. Give each its own column.", "columns")
    return stack


def _refuse_changing_symbols(table: Table) -> None:
    """One symbol after another may be two assets, or one that was renamed or rolled."""
    for column in table.columns:
        if names.words(column.name) in (("symbol",), ("ticker",)):
            symbols = [text for text in pc.unique(column.cells).to_pylist() if text]
            if len({str(symbol).strip().casefold() for symbol in symbols}) > 1:
                raise Question(
                    f"The rows are of {listed(symbols)} in turn. "
                    + phrase(
                        "Choose one with {columns=}, or name them all there to join them into one "
                        "history."
                    ),
                    "columns",
                    list(map(str, symbols)),
                )


def _is_measure(column: Column) -> bool:
    """Of the numbers beside a price, only one named as an identifier can name its asset."""
    return any(column.label) and not names.mentions(column.name, names.SERIES)


@dataclass(frozen=True)
class Jump:
    """A bar on which the price was divided by about ``ratio``."""

    bar: int
    ratio: float
    likely: bool
    """Whether a split explains it much better than a crash or a rally does."""

    @property
    def terms(self) -> str:
        return f"{self.ratio:g}-for-1" if self.ratio > 1 else f"1-for-{1 / self.ratio:g}"


def find_jumps(close: Floats, opens: Floats | None) -> list[Jump]:
    """The jumps of one asset. A split happens overnight, so opens are used where there are any."""
    bars = np.flatnonzero(~np.isnan(close))
    logs = np.log(close[bars])
    moves = np.diff(logs)
    large = np.flatnonzero(np.abs(moves) > _LEAST_JUMP)
    if not len(large) or len(moves) < 5:
        return []
    usual = np.median(np.abs(moves[moves != 0]))
    jumps = []
    for step in large[np.abs(moves[large]) > _USUAL_MOVES * usual].tolist():
        bar = int(bars[step + 1])
        known = opens is not None and opens[bar] > 0
        gap = np.log(opens[bar]) - logs[step] if opens is not None and known else moves[step]
        misses = np.abs(abs(gap) - np.log(_RATIOS))
        ratio = float(_RATIOS[misses.argmin()])
        if misses.min() < (_NEAR if ratio >= 2 else _VERY_NEAR):
            undone = np.abs(moves[max(step - 1, 0) : step + 2] + moves[step]).min() < abs(gap) / 4
            # A price that seldom changes moves in coarse steps, which often make round ratios.
            stale = (moves[max(step - 20, 0) : step + 20] == 0).mean() > 0.5
            likely = bool(misses.min() < _VERY_NEAR and ratio >= 2 and not undone and not stale)
            jumps.append(Jump(bar, ratio if gap < 0 else 1 / ratio, likely))
    return jumps


def prices_of(table: Table) -> Reading:
    """The table's prices: a column a field, or with several assets a column a field and asset."""
    _refuse_returns(table)
    table, columns = selected(table)
    bars, notes = find_bars(table, columns)
    used = [column for bar in bars.values() for column in bar.values()]
    stack = stacked_assets(table, used)
    values = np.concatenate([_bar_values(table, bar, notes) for bar in bars.values()])
    found = arrange(table, stack, values, np.tile(_SAME_BAR, len(bars)))
    assets = [
        " ".join(filter(None, (*label, asset if len(bars) > 1 else "")))
        for asset in bars
        for label in stack.labels
    ]
    # Axes: field, asset, date.
    by_field = found.values.reshape(len(bars), len(FIELDS), len(stack.labels), -1).swapaxes(0, 1)
    cube = by_field.reshape(len(FIELDS), len(assets), -1)
    lines = np.tile(found.lines, (len(bars), 1))
    notes += [*found.notes, *_without_fillers(cube)]
    adjusted = all("adj close" in bar for bar in bars.values())
    notes += _settle_jumps(cube, lines, assets, found, table.options.splits, adjusted=adjusted)
    frame = _frame(cube, lines, assets, found.index, notes)
    return Reading.of(frame, "prices", table, [*used, *stack.keys], dict.fromkeys(notes))


def _refuse_returns(table: Table) -> None:
    kind = table.options.kind
    if kind not in (None, "prices", "equity"):
        raise Question(
            phrase("Prices are needed here, not {}. Leave it out.", setting("kind", kind)), "kind"
        )
    said = [names.quantity(column.name) for column in table.numeric]
    if kind is None and all(found and found[0] != "equity" for found in said):
        raise Question(
            f"The header ({listed([c.name for c in table.numeric])}) says that the file holds "
            "returns or profits, where prices are needed. "
            + phrase("If they are prices, give {kind=prices}."),
            "kind",
        )


def _bar_values(table: Table, bar: Bar, notes: list[str]) -> Floats:
    """One asset's fields, a row each, with the opens, highs and lows on the close's footing."""
    values = np.full((len(FIELDS), len(table.index)), np.nan)
    values[_CLOSE] = _closes(table, close_of(bar))
    unadjusted = bar.get("close") or bar.get("price")
    factor: Floats | float = 1.0
    if "adj close" in bar and unadjusted is not None:
        factor = values[_CLOSE] / _positive(table.numbers(unadjusted).values)
        notes.append("Used the adjusted close, and scaled any opens, highs and lows to match.")
    for row, field in enumerate(FIELDS[:_CLOSE]):
        if f"adj {field}" in bar and "adj close" in bar:
            values[row] = _positive(table.numbers(bar[f"adj {field}"]).values)
        elif field in bar and "adj close" in bar and unadjusted is None:
            notes.append(
                "Left out the opens, highs and lows, with no plain close to adjust them by."
            )
        elif field in bar:
            values[row] = _positive(table.numbers(bar[field]).values) * factor
    if "volume" in bar:
        values[_VOLUME] = table.rough_numbers(bar["volume"])
    _check_opens(table, values, notes)
    return values


def _positive(values: Floats) -> Floats:
    return np.where(values > SMALLEST_PRICE, values, np.nan)


def _closes(table: Table, column: Column) -> Floats:
    numbers = table.numbers(column)
    bad = np.flatnonzero(numbers.values <= SMALLEST_PRICE)
    if numbers.percent is not None and table.options.kind is None:
        raise Question(
            f"{quoted(column.name)} holds percentages, where prices are needed. "
            + phrase("Choose another column with {columns=}, or give {kind=prices}."),
            "kind",
        )
    if len(bad):
        row = bad[0]
        many = len(bad) > max(len(table.index) / 5, 1)
        fix = (
            "So are many more, as returns or profits would be. Give a file of prices."
            if many
            else phrase(
                "No return can be measured across it. Leave the cell blank, or leave that time out "
                "with {start=} or {end=}."
            )
        )
        raise Question(
            f"On line {table.lines[row]} ({show_date(table.index[row])}), the price in "
            f"{quoted(column.name)} is {numbers.values[row]:g}, at or below zero. " + fix,
            "kind" if many else "start",
        )
    return numbers.values


def _check_opens(table: Table, values: Floats, notes: list[str]) -> None:
    """Note missing opens, and drop opens that are on another footing than the closes."""
    opens, closes = values[_OPEN], values[_CLOSE]
    both = ~np.isnan(opens + closes)
    if not both.any():
        return
    if (blank := np.isnan(opens) & ~np.isnan(closes)).any():
        notes.append(f"The open is blank, or not above zero, on {on_lines(table.lines[blank])}.")
    outside = (closes > values[1] * 1.002) | (closes < values[2] / 1.002)
    if outside[both].mean() > 0.25:
        values[:_CLOSE] = np.nan
        notes.append(
            "Left out the opens, highs and lows: the closes often lie outside their range, as when "
            "only the closes are adjusted."
        )


def _without_fillers(cube: Floats) -> list[str]:
    """Blank, in place, the bars that a feed adds for a closed market: no volume, and no move."""
    if not (cube[_VOLUME] == 0).any():
        return []
    closes = pd.DataFrame(cube[_CLOSE].T).ffill().shift().to_numpy().T
    still = ((cube[:_VOLUME] == closes) | np.isnan(cube[:_VOLUME])).all(axis=0)
    # An index or a currency may have no volume at all, or none in its early years.
    traded = np.logical_or.accumulate(cube[_VOLUME] > 0, axis=1)
    fillers = still & traded & (cube[_VOLUME] == 0) & ~np.isnan(cube[_CLOSE])
    # A lone such bar is a day on which nothing traded.
    fillers &= fillers.sum(axis=1, keepdims=True) > 0.01 * traded.sum(axis=1, keepdims=True)
    cube[:, fillers] = np.nan
    note = (
        f"Took {counted(int(fillers.sum()), 'bar')} with no volume and no move as having no price."
    )
    return [note] if fillers.any() else []


def _settle_jumps(
    cube: Floats,
    lines: Ints,
    assets: Sequence[str],
    found: Arranged,
    choice: str | None,
    *,
    adjusted: bool,
) -> list[str]:
    """Ask about likely splits, or adjust for them in place. Give notes on every jump."""
    notes = []
    for asset, name in enumerate(assets):
        for jump in find_jumps(cube[_CLOSE, asset], cube[_OPEN, asset]):
            whose = f" of {quoted(name)}" if name else ""
            seen = (
                f"On line {lines[asset, jump.bar]} ({show_date(found.index[jump.bar])}), the "
                f"price{whose} jumps as in an unadjusted {jump.terms} split."
            )
            if choice is None and jump.likely and not adjusted:
                raise Question(
                    phrase(
                        "{} Use adjusted prices, or give {splits=adjust} to rescale the earlier "
                        "ones. If the move was real, give {splits=keep}.",
                        seen,
                    ),
                    "splits",
                )
            rescale = choice == "adjust" and (jump.likely or jump.ratio >= 2)
            if rescale:
                cube[:_VOLUME, asset, : jump.bar] /= jump.ratio
                cube[_VOLUME, asset, : jump.bar] *= jump.ratio
            notes.append(
                f"{seen} {'Rescaled the earlier prices' if rescale else 'Kept it as a real move'}."
            )
    more = len(notes) - _MOST_JUMP_NOTES
    return notes[:_MOST_JUMP_NOTES] + [f"There are {counted(more, 'more such jump')}."] * (more > 0)


def _frame(
    cube: Floats, lines: Ints, assets: list[str], index: pd.Index, notes: list[str]
) -> pd.DataFrame:
    priced = ~np.isnan(cube[_CLOSE])
    dates = priced.any(axis=0)
    if not dates.all():
        notes.append(
            f"Dropped {counted(int((~dates).sum()), 'row')} with no price "
            f"({on_lines(lines[:, ~dates].max(axis=0))}). The next price carries the whole move."
        )
        cube, index = cube[:, :, dates], index[dates]
    if blanks := int((~priced[:, dates]).sum()):
        notes.append(f"Left {counted(blanks, 'price')} blank where another asset has one.")
    fields = [row for row in range(len(FIELDS)) if not np.isnan(cube[row]).all()]
    labels = pd.Index([FIELDS[row] for row in fields])
    if len(assets) > 1:
        labels = pd.MultiIndex.from_product([labels, assets], names=["field", "asset"])
    values = cube if len(fields) == len(FIELDS) else cube[fields]
    return pd.DataFrame(
        values.reshape(len(labels), len(index)).T, index=index, columns=labels, copy=False
    )
