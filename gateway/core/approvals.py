"""Which definitions the operator has accepted.

The first list ever seen of a server is taken on trust. A tool can have several accepted forms,
because teams with different credentials may be shown different ones.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from secrets import token_hex
from typing import TYPE_CHECKING, Literal

import msgspec

from gateway.catalog import Listing
from gateway.catalog.changes import difference, fingerprint
from gateway.config.secrets import Secrets
from gateway.state import Store, StoreError
from gateway.tasks import Tasks
from gateway.values import Json, compact, digest, with_texts

if TYPE_CHECKING:
    from gateway.core.link import Link
    from gateway.core.team import Team

logger = logging.getLogger(__name__)

INSTRUCTIONS = "(instructions)"
"""A server's instructions reach the model as its tools do, so they are watched as one more definition."""
REVISIONS = "definition-revisions"
SIGHTING_SECONDS = 24 * 3600
POLL_SECONDS = 1


class Accepted(msgspec.Struct):
    definition: Json
    at: float


@dataclass(frozen=True)
class Change:
    server: str
    tool: str
    before: Json | None
    after: Json | None
    is_held: bool

    @property
    def kind(self) -> Literal["new", "changed", "removed"]:
        return "new" if self.before is None else "removed" if self.after is None else "changed"

    @property
    def id(self) -> str:
        """Names exactly this form, so that what is approved is what was read."""
        return digest([self.server, self.tool, self.after and fingerprint(self.after)])[:16]

    @property
    def diff(self) -> list[str]:
        return difference(self.before, self.after)


class Approvals:
    def __init__(self, store: Store, secrets: Secrets) -> None:
        self._store, self._secrets = store, secrets
        self._accepted: dict[str, dict[str, Accepted]] = {}
        self._revisions: dict[str, bytes | None] = {}
        """Of the servers that are held to what is accepted. None until it could be read."""
        self._remembered: set[str] = set()
        self._noting = Tasks()

    async def screen(self, link: "Link", listing: Listing) -> Listing:
        """The listing as the caller may see it: under `on_change: hold`, without what has not been accepted."""
        if not listing.digest:
            return listing
        if listing is not link.pool.known.listing:
            self._noting.start(self._note_sighting(link, listing))
        if not link.holds_changes:
            if link.key not in self._remembered:
                self._remembered.add(link.key)
                self._noting.start(self._remember(link.key, listing))
            return listing
        await self._remember(link.key, listing)
        with suppress(StoreError):  # then only what is known to be accepted passes
            self._revisions.setdefault(link.key, None)
            await self._load(link.key)
        held = {definition["name"] for definition in await self._unaccepted(link, _definitions(listing))}
        if not held:
            return listing
        logger.warning("%s: holding back %s. See `toolsift review`.", link.key, ", ".join(sorted(held))[:500])
        hello = {
            key: value for key, value in listing.hello.items() if key != "instructions" or INSTRUCTIONS not in held
        }
        return await asyncio.to_thread(Listing.of, hello, [tool for tool in listing.tools if tool["name"] not in held])

    async def changes(self, team: "Team", with_removed: bool = False) -> list[Change]:
        """How the team's servers differ from what is accepted, as far as its policy lets it see."""
        await self._noting.finish()
        return [change for link in list(team.links.values()) for change in await self._changes(link, with_removed)]

    async def approve(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if change.after:
                await self._accept(change.server, [change.after])
                continue
            forms = [key for key, one in self._accepted[change.server].items() if one.definition["name"] == change.tool]
            await self._store.delete(f"definitions:{change.server}", forms)
            await self._accept(change.server, [])

    async def follow(self, on_change: Callable[[], None]) -> None:
        """Approvals are given by another process."""
        try:
            while True:
                await asyncio.sleep(POLL_SECONDS)
                with suppress(StoreError):
                    stored = await self._store.get(REVISIONS, list(self._revisions)) if self._revisions else {}
                    if outdated := [
                        key for key, seen in self._revisions.items() if not seen or stored.get(key) != seen
                    ]:
                        for key in outdated:
                            await self._load(key)
                        on_change()
        finally:
            await self._noting.finish()

    async def _changes(self, link: "Link", with_removed: bool) -> list[Change]:
        if not (listing := link.listing).digest:
            return []
        await self._remember(link.key, listing)
        await self._load(link.key)
        sightings = await self._store.get("sightings", [compact([link.caller.team, link.key])])
        seen = [*_definitions(listing), *(one for stored in sightings.values() for one in msgspec.json.decode(stored))]
        in_order = sorted(self._accepted[link.key].values(), key=lambda one: one.at)
        before = {one.definition["name"]: one.definition for one in in_order}
        pairs = [(before.get(after["name"]), after) for after in await self._unaccepted(link, seen)]
        gone = before.keys() - {definition["name"] for definition in seen} if with_removed else ()
        changes = [Change(link.key, after["name"], old, after, link.holds_changes) for old, after in pairs]
        changes += [Change(link.key, name, before[name], None, False) for name in sorted(gone)]
        visible = link.shelve(Listing.of({}, [change.after or change.before for change in changes])).by_own_name
        return list({change.id: change for change in changes if change.tool in {*visible, INSTRUCTIONS}}.values())

    async def _unaccepted(self, link: "Link", definitions: Sequence[Json]) -> list[Json]:
        accepted = list(self._accepted.get(link.key, {}).values())

        def compare() -> list[Json]:
            same = {digest(one.definition) for one in accepted}
            others = [definition for definition in self._without_secrets(definitions) if digest(definition) not in same]
            names = {definition["name"] for definition in others}
            alike = {fingerprint(one.definition, link.varies) for one in accepted if one.definition["name"] in names}
            return [definition for definition in others if fingerprint(definition, link.varies) not in alike]

        return await asyncio.to_thread(compare)

    async def _remember(self, server: str, listing: Listing) -> None:
        with suppress(StoreError):
            if listing.tools and not await self._store.get(REVISIONS, [server]):
                await self._accept(server, await asyncio.to_thread(self._without_secrets, _definitions(listing)))

    async def _note_sighting(self, link: "Link", listing: Listing) -> None:
        """A list that changed while the server ran is one that `review`, which starts its own copy, would not see."""
        with suppress(StoreError):
            await self._load(link.key)
            if unaccepted := await self._unaccepted(link, _definitions(listing)):
                entry = {compact([link.caller.team, link.key]): msgspec.json.encode(unaccepted)}
                await self._store.put("sightings", entry, seconds=SIGHTING_SECONDS)

    async def _accept(self, server: str, definitions: Sequence[Json]) -> None:
        entries = await asyncio.to_thread(
            lambda: {digest(one): msgspec.json.encode(Accepted(one, time.time())) for one in definitions}
        )
        await self._store.put(f"definitions:{server}", entries)
        await self._store.put(REVISIONS, {server: token_hex(8).encode()})

    async def _load(self, server: str) -> None:
        revision = (await self._store.get(REVISIONS, [server])).get(server)
        stored = await self._store.all(f"definitions:{server}")
        self._accepted[server] = await asyncio.to_thread(
            lambda: {key: msgspec.json.decode(value, type=Accepted) for key, value in stored.items()}
        )
        if server in self._revisions:
            self._revisions[server] = revision

    def _without_secrets(self, definitions: Sequence[Json]) -> list[Json]:
        hide = self._secrets.hide
        return [
            one if hide(text := compact(one)) == text else with_texts(one, hide) | {"name": one["name"]}
            for one in definitions
        ]


def _definitions(listing: Listing) -> list[Json]:
    instructions = [{"name": INSTRUCTIONS, "text": listing.instructions}] if listing.instructions else []
    return [*listing.tools, *instructions]
