"""The efficiency ratio's folk grades, its thresholds as decision rules, and its denominator."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd

from foldwise.arrays import Bools
from foldwise.study import statistics as st
from foldwise.study.sample import Row, Sample, as_table

READINGS = ("wfer", "wfer_raw")
THRESHOLDS = (0.0, 0.3, 0.5, 0.8)
GRADES = ("<0", "0-0.3", "0.3-0.5", "0.5-0.8", ">=0.8")
UNPROFITABLE = "IS<=0"
"""The bin of runs with no profit in sample, whose ratio has no meaning."""
WEAKNESS = (0.5, 1.0, 2.0)
"""Standard errors within which a denominator counts as weak."""
_TSTATS = (0.0, 0.5, 1.0, 1.65, 2.0)


def grades(sample: Sample, reading: str) -> dict[str, Bools]:
    """Which runs fall in each folk bin."""
    ratio, edges = sample[reading], pairwise([-np.inf, *THRESHOLDS, np.inf])
    graded = [sample.profitable & (ratio >= low) & (ratio < high) for low, high in edges]
    return {UNPROFITABLE: ~sample.profitable, **dict(zip(GRADES, graded, strict=True))}


def folk_bins(sample: Sample) -> pd.DataFrame:
    """What became of the runs in each bin, for the per-period and the raw ratio."""
    rows = {
        (reading, grade): _outcomes(sample.where(runs))
        for reading in READINGS
        for grade, runs in grades(sample, reading).items()
    }
    return as_table(rows, "reading", "bin")


def top_grades(sample: Sample) -> pd.DataFrame:
    """Whether "excellent" (0.8 and up) beats "acceptable" (0.5 to 0.8), by the per-period ratio."""
    rows = {}
    for scope, part in (("all", sample), ("with_edge", sample.where(~sample.null))):
        good, best = (part.where(grades(part, "wfer")[grade]) for grade in GRADES[-2:])
        rows[scope] = {
            "forward_acceptable": st.mean(good.forward),
            "forward_excellent": st.mean(best.forward),
            "difference_se": math.hypot(*(st.standard_error(s.forward) for s in (good, best))),
            "losers_acceptable": st.mean(good.loser),
            "losers_excellent": st.mean(best.loser),
            "losers_pvalue": st.fisher_pvalue(good.loser, best.loser),
        }
    return as_table(rows, "runs")


def decision_rules(sample: Sample) -> pd.DataFrame:
    """The error rates of "trade it if the statistic reaches the threshold".

    A false pass is a loser that passes, as a share of losers, and a false fail is a winner that
    fails, as a share of winners. A ratio with no profit in sample fails.
    """
    rules = {
        (reading, least): sample.profitable & (sample[reading] >= least)
        for reading in READINGS
        for least in THRESHOLDS
    } | {("oos_tstat", least): sample["oos_tstat"] >= least for least in _TSTATS}
    rows = {
        rule: {
            "passes": st.mean(passed),
            "false_pass": st.mean(passed[sample.loser]),
            "false_fail": st.mean(~passed[~sample.loser]),
            "null_passes": st.mean(passed[sample.null]),
            "forward_passed": st.mean(sample.forward[passed]),
            "forward_failed": st.mean(sample.forward[~passed]),
        }
        for rule, passed in rules.items()
    }
    return as_table(rows, "statistic", "threshold")


def weak_denominators(sample: Sample) -> pd.DataFrame:
    """The per-period ratio where the profit of all folds is within k standard errors of zero."""
    rows = {}
    for k in WEAKNESS:
        weak = ~(np.abs(sample["denominator_z"]) >= k)
        rows[k] = _shares(weak, sample)
        for side, part in _sides(weak, sample).items():
            ratio = part["wfer"]
            rows[k][f"iqr_{side}"] = st.interquartile_range(ratio)
            rows[k][f"rho_{side}"] = st.spearman(ratio, part.forward)
            rows[k][f"above_3_{side}"] = st.mean(np.abs(ratio) > 3)
    return as_table(rows, "k")


def weak_folds(sample: Sample) -> pd.DataFrame:
    """The largest raw ratio of any one fold, where some fold's profit is that near zero."""
    rows = {}
    for k in WEAKNESS:
        weak = sample["weakest_fold_z"] < k
        rows[k] = _shares(weak, sample)
        for side, part in _sides(weak, sample).items():
            rows[k][f"median_{side}"] = st.median(part["largest_fold_wfer_raw"])
            rows[k][f"above_5_{side}"] = st.mean(part["largest_fold_wfer_raw"] > 5)
    return as_table(rows, "k")


def _outcomes(runs: Sample) -> Row:
    return {
        "runs": len(runs),
        "forward": st.mean(runs.forward),
        "forward_se": st.standard_error(runs.forward),
        "forward_median": st.median(runs.forward),
        "losers": st.mean(runs.loser),
        "null_share": st.mean(runs.null),
    }


def _shares(weak: Bools, sample: Sample) -> Row:
    by_regime = {f"weak_{regime}": st.mean(weak[of]) for regime, of in sample.regime_masks()}
    return {"weak": st.mean(weak), **by_regime}


def _sides(weak: Bools, sample: Sample) -> dict[str, Sample]:
    return {"if_weak": sample.where(weak), "if_sound": sample.where(~weak)}
