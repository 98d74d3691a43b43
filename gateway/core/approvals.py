"""Definitions that differ from the accepted ones: holding them back, and showing them for review."""

import asyncio
import logging
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import msgspec

from gateway.catalog import Listing
from gateway.catalog.changes import difference, fingerprint
from gateway.config.secrets import Secrets
from gateway.core.accepted import INSTRUCTIONS, Accepted, Form
from gateway.state import Store, StoreError
from gateway.tasks import Tasks
from gateway.values import digest

if TYPE_CHECKING:
    from gateway.core.link import Link
    from gateway.core.team import Team

logger = logging.getLogger(__name__)

SIGHTING_SECONDS = 7 * 24 * 3600
POLL_SECONDS = 1
MAX_VERDICTS = 10_000


@dataclass(frozen=True)
class Change:
    server: str
    tool: str
    before: Form | None
    after: Form | None
    is_held: bool

    @property
    def kind(self) -> Literal["new", "changed", "removed"]:
        return "new" if self.before is None else "removed" if self.after is None else "changed"

    @property
    def id(self) -> str:
        """Names exactly this form, so that what is approved is what was read."""
        return digest([self.server, self.tool, self.after and fingerprint(self.after.definition)])[:16]

    @property
    def diff(self) -> list[str]:
        return difference(*(form.definition if form else None for form in (self.before, self.after)))


class Approvals:
    def __init__(self, store: Store, secrets: Secrets) -> None:
        self._store, self._secrets = store, secrets
        self._accepted: dict[str, Accepted] = {}
        self._holding: set[str] = set()
        self._verdicts: dict[Hashable, asyncio.Task[set[str]]] = {}
        """The names that are not accepted, worked out once for all callers who see the same list."""
        self._tasks = Tasks()

    async def screen(self, link: "Link", listing: Listing) -> Listing:
        """The listing as the caller may see it: under `on_change: hold`, without what has not been accepted."""
        if not listing.digest:
            return listing
        # `review` starts a copy of its own, which would not be shown a user's list, nor one that changed in use.
        is_unseen = link.pool.launch.is_personal or listing is not link.pool.known.listing
        key = (link.key, listing.digest, link.varies, link.holds_changes, is_unseen and link.caller.team)
        if (verdict := self._verdicts.get(key)) is None:
            self._verdicts = self._verdicts if len(self._verdicts) < MAX_VERDICTS else {}
            verdict = self._verdicts[key] = self._tasks.start(self._judge(link, listing, is_unseen))
        if not link.holds_changes or not (held := await asyncio.shield(verdict)):
            return listing
        hello = {
            key: value for key, value in listing.hello.items() if key != "instructions" or INSTRUCTIONS not in held
        }
        return await asyncio.to_thread(Listing.of, hello, [tool for tool in listing.tools if tool["name"] not in held])

    async def changes(self, team: "Team", for_operator: bool = False, with_removed: bool = False) -> list[Change]:
        """Within the team's policy. A caller is shown only its own lists; the operator also those of its users."""
        await self._tasks.finish()
        sighted: dict[str, list[Form]] = {}
        for entry in (await self._store.all(f"sightings:{team.caller.team}")).values() if for_operator else ():
            server, forms = msgspec.json.decode(entry, type=tuple[str, list[Form]])
            sighted.setdefault(server, []).extend(forms)
        found = []
        for link in list(team.links.values()):
            accepted = self._of(link.key)
            await accepted.catch_up()
            found += await asyncio.to_thread(self._compare, link, accepted, sighted.get(link.key, []), with_removed)
        return found

    async def approve(self, changes: Iterable[Change]) -> None:
        for change in changes:
            accepted = self._of(change.server)
            await (accepted.add([change.after]) if change.after else accepted.remove(change.tool))

    async def follow(self, on_change: Callable[[], None]) -> None:
        """Approvals are given by another process."""
        judged_by: dict[str, bytes | None] = {}
        try:
            while True:
                await asyncio.sleep(POLL_SECONDS)
                with suppress(StoreError):
                    for server in list(self._holding):
                        await self._of(server).catch_up()
                    revisions = {server: self._of(server).revision for server in self._holding}
                    if revisions != judged_by:
                        judged_by, self._verdicts = revisions, {}
                        on_change()
        finally:
            await self._tasks.finish()

    def _of(self, server: str) -> Accepted:
        return self._accepted.get(server) or self._accepted.setdefault(server, Accepted(server, self._store))

    async def _judge(self, link: "Link", listing: Listing, is_unseen: bool) -> set[str]:
        accepted, forms = self._of(link.key), partial(Form.all_in, listing, self._secrets.hide)
        is_compared = link.holds_changes or is_unseen
        with suppress(StoreError):  # then only what is known to be accepted passes
            await accepted.begin_with(forms)
            if is_compared:
                await accepted.catch_up()
        others = await asyncio.to_thread(lambda: accepted.lacks(forms(), link.varies)) if is_compared else []
        if others and is_unseen:
            entry = {digest([link.key, listing.digest]): msgspec.json.encode((link.key, others))}
            with suppress(StoreError):
                await self._store.put(f"sightings:{link.caller.team}", entry, seconds=SIGHTING_SECONDS, capacity=2**24)
        names = {form.name for form in others}
        if names and link.holds_changes:
            self._holding.add(link.key)
            logger.warning("%s: holding back %s. See `toolsift review`.", link.key, ", ".join(sorted(names))[:500])
        return names

    def _compare(self, link: "Link", accepted: Accepted, sighted: list[Form], with_removed: bool) -> list[Change]:
        seen, before = [*Form.all_in(link.listing, self._secrets.hide), *sighted], accepted.latest()
        gone = before.keys() - {form.name for form in seen} if with_removed and link.listing.digest else ()
        changes = [
            *(
                Change(link.key, new.name, before.get(new.name), new, link.holds_changes)
                for new in accepted.lacks(seen, link.varies)
            ),
            *(Change(link.key, name, before[name], None, False) for name in sorted(gone)),
        ]
        concerned = [form.definition for change in changes if (form := change.after or change.before)]
        visible = {*link.shelve(Listing.of({}, concerned)).by_own_name, INSTRUCTIONS}
        return list({change.id: change for change in changes if change.tool in visible}.values())
