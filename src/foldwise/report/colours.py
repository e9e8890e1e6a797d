"""The report's colours, from Okabe and Ito's set, which colour-blind readers can tell apart."""

import numpy as np

BLUE, SKY, ORANGE, RED = "#0072b2", "#a6d3ee", "#d98e00", "#d55e00"
INK, MUTED, GREY, MIST, FAINT = "#1b2430", "#56606d", "#7b8591", "#c3c9d1", "#d9dde3"

# From a loss, through zero, to a gain. The ends are light enough to carry black text.
_STOPS = np.array([[0xEE, 0x8A, 0x3C], [0xF7, 0xF7, 0xF5], [0x4A, 0x9F, 0xD5]])


def diverging(strength: float) -> str:
    """Orange at -1, near white at 0 and blue at 1.

    >>> diverging(0), diverging(1), diverging(-7)
    ('#f7f7f5', '#4a9fd5', '#ee8a3c')
    """
    channels = (np.interp(strength, [-1, 0, 1], stops) for stops in _STOPS.T)
    return "#" + "".join(f"{round(channel):02x}" for channel in channels)
