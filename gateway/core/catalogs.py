"""Sharing equal catalogs between callers, so that they also share indexes and encoded lists."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from weakref import WeakValueDictionary

from gateway.catalog import Catalog, ServerCatalog


class SharedCatalogs:
    """Keeps one object for each distinct catalog, for as long as any caller uses it."""

    def __init__(self) -> None:
        self._of_servers: WeakValueDictionary[Hashable, ServerCatalog] = WeakValueDictionary()
        self._building: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
        self._of_teams: WeakValueDictionary[Hashable, Catalog] = WeakValueDictionary()

    async def of_server(self, key: Hashable, build: Callable[[], Awaitable[ServerCatalog]]) -> ServerCatalog:
        """Return the catalog that is made from all that `key` stands for. Of callers who ask at once, one builds it."""
        async with self._building.setdefault(key, asyncio.Lock()):
            catalog = self._of_servers.get(key)
            if catalog is None:
                catalog = self._of_servers[key] = await build()
            return catalog

    def join(self, servers: list[ServerCatalog], overview: str) -> Catalog:
        key = (overview, *(server.digest for server in servers))
        catalog = self._of_teams.get(key)
        if catalog is None:
            catalog = self._of_teams[key] = Catalog.from_servers(servers, overview)
        return catalog
