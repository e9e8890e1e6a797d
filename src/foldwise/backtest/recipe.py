"""What a sweep runs: prices, a strategy, its configurations and the way they are traded."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from foldwise.arrays import Floats
from foldwise.backtest.builtin import BuiltIn
from foldwise.backtest.configurations import Configurations, SweptGrid, describe
from foldwise.backtest.execution import Execution
from foldwise.backtest.lean import Lean
from foldwise.backtest.positions import checked_positions
from foldwise.backtest.prices import Prices
from foldwise.backtest.universe import membership
from foldwise.data.grid import Grid
from foldwise.errors import InputError, check_choice
from foldwise.ledger import Attempt

OUTPUTS = ("positions", "returns")
_COLUMNS_NAMED = 8


@dataclass(frozen=True, eq=False)
class Recipe(Lean):
    """A sweep's checked inputs. Making one runs nothing."""

    prices: Prices
    strategy: Callable[..., Any]
    configurations: Configurations
    execution: Execution = field(default_factory=Execution)
    output: str = "positions"

    @classmethod
    def of(
        cls,
        prices: Any,
        strategy: Callable[..., Any],
        grid: Any = None,
        *,
        execution: Execution | None = None,
        output: str = "positions",
        universe: Any = None,
    ) -> "Recipe":
        check_choice("output", output, OUTPUTS)
        execution = execution or Execution()
        if output == "returns":
            _refuse_unusable_options(execution, universe)
        checked, configurations = Prices.of(prices), expand_grid(strategy, grid)
        if universe is not None:
            members, notes = membership(universe, checked.market)
            market = replace(checked.market, members=members)
            checked = replace(checked, market=market, notes=(*checked.notes, *notes))
        return cls(checked, strategy, configurations, execution, output)

    @property
    def name(self) -> str:
        """The strategy's name."""
        return _name(self.strategy)

    @cached_property
    def grid(self) -> Grid:
        return SweptGrid(self.configurations.labels, self.configurations)

    @cached_property
    def attempt(self) -> Attempt:
        """What a ledger records. Other costs do not make another strategy, but other fills do."""
        market = self.prices.market
        settings = self.execution.changed()
        settings = {name: value for name, value in settings.items() if not name.endswith("_bps")}
        if market.members is not None:
            settings["universe"] = True
        closes = pd.DataFrame(market.close.T, market.index, market.assets, copy=False)
        return Attempt(closes, self.strategy, self.grid, settings)

    def call(self, params: Mapping[str, Any], prices: Any = None) -> Floats:
        """The strategy's checked output, with a row per asset and a column per bar.

        NaN stands for "not ready", and returns are one row. The strategy gets a copy of the
        recipe's prices, or of ``prices``: a :class:`Prices`, or a table in the user's form.
        """
        shown = self.prices if prices is None else Prices.of(prices, keep_empty_rows=True)
        try:
            output = self.strategy(shown.copy(), **params)
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The strategy {self.name} failed with {describe(params)}: "
                f"{type(error).__name__}: {error}{_columns_hint(error, shown.given)}"
            ) from error
        output = shown.by_position(output)
        assets = shown.market.assets if self.output == "positions" else None
        try:
            return checked_positions(output, shown.market.index, assets, what=self.output)
        except InputError as error:
            raise InputError(
                f"{error} They came from {self.name} with {describe(params)}."
            ) from None


def expand_grid(strategy: Callable[..., Any], grid: Any = None) -> Configurations:
    """The configurations that a sweep would run, as a sequence of dicts. Nothing is run.

    With no grid, a built-in strategy takes its default one, and any other runs once.

    >>> list(expand_grid(lambda prices, window: prices, {"window": [5, 10]}))
    [{'window': 5}, {'window': 10}]
    """
    if not callable(strategy):
        raise InputError(
            f"The strategy must be a function strategy(prices, **params), not {strategy!r}. "
            "The built-in ones are in foldwise.strategies."
        )
    if grid is None:
        grid = strategy.default_grid if isinstance(strategy, BuiltIn) else {}
    configurations = Configurations.of(grid)
    _check_names(strategy, configurations.names)
    return strategy.usable(configurations) if isinstance(strategy, BuiltIn) else configurations


def _refuse_unusable_options(execution: Execution, universe: Any) -> None:
    unusable = [*execution.changed(), *(() if universe is None else ["universe"])]
    if isinstance(execution.cost_bps, int | float) and execution.cost_bps == 0:
        unusable.remove("cost_bps")
    if unusable:
        raise InputError(
            f"With output='returns' the positions are unknown, so {', '.join(unusable)} cannot be "
            "applied. Apply that inside the function, or have it return positions."
        )


def _columns_hint(error: BaseException, prices: Any) -> str:
    """The readers rename columns, so a strategy written for the file's own names misses them."""
    if not isinstance(error, KeyError | AttributeError):
        return ""
    if isinstance(prices, pd.DataFrame):
        names = prices.columns.unique(0)
        more = " and more" if len(names) > _COLUMNS_NAMED else ""
        shown = ", ".join(map(repr, names[:_COLUMNS_NAMED]))
        return f". Its prices have the columns {shown}{more}."
    return ". Its prices are one Series, with no columns." if isinstance(prices, pd.Series) else ""


def _name(strategy: Callable[..., Any]) -> str:
    function = getattr(strategy, "func", strategy)
    return getattr(function, "__name__", type(function).__name__)


def _check_names(strategy: Callable[..., Any], names: tuple[str, ...]) -> None:
    try:
        # A decorator may take other arguments than the function that it wraps.
        signature = inspect.signature(strategy, follow_wrapped=False)
    except ValueError:  # Compiled functions may have no signature.
        return
    parameters = list(signature.parameters.values())
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        known = [parameter.name for parameter in parameters[1:]]
        for name in names if known and not hasattr(strategy, "__wrapped__") else ():
            check_choice(f"parameter of {_name(strategy)}:", name, known)
    try:
        signature.bind(None, **dict.fromkeys(names))
    except TypeError as error:
        raise InputError(
            f"The grid does not fit {_name(strategy)}{signature}: {error}. A strategy takes the "
            "prices first, and the grid gives each other parameter that has no default."
        ) from None
