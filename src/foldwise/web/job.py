"""Check a form without running it, then make the calls that ``foldwise validate`` would."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from foldwise.arrays import DEFAULT_SEED
from foldwise.engine.performance import rate_per_bar
from foldwise.engine.record import Plan
from foldwise.engine.schemes import TRAIN_TO_TEST, Holdout, Scheme, WalkForward
from foldwise.engine.timeline import Timeline, bars_in, parse_window
from foldwise.errors import check_count
from foldwise.files import Inspection
from foldwise.typed import scheme_from
from foldwise.validation.assessment import FEWEST_BARS
from foldwise.validation.result import Validation
from foldwise.validation.validate import validate
from foldwise.web import fields
from foldwise.web.form import FILE, RUN, Form, Refusal, blaming
from foldwise.web.limits import Limits, check_limit
from foldwise.web.tables import Table, table_of


@dataclass(frozen=True, eq=False)
class Job:
    """A run that has passed every check which takes no work."""

    name: str
    """The file's."""
    table: Table
    plan: Plan
    options: Mapping[str, Any]
    """Keywords of ``validate``."""
    flags: Mapping[str, Any]
    """The same job, as options of the command line."""

    @classmethod
    def of(cls, form: Form, name: str, found: Inspection, limits: Limits) -> "Job":
        """The job for a file called ``name``, or a ``Refusal``."""
        if found.problem:
            raise Refusal({found.option or FILE: found.problem})
        kind, options = form.choice(fields.SCHEME), _judging(form)
        windows = form.values(fields.window_fields(kind))
        suspects = [field.name for field in fields.window_fields(kind)]
        with form.checking(*suspects):
            scheme = scheme_from(kind, windows)
        table = table_of(form, found, limits)  # Settles the form, so there is a scheme.
        if (n_bars := len(table.timeline)) < FEWEST_BARS:
            short = f"A verdict needs {FEWEST_BARS} bars after any warm-up, and there are {n_bars}."
            raise Refusal({FILE: f"{short} Give more history."})
        with form.checking(*suspects):
            plan = _plan(scheme, table.timeline, limits)
        with form.checking("n_trials"):
            check_count("n_trials", options.get("n_trials", 1))
        form.settle()
        flags = {**form.values(fields.READING), **table.flags, "scheme": kind, **windows, **options}
        options["rng"] = options.pop("seed", DEFAULT_SEED)
        return cls(name, table, plan, options, flags)

    def run(self) -> Validation:
        """Sweep if there is a strategy, and validate."""
        with blaming(RUN, "select", *(field.name for field in fields.JUDGING + fields.WINDOWS)):
            trials, benchmark = self.table.make()
            result = validate(trials, self.plan.scheme, benchmark=benchmark, **self.options)
        return result.run_as(_command(self.name, self.flags), self.name)


def _judging(form: Form) -> dict[str, Any]:
    options = {"select": form.choice(fields.SELECT), **form.values(fields.JUDGING)}
    with form.checking("risk_free"):
        rate_per_bar(options.get("risk_free", 0), 1)
    with form.checking("horizon"):
        parse_window(options.get("horizon", 1), "horizon")
    with form.checking("seed"):
        check_count("seed", options.get("seed", 0), least=0)
    return options


def _plan(scheme: Scheme, timeline: Timeline, limits: Limits) -> Plan:
    most, fix = limits.folds, "Use fewer folds"
    if isinstance(scheme, WalkForward):
        fix = f"Make {'step' if scheme.step else 'test'}= longer"
    # Cutting a million folds only to count them would take minutes.
    if (rough := _rough_fold_count(scheme, timeline)) > 2 * most:
        check_limit(rough, most, "folds or so", fix)
    plan = Plan.of(scheme, timeline)
    check_limit(len(plan.folds), most, "folds", fix)
    tested = sum(len(fold.test) for fold in plan.folds)
    check_limit(tested, limits.tested_bars, "tested bars", fix)
    return plan


def _rough_fold_count(scheme: Scheme, timeline: Timeline) -> float:
    if not isinstance(scheme, WalkForward):
        return 1 if isinstance(scheme, Holdout) else scheme.get_n_splits()
    train, stride = bars_in(timeline, scheme.train, "train"), scheme.step or scheme.test
    name = "step" if scheme.step else "test"
    bars = train / TRAIN_TO_TEST if stride is None else bars_in(timeline, stride, name)
    return (len(timeline) - train) / max(bars, 1)


def _command(file: str, flags: Mapping[str, Any]) -> str:
    """The ``foldwise validate`` command that gives the same result.

    >>> _command("my fund.csv", {"risk_free": -0.01, "columns": ["a", "b"], "scheme": "rolling"})
    "foldwise validate 'my fund.csv' --risk-free=-0.01 --columns a --columns b"
    """
    words = ["foldwise", "validate", f"./{file}" if file.startswith("-") else file]
    usual = {field.name: field.value for field in (fields.SCHEME, fields.SELECT)}
    for name, given in flags.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            text = repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
            if text != usual.get(name):
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(words)
