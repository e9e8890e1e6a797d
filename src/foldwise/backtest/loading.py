"""Load a strategy from the user's own file."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from foldwise.errors import InputError, check_choice


def load_strategy(reference: str) -> Callable[..., Any]:
    """The function that ``"my_file.py:my_function"`` names. The file is run, as an import would.

    It may import the files beside it. Its code travels with the work, so a process pool or a
    cluster needs no copy.
    """
    name, _, function = reference.rpartition(":")
    if not name or not function.isidentifier():
        raise InputError(
            f"Name the file and its function, as in my_file.py:my_function, not {reference!r}."
        )
    module = _run(Path(name).expanduser().resolve())
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if function not in functions:
        own = [k for k, v in functions.items() if getattr(v, "__module__", "") == module.__name__]
        if not own:
            raise InputError(f"{name} defines no function. Add {function}(prices, **params).")
        check_choice(f"function in {name}:", function, own)
    return functions[function]


def _run(path: Path) -> ModuleType:
    import cloudpickle

    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the strategy's file {path}: {error.strerror}.") from error
    # The file's own name could be that of a library, such as signal.py.
    module = ModuleType(f"strategy_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[module.__name__]
        raise InputError(f"Running {path} failed: {type(error).__name__}: {error}") from error
    cloudpickle.register_pickle_by_value(module)
    return module
