"""Keep the latest few of something, under names that cannot be guessed."""

import secrets
import threading
from collections import OrderedDict
from typing import Generic, Protocol, TypeVar

from starlette.exceptions import HTTPException


class Weighed(Protocol):
    @property
    def n_bytes(self) -> int: ...


Item = TypeVar("Item", bound=Weighed)


class Shelf(Generic[Item]):
    """Drops what was used longest ago, but never the only item."""

    def __init__(self, most: int, most_bytes: int, *, gone: str) -> None:
        self._most, self._most_bytes, self._gone = most, most_bytes, gone
        self._items: OrderedDict[str, Item] = OrderedDict()
        self._lock = threading.Lock()

    def put(self, item: Item) -> str:
        """Keep ``item``, and give its name."""
        name = secrets.token_urlsafe(16)
        with self._lock:
            self._items[name] = item
            self._trim()
        return name

    def get(self, name: str) -> Item:
        """The item called ``name``."""
        with self._lock:
            if name not in self._items:
                raise HTTPException(404, self._gone)
            self._items.move_to_end(name)
            item = self._items[name]
            self._trim()  # A run grows when it ends.
            return item

    def _trim(self) -> None:
        items = self._items
        while len(items) > self._most or (
            len(items) > 1 and sum(item.n_bytes for item in items.values()) > self._most_bytes
        ):
            items.popitem(last=False)
