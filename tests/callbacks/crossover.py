"""A moving-average crossover as a pair of callbacks, with the grid of the published example."""

from itertools import product

import numpy as np


def signal(returns, params):
    level = returns.add(1).cumprod()
    above = level.rolling(params["short"]).mean() > level.rolling(params["long"]).mean()
    return 2.0 * above - 1


def fit(returns):
    def score(params):
        profit = signal(returns, params).shift(fill_value=0) * returns
        return profit.mean() / np.std(profit)

    return max(
        ({"short": s, "long": n} for s, n in product((5, 10, 20), (50, 100, 200))), key=score
    )
