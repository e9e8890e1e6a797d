"""The batched study against the engine that users call, run by run."""

import numpy as np
import pandas as pd
import pytest

import foldwise as fw
from foldwise import progress, study
from foldwise.study import experiments, scoring
from foldwise.study.experiments import main_runs, window_runs
from foldwise.study.histories import HISTORY_LENGTHS, WindowShares

GUARDED = ("wfer", "wfer_raw", "sharpe_efficiency")
SHARED = [name for name in scoring.DIAGNOSTICS if name != "largest_fold_wfer_raw"]


def run_by_run(world, runs, seed, own=None):
    """Each row's history and scheme, from NumPy's own seeding and the public schemes."""
    for run, child in enumerate(np.random.SeedSequence(seed).spawn(runs)):
        rng = np.random.default_rng(child)
        n_bars = int(rng.choice(HISTORY_LENGTHS))
        history = world.draw(rng, world.regimes[run % len(world.regimes)], n_bars)
        design = history.design or WindowShares.draw(rng)
        train = round(design.train_share * n_bars)
        walk = {"train": train, "test": max(21, round(design.test_ratio * train)), "tail": "drop"}
        schemes = [
            fw.Holdout(test=design.holdout_share),
            fw.Anchored(**walk),
            fw.Rolling(**walk),
            fw.ShuffledKFold(k=5, rng=rng),
            fw.CPCV(embargo=10, embargo_sides="both"),
        ]
        if horizon := world.label_horizon:
            purged = {"label_horizon": horizon}
            schemes += [fw.Rolling(**walk, **purged), fw.CPCV(), fw.CPCV(**purged)]
        yield from ((history, scheme) for scheme in [*schemes, *([own] if own else [])])


def assert_same_as_cross_validate(name, runs, *, select="sharpe", scheme=None):
    table = main_runs(name, runs=runs, seed=3, select=select, scheme=scheme)
    cases = run_by_run(study.WORLDS[name], runs, 3, scheme)
    for row, (history, plain_scheme) in zip(table.itertuples(), cases, strict=True):
        result = fw.cross_validate(history.trials, plain_scheme, select=select)
        assert history.grid.label(row.deployed) == result.deploy
        assert row.forward_sharpe == history.forward[row.deployed]
        assert row.regret == history.forward.max() - row.forward_sharpe
        assert row.folds == len(result.folds)
        by_fold = (result.folds.oos_profit / result.folds.is_profit).abs().max()
        assert row.largest_fold_wfer_raw == pytest.approx(by_fold)
        for measure in SHARED:
            expected, found = getattr(result.diagnostics, measure), getattr(row, measure)
            if expected is not None:
                assert found == pytest.approx(expected, abs=1e-9), (row.procedure, measure)
            elif measure not in GUARDED:
                assert found is pd.NA


@pytest.mark.parametrize(
    ("world", "runs"), [("paper", 24), ("peaks", 4), ("trend-grid", 4), ("overlapping", 4)]
)
def test_batches_equal_cross_validate(world, runs):
    assert_same_as_cross_validate(world, runs)


def first_half_mean(train):
    return train.iloc[: len(train) // 2].mean()


@pytest.mark.parametrize("select", ["sortino", "calmar", "plateau", first_half_mean])
def test_other_rules_equal_cross_validate(select):
    assert_same_as_cross_validate("paper", 4, select=select)


@pytest.mark.parametrize(
    "scheme",
    [fw.Rolling(train="1y", test="3mo", gap=5), fw.ShuffledKFold(k=3), fw.PurgedKFold(k=4)],
    ids=repr,
)
def test_a_users_scheme_equals_cross_validate(scheme):
    assert_same_as_cross_validate("paper", 4, scheme=scheme)


def test_results_do_not_depend_on_workers_batches_or_groups(monkeypatch):
    expected = main_runs(runs=120, n_jobs=1)
    monkeypatch.setattr(experiments, "_BATCH", 17)
    pd.testing.assert_frame_equal(main_runs(runs=120, n_jobs=2), expected, check_exact=True)
    monkeypatch.setattr(scoring, "_MOST_WAITING_CELLS", 5_000)
    pd.testing.assert_frame_equal(main_runs(runs=120), expected, check_exact=True)
    pd.testing.assert_frame_equal(main_runs(runs=30), expected.head(150), check_exact=True)


def test_processes_give_the_same_runs_with_a_lambda():
    options = {"runs": 24, "select": lambda train: train.mean()}
    found, expected = (main_runs(**options, n_jobs=jobs) for jobs in (2, 1))
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_the_sweep_sets_its_own_windows():
    sweep = window_runs(runs=4).drop_duplicates("train")
    assert sweep[["history", "train", "test", "folds"]].to_numpy().T.tolist() == [
        [756] * 6,
        [63, 126, 189, 252, 378, 504],
        [21, 42, 63, 84, 126, 168],
        [33, 15, 9, 6, 3, 1],
    ]


def test_purging_removes_the_leak_of_overlapping_labels():
    """With no edge, whatever an estimate shows above the truth is a leak."""
    runs = main_runs("overlapping", runs=1_500, regimes="null")
    runs["error"] = runs.oos_sharpe - runs.forward_sharpe
    error = runs.pivot(index="run", columns="procedure", values="error")
    assert error.kfold.mean() > 0.9
    for leaky, purged in (("rolling", "rolling_purged"), ("cpcv_bare", "cpcv_purged")):
        leak = error[leaky] - error[purged]
        assert leak.mean() > 5 * leak.sem()
        assert abs(error[purged].mean()) < 3 * error[purged].sem()


class Coins(study.World):
    """One column always has an edge. A new grid each time is slow but allowed."""

    regimes = ("loaded",)

    def draw(self, rng, regime, n_bars):
        truth = np.array([0.0, 8.0, -1.0])
        returns = 0.01 * (truth / np.sqrt(252) + rng.standard_normal((n_bars, 3)))
        return study.History(returns, truth, study.Grid(pd.Index(["a", "b", "c"])), {"x": 1.5})


def test_a_users_world_and_scheme_get_the_same_tables(small):
    found = study.run(Coins(), runs=30, sweep_runs=4, scheme=fw.Anchored(train=200, test=100))
    assert found.tables.keys() == small.tables.keys()
    assert (found.world, found.graded) == ("Coins", "custom")
    assert found.procedures["regret"].tolist() == [0] * 6
    assert found.procedures["bias"].abs().max() < 1
    assert found.diagnostics["rho"].isna().all()
    assert found.runs["instability"].isna().all()
    assert (found.runs["x"] == 1.5).all()


def test_a_users_scheme_is_the_one_graded():
    found = study.run(runs=40, sweep_runs=0, scheme=fw.Holdout(test=0.1))
    custom = found.runs[found.runs.procedure == "custom"]
    assert found.bins.at[("wfer", "<0"), "runs"] == (custom.wfer < 0).sum()
    assert found.diagnostics.index.unique("procedure").tolist() == ["custom", "rolling", "anchored"]


class Broken(Coins):
    def __init__(self, **changes):
        self.changes = changes

    def draw(self, rng, regime, n_bars):
        return study.History(**vars(super().draw(rng, regime, n_bars)) | self.changes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"world": "shrap"}, "Unknown world 'shrap'. Did you mean 'sharp'"),
        ({"world": Coins}, "Unknown world"),
        ({"regimes": ["drift", "brake"]}, "Unknown regime 'brake'. Did you mean 'break'"),
        ({"regimes": []}, "no regimes"),
        ({"runs": 11}, "Too few runs.*runs to at least 12"),
        ({"sweep_runs": 7}, "Too few runs.*sweep_runs to at least 8"),
        ({"runs": 10**9}, "the limit is"),
        ({"runs": 12.5}, "whole number"),
        ({"seed": -1}, "seed must be"),
        ({"scheme": "rolling"}, "scheme must be"),
        ({"scheme": fw.Rolling(train=600)}, "Too little data"),
        ({"scheme": fw.Rolling(train=1, test=50)}, "single bar"),
        ({"select": "sharp"}, "Unknown selection rule"),
        ({"world": Broken(returns=np.zeros((10, 3)))}, "n_bars"),
        ({"world": Broken(forward=np.zeros(2))}, "3 configurations"),
        ({"world": Broken(forward=np.array([0, np.nan, 1]))}, "finite"),
        ({"world": Broken(grid=[1, 2, 3])}, "must be a Grid"),
        ({"world": Broken(constants={"regret": 1})}, "'regret'"),
        ({"world": Broken(constants={"train": 1})}, "'train'"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(fw.InputError, match=message):
        study.run(**{"runs": 12, "sweep_runs": 0} | options)


def test_returns_with_a_blank_are_refused():
    class Gappy(Coins):
        def draw(self, rng, regime, n_bars):
            history = super().draw(rng, regime, n_bars)
            history.returns[5, 1] = np.nan
            return history

    with pytest.raises(fw.InputError, match="finite"):
        study.run(Gappy(), runs=3, sweep_runs=0)


def test_a_world_may_give_frames_and_lists():
    class Framed(Coins):
        def draw(self, rng, regime, n_bars):
            plain = super().draw(rng, regime, n_bars)
            return study.History(pd.DataFrame(plain.returns), plain.forward.tolist(), plain.grid)

    found, expected = (main_runs(world, runs=3).oos_sharpe for world in (Framed(), Coins()))
    assert found.tolist() == pytest.approx(expected.tolist())


def test_progress_is_reported():
    steps = []
    with progress.watch(lambda *step: steps.append(step)):
        study.run(runs=12, sweep_runs=8)
    assert {("Main runs", 1, 1), ("Window sweep", 6, 6)} <= set(steps)
