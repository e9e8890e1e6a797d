"""Score the forecast and the verdict in a world whose truth is known."""

from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from foldwise.arrays import Bools, Floats
from foldwise.overfit.bootstrap import LEVEL
from foldwise.parallel import Workers
from foldwise.study.experiments import main_runs
from foldwise.study.statistics import auc, mean, spearman
from foldwise.study.worlds import NULL, History, World
from foldwise.validation.assessment import Assessor

_BATCH = 25


def judged_runs(world: World, runs: int, seed: int, workers: Workers, label: str) -> pd.DataFrame:
    """A row for each run: what the verdict said, and the truth about its pick."""
    batches = [range(start, min(start + _BATCH, runs)) for start in range(0, runs, _BATCH)]
    rows = workers.map(_judged_batch, (world, seed), batches, label=label)
    return pd.DataFrame([row for batch in rows for row in batch])


def scores(world: World, seed: int, judged: pd.DataFrame) -> dict[str, float]:
    """A world's row of the scoreboard. The classic procedures see the very same histories."""
    classic = main_runs(world, runs=len(judged), seed=seed)
    regrets = classic.groupby("procedure")["regret"].mean()
    cpcv = classic[classic["procedure"] == "cpcv"]
    truth, forecast = judged["truth"].to_numpy(), judged["mean"].to_numpy()
    null, found = judged["null"].to_numpy(), judged["pvalue"].to_numpy() <= LEVEL
    passed = judged["passed"].to_numpy()
    return {
        "runs": len(judged),
        "regret": judged["regret"].mean(),
        "classic_regret": regrets[["rolling", "anchored"]].min(),
        "rmse": root_mean_square(forecast - truth),
        "cpcv_rmse": root_mean_square(cpcv["oos_sharpe"] - cpcv["forward_sharpe"]),
        "bias": mean(forecast - truth),
        "spearman": spearman(forecast, truth),
        "auc": auc(-judged["p_loss"].to_numpy(), truth >= 0),
        "covered": judged["covered"].mean(),
        "edges_found": mean(found[~null]),
        "power": _power(judged["pvalue"].to_numpy(), null),
        "edges_passed": mean(passed[~null]),
        "no_edge_runs": int(null.sum()),
        "false_alarms": mean(found[null]),
        "false_passes": mean(passed[null]),
    }


def root_mean_square(errors: Any) -> float:
    return float(np.sqrt(pd.Series(errors, dtype="Float64").pow(2).mean()))


def _power(pvalues: Floats, null: Bools) -> float:
    """The real edges found at the threshold that lets through 5% of the runs with none."""
    if not null.any():
        return np.nan
    return mean(pvalues[~null] < np.quantile(pvalues[null], LEVEL))


def _judged_batch(shared: tuple[World, int], runs: range) -> list[dict[str, Any]]:
    world, seed = shared
    histories = world.histories(len(runs), seed=seed, start=runs.start)
    # The matrices are small, and BLAS threads would only get in the workers' way.
    with threadpool_limits(1):
        return [_judged(*drawn, run) for run, drawn in zip(runs, histories, strict=True)]


def _judged(regime: str, history: History, run: int) -> dict[str, Any]:
    verdict = Assessor(history.trials, rng=run).assess()
    found, truth = verdict.forecast, history.forward[verdict.forecast.holding.lead]
    return {
        # Costs can leave a run of any regime with nothing to find.
        "null": regime == NULL or history.forward.max() <= 0,
        "truth": truth,
        "regret": history.forward.max() - truth,
        "mean": found.mean,
        "p_loss": found.p_loss,
        "covered": found.low <= truth <= found.high,
        "pvalue": verdict.edge_test.pvalue,
        "passed": verdict.verdict == "pass",
    }
