"""Turn positions into returns. No option lets a position earn the bar that decided it.

Positions are fractions of capital, in arrays with a row per asset and a column per bar. NaN means
"not ready", and is flat. A position decided on bar t is filled on the asset's next bar, and earns

    old * (fill - previous close) / previous close + new * (close - fill) / previous close
    - cost * |new - old| - borrow * max(-new, 0)

where the fill is that bar's open or, with ``fill="close"``, the previous close.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.backtest.execution import FILLS, Execution, per_asset
from foldwise.backtest.fills import deciding_bars, gather, net_returns
from foldwise.backtest.lean import Lean
from foldwise.backtest.market import Market
from foldwise.backtest.sizing import volatility_scale
from foldwise.data.trials import Followed
from foldwise.errors import InputError
from foldwise.wording import counted


@dataclass(frozen=True, eq=False)
class Broker(Lean):
    """One market, traded under one set of options.

    >>> market = Market.of(pd.DataFrame({"close": [100.0, 110.0, 99.0]}))
    >>> broker = Broker(market, Execution(cost_bps=10), periods_per_year=252)
    >>> broker.follow(np.array([[1.0, -1.0, 0.0]])).returns.round(6).tolist()
    [0.0, 0.099, 0.098]
    """

    market: Market
    execution: Execution
    periods_per_year: float
    cash: float = 0.0
    """The risk-free return of a bar. Each unit held pays it, so returns are over cash."""

    def __post_init__(self) -> None:
        _ = self._rates  # Bad options are refused now, before any strategy runs.
        if self.fills_at_open:
            if self.market.open is None:
                raise InputError(
                    "fill='open' needs opening prices. Add an 'open' column, or use fill='close'."
                )
            self.market.check_positive(self.market.open, "open", "fill='close' needs no opens.")

    @cached_property
    def fills_at_open(self) -> bool:
        if self.execution.fill is not None:
            return self.execution.fill == "open"
        return self.market.open is not None and not np.isnan(self.market.open).all()

    @cached_property
    def buy_and_hold(self) -> Floats:
        """The market's return on each bar, with no costs. Several assets are weighted equally."""
        market = self.market
        if market.n_assets == 1:
            return market.returns[0]
        free = Broker(market, Execution(cost_bps=0, fill="close"), self.periods_per_year)
        return free.earn(market.equal_weights[None])[0]

    def notes(self) -> Iterator[str]:
        """What has to be assumed in order to trade these prices."""
        market = self.market
        if delisted := int(np.sum(market.priced.any(axis=1) & ~market.priced[:, -1])):
            yield (
                f"The prices of {counted(delisted, 'asset')} end early. Each was closed at its "
                "last price, so a loss on delisting counts only if that price shows it."
            )
        if self.fills_at_open and market.open is not None:
            blank = int(np.sum(np.isnan(market.open) & market.priced))
            if blank:
                yield f"Orders are filled at the bar's close for {counted(blank, 'blank open')}."

    @property
    def terms(self) -> dict[str, Any]:
        """The options as they apply, with every default filled in."""
        terms = asdict(self.execution)
        terms |= {"cost_bps": self.execution.charged_bps, "fill": FILLS[not self.fills_at_open]}
        return {name: dict(v) if isinstance(v, pd.Series) else v for name, v in terms.items()}

    def unpaid_spreads(self) -> Floats | None:
        """See :meth:`foldwise.data.trials.Book.unpaid_spreads`."""
        options, market = self.execution, self.market
        if options.cost_bps is not None or options.delay > 0:
            return None
        if self.fills_at_open and not market.opens_at_the_last_close:
            return None
        return (market.spreads / 2 - self._rates[0]).clip(min=0)

    def first_earning_bar(self, ready: int) -> int:
        """The first bar that positions can earn, if the first is decided on bar ``ready``."""
        if self.execution.target_volatility is not None:
            ready = max(ready, self.execution.volatility_window)
        if self.market.members is not None:
            ready = max(ready, int(self.market.members.any(axis=0).argmax()))
        return ready + 1 + self.execution.delay

    def earn(self, positions: Floats, start: int = 0, out: Floats | None = None) -> Floats:
        """Net returns from bar ``start`` on, a row for each in a stack of position arrays."""
        return self._net(*self._filled(self._sized(positions)), start, out)

    def follow(self, positions: Floats, start: int = 0) -> Followed:
        """What came of one array of positions, on each bar from ``start`` on."""
        orders = self._sized(np.ascontiguousarray(positions, dtype=np.float64)[None])
        filled, lag = self._filled(orders)
        held = np.zeros(orders.shape[1:])
        held[:, lag:] = np.nan_to_num(filled[0, :, : max(self.market.n_bars - lag, 0)])
        traded = np.abs(np.diff(held, prepend=0.0))[:, start:]
        return Followed(
            returns=self._net(filled, lag, start)[0],
            delayed=self._net(*self._slower._filled(orders), start)[0],
            trades=traded,
            costs=np.einsum("a,at->t", self._rates[0], traded),
            exposure=np.abs(held[:, start:]).sum(axis=0),
            net_position=held[:, start:].sum(axis=0),
        )

    def _net(self, held: Floats, lag: int, start: int, out: Floats | None = None) -> Floats:
        if out is None:
            out = np.empty((len(held), self.market.n_bars - start))
        net_returns(held, lag, *self._moves, *self._rates, int(start), out)
        return out

    @cached_property
    def _slower(self) -> "Broker":
        return replace(self, execution=replace(self.execution, delay=self.execution.delay + 1))

    def _sized(self, positions: Floats) -> Floats:
        """Positions scaled to the volatility target, if there is one."""
        if self.execution.target_volatility is None:
            return positions
        market = self.market
        if market.n_assets == 1:
            return positions * self._lone_asset_scale
        standing = gather(positions, self._sizable_bars)
        return standing * np.array([self._scale(weights) for weights in standing])[:, None]

    @cached_property
    def _sizable_bars(self) -> Ints:
        """The bar of each asset's standing order, or -1 until its volatility can be measured."""
        market = self.market
        age = np.arange(market.n_bars) - market.priced.argmax(axis=1)[:, None]
        sizable = market.available & (age >= self.execution.volatility_window)
        return np.where(sizable, market.latest, -1)

    @cached_property
    def _lone_asset_scale(self) -> Floats:
        return self._scale(np.ones((1, self.market.n_bars)))

    def _scale(self, weights: Floats) -> Floats:
        options = self.execution
        assert options.target_volatility is not None
        target = options.target_volatility / np.sqrt(self.periods_per_year)
        window, most = int(options.volatility_window), float(options.max_leverage)
        return volatility_scale(weights, self.market.returns, window, target, most)

    def _filled(self, orders: Floats) -> tuple[Floats, int]:
        """What is held on each bar, once the array is moved the given number of bars later."""
        if self._deciding_bars is None:
            return orders, 1 + int(self.execution.delay)
        return gather(orders, self._deciding_bars), 0

    @cached_property
    def _deciding_bars(self) -> Ints | None:
        """The bar whose order each asset holds on each bar. None if that is a plain lag."""
        market = self.market
        if market.members is None and market.priced.all():
            return None
        return deciding_bars(market, self.execution.delay, at_open=self.fills_at_open)

    @cached_property
    def _moves(self) -> tuple[Floats, Floats]:
        """Each bar's return before the fill and after it. A blank open fills at the close."""
        market = self.market
        before = np.zeros(market.close.shape)
        if not self.fills_at_open:
            return before, market.returns - self.cash
        assert market.open is not None
        fills = np.where(np.isnan(market.open) | ~market.priced, market.close, market.open)
        previous = market.carried[:, :-1]
        before[:, 1:] = np.nan_to_num((fills[:, 1:] - previous) / previous)
        return before, market.returns - before - self.cash

    @cached_property
    def _rates(self) -> tuple[Floats, Floats]:
        """Each asset's cost per unit traded, and its fee per unit short for a bar."""
        options, assets = self.execution, self.market.assets
        borrow = per_asset("borrow_bps", options.borrow_bps, assets) / self.periods_per_year
        return per_asset("cost_bps", options.charged_bps, assets), borrow
