"""The probabilistic and the Deflated Sharpe Ratio, and the lengths of history that they ask for.

Sources: Bailey and López de Prado (2012), "The Sharpe ratio efficient frontier", and (2014), "The
deflated Sharpe ratio"; Bailey, Borwein, López de Prado and Zhu (2014), "Pseudo-mathematics and
financial charlatanism".
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from foldwise.arrays import DEFAULT_SEED, Seed, generator
from foldwise.data.tables import as_trials
from foldwise.data.trials import Trials
from foldwise.errors import InputError, check_count, check_number
from foldwise.ledger import looks_of
from foldwise.overfit.effective import EffectiveTrials
from foldwise.overfit.parts import LEVEL, Undefined, answer
from foldwise.overfit.survey import Survey, survey
from foldwise.results import Result, Statistics

MOST_TRIALS = 10**15
FEWEST_BARS = 4
_MOST_YEARS = 1_000
_NORMAL = NormalDist()


class DeflatedSharpe(Result):
    """Whether the best Sharpe ratio beats what luck would give. Sharpe ratios are annualised."""

    value: float | None
    """The confidence that it beats ``expected_max_sharpe``, given ``effective_bars``."""
    textbook: float | None
    """The same with every bar counted as independent, as published."""
    psr: float | None
    """The probabilistic Sharpe ratio: the confidence that it beats zero, ignoring the search."""
    psr_textbook: float | None
    best: Any
    """The label of the configuration with the highest Sharpe ratio over the whole history."""
    sharpe: float | None
    expected_max_sharpe: float | None
    """The highest Sharpe ratio to expect from ``n_trials`` tries with no edge."""
    sharpe_variance: float | None
    """The variance of the Sharpe ratios across the trials."""
    skew: float | None
    excess_kurtosis: float | None
    bars: int | None
    effective_bars: float | None
    """The number of independent bars that would carry as much evidence. At most ``bars``."""
    n_trials: int | None
    effective_trials: float | None
    """The number of independent tries that the table's columns amount to. For information."""
    min_track_record_years: float | None
    """The history over which this Sharpe ratio would give a ``psr`` of 0.95."""
    min_backtest_years: float | None
    """The history under which ``n_trials`` independent tries would reach it by luck."""
    notes: tuple[str, ...]
    undefined: Mapping[str, str]


def deflated_sharpe(
    trials: Any,
    *,
    n_trials: int | None = None,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> DeflatedSharpe:
    """The confidence that the best configuration's Sharpe ratio is more than the luck of a search.

    With per-bar Sharpe ratios, it is ``Phi((SR - SR0) * sqrt(n - 1) / s)``, where
    ``s**2 = 1 - skew * SR + (kurtosis - 1) / 4 * SR**2``, SR0 is the expected maximum of
    ``n_trials`` tries with no edge, and n is the effective number of bars. Above 0.95 passes at
    5%. ``n_trials`` counts everything that was tried. By default that is the table's columns, or
    the count in the ledger that its sweep was given.
    """
    table = as_trials(trials, periods_per_year=periods_per_year)
    count = trials_counted(table, n_trials)
    effective = EffectiveTrials(table.n_bars, generator(rng))
    found = survey(table, effective=effective)
    return answer(DeflatedSharpe, lambda: deflate(found, count, effective.value))


def deflated_sharpe_from_summary(
    *,
    sharpe: float,
    bars: int,
    periods_per_year: float,
    n_trials: int,
    sharpe_variance: float | None = None,
    skew: float = 0.0,
    excess_kurtosis: float = 0.0,
) -> DeflatedSharpe:
    """As :func:`deflated_sharpe`, from reported figures. The bars count as independent.

    ``sharpe`` and ``sharpe_variance``, its variance across the trials, are both in annual units.
    Without that variance, the trials are taken to be independent.

    >>> result = deflated_sharpe_from_summary(
    ...     sharpe=2.5, bars=1250, periods_per_year=250, n_trials=100, sharpe_variance=0.5,
    ...     skew=-3, excess_kurtosis=7,
    ... )
    >>> round(result.value, 4)
    0.9004
    """
    if sharpe_variance is not None:
        check_number("sharpe_variance", sharpe_variance, least=0)
    record = _Record(
        sharpe=check_number("sharpe", sharpe),
        skew=check_number("skew", skew),
        excess_kurtosis=check_number("excess_kurtosis", excess_kurtosis, least=-2),
        bars=check_count("bars", bars, least=FEWEST_BARS),
        effective_bars=bars,
        periods_per_year=check_number("periods_per_year", periods_per_year, above=0),
    )
    if record.spread <= 0:
        raise InputError(
            f"No returns have skew={skew:g} with excess_kurtosis={excess_kurtosis:g}, which must "
            "be at least the squared skew less 2. Check both figures."
        )
    result = _deflated(record, check_count("n_trials", n_trials, most=MOST_TRIALS), sharpe_variance)
    unknown = dict.fromkeys(("best", "effective_trials"), "there is no table of trials")
    return replace(result, undefined={**result.undefined, **unknown})


def trials_counted(trials: Trials, n_trials: int | None) -> int:
    """How many configurations were tried: as given, or else by the sweep's ledger or the table."""
    if n_trials is not None:
        return check_count("n_trials", n_trials, most=MOST_TRIALS)
    looks = looks_of(trials)
    return max(trials.n_configurations, 0 if looks is None else looks.configurations)


def deflate(found: Survey, n_trials: int, effective_trials: float) -> DeflatedSharpe:
    """The Deflated Sharpe Ratio of a survey's best column."""
    trials, returns = found.trials, found.best_returns
    if trials.n_bars < FEWEST_BARS:
        raise Undefined(f"skew and kurtosis need at least {FEWEST_BARS} bars")
    sharpes = found.whole.sharpe * math.sqrt(trials.periods_per_year)
    standard = (returns - returns.mean()) / returns.std()
    squared = standard * standard
    record = _Record(
        sharpe=float(sharpes[found.best]),
        skew=float((squared * standard).mean()),
        excess_kurtosis=float((squared * squared).mean() - 3),
        bars=trials.n_bars,
        effective_bars=found.effective_bars,
        periods_per_year=trials.periods_per_year,
    )
    if record.spread <= 0:
        raise Undefined("the best returns take two values, and leave no error to measure")
    defined = sharpes[~np.isnan(sharpes)]
    variance: float | None = float(defined.var(ddof=1)) if np.ptp(defined) > 1e-9 else 0.0
    notes: tuple[str, ...] = ()
    if n_trials > trials.n_configurations and variance:
        notes = ("Tries outside the table are taken to differ as much as those in it.",)
    elif n_trials > trials.n_configurations:
        variance = None
    result = _deflated(record, n_trials, variance)
    best = trials.grid.label(found.best)
    return replace(result, best=best, effective_trials=effective_trials, notes=result.notes + notes)


def expected_maximum(n_trials: int) -> float:
    """The mean of the largest of ``n_trials`` standard normals, by the sources' approximation."""
    if n_trials == 1:
        return 0.0
    near, far = (-_NORMAL.inv_cdf(1 / (n_trials * factor)) for factor in (1, math.e))
    return (1 - np.euler_gamma) * near + np.euler_gamma * far


@dataclass(frozen=True, kw_only=True)
class _Record:
    """The figures of one track record. Its Sharpe ratio is annualised."""

    sharpe: float
    skew: float
    excess_kurtosis: float
    bars: int
    effective_bars: float
    periods_per_year: float

    @property
    def spread(self) -> float:
        """The variance of the annual Sharpe ratio measured on one year of independent bars."""
        per_bar = self.sharpe / math.sqrt(self.periods_per_year)
        return 1 - self.skew * per_bar + (self.excess_kurtosis + 2) / 4 * per_bar * per_bar

    def confidence(self, hurdle: float, bars: float) -> float:
        years = (bars - 1) / self.periods_per_year
        return _NORMAL.cdf((self.sharpe - hurdle) * math.sqrt(years / self.spread))


def _deflated(record: _Record, n_trials: int, variance: float | None) -> DeflatedSharpe:
    """With no ``variance`` across the trials, they get that of independent tries with no edge."""
    found, luckiest = Statistics(), expected_maximum(n_trials)
    for name, bars in (("textbook", record.bars), ("value", record.effective_bars)):
        across = record.periods_per_year / bars if variance is None else variance
        hurdle = math.sqrt(across) * luckiest
        found.add(name, record.confidence(hurdle, bars))
    found.add("psr", record.confidence(0.0, record.effective_bars))
    found.add("psr_textbook", record.confidence(0.0, record.bars))
    _add_lengths(found, record, luckiest)
    assumed = "The spread of the tries is unknown, so they are taken to be independent."
    return DeflatedSharpe(
        **found.fields(),
        best=None,
        sharpe=record.sharpe,
        expected_max_sharpe=hurdle,
        sharpe_variance=across,
        skew=record.skew,
        excess_kurtosis=record.excess_kurtosis,
        bars=record.bars,
        effective_bars=float(record.effective_bars),
        n_trials=n_trials,
        effective_trials=None,
        notes=(assumed,) if variance is None and n_trials > 1 else (),
    )


def _add_lengths(found: Statistics, record: _Record, luckiest: float) -> None:
    inflation = record.bars / record.effective_bars
    positive = record.sharpe > 1e-12
    sharpe = record.sharpe if positive else math.nan
    reason = f"it is over {_MOST_YEARS:,} years" if positive else "no Sharpe ratio is above zero"
    to_show_it = record.spread * (_NORMAL.inv_cdf(1 - LEVEL) / sharpe) ** 2
    lengths = {
        "min_track_record_years": inflation * (1 / record.periods_per_year + to_show_it),
        "min_backtest_years": inflation * (luckiest / sharpe) ** 2,
    }
    for name, years in lengths.items():
        found.add(name, years if years <= _MOST_YEARS else None, reason)
