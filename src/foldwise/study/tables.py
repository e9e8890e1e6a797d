"""How well the diagnostics, the procedures and the window designs do against the truth."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.study import statistics as st
from foldwise.study.sample import Row, Sample, as_table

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
    rho = st.spearman(scores, forward)
    return {
        "rho": rho,
        "pvalue": st.correlation_pvalue(rho, int((~np.isnan(scores)).sum())),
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
