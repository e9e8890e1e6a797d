"""The local browser tool: parse, call, show.

- ``server`` listens, ``guards`` turns strangers away, and ``app`` routes the rest.
- ``fields`` declares the page's form, and ``form`` reads what was typed. ``job`` and ``tables``
  check it, and make the same calls as the command line.
- ``uploads``, and ``runs`` with their ``downloads``, are kept on a ``shelf`` within the ``limits``.
- ``views`` and ``pictures`` fill the templates. The page's script computes nothing.
"""

from foldwise.web.limits import Limits
from foldwise.web.runs import warm_up
from foldwise.web.server import Server

__all__ = ["Limits", "Server", "warm_up"]
