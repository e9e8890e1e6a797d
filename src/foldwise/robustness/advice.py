"""Advice where a forward design breaks a rule that the sources give."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.engine.bars import Fold
from foldwise.engine.schemes.forward import TRAIN_TO_TEST
from foldwise.wording import counted

LEAST_DAILY_TRAIN = 126
LEAST_FOLDS = 9
# Equal calendar spans hold unequal numbers of bars.
_SLACK = 0.95


def design_advice(folds: Sequence[Fold], periods_per_year: float) -> Iterator[str]:
    """A sentence for a short train window, for a long test window and for few folds."""
    train = len(folds[0].train)
    test = int(np.median([len(fold.test) for fold in folds[:-1] or folds]))
    least, why = _least_train(periods_per_year)
    if train < least:
        yield f"The train window has {counted(train, 'bar')}. Use at least {least:,}: {why}."
    if train < _SLACK * TRAIN_TO_TEST * (test - 0.5):
        yield (
            f"The train window is {train / test:.1f} times the test window, and the usual rule "
            f"asks for {TRAIN_TO_TEST}. A test window of "
            f"{counted(max(train // TRAIN_TO_TEST, 1), 'bar')} meets it, and gives more folds."
        )
    if len(folds) < LEAST_FOLDS:
        yield (
            f"The design has {counted(len(folds), 'fold')}. In the study, the out-of-sample "
            f"Sharpe ratio said most about the future at {LEAST_FOLDS}, and least at one. Walk "
            "forward with shorter windows."
        )


def _least_train(periods_per_year: float) -> tuple[int, str]:
    if periods_per_year > 366:
        return round(periods_per_year / 4), "three months is the usual minimum for intraday bars"
    bars = min(LEAST_DAILY_TRAIN, round(periods_per_year / 2))
    return bars, f"in the study, windows under {LEAST_DAILY_TRAIN} daily bars picked worse"
