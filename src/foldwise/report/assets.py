"""The stylesheets and scripts that a report carries, and the policy that keeps it offline."""

import base64
import hashlib
from contextlib import suppress
from functools import cache
from importlib.resources import files
from importlib.util import cache_from_source
from pathlib import Path

import vl_convert

from foldwise.errors import InputError
from foldwise.files import write_whole

_CACHE = Path(cache_from_source(__file__)).parent


def static(name: str) -> str:
    """The text of a file in ``static/``."""
    return (files("foldwise.report") / "static" / name).read_text(encoding="utf-8")


def scripts() -> tuple[str, str]:
    """Vega, and the report's own script."""
    return _vega(), static("report.js")


def content_security_policy() -> str:
    """Only the report's own scripts may run, and nothing may be fetched or sent."""
    digests = (base64.b64encode(hashlib.sha256(text.encode()).digest()) for text in scripts())
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


@cache
def _vega() -> str:
    """Bundling takes longer than all the rest of a report, so it is kept beside the bytecode."""
    kept = _CACHE / f"vega-{vl_convert.__version__}.js"  # type: ignore[attr-defined]
    with suppress(OSError):
        return kept.read_bytes().decode()
    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError, InputError):  # An install may be read-only.
        _CACHE.mkdir(parents=True, exist_ok=True)
        with write_whole(kept) as file:
            file.write(bundle.encode())
    return bundle
