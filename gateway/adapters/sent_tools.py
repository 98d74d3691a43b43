"""What a caller has been sent, for turns that name no snapshot.

Such a turn may belong to any kit that the caller got lately. It is answered in a way that is right for all of them.
"""

import asyncio
import logging
from contextlib import suppress
from time import time

import msgspec
from msgspec import Struct

from gateway.adapters.options import Api
from gateway.adapters.snapshot import Snapshot
from gateway.adapters.snapshot_store import KEEP_DAYS
from gateway.identity import Caller
from gateway.state import Store, StoreError

logger = logging.getLogger(__name__)

KEEP_SECONDS = KEEP_DAYS * 86400
RENEW_SECONDS = 86400
MAX_FORMER_NAMES = 50_000
ATTEMPTS = 5


class SentTools(Struct, frozen=True):
    """The stored record of one caller and one API."""

    snapshot: str
    """The id of the latest kit."""
    names: frozenset[str]
    """The tools of the latest kit."""
    changed: dict[str, float]
    """By tool: when a kit last added or dropped it. Oldest first."""
    written_at: float

    @property
    def disputed(self) -> set[str]:
        """The tools that some of the caller's kits have, and others lack."""
        oldest = time() - KEEP_SECONDS
        return {name for name, changed_at in self.changed.items() if changed_at > oldest}

    def followed_by(self, snapshot_id: str, names: frozenset[str]) -> "SentTools":
        now = time()
        differing = self.names ^ names
        still_disputed = self.disputed - differing
        changed = {name: when for name, when in self.changed.items() if name in still_disputed}
        changed |= dict.fromkeys(differing, now)
        for name in [name for name in changed if name not in names][:-MAX_FORMER_NAMES]:
            del changed[name]
        return SentTools(snapshot_id, names, changed, now)


class SentToolsStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def get(self, caller: Caller, api: Api) -> SentTools | None:
        """Return the record, and extend its life. There is none if the caller has not asked for tools."""
        stored, sent = await self._read(caller, api)
        if sent and sent.written_at < time() - RENEW_SECONDS:
            with suppress(StoreError):
                await self._swap(caller, api, stored, msgspec.structs.replace(sent, written_at=time()))
        return sent

    async def add(self, caller: Caller, snapshot_id: str, snapshot: Snapshot) -> None:
        """Record that the caller has been sent a kit."""
        api = snapshot.data.options.api
        try:
            for _ in range(ATTEMPTS):
                stored, sent = await self._read(caller, api)
                if sent and sent.snapshot == snapshot_id and sent.written_at > time() - RENEW_SECONDS:
                    return
                names = frozenset(snapshot.tools.keys() | snapshot.own_tools)
                new = sent.followed_by(snapshot_id, names) if sent else SentTools(snapshot_id, names, {}, time())
                if await self._swap(caller, api, stored, new):
                    return
        except StoreError as error:
            logger.warning("A kit could not be recorded for turns that name no snapshot: %s", error)

    async def _read(self, caller: Caller, api: Api) -> tuple[bytes | None, SentTools | None]:
        space, key = _space_and_key(caller, api)
        stored = (await self._store.get(space, [key])).get(key)
        if stored is None:
            return None, None
        try:
            return stored, await asyncio.to_thread(msgspec.json.decode, stored, type=SentTools)
        except ValueError:
            logger.warning("The record of the tools that %s was sent is damaged, and is ignored.", caller.team)
            return stored, None

    async def _swap(self, caller: Caller, api: Api, stored: bytes | None, sent: SentTools) -> bool:
        space, key = _space_and_key(caller, api)
        return await self._store.swap(space, key, stored, msgspec.json.encode(sent), seconds=KEEP_SECONDS)


def _space_and_key(caller: Caller, api: Api) -> tuple[str, str]:
    return f"sent_tools:{caller.team}", f"{caller.id}/{api}"
