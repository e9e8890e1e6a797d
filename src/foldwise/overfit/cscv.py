"""The probability of backtest overfitting (PBO), by combinatorially symmetric cross-validation."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import DEFAULT_SEED, Floats, Ints, Seed, generator
from foldwise.data.tables import as_trials
from foldwise.data.trials import Trials
from foldwise.errors import InputError, check_count
from foldwise.overfit.parts import Undefined, answer, sample_columns
from foldwise.overfit.splits import Splits, score_splits
from foldwise.overfit.survey import Survey, survey
from foldwise.results import Result, Statistics, nullable
from foldwise.wording import counted

BLOCKS = 16
MOST_BLOCKS = 24
MOST_COLUMNS = 20_000
"""Beyond this many configurations, PBO uses a random sample of them."""
_MOST_SCORES = 2_000_000_000
_COMPARED_BLOCKS = (4, 6, 8, 10, 12, 16)
_FEWEST_BARS = 4


class PBO(Result):
    """How often the in-sample best falls into the worse half out of sample (OOS)."""

    value: float | None
    """The share of logits below zero. About 0.5 where the configurations differ only by luck."""
    p_loss: float | None
    """The share of splits in which the pick loses money OOS."""
    degradation_slope: float | None
    """The least-squares slope of ``oos_sharpes`` on ``is_sharpes``."""
    degradation_intercept: float | None
    blocks: int | None
    by_blocks: pd.Series | None
    """``value`` for several numbers of blocks."""
    logits: Floats | None
    """For each split, ``log(w / (1 - w))``, where w is the pick's OOS rank over N + 1."""
    is_sharpes: Floats | None
    oos_sharpes: Floats | None
    """The pick's annualised Sharpe ratios in each split."""
    notes: tuple[str, ...]
    undefined: Mapping[str, str]


def pbo(
    trials: Any,
    *,
    blocks: int = BLOCKS,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> PBO:
    """The probability that the best configuration in sample is below the median out of sample.

    The history is cut into ``blocks`` nearly equal blocks, and every half of them in turn picks by
    Sharpe ratio, to be ranked on the other half. No bar is dropped. Source: Bailey, Borwein, López
    de Prado and Zhu (2017), "The probability of backtest overfitting".

    >>> percent = {"A": [3, 5, 1, 3], "B": [2, 4, 2, 4], "C": [1, 3, 3, 5]}
    >>> result = pbo(pd.DataFrame(percent) / 100, blocks=2, periods_per_year=12)
    >>> result.value, result.logits.round(6).tolist()
    (1.0, [-1.098612, -1.098612])
    """
    if check_count("blocks", blocks, least=2, most=MOST_BLOCKS) % 2:
        raise InputError(f"blocks must be even, so that they can be halved, not {blocks}.")
    table = as_trials(trials, periods_per_year=periods_per_year)
    sample = sample_columns(table.grid, MOST_COLUMNS, generator(rng))
    splits = math.comb(blocks, blocks // 2)
    if splits * len(sample) > _MOST_SCORES:
        raise InputError(
            f"{blocks} blocks make {splits:,} splits, too many for {len(sample):,} configurations. "
            f"Use fewer blocks: {BLOCKS} is usual."
        )
    found = survey(table, block_counts=block_counts(table, blocks), sample=sample)
    return answer(PBO, lambda: overfitting(found, blocks))


def block_counts(trials: Trials, blocks: int) -> list[int]:
    """The numbers of blocks to survey: the one asked for, and those to compare it with."""
    compared = (count for count in _COMPARED_BLOCKS if 2 * count <= trials.n_bars)
    return sorted({blocks, *compared}) if trials.n_bars >= max(blocks, _FEWEST_BARS) else []


def overfitting(found: Survey, blocks: int) -> PBO:
    """PBO from a survey of :func:`block_counts`."""
    if blocks not in found.blocks:
        raise Undefined(f"{blocks} blocks need at least {max(blocks, _FEWEST_BARS)} bars")
    rivals = _rivals(found)
    scored = {count: score_splits(moments[:, rivals]) for count, moments in found.blocks.items()}
    splits, median = scored[blocks], (len(rivals) + 1) / 2
    if (splits.oos_rank == median).all():
        raise Undefined("the configurations cannot be told apart out of sample")
    shares = [(s.oos_rank < median).mean() if len(s.oos_rank) else np.nan for s in scored.values()]
    annual = np.sqrt(found.trials.periods_per_year)
    statistics = Statistics()
    statistics.add("value", (splits.oos_rank < median).mean())
    statistics.add("p_loss", (splits.oos_sharpe < 0).mean())
    _add_degradation(statistics, splits.is_sharpe * annual, splits.oos_sharpe * annual)
    return PBO(
        **statistics.fields(),
        blocks=blocks,
        by_blocks=pd.Series(nullable(shares), pd.Index(list(scored), name="blocks"), name="pbo"),
        logits=np.log(splits.oos_rank / (len(rivals) + 1 - splits.oos_rank)),
        is_sharpes=splits.is_sharpe * annual,
        oos_sharpes=splits.oos_sharpe * annual,
        notes=tuple(_notes(found, splits, len(rivals), blocks)),
    )


def _rivals(found: Survey) -> Ints:
    """The places in the sample of the columns that trade, in the order that settles ties."""
    order = np.argsort(found.trials.grid.precedence[found.sample])
    rivals = order[~found.whole.flat[found.sample][order]]
    if len(rivals) < 2:
        raise Undefined("fewer than two configurations have returns that vary")
    return rivals


def _add_degradation(statistics: Statistics, trained: Floats, tested: Floats) -> None:
    centred = trained - trained.mean()
    varies = np.ptp(trained) > 1e-9 * np.abs(trained).max()
    slope = (centred * tested).sum() / (centred * centred).sum() if varies else np.nan
    reason = "the in-sample Sharpe ratio is the same in every split"
    statistics.add("degradation_slope", slope, reason)
    statistics.add("degradation_intercept", tested.mean() - slope * trained.mean(), reason)


def _notes(found: Survey, splits: Splits, n_rivals: int, blocks: int) -> Iterator[str]:
    if len(found.sample) < found.trials.n_configurations:
        yield f"PBO uses a random sample of {len(found.sample):,} configurations."
    if idle := len(found.sample) - n_rivals:
        yield f"PBO leaves out {counted(idle, 'configuration')} whose returns never vary."
    if unused := math.comb(blocks, blocks // 2) - len(splits.oos_rank):
        yield f"PBO leaves out {counted(unused, 'split')} in which nothing traded in sample."
    on_median = (splits.oos_rank == (n_rivals + 1) / 2).mean()
    if on_median >= 0.1:
        yield f"In {on_median:.0%} of splits the pick is the median, which PBO counts as no fall."
