"""How sure a mean or a Sharpe ratio is when the bars are not independent."""

import numpy as np

from foldwise.arrays import Floats

_MOST_PERSISTENCE = 0.97
_FEWEST_BARS = 10


def variance_inflation(series: Floats) -> float:
    """The variance of the mean of ``series``, over what independent bars would give.

    Bars divided by this are the effective sample size. A first-order autoregression is filtered
    out (Andrews and Monahan, 1992), and the rest is Newey and West's (1987) estimate with
    ``4 (n / 100) ** (2 / 9)`` lags. One for a series that is flat or under ten bars long.
    """
    centred = series - series.mean()
    variance = _dot(centred, centred)
    if len(series) < _FEWEST_BARS or variance == 0:
        return 1.0
    persistence = _dot(centred[1:], centred[:-1]) / variance
    persistence = float(np.clip(persistence, -_MOST_PERSISTENCE, _MOST_PERSISTENCE))
    shocks = centred[1:] - persistence * centred[:-1]
    lags = int(4 * (len(series) / 100) ** (2 / 9))
    long_run = _dot(shocks, shocks) + 2 * sum(
        (1 - lag / (lags + 1)) * _dot(shocks[lag:], shocks[:-lag]) for lag in range(1, lags + 1)
    )
    return long_run / len(shocks) / (1 - persistence) ** 2 / (variance / len(series))


def sharpe_influence(series: Floats) -> Floats:
    """Each bar's first-order effect on the per-bar Sharpe ratio: ``z - sharpe * (z**2 - 1) / 2``.

    Its variance is that of Mertens (2002), which allows for skew and fat tails. The series must
    not be flat.
    """
    deviation = series.std(ddof=1)
    standard = (series - series.mean()) / deviation
    return standard - series.mean() / deviation * (standard**2 - 1) / 2


def standard_error(influence: Floats) -> float:
    """The standard error of a statistic whose bars have this influence, with autocorrelation."""
    return float(np.sqrt(influence.var(ddof=1) * variance_inflation(influence) / len(influence)))


def margin(error: float, n_bars: int, confidence: float = 0.95) -> float:
    """Half the width of Student's interval around a statistic with this standard error."""
    from scipy.special import stdtrit

    return float(stdtrit(n_bars - 1, (1 + confidence) / 2)) * error


def _dot(first: Floats, second: Floats) -> float:
    # BLAS would wake its threads, which costs more than the product.
    return float(np.einsum("i,i->", first, second))
