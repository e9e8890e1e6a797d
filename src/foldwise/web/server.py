"""Listen on loopback."""

import os
import socket

import uvicorn

from foldwise.errors import InputError, check_count
from foldwise.web.app import make_app
from foldwise.web.guards import LOOPBACK
from foldwise.web.limits import Limits

USUAL_PORT = 8642


class Server:
    """The browser tool. It takes its port at once, so a request made before :meth:`run` waits.

    With no ``port`` it takes the usual one, or any free one if that is busy. 0 means any free one.
    """

    def __init__(self, port: int | None = None, limits: Limits | None = None) -> None:
        self.socket = _listen(port)
        # Otherwise each answer's body waits about 40 ms for its headers to be acknowledged.
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self.socket.getsockname()[1]
        config = uvicorn.Config(
            make_app(self.port, limits or Limits()),
            log_level="warning",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self._uvicorn = uvicorn.Server(config)

    @property
    def url(self) -> str:
        """The page's address."""
        return f"http://{LOOPBACK}:{self.port}/"

    def run(self) -> None:
        """Answer requests until Ctrl-C or :meth:`stop`."""
        with self.socket:
            self._uvicorn.run([self.socket])

    def stop(self) -> None:
        """Make :meth:`run` return, from another thread."""
        self._uvicorn.should_exit = True


def _listen(port: int | None) -> socket.socket:
    wanted = USUAL_PORT if port is None else check_count("port", port, least=0, most=65535)
    try:
        return socket.create_server((LOOPBACK, wanted))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another, or "
            "leave the port out to get a free one."
        ) from error
