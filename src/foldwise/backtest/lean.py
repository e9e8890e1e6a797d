"""Dataclasses that leave their caches behind when they are pickled."""

from dataclasses import fields
from typing import Any


class Lean:
    """What is derived is quicker to work out again than to send, and would upset a cache's key."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
