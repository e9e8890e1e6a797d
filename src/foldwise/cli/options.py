"""Groups of options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from foldwise.files import ReadOptions

File = Annotated[str, Parameter(allow_leading_hyphen=True)]
Reading = Annotated[ReadOptions, Parameter(name="*", group=Group("Reading the file", sort_key=9))]
DEFAULT_READING = ReadOptions()


def _flags(title: str, place: int) -> Any:
    """Make each field of a dataclass a flag, under one heading in the help."""
    return Parameter(name="*", group=Group(title, sort_key=place))


@_flags("Strategy", 1)
@dataclass(frozen=True, kw_only=True)
class StrategyOptions:
    strategy: str | None = None
    """A built-in name, such as ma_cross, or my_file.py:my_function. The file then holds prices."""
    param: tuple[str, ...] = ()
    """A parameter's values: fast=5,10,20, or slow=50:250:25 for a range that includes 250."""
    universe: Path | None = None
    """A file with 1 or 0 for each date and asset: who was a member, as known at the time."""
    output: str | None = None
    """What the function gives: positions (the default) or returns."""


@_flags("Trading", 2)
@dataclass(frozen=True, kw_only=True)
class TradingOptions:
    cost_bps: float | None = None
    """Basis points per unit of position changed. The default is 5."""
    borrow_bps: float | None = None
    """Basis points a year per unit short."""
    fill: str | None = None
    """open (the default where there are opens) or close."""
    delay: int | None = None
    """Further bars between a decision and its fill."""
    target_volatility: float | None = None
    """Scale positions to this annual volatility, such as 0.1."""
    volatility_window: int | None = None
    """The bars over which that volatility is measured. The default is 63."""
    max_leverage: float | None = None
    """The most by which a position may be scaled. The default is 3."""
    jobs: int | None = None
    """Local cores for the sweep, or -1 for all."""
    scheduler: str | None = None
    """A Dask scheduler's address, to sweep on a cluster."""
    cache: Path | None = None
    """A folder for finished chunks, from which a killed sweep resumes."""


@_flags("Walk-forward record", 3)
@dataclass(frozen=True, kw_only=True)
class SchemeOptions:
    scheme: str = "rolling"
    """rolling, anchored, holdout, purged-kfold, cpcv or shuffled-kfold."""
    train: str | None = None
    """Bars (1260), a share (0.3, the default) or a span (5y)."""
    test: str | None = None
    """Likewise. The default is a fifth of the train window."""
    step: str | None = None
    """From one test window's start to the next. The default is the test length."""
    gap: str | None = None
    """Left out between train and test."""
    refit_every: int | None = None
    """Keep each pick for this many folds."""
    tail: str | None = None
    """keep (the default) or drop a last, shorter test window."""
    k: int | None = None
    """The folds of a k-fold scheme."""
    groups: int | None = None
    """CPCV's groups."""
    test_groups: int | None = None
    """How many of them each fold tests."""
    label_horizon: str | None = None
    """How far each bar's outcome reaches, for purging."""
    embargo: str | None = None
    """Left out of training after each test block."""
    embargo_sides: str | None = None
    """after (the default) or both."""


NO_STRATEGY, DEFAULT_TRADING, DEFAULT_SCHEME = StrategyOptions(), TradingOptions(), SchemeOptions()


def given(options: Any) -> dict[str, Any]:
    """The options of a group that the user set."""
    return {name: value for name, value in vars(options).items() if value not in (None, ())}
