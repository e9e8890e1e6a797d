"""Decide from a header what kind of figures a table holds, and which columns hold them."""

from collections.abc import Sequence

from foldwise.files import names
from foldwise.files.arrange import without_keys
from foldwise.files.bars import close_of, named_bars
from foldwise.files.columns import Column, find_all
from foldwise.files.options import Question
from foldwise.files.table import Table
from foldwise.files.wording import listed

# Where a file has several, the one that needs the fewest assumptions comes first.
_PREFERENCE = ("fraction", "percent", "log", "equity", "cumulative", "pnl")
# The columns that can serve a kind that the user states, best first.
_SERVES = {
    "fraction": ("fraction", "percent", "log"),
    "percent": ("percent", "fraction"),
    "log": ("log", "fraction", "percent"),
    "cumulative": ("cumulative",),
    "equity": ("equity",),
    "prices": ("equity",),
    "pnl": ("pnl",),
    "trades": ("pnl",),
}
_FIELD_LEVELS = frozenset({"price", "field", "attributes"})


def choose_returns(table: Table) -> tuple[str | None, list[Column]]:
    """The kind that the options or the header give, if any, and the columns to read."""
    stated, wanted = table.options.kind, table.options.columns
    columns = table.numeric
    if wanted is not None:
        columns = find_all(table.columns, wanted)
    if _labels_are_parameters(table) or _labels_are_tickers(table):
        every = [column for column in table.columns if column.is_numeric or column.is_empty]
        return stated, every if wanted is None else columns
    kind, named = _named_columns(table, columns)
    if wanted is not None:
        if stated is None and not named:
            _refuse_prices(table, columns)
        return stated or kind, columns
    if named:
        return stated or kind, _own_rather_than_market(named, columns)
    if stated is None:
        _refuse_prices(table, columns)
    elif stated in ("prices", "equity") and (bars := named_bars(columns)):
        return stated, [close_of(bar) for bar in bars.values()]
    return stated or kind, _unnamed_columns(table, columns)


def header_says(table: Table) -> str | None:
    """``"prices"`` or ``"returns"`` if the names or the percent signs say which the table holds."""
    if _labels_are_parameters(table):
        return "returns"
    bars = named_bars(table.numeric)
    kind = None if _labels_are_tickers(table) else _named_columns(table, table.numeric)[0]
    if _holds_prices(table.numeric) and (kind is None or any("open" in b for b in bars.values())):
        return "prices"
    percents = all(any("%" in text for text in column.sample) for column in table.numeric)
    return "returns" if kind is not None or percents else None


def _labels_are_tickers(table: Table) -> bool:
    return names.are_tickers([column.name for column in table.numeric])


def _labels_are_parameters(table: Table) -> bool:
    """Under named levels, ``close`` or ``balance`` is a parameter's value, and says nothing."""
    levels = [" ".join(names.words(name or "")) for name in table.level_names]
    tickers = any(level in ("ticker", "symbol", "symbols", "asset") for level in levels)
    fields = _FIELD_LEVELS & set(levels) or (tickers and _holds_prices(table.numeric))
    return bool(levels) and all(levels) and not fields


def _holds_prices(columns: Sequence[Column]) -> bool:
    """A sweep's ``close_5`` and a ticker ``C`` are not closes."""
    return any(
        len(close_of(bar).name) > 1 or len(bar) >= 4
        for asset, bar in named_bars(columns).items()
        if not asset or len(bar) > 1 or asset.isalpha()
    )


def _refuse_prices(table: Table, columns: Sequence[Column]) -> None:
    if _holds_prices(columns):
        closes = [close_of(bar).name for bar in named_bars(columns).values()]
        raise Question(
            f"The header ({listed(closes, 3)}) says that the file holds prices, where returns are "
            'needed. Sweep a strategy over them, or give kind="prices" for the returns of '
            "holding them.",
            "kind",
        )


def _named_columns(table: Table, columns: Sequence[Column]) -> tuple[str | None, list[Column]]:
    """The kind that the names give, and its columns if the other columns are beside the point."""
    said = {column: found for column in columns if (found := _quantity(column))}
    options = table.options
    trades = options.kind is None and lists_trades(table)
    order = _SERVES[options.kind] if options.kind else _PREFERENCE
    if options.kind is None and (trades or options.capital is not None):
        order = ("pnl", "equity", *order)
    said = {column: found for column, found in said.items() if not names.is_bystander(column.name)}
    others = [c for c in columns if c not in said and not names.is_bystander(c.name)]
    # A name that says only "return" settles it. "ret_5" may be one of many configurations' names.
    among_trials = others and table.index.is_unique and not _holds_prices(others)
    for must_be_plain in (True,) if among_trials else (True, False):
        for kind in order:
            alike = [column for column in said if said[column][0] == kind]
            plain = [column for column in alike if said[column][1]]
            if plain or (alike and not must_be_plain):
                # Reports print a dozen kinds of profit, such as "Avg. profit", beside the real one.
                chosen = _best_of(plain if plain and kind == "pnl" else alike)
                return "trades" if trades and kind == "pnl" else kind, chosen
    return None, []


def _own_rather_than_market(named: list[Column], columns: Sequence[Column]) -> list[Column]:
    """Beside a column called ``strategy``, one called just ``returns`` is the market's."""
    own = [c for c in columns if names.words(c.name) == ("strategy",)]
    own = [c for c in named if "strategy" in names.words(c.name)] or own
    rest = [column for column in named if column not in own]
    market = len(rest) == 1 and _quantity(rest[0]) in (("fraction", True), ("log", True))
    # In a stacked table, "strategy" may instead number the series.
    return own if own and market and not own[0].is_whole else named


def _quantity(column: Column) -> tuple[str, bool] | None:
    found = [
        names.quantity(f"{part} {column.remark}") or names.quantity(part) for part in column.label
    ]
    return next(filter(None, found), None)


def _best_of(columns: list[Column]) -> list[Column]:
    """Net figures rather than gross ones, and those of one period rather than running totals."""
    columns = [c for c in columns if not names.says_cumulative(c.name)] or columns
    columns = [c for c in columns if "gross" not in names.words(c.name)] or columns
    net = [column for column in columns if "net" in names.words(column.name)]
    return net if net and all((_quantity(c) or ("", False))[1] for c in columns) else columns


def _unnamed_columns(table: Table, columns: Sequence[Column]) -> list[Column]:
    """Every column that could be a strategy. In a stacked table, those that are not its keys."""
    empty = [column for column in table.columns if column.is_empty]
    chosen = [c for c in (*columns, *empty) if not names.is_bystander(c.name)] or list(columns)
    return without_keys(table, sorted(chosen, key=lambda column: column.position))


def lists_trades(table: Table) -> bool:
    """Whether the rows are trades: they have two dates, or columns for entry and exit."""
    titles = [table.date_name or "", *(column.name for column in table.columns[:30])]
    has_ends = {word for title in titles for word in names.words(title)} >= names.TRADE_ENDS
    has_profit = any(
        (_quantity(column) or ("", False)) == ("pnl", True) for column in table.numeric[:30]
    )
    return table.opened is not None or (has_ends and has_profit)
