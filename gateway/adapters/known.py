"""The part of a team's catalog that a conversation knows. Its searches, and their records, see nothing else."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace

from gateway.adapters.offers import Offer, once
from gateway.catalog import Catalog, Shelf
from gateway.catalog.names import prefix_in
from gateway.values import digest


@dataclass(frozen=True)
class Known:
    offers: Mapping[str, Offer]
    servers: Collection[str]
    """Those that the model was told of."""
    identity: Hashable
    """Equal for equal `offers` and `servers`."""

    async def part_of(self, catalog: Catalog) -> Catalog:
        """The catalog itself if it has nothing more. Equal parts are one object, so that they share an index."""
        shelves = await once(catalog, (Known, self.identity), lambda: self._shelves_in(catalog))
        if shelves == list(catalog.shelves.values()):
            return catalog
        overview = catalog.overview if len(shelves) == len(catalog.shelves) else None
        return await once(catalog, (Known, *(shelf.digest for shelf in shelves)), lambda: Catalog.of(shelves, overview))

    def _shelves_in(self, catalog: Catalog) -> list[Shelf]:
        """A server that was down at first stays, without tools, since the model has heard of it."""
        prefixes = set(map(prefix_in, self.offers))
        return [
            self._known_on(shelf)
            for shelf in catalog.shelves.values()
            if shelf.prefix in prefixes or shelf.server in self.servers
        ]

    def _known_on(self, shelf: Shelf) -> Shelf:
        tools = {name: tool for name, tool in shelf.tools.items() if name in self.offers}
        if len(tools) == len(shelf.tools):
            return shelf
        return replace(shelf, tools=tools, digest=digest([shelf.digest, list(tools)]))
