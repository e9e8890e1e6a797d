"""The published values behind the paper's three tables, at the rounding of its text."""

from foldwise.study.published.claim import Claim, cells

_DIAGNOSTICS = """
                            rho    auc  rho_stationary  rho_drift  rho_break  rho_null
rolling/wfer              0.451  0.743           0.387      0.365      0.260     0.022
rolling/wfer_raw          0.447  0.742           0.381      0.360      0.257     0.021
rolling/oos_sharpe        0.529  0.779           0.469      0.435      0.320     0.017
rolling/oos_tstat         0.532  0.781           0.467      0.436      0.327     0.017
rolling/rank_correlation  0.516  0.752           0.508      0.442      0.318     0.036
rolling/win_rate          0.434  0.733           0.386      0.335      0.246    -0.012
rolling/instability       0.408  0.733           0.371      0.279      0.142    -0.004
"""

_BINS = """
                  runs  forward  losers  null_share
wfer/IS<=0           4   -0.069  100.0%      100.0%
wfer/<0           1947    0.246   56.5%       51.7%
wfer/0-0.3        2324    0.588   28.4%       24.1%
wfer/0.3-0.5      1728    0.830   16.0%       13.4%
wfer/0.5-0.8      1543    0.994   11.4%        9.6%
wfer/>=0.8         454    0.980   11.9%       11.0%
wfer_raw/IS<=0       4   -0.069  100.0%      100.0%
wfer_raw/<0       1947    0.246   56.5%       51.7%
wfer_raw/0-0.3    5887    0.786   19.3%       16.4%
wfer_raw/0.3-0.5   156    0.956   15.4%       14.1%
wfer_raw/0.5-0.8     4    0.029   75.0%       75.0%
wfer_raw/>=0.8       2    0.212   50.0%       50.0%
"""

_DEPLOYMENTS = """
          forward  regret  forward_stationary  forward_drift  forward_break  forward_null
holdout     0.558   0.325               1.030          0.702          0.551        -0.049
anchored    0.624   0.259               1.062          0.790          0.692        -0.049
rolling     0.657   0.226               0.962          0.869          0.846        -0.049
kfold       0.623   0.260               1.066          0.788          0.688        -0.049
cpcv        0.624   0.259               1.062          0.790          0.692        -0.049
"""

_ESTIMATES = """
          rho_oos_sharpe   bias  bias_stationary  bias_drift  bias_break  bias_null
holdout            0.477  0.073            0.008       0.212       0.103     -0.031
anchored           0.524  0.048           -0.027       0.149       0.071     -0.003
rolling            0.529  0.013            0.002       0.060      -0.034      0.024
kfold              0.541  0.083           -0.006       0.191       0.147      0.001
cpcv               0.636  0.049           -0.028       0.155       0.079     -0.009
"""


def table_claims() -> list[Claim]:
    """A claim for each cell."""
    return [
        *cells("Table 1", "diagnostics", _DIAGNOSTICS),
        *cells("Table 2", "bins", _BINS),
        *cells("Table 3", "procedures", _DEPLOYMENTS),
        *cells("Table 3", "procedures", _ESTIMATES),
    ]
