"""Compare a fresh study with every result that the paper prints, in its tables and its text."""

import math
from collections.abc import Callable, Hashable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldwise.results import Result, nullable, to_plain
from foldwise.study.result import Study

AGREES, DIFFERS, PAPER_IS_OFF = "agrees", "differs", "paper is off"

# The published values behind the paper's three tables, at the rounding of its text.
_DIAGNOSTICS = """
                            rho    auc  rho_stationary  rho_drift  rho_break  rho_null
rolling/wfer              0.451  0.743           0.387      0.365      0.260     0.022
rolling/wfer_raw          0.447  0.742           0.381      0.360      0.257     0.021
rolling/oos_sharpe        0.529  0.779           0.469      0.435      0.320     0.017
rolling/oos_tstat         0.532  0.781           0.467      0.436      0.327     0.017
rolling/rank_correlation  0.516  0.752           0.508      0.442      0.318     0.036
rolling/win_rate          0.434  0.733           0.386      0.335      0.246    -0.012
rolling/instability       0.408  0.733           0.371      0.279      0.142    -0.004
"""
_BINS = """
                  runs  forward  losers  null_share
wfer/IS<=0           4   -0.069  100.0%      100.0%
wfer/<0           1947    0.246   56.5%       51.7%
wfer/0-0.3        2324    0.588   28.4%       24.1%
wfer/0.3-0.5      1728    0.830   16.0%       13.4%
wfer/0.5-0.8      1543    0.994   11.4%        9.6%
wfer/>=0.8         454    0.980   11.9%       11.0%
wfer_raw/IS<=0       4   -0.069  100.0%      100.0%
wfer_raw/<0       1947    0.246   56.5%       51.7%
wfer_raw/0-0.3    5887    0.786   19.3%       16.4%
wfer_raw/0.3-0.5   156    0.956   15.4%       14.1%
wfer_raw/0.5-0.8     4    0.029   75.0%       75.0%
wfer_raw/>=0.8       2    0.212   50.0%       50.0%
"""
_DEPLOYMENTS = """
          forward  regret  forward_stationary  forward_drift  forward_break  forward_null
holdout     0.558   0.325               1.030          0.702          0.551        -0.049
anchored    0.624   0.259               1.062          0.790          0.692        -0.049
rolling     0.657   0.226               0.962          0.869          0.846        -0.049
kfold       0.623   0.260               1.066          0.788          0.688        -0.049
cpcv        0.624   0.259               1.062          0.790          0.692        -0.049
"""
_ESTIMATES = """
          rho_oos_sharpe   bias  bias_stationary  bias_drift  bias_break  bias_null
holdout            0.477  0.073            0.008       0.212       0.103     -0.031
anchored           0.524  0.048           -0.027       0.149       0.071     -0.003
rolling            0.529  0.013            0.002       0.060      -0.034      0.024
kfold              0.541  0.083           -0.006       0.191       0.147      0.001
cpcv               0.636  0.049           -0.028       0.155       0.079     -0.009
"""
_EDGES = ["stationary", "drift", "break"]
_RATIOS = ["wfer", "wfer_raw"]
# Section, table, and the cells that the section quotes.
_QUOTED = (
    ("6.1", "diagnostics", """
                               rho    auc  rho_stationary  rho_drift  rho_break  auc_with_edge
rolling/wfer               0.451  0.743           0.387      0.365      0.260          0.685
rolling/wfer_raw           0.447      -               -          -          -              -
rolling/oos_tstat          0.532  0.781               -          -          -              -
rolling/oos_sharpe         0.529  0.779               -          -          -              -
rolling/rank_correlation   0.516      -               -          -          -              -
anchored/wfer              0.417      -               -          -          -              -
anchored/oos_tstat         0.527      -               -          -          -              -
anchored/rank_correlation  0.542      -               -          -          -              -
"""),
    ("6.2", "bins", """
                  forward  losers  null_share
wfer/<0             0.246   56.5%       51.7%
wfer/0-0.3          0.588   28.4%           -
wfer/0.3-0.5        0.830   16.0%           -
wfer/0.5-0.8        0.994   11.4%        9.6%
wfer/>=0.8          0.980   11.9%       11.0%
wfer_raw/0.5-0.8    0.029       -           -
"""),
    ("6.2", "top_grades", """
           forward_excellent  forward_acceptable  losers_excellent  losers_acceptable
with_edge              1.107               1.105              1.0%               2.0%
"""),
    ("6.3", "weak_folds", """
    weak  weak_stationary  weak_drift  weak_break  weak_null
1  21.4%            12.3%       12.7%       13.5%      47.3%
2  69.0%                -           -           -        96%
"""),
    ("6.3", "weak_folds", """
   median_if_weak  median_if_sound  above_5_if_weak  above_5_if_sound
1            0.88             0.43             5.4%              0.0%
"""),
    ("6.3", "weak_denominators", """
    weak  weak_null  iqr_if_sound  iqr_if_weak  rho_if_sound  rho_if_weak
1  0.46%       1.6%          0.49         2.44          0.45         0.08
"""),
    ("6.3", "weak_denominators", """
   above_3_if_weak  above_3_if_sound
1              32%             0.01%
"""),
    ("6.4", "anchored_vs_rolling", """
            runs  anchored  rolling  difference  difference_se  pvalue  rolling_wins    ties
all         8000         -        -       0.034          0.004   6e-12             -       -
stationary  2000     1.062    0.962      -0.100          0.007   2e-39             -     26%
drift       2000         -        -       0.079          0.009   8e-18           44%     26%
break       2000         -        -       0.154          0.011   5e-40           46%     26%
null        2000         -        -           -              -       -             -  100.0%
"""),
    ("6.5", "window_sweep", """
     runs  folds  forward  forward_stationary  forward_break  rho_wfer  rho_oos_sharpe  rmse
63   1500     33    0.567               0.815              -     0.467           0.496  0.73
126  1500      -    0.640                   -              -         -               -  0.72
189  1500      9    0.651                   -          0.855     0.516           0.575     -
252  1500      6    0.655                   -              -     0.456               -     -
378  1500      3    0.651                   -              -     0.388               -     -
504  1500      1    0.662               1.026          0.784     0.225           0.325  1.33
"""),
    ("6.6", "procedures", """
          forward  regret  rho_oos_sharpe   bias  bias_stationary  bias_drift  bias_break
holdout     0.558   0.325           0.477      -                -       0.212           -
anchored    0.624       -           0.524      -                -           -           -
rolling     0.657   0.226               -  0.013            0.002       0.060      -0.034
kfold       0.623       -           0.541  0.083           -0.006       0.191       0.147
cpcv        0.624       -           0.636      -                -           -           -
"""),
)  # fmt: skip


class Erratum(NamedTuple):
    """Where the paper's text disagrees with the paper's own runs."""

    right: str
    note: str


class Claim(NamedTuple):
    """A result as the paper prints it, and the way to compute it again."""

    where: str
    what: str
    printed: str
    """A number with its printed digits, a percentage, or ``"true"`` for a statement."""
    compute: Callable[[Study], Any]
    erratum: Erratum | None = None


def cell(where: str, table: str, row: Hashable, column: str, printed: str) -> Claim:
    """A claim about one cell of one of the study's tables."""
    name = " ".join(map(str, row)) if isinstance(row, tuple) else row
    what = f"{table}, {name}: {column}"
    return Claim(where, what, printed, lambda study: study.tables[table].at[row, column])


def cells(where: str, table: str, block: str) -> list[Claim]:
    """Claims laid out as text: column names, then a line a row, with a dash for "not printed".

    A row's label comes first, with a slash between its levels.
    """
    columns, *lines = (line.split() for line in block.strip().splitlines())
    return [
        cell(where, table, _label(label), column, printed)
        for label, *values in lines
        for column, printed in zip(columns, values, strict=True)
        if printed != "-"
    ]


def _label(text: str) -> Hashable:
    return tuple(text.split("/")) if "/" in text else int(text) if text.isdigit() else text


class Check(Result):
    """Each printed result beside the computed one."""

    claims: pd.DataFrame
    """``where``, ``what``, ``printed``, ``computed``, ``status`` and, for a slip, a ``note``."""

    @property
    def reproduced(self) -> bool:
        """Whether nothing differs but what the paper's own numbers contradict."""
        return DIFFERS not in self.claims["status"].tolist()

    @property
    def exceptions(self) -> pd.DataFrame:
        """The claims that do not agree."""
        return self.claims[self.claims["status"] != AGREES]

    def to_dict(self) -> dict[str, object]:
        return {"reproduced": self.reproduced, "claims": to_plain(self.claims.to_dict("records"))}


def check(study: Study) -> Check:
    """Compare ``study`` with the paper's text and three tables, to the printed rounding."""
    rows = [_judged(claim, study) for claim in (*table_claims(), *text_claims())]
    claims = pd.DataFrame(rows)
    return Check(claims=claims.assign(computed=nullable(claims["computed"])))


def rounds_to(value: float, printed: str) -> bool:
    """Whether ``value`` could be printed so. An exact half may go either way.

    >>> rounds_to(0.4725, "47.3%"), rounds_to(2.05e-39, "2e-39"), rounds_to(0.2045, "0.21")
    (True, True, False)
    """
    if printed == "true":
        return value == 1
    shown = Decimal(printed.removesuffix("%")).scaleb(-2 if printed.endswith("%") else 0)
    last_digit = 10.0 ** int(shown.as_tuple().exponent)
    return abs(value - float(shown)) <= last_digit * (0.5 + 1e-9)


def _judged(claim: Claim, study: Study) -> dict[str, object]:
    try:
        computed = float(claim.compute(study))
    except (KeyError, TypeError, AttributeError, ValueError):
        # A smaller study, or another world's, lacks some of the paper's rows and cells.
        computed = math.nan
    status, note = AGREES if rounds_to(computed, claim.printed) else DIFFERS, ""
    if status == DIFFERS and claim.erratum and rounds_to(computed, claim.erratum.right):
        status, note = PAPER_IS_OFF, claim.erratum.note
    described = {"where": claim.where, "what": claim.what, "printed": claim.printed}
    return {**described, "computed": computed, "status": status, "note": note}


def table_claims() -> list[Claim]:
    """A claim for each cell of the paper's tables."""
    return [
        *cells("Table 1", "diagnostics", _DIAGNOSTICS),
        *cells("Table 2", "bins", _BINS),
        *cells("Table 3", "procedures", _DEPLOYMENTS),
        *cells("Table 3", "procedures", _ESTIMATES),
    ]


def text_claims() -> list[Claim]:
    """The numbers that the text quotes, those that it derives, and its statements of order."""
    claims = [claim for at, *quoted in _QUOTED for claim in cells(f"Section {at}", *quoted)]
    claims += [*_diagnostics(), *_thresholds(), *_windows(), *_procedures()]
    return sorted(claims, key=lambda claim: claim.where)


def _diagnostics() -> Iterator[Claim]:
    claim = partial(Claim, "Section 6.1")
    by_regime = [f"rho_{regime}" for regime in _EDGES]

    def rolling(study: Study) -> Any:
        return study.diagnostics.xs("rolling")

    def fewest_better(study: Study) -> Any:
        scores = rolling(study)[["rho", "auc", *by_regime]]
        return (scores.drop(_RATIOS) > scores.loc[_RATIOS].max()).sum().min()

    yield claim(
        "two simpler diagnostics beat both ratios, except in the null",
        "true",
        lambda s: fewest_better(s) >= 2,
    )
    yield claim(
        "the rank correlation is best under stationarity and drift",
        "true",
        lambda s: (rolling(s)[by_regime[:2]].idxmax() == "rank_correlation").all(),
    )
    yield claim(
        "every diagnostic degrades from stationary through drift to break",
        "true",
        lambda s: (np.diff(rolling(s)[by_regime].to_numpy(float)) < 0).all(),
    )
    yield claim("the largest |rho| in the null", "0.036", lambda s: rolling(s).rho_null.abs().max())
    yield claim(
        "the rank correlation is anchored's best",
        "true",
        lambda s: s.diagnostics.xs("anchored").rho.idxmax() == "rank_correlation",
    )


def _thresholds() -> Iterator[Claim]:
    claim = partial(Claim, "Section 6.2")

    def counts(study: Study, reading: str) -> Any:
        return study.bins.xs(reading).runs

    def profitable(study: Study) -> Any:
        return study.runs[(study.runs.procedure == "rolling") & (study.runs.denominator_z > 0)]

    def raw_above(study: Study, low: float, high: float = np.inf) -> Any:
        runs = profitable(study)
        return runs[runs.wfer_raw.between(low, high, inclusive="left")]

    yield claim(
        "Fisher's p for the top grades' loser rates, without the null",
        "0.21",
        lambda s: s.top_grades.at["with_edge", "losers_pvalue"],
        Erratum("0.2045", "It rounds to 0.20. Rounding twice, by way of 0.205, gives 0.21."),
    )
    yield claim("runs below 0.5", "5999", lambda s: counts(s, "wfer")["<0":"0.3-0.5"].sum())
    yield claim("runs from 0 to 0.5", "4052", lambda s: counts(s, "wfer")["0-0.3":"0.3-0.5"].sum())
    yield claim(
        "profitable runs with a raw ratio from 0 to 0.3",
        "74%",
        lambda s: len(raw_above(s, 0, 0.3)) / max(len(profitable(s)), 1),
    )
    yield claim("runs whose raw ratio reaches 0.5", "6", lambda s: len(raw_above(s, 0.5)))
    yield claim("their mean forward", "0.09", lambda s: raw_above(s, 0.5).forward_sharpe.mean())
    for low, high, printed in ((0.5, np.inf, "4"), (0.5, 0.8, "3"), (0.8, np.inf, "1")):
        yield claim(
            f"losers with a raw ratio from {low} to {high}",
            printed,
            partial(lambda a, b, s: (raw_above(s, a, b).forward_sharpe < 0).sum(), low, high),
        )
    yield claim("the highest graded raw ratio", "4.33", lambda s: profitable(s).wfer_raw.max())
    yield claim(
        "the most extreme raw ratio in the entire sample",
        "4.33",
        lambda s: s.runs[s.runs.procedure == "rolling"].wfer_raw.abs().max(),
        Erratum("6.14", "4.33 is only the highest graded one. Another graded run has -5.3."),
    )


def _windows() -> Iterator[Claim]:
    def losses(regime: str, study: Study) -> Any:
        return 1 - study.anchored_vs_rolling.loc[regime, ["rolling_wins", "ties"]].sum()

    yield Claim("Section 6.4", "rolling loses under drift", "30%", partial(losses, "drift"))
    yield Claim("Section 6.4", "rolling loses under a break", "28%", partial(losses, "break"))

    def sweep(study: Study) -> Any:
        return study.tables["window_sweep"]

    claim = partial(Claim, "Section 6.5")
    yield claim(
        "stationary runs improve with every longer train window",
        "true",
        lambda s: sweep(s).forward_stationary.is_monotonic_increasing,
    )
    yield claim("break runs peak at", "189", lambda s: sweep(s).forward_break.idxmax())
    yield claim("drift's low from 126", "0.84", lambda s: sweep(s).forward_drift.loc[126:].min())
    yield claim("drift's high from 126", "0.89", lambda s: sweep(s).forward_drift.loc[126:].max())
    yield claim("the ratio's correlation peaks at", "189", lambda s: sweep(s).rho_wfer.idxmax())
    yield claim(
        "the OOS Sharpe ratio beats the ratio at every train length",
        "true",
        lambda s: (sweep(s).rho_oos_sharpe > sweep(s).rho_wfer).all(),
    )
    yield claim("the dip in RMSE", "0.003", lambda s: -sweep(s).rmse.diff().min())
    yield claim("every bias is below 0.02", "true", lambda s: sweep(s).bias.abs().max() < 0.02)


def _procedures() -> Iterator[Claim]:
    claim = partial(Claim, "Section 6.6")

    def leader(column: str, sign: int, procedure: str, study: Study) -> bool:
        return bool((sign * study.procedures[column].abs()).idxmax() == procedure)

    for what, *order in (
        ("rolling deploys best", "forward", 1, "rolling"),
        ("the holdout deploys worst", "forward", -1, "holdout"),
        ("k-fold is the most optimistic", "bias", 1, "kfold"),
        ("rolling is the least biased", "bias", -1, "rolling"),
        ("CPCV ranks best", "rho_oos_sharpe", 1, "cpcv"),
        ("the holdout ranks worst", "rho_oos_sharpe", -1, "holdout"),
    ):
        yield claim(what, "true", partial(leader, *order))  # type: ignore[arg-type]
    yield claim(
        "under drift every bias is positive", "true", lambda s: min(s.procedures.bias_drift) > 0
    )
    yield claim(
        "the low end of rho for everything but CPCV",
        "0.524",
        lambda s: s.procedures.rho_oos_sharpe.drop("cpcv").min(),
        Erratum(
            "0.477", "The range leaves out the holdout, whose 0.477 follows in the same paragraph."
        ),
    )
