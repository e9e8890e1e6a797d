"""The folds: when they were, what they picked, and how the picks did."""

from collections.abc import Iterator

import numpy as np

from foldwise.report import charts, plots
from foldwise.report.blocks import Block, Callout, Chart, Figures, Key, Section, Table
from foldwise.report.charts import field, floats, layer
from foldwise.report.colours import BLUE, FAINT, GREY, RED
from foldwise.report.figures import cell, figure, share
from foldwise.report.numbers import between, decimal, percent
from foldwise.report.picks import pick_paths
from foldwise.report.subject import Subject
from foldwise.report.thinning import evenly

_MOST_DRAWN, _MOST_LISTED, _MOST_DOTS = 60, 200, 500
_MOST_RUNS = 30


def folds(subject: Subject) -> Section:
    guide = (
        "Each fold picks a configuration on its train window and scores it on a test window that "
        "it has not seen. Look for profit in most folds, and for picks that move slowly if at all."
    )
    if subject.single:
        guide = (
            "With one configuration there is nothing to pick, so the folds show how steady it was."
        )
    return Section("folds", "The folds", guide, _blocks(subject))


def _blocks(subject: Subject) -> Iterator[Block]:
    yield _figures(subject)
    yield from _timeline(subject)
    if len(subject.record.folds) > 1:
        if subject.record.folds[["is_sharpe", "oos_sharpe"]].notna().all(axis=1).any():
            yield _scatter(subject)
            yield _by_fold(subject)
        yield from _picks(subject)
    yield _table(subject)


def _figures(subject: Subject) -> Figures:
    found = subject.record.diagnostics
    interval = f"95% interval {between(found.oos_sharpe_low, found.oos_sharpe_high)}"
    pooled = "" if subject.record.paths is None else ", all paths pooled"
    items = [
        figure("Out-of-sample Sharpe", found, "oos_sharpe", note=interval + pooled),
        figure("In-sample Sharpe", found, "is_sharpe", note="mean over the folds"),
        figure(
            "t-statistic",
            found,
            "oos_tstat",
            note=f"{decimal(found.oos_tstat_hac)} allowing for autocorrelation",
        ),
        figure("Profitable folds", found, "win_rate", share, f"of {len(subject.record.folds):,}"),
    ]
    if not subject.single:
        items += [
            figure(
                "Rank correlation",
                found,
                "rank_correlation",
                note="of train and test, over the grid",
            ),
            figure("Instability", found, "instability", note="0 if the picks never move"),
        ]
    return Figures(items)


def _timeline(subject: Subject) -> Iterator[Chart]:
    every, clock = subject.record.plan.folds, subject.clock
    # An even sample of thousands of folds would be too thin to see.
    shown = range(len(every))[-_MOST_DRAWN:]
    if any(len(every[fold].test.runs) > _MOST_RUNS for fold in shown):
        return  # Shuffled windows are not stretches of time.
    sharpes = floats(subject.record.folds[["is_sharpe", "oos_sharpe"]])
    pieces = [
        (row, fold, side, start, stop)
        for row, fold in enumerate(shown)
        for side, window in enumerate((every[fold].train, every[fold].test))
        for start, stop in window.runs
    ]
    row, fold, side, start, stop = np.array(pieces).T
    source = charts.data(
        y=row,
        fold=fold + 1,
        window=np.array(["Train", "Test"])[side],
        x=clock.before(start),
        end=clock.before(stop),
        span=[clock.span(first, last) for first, last in zip(start, stop - 1, strict=True)],
        sharpe=sharpes[fold, side],
        profit=floats(subject.record.folds["oos_profit"])[fold],
    )
    conditions = [
        {"test": "datum.window == 'Train'", "value": FAINT},
        {"test": "datum.profit < 0", "value": RED},
        {"test": "datum.profit > 0", "value": BLUE},
    ]
    windows = layer(
        "bar",
        {"height": {"band": 0.72}},
        x2=field("end"),
        color={"condition": conditions, "value": GREY},
        tooltip=charts.tips(
            fold="Fold", window="Window", span="When", sharpe=("Sharpe ratio", ".2f")
        ),
    )
    spec = charts.chart(
        windows,
        height=min(16 * len(shown) + 10, 300),
        zoom="x",
        encoding={"x": clock.axis(), "y": charts.named("y", "Fold", len(shown))},
        params=[charts.names("y", [f"{fold + 1:,}" for fold in shown])],
        **source,
    )
    keys = [
        Key("Train", FAINT, "box"),
        Key("Test, a profit", BLUE, "box"),
        Key("Test, a loss", RED, "box"),
    ]
    caption = f"The last {len(shown)} of {len(every):,} folds." if shown.start else ""
    yield Chart("Timeline", spec, keys=keys, caption=caption)


def _scatter(subject: Subject) -> Chart:
    table = subject.record.folds
    shown = evenly(len(table), _MOST_DOTS)
    train, test = floats(table[["is_sharpe", "oos_sharpe"]])[shown].T
    reading = "Folds below the dashed line did worse than in training."
    return Chart(
        "In sample against out of sample",
        plots.degradation(train, test, "Fold", (shown + 1).tolist()),
        caption=f"{reading} {_sampled(subject, len(shown))}",
        half=True,
    )


def _by_fold(subject: Subject) -> Chart:
    table = subject.record.folds
    shown = evenly(len(table), _MOST_DRAWN)
    spec = plots.bars((shown + 1).tolist(), floats(table["oos_sharpe"])[shown], "Fold", height=240)
    caption = f"A short test window gives a noisy ratio. {_sampled(subject, len(shown))}"
    return Chart("Out-of-sample Sharpe ratio by fold", spec, caption=caption, half=True)


def _picks(subject: Subject) -> Iterator[Block]:
    picks = subject.picks
    if (picks != picks[0]).any():
        shown = evenly(len(picks), _MOST_DOTS)
        yield from pick_paths(subject, shown, _sampled(subject, len(shown)))
    elif not subject.single:
        yield Callout("The pick never moved.", f"Every fold chose {subject.describe(picks[0])}.")


def _table(subject: Subject) -> Table:
    table, every = subject.record.folds, subject.record.plan.folds
    first = max(len(table) - _MOST_LISTED, 0)
    part = table.iloc[first:]
    columns = {
        "Fold": ("l", [f"{fold + 1:,}" for fold in part.index]),
        "Test window": ("l", [subject.clock.window(fold.test) for fold in every[first:]]),
        "Train Sharpe": ("r", [cell(value) for value in part["is_sharpe"]]),
        "Test Sharpe": ("r", [cell(value) for value in part["oos_sharpe"]]),
        "Test profit": ("r", [percent(value) for value in part["oos_profit"]]),
        "Efficiency": ("r", [cell(value) for value in part["wfer"]]),
    }
    if "trades" in part:
        columns["Trades"] = ("r", [f"{count:,}" for count in part["trades"]])
    if not subject.single:
        columns["Pick"] = ("l", [subject.describe(pick) for pick in subject.picks[first:].tolist()])
    over = " over the risk-free rate" if subject.cash else ""
    caption = (
        f"Profit is the sum of the returns{over}. Efficiency is withheld where the train profit "
        "is less than one standard error above zero."
    )
    if first:
        caption += (
            f" These are the last {len(part):,} of {len(table):,} folds. The JSON output has all."
        )
    align, cells = zip(*columns.values(), strict=True)
    return Table(
        "Fold by fold",
        list(columns),
        list(zip(*cells, strict=True)),
        "".join(align),
        caption=caption,
    )


def _sampled(subject: Subject, shown: int) -> str:
    total = len(subject.record.folds)
    return f"{shown:,} of the {total:,} folds are shown, evenly spread." if shown < total else ""
