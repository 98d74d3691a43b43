"""What a conversation was sent. The APIs refuse a conversation whose `tools` or `system` change."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import msgspec
from msgspec import Raw, Struct

from gateway.adapters import claude, responses
from gateway.adapters.offers import Offer, Offers, guidance
from gateway.adapters.options import ClaudeOptions, Options
from gateway.catalog import Catalog
from gateway.search.definitions import READ_RESULT_TOOL
from gateway.state import StoreError

FORMAT_VERSION = 1


class Sent(Struct, frozen=True, kw_only=True):
    """The stored form, as compressed JSON. It holds the very bytes, so that no later version can word them anew."""

    version: int = FORMAT_VERSION
    options: Options
    tools: Raw
    system: str
    left_out: dict[str, str]
    offers: Sequence[Offer]
    servers: Sequence[str] = ()
    """All that the team had, even those that were down."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    sent: Sent
    digest: str
    size: int
    packed: bytes

    @classmethod
    def of(cls, catalog: Catalog, offers: Offers, options: Options) -> Self:
        theirs = list(offers.by_name.values())
        listed = [Offer.of_own(READ_RESULT_TOOL), *theirs] if options.read_result else theirs
        if isinstance(options, ClaudeOptions):
            definitions = claude.definitions(catalog, listed, options)
        else:
            definitions = responses.definitions(catalog, listed, options)
        tools = Raw(msgspec.json.encode(definitions))
        system, servers = guidance(catalog), list(catalog.shelves)
        sent = Sent(
            options=options, tools=tools, system=system, left_out=offers.left_out, offers=theirs, servers=servers
        )
        encoded = msgspec.json.encode(sent)
        return cls(sent, hashlib.sha256(encoded).hexdigest(), len(encoded), zlib.compress(encoded, 1))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        try:
            sent = msgspec.json.decode(encoded := zlib.decompress(packed), type=Sent)
            if sent.version <= FORMAT_VERSION:
                return cls(sent, hashlib.sha256(encoded).hexdigest(), len(encoded), packed)
        except (zlib.error, ValueError):
            pass
        raise StoreError("The snapshot is damaged, or a newer toolsift wrote it. Upgrade, or start a new conversation.")

    @cached_property
    def offers(self) -> dict[str, Offer]:
        return {offer.name: offer for offer in self.sent.offers}

    @cached_property
    def own_tools(self) -> set[str]:
        """Those of the gateway's own that the conversation has. Otherwise the agent may use their names."""
        options = self.sent.options
        has = {"search_tools": options.search in ("toolsift", "client"), "read_result": options.read_result}
        return {name for name, is_there in has.items() if is_there}
