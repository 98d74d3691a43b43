"""Search for the whole gateway: keeps each catalog's index, and does the work off the event loop."""

import asyncio
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from gateway.catalog import Catalog
from gateway.config.search import SearchConfig
from gateway.search import Found, Hit, SearchRequest
from gateway.search.patterns import matching
from gateway.state import Store

if TYPE_CHECKING:
    from gateway.search.index import Index


class Finder:
    def __init__(self, settings: SearchConfig, cache: Store) -> None:
        self.status = "ranking by words"
        self._indexes: WeakKeyDictionary[Catalog, asyncio.Future[Index]] = WeakKeyDictionary()

    async def run(self) -> None:
        await asyncio.Event().wait()

    def prepare(self, catalog: Catalog) -> None:
        if catalog not in self._indexes:
            self._indexes[catalog] = asyncio.ensure_future(asyncio.to_thread(_index, catalog))

    async def find(self, catalog: Catalog, request: SearchRequest) -> Found:
        shelf = request.shelf_in(catalog)
        tools = (shelf or catalog).tools.values()
        if request.query:
            self.prepare(catalog)
            hits = (await asyncio.shield(self._indexes[catalog])).search(request.query, shelf, request.limit)
        elif request.pattern:
            hits = await asyncio.to_thread(matching, request.pattern, tools)
        else:
            hits = [Hit(tool) for tool in tools]
        return Found(request, catalog, tuple(hits[: request.limit]), len(hits))


def _index(catalog: Catalog) -> "Index":
    from gateway.search.index import Index

    return Index(catalog)
