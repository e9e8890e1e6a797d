"""The command line: parse, call, show.

``app`` routes the arguments to one of the ``commands``, or to ``study``. ``inputs`` turns files and
flags into what the library takes, and ``terminal`` shows the outcome. Commands import the library
only when they run, which keeps ``--help`` quick.
"""

from foldwise.cli.app import main

__all__ = ["main"]
