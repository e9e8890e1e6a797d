"""Models of the true Sharpe ratio. The forecast knows them only as :class:`Model`.

The edge test uses none of them, nor their priors, so they can change without moving its error rate.
"""
