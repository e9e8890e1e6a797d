"""Route the arguments to a command, and turn its outcome into an exit status."""

import sys
import traceback
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from foldwise.cli import terminal
from foldwise.cli.config import split_config
from foldwise.cli.terminal import BAD_INPUT, ENDED_EARLY
from foldwise.errors import InputError, spelled

CRASHED, INTERRUPTED = 70, 130

COMMANDS = {
    "demo": "Validate a strategy on a simulated market, then reveal the truth.",
    "validate": "Is the edge real, what to deploy, and what Sharpe ratio to expect.",
    "sweep": "Run a strategy over a grid, and save the table of returns.",
    "audit": "Check a strategy for look-ahead and other leaks.",
    "inspect": "Show how a file is read.",
    "study": "Score validation methods in worlds where the truth is known.",
    "serve": "Open the browser tool.",
}

_EPILOGUE = """\
--config FILE takes any command's options from a TOML file.

Exit status: 0 it ran, 1 a check failed (--gate, audit, study --check), 2 bad input."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    given = list(sys.argv[1:] if arguments is None else arguments)
    try:
        tokens, config = split_config(given, COMMANDS)
        app = application()
        app.config = config
        with terminal.invoked_as(given, owns_process=arguments is None):
            return app(tokens) or 0
    except InputError as error:
        terminal.complain(spelled(error.message, terminal.as_flag))
    except CycloptsError as error:
        terminal.complain(str(error))
    except OSError as error:
        terminal.complain(f"{error.strerror}: {error.filename}" if error.filename else str(error))
    except KeyboardInterrupt:
        terminal.complain("Interrupted.")
        return INTERRUPTED
    except SystemExit:  # From the user's code, whose status must not pass for a verdict.
        terminal.complain(ENDED_EARLY)
    except BaseException:
        # Python's own status for a crash is 1, which a nightly job would read as a verdict.
        traceback.print_exc()
        return CRASHED
    return BAD_INPUT


def application() -> App:
    """The parser of every command."""
    app = App(
        name="foldwise",
        help="Is a backtested strategy worth trading?",
        help_epilogue=_EPILOGUE,
        help_format="plaintext",
        version=_version,
        default_parameter=Parameter(negative=()),
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"foldwise.cli.{name}:{name}", name=name, help=summary, sort_key=place)
    return app


def _version() -> str:
    from importlib.metadata import version

    return version("foldwise")
