"""``foldwise serve``."""

from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter

from foldwise.cli import terminal


def serve(
    *,
    port: int | None = None,
    browser: Annotated[bool, Parameter(negative="--no-browser")] = True,
) -> None:
    """Open the browser tool. It answers only this machine, and runs until Ctrl-C.

    Parameters
    ----------
    port
        The port to listen on, or 0 for any free one. The default is 8642 if that is free.
    browser
        Open the page in your browser.
    """
    import threading
    import webbrowser

    from foldwise.web import Server, warm_up

    server = Server(port)
    # Ctrl-C is the way to stop, so it is no failure.
    with suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        terminal.tell("foldwise is serving this address. Press Ctrl-C to stop.")
        if browser:
            # Some browsers hold the call until they are closed.
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        threading.Thread(target=warm_up, daemon=True).start()
        server.run()
