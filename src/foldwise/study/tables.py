"""The study's tables: diagnostics, procedures, windows and folk grades, against the truth."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Bools, Floats, Ints
from foldwise.results import nullable
from foldwise.study import statistics as st
from foldwise.study.histories import NULL
from foldwise.study.scoring import MEASURES

Row = dict[str, Any]

RANKED = {
    "wfer": 1,
    "wfer_raw": 1,
    "oos_sharpe": 1,
    "oos_tstat": 1,
    "rank_correlation": 1,
    "win_rate": 1,
    "instability": -1,
}
"""The diagnostics under test, each with the sign that makes higher better."""
ALL = "all"
READINGS = ("wfer", "wfer_raw")
THRESHOLDS = (0.0, 0.3, 0.5, 0.8)
GRADES = ("<0", "0-0.3", "0.3-0.5", "0.5-0.8", ">=0.8")
UNPROFITABLE = "IS<=0"
"""The bin of runs with no profit in sample, whose ratio has no meaning."""
WEAKNESS = (0.5, 1.0, 2.0)
"""Standard errors within which a denominator counts as weak."""
_TSTATS = (0.0, 0.5, 1.0, 1.65, 2.0)


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of a table of runs. A measure is NaN where it is undefined."""

    measures: Mapping[str, Floats]
    regimes: Sequence[str]
    regime: Ints
    """Each run's place in ``regimes``."""

    @classmethod
    def of(cls, runs: pd.DataFrame) -> "Sample":
        codes, regimes = pd.factorize(runs["regime"])
        measures = {name: runs[name].to_numpy(np.float64, na_value=np.nan) for name in MEASURES}
        return cls(measures, regimes.tolist(), codes)

    @classmethod
    def split(cls, runs: pd.DataFrame, column: str) -> dict[Any, "Sample"]:
        """A sample for each value of a column, in order of appearance."""
        whole, (codes, values) = cls.of(runs), pd.factorize(runs[column])
        return {value: whole.where(codes == code) for code, value in enumerate(values.tolist())}

    def __len__(self) -> int:
        return len(self.regime)

    def __getitem__(self, measure: str) -> Floats:
        return self.measures[measure]

    def where(self, keep: Bools) -> "Sample":
        rows = np.flatnonzero(keep)
        measures = {name: values[rows] for name, values in self.measures.items()}
        return Sample(measures, self.regimes, self.regime[rows])

    def regime_masks(self) -> Iterator[tuple[str, Bools]]:
        """Each regime, and which runs are of it."""
        return ((name, self.regime == code) for code, name in enumerate(self.regimes))

    @property
    def forward(self) -> Floats:
        """The true forward Sharpe ratio of what was deployed."""
        return self["forward_sharpe"]

    @property
    def error(self) -> Floats:
        """How far the out-of-sample Sharpe ratio overstates the truth."""
        return self["oos_sharpe"] - self.forward

    @property
    def loser(self) -> Bools:
        return self.forward < 0

    @property
    def null(self) -> Bools:
        return np.array([name == NULL for name in self.regimes])[self.regime]

    @property
    def profitable(self) -> Bools:
        """Whether the picks made a profit in sample, without which a ratio has no meaning."""
        return self["denominator_z"] > 0


def as_table(rows: Mapping[Any, Row], *index: Hashable) -> pd.DataFrame:
    """A frame with a row for each key, in which an undefined number is missing."""
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows)).set_names(list(index)))
    for name in table.select_dtypes(float):
        table[name] = nullable(table[name])
    return table


def diagnostic_quality(samples: Mapping[str, Sample]) -> pd.DataFrame:
    """Each diagnostic's rank correlation with the truth, and its AUC for telling a loser."""
    rows = {
        (procedure, name): _quality(sign * sample[name], sample)
        for procedure, sample in samples.items()
        for name, sign in RANKED.items()
    }
    return as_table(rows, "procedure", "diagnostic")


def anchored_against_rolling(anchored: Sample, rolling: Sample) -> pd.DataFrame:
    """The paired difference in forward Sharpe ratio: rolling less anchored."""
    scopes = {ALL: np.ones(len(rolling), dtype=bool), **dict(rolling.regime_masks())}
    rows = {
        scope: _paired(anchored.forward[runs], rolling.forward[runs])
        for scope, runs in scopes.items()
    }
    return as_table(rows, "regime")


def procedure_ranking(samples: Mapping[str, Sample]) -> pd.DataFrame:
    """What each procedure deploys, and how well its OOS Sharpe ratio estimates that."""
    rows = {
        procedure: {
            "forward": st.mean(sample.forward),
            "regret": st.mean(sample["regret"]),
            **_estimate(sample),
            **{f"forward_{r}": st.mean(sample.forward[of]) for r, of in sample.regime_masks()},
            **{f"bias_{r}": st.mean(sample.error[of]) for r, of in sample.regime_masks()},
        }
        for procedure, sample in samples.items()
    }
    return as_table(rows, "procedure")


def window_sweep(sweep: pd.DataFrame) -> pd.DataFrame:
    """What the train length does to rolling's deployment, and to its estimate."""
    tests = dict(sweep[["train", "test"]].drop_duplicates().to_numpy().tolist())
    rows = {
        train: {
            "test": tests[train],
            "runs": len(cell),
            "folds": int(cell["folds"][0]),
            "forward": st.mean(cell.forward),
            "rho_wfer": st.spearman(cell["wfer"], cell.forward),
            **_estimate(cell),
            **{f"forward_{r}": st.mean(cell.forward[of]) for r, of in cell.regime_masks()},
            **{f"se_{r}": st.standard_error(cell.forward[of]) for r, of in cell.regime_masks()},
        }
        for train, cell in Sample.split(sweep, "train").items()
    }
    return as_table(rows, "train")


def _quality(scores: Floats, sample: Sample) -> Row:
    forward, good, edge = sample.forward, ~sample.loser, ~sample.null
    rho, pvalue = st.rank_test(scores, forward)
    return {
        "rho": rho,
        "pvalue": pvalue,
        "auc": st.auc(scores, good),
        **{f"rho_{r}": st.spearman(scores[of], forward[of]) for r, of in sample.regime_masks()},
        "rho_with_edge": st.spearman(scores[edge], forward[edge]),
        "auc_with_edge": st.auc(scores[edge], good[edge]),
    }


def _paired(anchored: Floats, rolling: Floats) -> Row:
    difference = rolling - anchored
    return {
        "runs": len(difference),
        "anchored": st.mean(anchored),
        "anchored_se": st.standard_error(anchored),
        "rolling": st.mean(rolling),
        "rolling_se": st.standard_error(rolling),
        "difference": st.mean(difference),
        "difference_se": st.standard_error(difference),
        "rolling_wins": st.mean(difference > 0),
        "ties": st.mean(difference == 0),
        "pvalue": st.wilcoxon_pvalue(difference),
    }


def _estimate(sample: Sample) -> Row:
    return {
        "rho_oos_sharpe": st.spearman(sample["oos_sharpe"], sample.forward),
        "bias": st.mean(sample.error),
        "rmse": np.sqrt(st.mean(sample.error**2)),
    }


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
