"""Every luck test at once, from two passes over the table and one bootstrap."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from foldwise.arrays import DEFAULT_SEED, Seed, generator
from foldwise.data.tables import as_trials
from foldwise.overfit import cscv
from foldwise.overfit.confidence_set import ConfidenceSet, confidence_set
from foldwise.overfit.deflation import DeflatedSharpe, deflate, trials_counted
from foldwise.overfit.effective import EffectiveTrials
from foldwise.overfit.haircut import Haircuts, cut
from foldwise.overfit.parts import LEVEL, gather, sample_columns
from foldwise.overfit.resampling import REPS, Resamples, Settings
from foldwise.overfit.superiority import SPA, RealityCheck, StepM, hansen, romano_wolf, white
from foldwise.overfit.survey import survey
from foldwise.results import Result


class LuckTests(Result):
    """Each test as its own function would give it, or None with the reason in ``undefined``."""

    pbo: cscv.PBO | None
    deflated_sharpe: DeflatedSharpe | None
    haircuts: Haircuts | None
    reality_check: RealityCheck | None
    spa: SPA | None
    stepm: StepM | None
    confidence_set: ConfidenceSet | None
    notes: tuple[str, ...]
    """The notes of all the tests, each once."""
    undefined: Mapping[str, str]


def luck_tests(
    trials: Any,
    *,
    benchmark: Any = None,
    n_trials: int | None = None,
    reps: int = REPS,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> LuckTests:
    """PBO, the Deflated Sharpe Ratio, the haircuts and the four bootstrap tests, at 5%.

    ``benchmark`` applies to the bootstrap tests, and ``n_trials`` to the Deflated Sharpe Ratio and
    the haircuts.
    """
    table = as_trials(trials, periods_per_year=periods_per_year)
    count = trials_counted(table, n_trials)
    settings = Settings.of(table, benchmark, reps, None, rng)
    effective = EffectiveTrials(table.n_bars, generator(rng))
    found = survey(
        table,
        block_counts=cscv.block_counts(table, cscv.BLOCKS),
        sample=sample_columns(table.grid, cscv.MOST_COLUMNS, generator(rng)),
        effective=effective,
    )
    resamples = cache(lambda: Resamples(found, settings))
    fields = gather(
        pbo=lambda: cscv.overfitting(found, cscv.BLOCKS),
        deflated_sharpe=lambda: deflate(found, count, effective.value),
        haircuts=lambda: cut(found, count),
        reality_check=lambda: white(resamples()),
        spa=lambda: hansen(resamples()),
        stepm=lambda: romano_wolf(resamples(), LEVEL),
        confidence_set=lambda: confidence_set(resamples(), LEVEL),
    )
    notes = [note for part in fields.values() for note in getattr(part, "notes", ())]
    if count > table.n_configurations:
        notes.append(
            f"PBO and the bootstrap tests allow for the {table.n_configurations:,} in the table, "
            f"not all {count:,} configurations that were tried."
        )
    return LuckTests(**fields, notes=tuple(dict.fromkeys(notes)))
