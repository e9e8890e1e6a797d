"""Options from a TOML file, given as ``--config FILE``. The command line overrides them."""

import argparse
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from cyclopts.config import Dict

from foldwise.errors import InputError


def split_config(arguments: list[str], commands: Collection[str]) -> tuple[list[str], list[Dict]]:
    """The arguments without ``--config FILE``, and the options that the file sets."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--config", type=Path)
    try:
        found, rest = parser.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise InputError("--config needs the name of a TOML file.") from error
    if found.config is None:
        return rest, []
    document = _read(found.config)
    # Keys at the top go to whichever command runs, and those under [validate] only to that one.
    own = document.get(rest[0] if rest else "", {})
    if not isinstance(own, dict):
        raise InputError(f"In {found.config}, [{rest[0]}] must be a table of options.")
    options = {key: value for key, value in document.items() if key not in commands} | own
    options = {key.replace("_", "-"): _as_typed(value) for key, value in options.items()}
    return rest, [Dict(options, source=str(found.config), use_commands_as_keys=False)]


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from error


def _as_typed(value: Any) -> Any:
    """A value as it would be typed. A table, such as ``param``, becomes ``name=a,b,c`` items."""
    if isinstance(value, dict):
        listed = {name: item if isinstance(item, list) else [item] for name, item in value.items()}
        return [f"{name}={','.join(map(str, items))}" for name, items in listed.items()]
    return value if isinstance(value, bool | list) else str(value)
