"""The known-truth study: validation procedures, scored where the future is known.

``worlds`` draw histories. ``experiments`` puts each through the ``procedures``, a ``batch`` at a
time, and ``scoring`` reads the engine's answers. ``tables`` and ``folklore`` summarise the runs,
``figures`` draws them, ``output`` writes them, and ``published`` compares them with the paper.
"""

from foldwise.data.grid import Grid
from foldwise.study.result import Study, run
from foldwise.study.worlds import WORLDS, Bump, History, World

__all__ = ["WORLDS", "Bump", "Grid", "History", "Study", "World", "run"]
