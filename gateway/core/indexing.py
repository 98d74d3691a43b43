"""Building search indexes off the event loop, reading only the shelves that no earlier build or run has read."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import msgspec

from gateway.catalog import Shelf
from gateway.search.pacing import paced
from gateway.state import Store
from gateway.version import __version__

if TYPE_CHECKING:
    from gateway.search.index import Index
    from gateway.search.reading import Reading

SPACE = "readings"
CAPACITY = 64_000_000
RECIPE = 3
"""Raise this when the same tools would give another `Reading`."""


class Indexer:
    """What needs numpy is imported in its threads, so that no call waits for that."""

    def __init__(self, cache: Store) -> None:
        self._cache = cache
        self._readings: WeakKeyDictionary[Shelf, Reading] = WeakKeyDictionary()
        self._turn = asyncio.Lock()

    async def index(self, shelves: Sequence[Shelf]) -> "Index":
        async with self._turn:  # builds side by side would only share the GIL, and read the same shelves twice
            unread = {f"{__version__} {RECIPE} {one.digest}": one for one in shelves if one not in self._readings}
            kept = await self._cache.get(SPACE, list(unread))
            if new := await asyncio.to_thread(self._read, unread, kept):
                await self._cache.put(SPACE, new, capacity=CAPACITY)
            return await asyncio.to_thread(self._join, shelves)

    def _read(self, shelves: dict[str, Shelf], kept: dict[str, bytes]) -> dict[str, bytes]:
        """Returns what the cache lacks."""
        from gateway.search.reading import Reading

        new = {}
        for key, shelf in paced(shelves.items()):
            if key in kept:
                self._readings[shelf] = msgspec.msgpack.decode(kept[key], type=Reading)
            else:
                self._readings[shelf] = Reading.of(shelf)
                new[key] = msgspec.msgpack.encode(self._readings[shelf])
        return new

    def _join(self, shelves: Sequence[Shelf]) -> "Index":
        from gateway.search.index import Index

        return Index(shelves, [self._readings[shelf] for shelf in shelves])
