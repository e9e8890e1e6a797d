"""The command line: parse, call, show.

Commands import the library only when they run, which keeps ``--help`` quick.
"""

from foldwise.cli.app import main

__all__ = ["main"]
