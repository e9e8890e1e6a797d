"""Run every check on a table of trials."""

from collections.abc import Iterator
from typing import Any

from foldwise.arrays import DEFAULT_SEED, Floats, Seed, generator
from foldwise.callbacks import FittedRecord
from foldwise.data.sizes import refuse_large_moves, refuse_other_units
from foldwise.data.tables import as_trials
from foldwise.data.trials import Trials
from foldwise.engine.benchmark import market_of
from foldwise.engine.crossval import cross_validate
from foldwise.engine.lengths import Window
from foldwise.engine.performance import Performance, measure, rate_per_bar
from foldwise.engine.record import CrossValidation
from foldwise.engine.rules import Rule
from foldwise.engine.schemes import CPCV, Rolling, Scheme
from foldwise.engine.schemes.base import check_scheme
from foldwise.errors import InputError, check_count
from foldwise.forecasting import judge
from foldwise.leakage import audit_trials, grid_edge_notes, idle_fold_notes
from foldwise.ledger import LedgerPath, Looks, looks_of, record_trials
from foldwise.overfit import luck_tests
from foldwise.progress import stages
from foldwise.robustness import robustness_checks
from foldwise.selection import Select, as_rule
from foldwise.validation.cash import over_cash, without_cash_columns
from foldwise.validation.provenance import GIVEN_BENCHMARK, provenance_of
from foldwise.validation.result import Validation
from foldwise.validation.verdict import decide

FEWEST_BARS = 30


def validate(
    trials: Any,
    scheme: Scheme | None = None,
    *,
    select: Select = "sharpe",
    benchmark: Any = None,
    horizon: Window = "1y",
    n_trials: int | None = None,
    ledger: LedgerPath | None = None,
    risk_free: float = 0.0,
    audit_runs: int | None = None,
    periods_per_year: float | None = None,
    rng: Seed = DEFAULT_SEED,
) -> Validation:
    """Is the edge real, which configuration should be deployed, and what should it earn?

    ``trials`` come from :func:`foldwise.sweep`, or are a table of returns with a column for each
    configuration that was tried, or the result of :func:`foldwise.walk_forward`. ``scheme`` and
    ``select`` shape the classic walk-forward record, as in :func:`foldwise.cross_validate`. They
    do not move the verdict.

    ``benchmark`` is a series of returns, and for swept trials buy-and-hold by default: exposure to
    it is no edge. ``n_trials`` counts every configuration ever tried, where that is more than the
    table or the ``ledger`` holds, which by default is the sweep's. ``risk_free`` is an annual rate
    that an edge must beat. ``audit_runs`` is the ``runs`` of :func:`foldwise.audit`.

    >>> import numpy as np
    >>> returns = np.random.default_rng(0).normal(0.001, 0.01, (1000, 9))
    >>> validate(returns, periods_per_year=252).verdict
    'pass'
    """
    table, rule = _checked(trials, periods_per_year), as_rule(select)
    generator(rng)  # A bad seed is refused before the ledger records a look.
    scheme = Rolling() if scheme is None else check_scheme(scheme)
    cash = rate_per_bar(risk_free, table.periods_per_year)
    market, market_name = _market(table, benchmark, cash)
    looks = _look(table, ledger)
    tried = _tried(table, looks, n_trials)
    table, set_aside = without_cash_columns(table)
    table = over_cash(table, cash)
    # A sweep's buy-and-hold travels with its table. Only a given benchmark is passed on.
    given = None if benchmark is None else market
    with stages("Validating", 6) as next_stage:
        record = cross_validate(table, scheme, rule)
        next_stage()
        judgement = judge(table, benchmark=given, horizon=horizon, n_trials=tried, rng=rng)
        next_stage()
        audit = audit_trials(table, pick=judgement.forecast.column, runs=audit_runs, rng=rng)
        next_stage()
        luck = luck_tests(table, benchmark=given, n_trials=tried, rng=rng)
        next_stage()
        robustness = robustness_checks(table, record, select=rule, benchmark=given, rng=rng)
        next_stage()
        paths = _backtest_paths(table, record, rule)
    decision = decide(judgement, audit, table, market_name)
    missing = {
        "cpcv": (paths, "there is only one configuration"),
        "audit": (audit, "a table of returns has no strategy to audit"),
        "ledger": (looks, "no ledger was given"),
    }
    notes = (
        *record.notes,
        *_assumptions(table, risk_free, looks),
        *judgement.notes,
        *grid_edge_notes(table.grid, judgement.forecast.column),
        *idle_fold_notes(record),
    )
    call = _call(
        scheme,
        with_benchmark=benchmark is not None,
        select=rule.name,
        horizon=horizon,
        n_trials=tried if tried > table.n_configurations else None,
        risk_free=risk_free,
        audit_runs=audit_runs,
        periods_per_year=periods_per_year,
        rng=rng,
    )
    return Validation(
        verdict=decision.verdict,
        reasons=(*decision.reasons, *set_aside),
        deploy=judgement.pick,
        params=judgement.params,
        alpha=judgement.alpha,
        beta=judgement.beta,
        more_years=None if decision.overruled else judgement.more_years,
        forecast=judgement.forecast,
        edge_test=judgement.edge_test,
        cross_validation=record,
        performance=_performance(record, market, risk_free),
        cpcv=paths,
        luck=luck,
        robustness=robustness,
        audit=audit,
        ledger=looks,
        trials=table,
        provenance=provenance_of(table, call, rng, risk_free, market_name),
        notes=tuple(dict.fromkeys(notes)),
        undefined={
            **judgement.undefined,
            **({"more_years": "more history would not help"} if decision.overruled else {}),
            **{name: reason for name, (part, reason) in missing.items() if part is None},
        },
        benchmark=market,
    )


def _checked(given: Any, periods_per_year: float | None) -> Trials:
    given = given.as_trials() if isinstance(given, FittedRecord) else given
    trials = as_trials(given, periods_per_year=periods_per_year)
    if trials.n_bars < FEWEST_BARS:
        raise InputError(
            f"Too little data: a verdict needs at least {FEWEST_BARS} bars, and there are "
            f"{trials.n_bars}. Give more history. {' '.join(trials.notes)}".strip()
        )
    if trials.book is None:
        refuse_other_units(trials)
    return trials


def _market(trials: Trials, benchmark: Any, cash: float) -> tuple[Floats | None, str | None]:
    """The benchmark's returns over cash on each bar, and its name."""
    market = market_of(trials, benchmark)
    if market is None:
        return None, None
    if benchmark is None:
        return market - cash, "buy-and-hold"
    refuse_large_moves([market], trials.periods_per_year, "benchmark's returns")
    return market - cash, GIVEN_BENCHMARK


def _look(trials: Trials, ledger: LedgerPath | None) -> Looks | None:
    """Record this look in the ledger that was given, or else in the sweep's."""
    if ledger is None and (swept := looks_of(trials)):
        ledger = swept.path
    return None if ledger is None else record_trials(ledger, trials)


def _tried(trials: Trials, looks: Looks | None, n_trials: int | None) -> int:
    """Every configuration that the pick had to beat. No source can lower another's count."""
    counts = [trials.n_configurations, looks.configurations if looks else 0]
    if n_trials is not None:
        counts.append(check_count("n_trials", n_trials, least=trials.n_configurations))
    return max(counts)


def _backtest_paths(trials: Trials, record: CrossValidation, rule: Rule) -> CrossValidation | None:
    if record.paths is not None:
        return record
    return cross_validate(trials, CPCV(), rule) if trials.n_configurations > 1 else None


def _performance(record: CrossValidation, market: Floats | None, risk_free: float) -> Performance:
    """Growth and drawdown are those of the account, so the risk-free rate goes back in."""
    cash = rate_per_bar(risk_free, record.periods_per_year)
    if market is not None:
        market = market[record.plan.paths[0] >= 0] + cash
    return measure(record.oos.to_numpy() + cash, record.periods_per_year, market, risk_free)


def _assumptions(trials: Trials, risk_free: float, looks: Looks | None) -> Iterator[str]:
    if risk_free:
        how = "taken from every bar" if trials.book is None else "paid on each unit held"
        yield f"Returns are over a risk-free rate of {risk_free:.2%} a year, {how}."
    yield from looks.notes if looks else ()


def _call(scheme: Scheme, *, with_benchmark: bool, **options: Any) -> str:
    defaults = validate.__kwdefaults__ or {}
    changed = [f"{key}={value!r}" for key, value in options.items() if value != defaults[key]]
    market = ["benchmark=benchmark"] if with_benchmark else []
    return f"fw.validate({', '.join(['trials', f'fw.{scheme!r}', *market, *changed])})"
