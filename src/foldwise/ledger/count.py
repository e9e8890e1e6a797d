"""The one count of trials, which every test that allows for a search uses."""

from foldwise.data.trials import Trials
from foldwise.errors import check_count
from foldwise.ledger.looks import Looks, looks_of

MOST_TRIALS = 10**15


def count_trials(trials: Trials, n_trials: int | None = None, looks: Looks | None = None) -> int:
    """Every configuration that the pick had to beat. No source can lower another's count.

    It is the most that any of these shows: the table's columns, serial numbers in its labels, the
    user's ``n_trials``, ``looks``, and the ledger that the table's sweep was given.
    """
    stated = 0 if n_trials is None else check_count("n_trials", n_trials, most=MOST_TRIALS)
    recorded = (ledger.configurations for ledger in (looks, looks_of(trials)) if ledger)
    return max(trials.n_configurations, trials.grid.highest_serial, stated, *recorded)
