"""The scoreboard: the forecast and the verdict, measured against the truth and their targets."""

from foldwise.study.scoreboard.board import Scoreboard, scoreboard

__all__ = ["Scoreboard", "scoreboard"]
