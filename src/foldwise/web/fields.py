"""The page's fields. Each is named after the library's keyword, and blank means its default."""

import csv
import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from typing import Any

from foldwise.backtest.broker import DEFAULT_COST_BPS, Execution
from foldwise.errors import InputError
from foldwise.files import CHOICES
from foldwise.selection import RULES
from foldwise.strategies import BY_NAME
from foldwise.strategies.base import REQUIRED, Bars, Switch
from foldwise.typed import SCHEMES, parse_value


@dataclass(frozen=True)
class Field:
    """One option, as the page shows it and as its text is read."""

    name: str
    label: str
    hint: str = ""
    _: KW_ONLY
    parse: Callable[[str], Any] = str
    default: str = ""
    """What blank stands for, where that does not depend on the file."""
    value: str = ""
    """What the field holds at first."""
    choices: Mapping[str, str] | None = None
    """Each value's label, if the field is a menu."""
    wide: bool = False


def number(text: str) -> int | float:
    """A whole or a real number."""
    value = parse_value(text)
    if type(value) not in (int, float) or abs(value) > 1e18:
        raise InputError(f"{text!r} is not a number. Write it as 1000 or 2.5.")
    return value


def real(text: str) -> float:
    """A number that the command line would take as a real one."""
    return float(number(text))


def share(text: str) -> float:
    """A fraction, or a percentage with its sign.

    >>> share("4.1%"), share("0.041")
    (0.041, 0.041)
    """
    value = real(text.removesuffix("%"))
    return float(Decimal(str(value)) / 100) if text.endswith("%") else value


def names(text: str) -> list[str]:
    """Names between commas.

    >>> names('SPY, "Fund, net"')
    ['SPY', 'Fund, net']
    """
    cells = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [cell.strip() for cell in cells if cell.strip()]


_WORDS = {
    "fraction": "Returns, as fractions",
    "percent": "Returns, in percent",
    "log": "Log returns",
    "cumulative": "Cumulative returns",
    "equity": "An equity curve",
    "pnl": "Profits, in money",
    "trades": "A list of trades",
    "open": "At the next open",
    "close": "At the same close",
    "mean": "Mean return",
    "purged-kfold": "Purged k-fold",
    "shuffled-kfold": "Shuffled k-fold",
    "cpcv": "CPCV",
    "ma_cross": "Moving-average cross",
    "zscore_reversion": "Z-score reversion",
    "cross_sectional_momentum": "Cross-sectional momentum",
}


def in_words(value: str) -> str:
    """A menu's label for one of the library's values."""
    return _WORDS.get(value) or value.replace("-", " ").capitalize()


def _menu(name: str, label: str, values: Iterable[str], hint: str = "", **rest: Any) -> Field:
    return Field(name, label, hint, choices={value: in_words(value) for value in values}, **rest)


READING = (
    _menu("kind", "Kind", CHOICES["kind"], default="Automatic", wide=True),
    Field("capital", "Capital", "The starting balance", parse=real),
    Field("sheet", "Sheet", "Or the file in an archive"),
    Field(
        "columns", "Columns", "Names, or positions from 1, between commas", parse=names, wide=True
    ),
    Field("date_column", "Date column"),
    _menu("date_order", "Date order", CHOICES["date_order"], default="Automatic"),
    Field("start", "Start"),
    Field("end", "End"),
    _menu("decimal", "Decimal mark", CHOICES["decimal"], default="Automatic"),
    Field("encoding", "Encoding", default="Automatic"),
    _menu(
        "duplicates", "Duplicates", CHOICES["duplicates"], "Row to keep for a date", default="Ask"
    ),
    _menu("splits", "Splits", CHOICES["splits"], "A jump that looks like one", default="Ask"),
)
PERIODS = Field("periods_per_year", "Bars a year", parse=real)

STRATEGY = _menu("strategy", "Built-in strategy", BY_NAME, value="ma_cross", wide=True)


def _trading(name: str, label: str, hint: str, parse: Callable[[str], Any]) -> Field:
    default = DEFAULT_COST_BPS if name == "cost_bps" else getattr(Execution, name)
    return Field(
        name, label, hint, parse=parse, default="None" if default is None else f"{default:g}"
    )


TRADING = (
    _trading("cost_bps", "Cost", "Basis points of each trade", real),
    _menu("fill", "Fill", ("open", "close"), "Next open, where known", default="Automatic"),
    _trading("borrow_bps", "Borrow fee", "Basis points a year, short", real),
    _trading("delay", "Delay", "Further bars before a fill", number),
    _trading("target_volatility", "Target volatility", "A year, as 10% or 0.1", share),
    _trading("volatility_window", "Volatility window", "Bars", number),
    _trading("max_leverage", "Max leverage", "When targeting volatility", real),
)

SCHEME = _menu("scheme", "Scheme", SCHEMES, value="rolling")
SELECT = _menu("select", "Pick by", RULES, value="sharpe")
MAIN_WINDOWS = (
    Field("train", "Train"),
    Field("test", "Test", default="A fifth of train"),
    Field("k", "Folds"),
    Field("groups", "Groups"),
    Field("test_groups", "Test groups"),
    Field("embargo", "Embargo", "Unused after each test"),
)
OTHER_WINDOWS = (
    Field("step", "Step", "From one test to the next", default="As test"),
    Field("gap", "Gap", "Between train and test"),
    Field("refit_every", "Refit every", "Folds that keep one pick"),
    _menu("tail", "Short last test", ("drop",), default="Keep"),
    Field("label_horizon", "Label horizon", "How far an outcome reaches"),
    _menu("embargo_sides", "Embargo sides", ("both",), default="After"),
)
WINDOWS = MAIN_WINDOWS + OTHER_WINDOWS

BENCHMARK = Field(
    "benchmark",
    "Benchmark",
    "A column. Exposure to it is no edge.",
    default="None",
    choices={},
    wide=True,
)
JUDGING = (
    Field("risk_free", "Risk-free rate", "A year, as 4% or 0.04", parse=share, default="0"),
    Field("n_trials", "Trials", "All that you ever tried", parse=number),
    Field("horizon", "Horizon", "How far ahead to forecast", default="1y"),
    Field("seed", "Seed", "For the resamples", parse=number, default="0"),
)

_SIDES = {"true": "Long only", "false,true": "Try both"}


def grid_fields(strategy: str) -> tuple[Field, ...]:
    """A field for each parameter of a built-in strategy, named ``strategy.parameter``."""
    chosen = BY_NAME[strategy]
    return tuple(
        Field(f"{strategy}.{name}", "Sides", default="Long and short", choices=_SIDES, wide=True)
        if isinstance(parameter, Switch)
        else Field(
            f"{strategy}.{name}",
            in_words(name) + (", in bars" if isinstance(parameter, Bars) else ""),
            default="" if parameter.default is REQUIRED else f"{parameter.default:g}",
            value=as_typed(chosen.default_grid.get(name, ())),
            wide=True,
        )
        for name, parameter in chosen.parameters.items()
    )


def as_typed(values: Iterable[Any]) -> str:
    """A parameter's values as its field holds them."""
    return ", ".join(map(str, values))


def about(strategy: str) -> list[str]:
    """The first sentence of a strategy's docstring, in which every second part is a parameter."""
    return (BY_NAME[strategy].__doc__ or "").partition("\n")[0].split("``")


def window_defaults(field: Field) -> dict[str, str]:
    """What a blank field stands for in each scheme that takes it."""
    return {
        name: field.default if option.default is None else _as_length(option.default)
        for name, scheme in SCHEMES.items()
        for option in dataclasses.fields(scheme)
        if option.name == field.name
    }


def window_fields(scheme: str) -> tuple[Field, ...]:
    """The fields that a scheme takes."""
    return tuple(field for field in WINDOWS if scheme in window_defaults(field))


def _as_length(value: Any) -> str:
    return f"{value:.0%}" if isinstance(value, float) else str(value)


ALL = (*READING, PERIODS, STRATEGY, *TRADING, SCHEME, SELECT, *WINDOWS, BENCHMARK, *JUDGING)
