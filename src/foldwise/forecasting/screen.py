"""One pass over the whole table: which columns count, and how each one did."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data.grid import Grid
from foldwise.data.trials import Trials
from foldwise.engine.benchmark import betas
from foldwise.engine.moments import Moments, Windows
from foldwise.errors import InputError
from foldwise.wording import counted

FEWEST_BARS = 10

# A bill rate: it hardly ever loses, earns no more than money can, and barely varies.
_CASH_LOSSES = 0.1
_CASH_PAYDAYS = 0.2
_CASH_YIELD = 0.25
_CASH_VOLATILITY = 0.02
# A bill fund's price loses a penny on many days, but a strategy is seldom both so calm and so sure.
_FUND_VOLATILITY, _FUND_SHARPE = 0.005, 4.0

_PROBES = 4
_MOST_PROBED = 10_000
_SAME = 1e-6
"""Copies agree to this many deviations, which allows for a round trip through float32."""


@dataclass(frozen=True, eq=False)
class Screen:
    """A summary of every column, small enough to hold for a million of them."""

    sharpe: Floats
    """Annualised, over the whole history. NaN where the returns never vary."""
    recent: Floats
    """The same for the last third of the history, in the whole history's deviations."""
    cash: Bools
    original: Ints
    """The column that stands for each column and its copies. -1 if it is flat or cash-like."""

    @property
    def distinct(self) -> Ints:
        """The columns that count as evidence."""
        return np.flatnonzero(self.original == np.arange(len(self.original)))

    def cash_note(self, grid: Grid) -> list[str]:
        """A sentence that names the cash-like columns, if there are any."""
        if not self.cash.any():
            return []
        names = grid.describe_some(self.cash)
        return [f"Cash-like, so never the pick and no evidence of an edge: {names}."]

    def notes(self, grid: Grid) -> list[str]:
        """What was set aside, in words."""
        notes = self.cash_note(grid)
        if (flat := (self.original < 0) & ~self.cash).any():
            notes.append(f"The returns never vary, so never the pick: {grid.describe_some(flat)}.")
        if copies := int((self.original >= 0).sum()) - len(self.distinct):
            notes.append(
                f"Counted once with the column that it copies: {counted(copies, 'column')}."
            )
        return notes


def screen(trials: Trials, market: Floats | None = None) -> Screen:
    """Summarise every column, net of its beta to ``market`` if that is given."""
    if trials.n_bars < FEWEST_BARS:
        raise InputError(
            f"The returns have {counted(trials.n_bars, 'bar')}, and a forecast or a test of an "
            f"edge needs at least {FEWEST_BARS}. Give more history."
        )
    chunks = trials.source.map_chunks(_Summariser(trials.periods_per_year, market))
    sharpe, recent, cash, *prints = np.concatenate(list(chunks), axis=1)
    usable = np.flatnonzero(~np.isnan(sharpe) & (cash == 0))
    original = np.full(len(sharpe), -1)
    original[usable] = _originals(np.array(prints).T[usable], usable, trials.grid)
    return Screen(sharpe, recent, cash == 1, original)


def cash_like(values: Floats, periods_per_year: float) -> Bools:
    """Whether each column behaves as a bill rate does, whose huge Sharpe ratio is no edge."""
    return _cash_like(values, Moments.of(values), periods_per_year)


def net_of_beta(values: Floats, market: Floats | None) -> Floats:
    """Each column less its beta times ``market``, whose mean is then its alpha."""
    if market is None:
        return values
    slopes = betas(values, market)
    net = np.multiply(market[:, None], -slopes, out=np.empty_like(values))
    net += values
    # A column that only holds the market leaves rounding errors, which are not returns.
    net[:, Moments.of(net).deviation <= _SAME * np.abs(slopes) * market.std()] = 0.0
    return net


@dataclass(frozen=True, eq=False)
class _Summariser:
    periods_per_year: float
    market: Floats | None

    def __call__(self, values: Floats) -> Floats:
        n_bars, root = len(values), np.sqrt(self.periods_per_year)
        halves = Windows.between(np.array([0, n_bars - n_bars // 3, n_bars]))
        parts = halves.moments(values)
        cash = _cash_like(values, parts.pooled(0), self.periods_per_year)
        if self.market is not None:
            values = net_of_beta(values, self.market)
            parts = halves.moments(values)
        whole = parts.pooled(0)
        deviation = np.where(whole.flat, np.nan, whole.deviation)
        recent, prints = parts.mean[1] / deviation, _fingerprints(values) / deviation
        return np.vstack([whole.sharpe * root, recent * root, cash, prints])


def _cash_like(values: Floats, whole: Moments, periods_per_year: float) -> Bools:
    annual, volatility = whole.mean * periods_per_year, whole.deviation * np.sqrt(periods_per_year)
    cash = (annual > 0) & (annual <= _CASH_YIELD) & (volatility <= _CASH_VOLATILITY)
    calm = values[:, cash]
    gains, losses = calm.clip(min=0).sum(axis=0), -calm.clip(max=0).sum(axis=0)
    # A strategy that won its few trades does not earn on many bars, as cash does.
    pays_often = (calm > 0).mean(axis=0) >= _CASH_PAYDAYS
    is_fund = (volatility[cash] <= _FUND_VOLATILITY) & (annual >= _FUND_SHARPE * volatility)[cash]
    cash[cash] = pays_often & (is_fund | (losses <= _CASH_LOSSES * gains))
    return cash


def _fingerprints(values: Floats) -> Floats:
    """Sums under a few random weightings of the bars. Columns that agree in all are the same."""
    run = -(-len(values) // _MOST_PROBED)
    sums = values if run == 1 else np.add.reduceat(values, np.arange(0, len(values), run))
    probes = np.random.default_rng(0).uniform(-1, 1, (_PROBES, len(sums)))
    return probes @ sums / np.sqrt(len(values))


def _originals(prints: Floats, columns: Ints, grid: Grid) -> Ints:
    """For each of ``columns``, the first one that has the same fingerprint."""
    order = np.argsort(prints[:, 0])
    differs = (np.abs(np.diff(prints[order], axis=0)) > _SAME).any(axis=1)
    if differs.all():
        return columns
    family = np.empty(len(columns), dtype=np.int64)
    family[order] = np.concatenate([[0], np.cumsum(differs)])
    # Copies with names of their own hide the coordinates, and usually come after the originals.
    ranked = np.argsort(grid.precedence[columns]) if grid.axes else np.arange(len(columns))
    first = ranked[np.unique(family[ranked], return_index=True)[1]]
    return columns[first[family]]
