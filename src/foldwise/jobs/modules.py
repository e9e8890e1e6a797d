"""Tell the user's own code from installed libraries."""

import sys
from pathlib import Path


def is_users(module_name: str | None) -> bool:
    """Whether a module is the user's own: not Python's, foldwise's or an installed package's."""
    name = module_name or ""
    module = sys.modules.get(name)
    if name == "__main__" or (module is None and not _is_ours(name)):
        return True
    file = getattr(module, "__dict__", {}).get("__file__")
    if not isinstance(file, str) or _is_ours(name):
        return False
    return file.endswith(".py") and not {"site-packages", "dist-packages"} & set(Path(file).parts)


def _is_ours(name: str) -> bool:
    package = name.partition(".")[0]
    return package == "foldwise" or package in sys.stdlib_module_names
