"""The study against the numbers that the paper's author released, and those that it prints."""

import dataclasses
import json

import pandas as pd
import pytest

from foldwise import study
from foldwise.study import published

REGIMES = ("stationary", "drift", "break", "null")
NAMES = {
    "split": "holdout",
    "wfer_norm": "wfer",
    "rankcorr": "rank_correlation",
    "frac_pos": "win_rate",
    "theta_std": "instability",
    "overall": "all",
    "IS<=0 (ratio ill-defined)": "IS<=0",
}


def by_regime(theirs, ours):
    return {f"{theirs}_{regime}": f"{ours}_{regime}" for regime in REGIMES}


def by_side(theirs, ours, sides):
    return {f"{theirs}_{sides[0]}": f"{ours}_if_weak", f"{theirs}_{sides[1]}": f"{ours}_if_sound"}


QUALITY = {
    "rho_fwd": "rho",
    "p_fwd": "pvalue",
    "auc_loser": "auc",
    "rho_fwd_ex_null": "rho_with_edge",
    "auc_loser_ex_null": "auc_with_edge",
    **by_regime("rho_fwd", "rho"),
}
BINS = {
    "n": "runs",
    "mean_fwd_sharpe": "forward",
    "median_fwd_sharpe": "forward_median",
    "frac_loser": "losers",
    "frac_null_regime": "null_share",
}
CONDITIONING = {
    "frac_flagged": "weak",
    "frac_runs_with_weak_is_window": "fold_weak",
    **by_regime("frac_flagged_by_regime", "weak"),
    **by_regime("frac_weak_window_by_regime", "fold_weak"),
    **by_side("wfer_iqr", "iqr", ("flagged", "unflagged")),
    **by_side("rho_fwd", "rho", ("flagged", "unflagged")),
    **by_side("frac_abs_wfer_gt_3", "above_3", ("flagged", "unflagged")),
    **by_side("median_max_abs_fold_wfer", "fold_median", ("weak", "strong")),
    **by_side("frac_max_fold_wfer_gt_5", "fold_above_5", ("weak", "strong")),
}
PAIRED = {
    "n": "runs",
    "mean_fwd_anchored": "anchored",
    "mean_fwd_rolling": "rolling",
    "mean_diff_rolling_minus_anchored": "difference",
    "sem_diff": "difference_se",
    "win_rate_rolling": "rolling_wins",
    "tie_rate": "ties",
    "wilcoxon_p": "pvalue",
}
ESTIMATES = {
    "mean_fwd_sharpe": "forward",
    "mean_estimate_bias": "bias",
    **by_regime("mean_fwd", "forward"),
}
RANKING = {
    "mean_fwd_regret": "regret",
    "rho_estimate_vs_fwd": "rho_oos_sharpe",
    **ESTIMATES,
    **by_regime("bias", "bias"),
}
SWEEP = {
    "test_len": "test",
    "n": "runs",
    "mean_n_folds": "folds",
    "rho_wfer_fwd": "rho_wfer",
    "rho_oos_sharpe_fwd": "rho_oos_sharpe",
    "rmse_estimate": "rmse",
    **ESTIMATES,
    **by_regime("sem_fwd", "se"),
}


def test_every_released_number_is_matched(paper, shared):
    released = json.loads((shared / "study" / "published.json").read_text(encoding="utf-8"))
    main, quality = released["main"], paper.diagnostics
    conditioning = paper.weak_denominators.join(paper.weak_folds.add_prefix("fold_"))
    sections = [
        (main.pop("diagnostic_quality_rolling"), quality.xs("rolling"), "diagnostic", QUALITY),
        (main.pop("diagnostic_quality_anchored"), quality.xs("anchored"), "diagnostic", QUALITY),
        (main.pop("wfer_bins_normalized"), paper.bins.xs("wfer"), "bin", BINS),
        (main.pop("wfer_bins_raw"), paper.bins.xs("wfer_raw"), "bin", BINS),
        (main.pop("ill_conditioning_rolling")["by_k"], conditioning, "k", CONDITIONING),
        (main.pop("anchored_vs_rolling"), paper.anchored_vs_rolling, "scope", PAIRED),
        (main.pop("procedure_ranking"), paper.procedures, "procedure", RANKING),
        (released["window_sweep"], paper.window_sweep, "train_len", SWEEP),
    ]
    for rows, table, key, columns in sections:
        theirs = pd.json_normalize(rows, sep="_").set_index(key).rename(index=NAMES)
        theirs = theirs.drop(columns="procedure", errors="ignore")
        assert theirs.index.tolist() == table.index.tolist()
        for name, expected in theirs.items():
            ours = table[columns[name]].astype(float).tolist()
            # The p-values are tiny, so only a relative tolerance tests them.
            tolerance = {"rel": 1e-6, "abs": 1e-300} if columns[name] == "pvalue" else {"abs": 1e-9}
            assert ours == pytest.approx(expected.tolist(), nan_ok=True, **tolerance), name
    counts = paper.runs.drop_duplicates("run")["regime"].value_counts().to_dict()
    assert main == {"n_experiments": paper.n_runs, "n_by_regime": counts}


def test_the_first_runs_of_the_papers_seed(paper):
    runs = paper.runs.set_index(["procedure", "run"])
    rolling = runs.xs("rolling").head(4)
    assert rolling[["history", "grid_size", "train", "test"]].to_numpy().tolist() == [
        [756, 31, 151, 38],
        [504, 25, 202, 50],
        [1008, 25, 302, 76],
        [504, 41, 151, 38],
    ]
    for found, expected in (
        (rolling.oos_sharpe, [1.049268, -0.119786, 0.393336, 0.923476]),
        (rolling.forward_sharpe, [0.187918, 0.928268, 1.230432, -0.016712]),
        (runs.xs("kfold").oos_sharpe, [0.623442, -0.407957, 0.583843, -0.443264]),
        (runs.xs("cpcv").oos_sharpe, [0.323588, -0.288644, -0.044953, -0.392071]),
    ):
        assert found.head(4).tolist() == pytest.approx(expected, abs=1e-6)


def test_the_check_finds_only_the_papers_own_slips(paper):
    checked = published.check(paper)
    assert checked.reproduced
    assert len(checked.claims) > 300
    assert checked.exceptions["printed"].tolist() == ["0.21", "4.33", "0.524"]
    assert set(checked.exceptions["status"]) == {published.PAPER_IS_OFF}


def test_the_check_notices_one_wrong_digit(paper):
    procedures = paper.procedures.copy()
    procedures.loc["kfold", "regret"] += 0.001
    checked = published.check(dataclasses.replace(paper, procedures=procedures))
    differing = checked.claims[checked.claims["status"] == published.DIFFERS]
    assert differing["what"].tolist() == ["procedures, kfold: regret"]
    assert not checked.reproduced


def test_a_slip_excuses_only_the_value_that_it_names(paper):
    checked = published.check(dataclasses.replace(paper, top_grades=paper.top_grades * 2))
    fisher = checked.claims[checked.claims["what"].str.startswith("Fisher")]
    assert fisher["status"].tolist() == [published.DIFFERS]


@pytest.mark.parametrize("options", [{"regimes": "null"}, {"world": "overlapping"}])
def test_a_study_that_lacks_the_papers_cells_fails_the_check(options):
    checked = published.check(study.run(runs=12, sweep_runs=0, **options))
    assert not checked.reproduced
    assert checked.claims["computed"].isna().any()
    json.dumps(checked.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("value", "printed", "agrees"),
    [
        (0.4514, "0.451", True),
        (0.4516, "0.451", False),
        (0.2604, "0.260", True),
        (0.262, "0.260", False),
        (0.0004, "0.0%", True),
        (0.0006, "0.0%", False),
        (2.6e-39, "2e-39", False),
        (5998, "5999", False),
        (0, "true", False),
        (float("nan"), "0.5", False),
    ],
)
def test_printed_rounding(value, printed, agrees):
    assert published.rounds_to(value, printed) == agrees
