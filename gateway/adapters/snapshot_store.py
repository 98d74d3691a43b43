"""Snapshots by id: in the store, so that they outlive the process, and in memory while they are in use."""

import asyncio
import logging
from collections import defaultdict
from time import monotonic
from typing import NamedTuple

from cachetools import LRUCache

from gateway.adapters.options import UnknownSnapshot
from gateway.adapters.snapshot import Snapshot
from gateway.identity import Caller
from gateway.state import Store, StoreError
from gateway.util.values import digest

logger = logging.getLogger(__name__)

KEEP_DAYS = 30
"""Counted from the last use."""
RENEW_SECONDS = 3600
RETRY_SECONDS = 60
STORED_BYTES = 512 * 2**20
"""For each team. Beyond it, the snapshot that was unused for longest goes."""
LOADED_BYTES = 64 * 2**20
"""Counted as JSON. Decoded and packed beside that, a snapshot takes two or three times as much."""
MAX_REMEMBERED = 100_000


class _Stored(NamedTuple):
    """What is remembered of a snapshot that is known to be in the store."""

    digest: str
    renew_at: float


class SnapshotStore:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._stored: LRUCache[tuple[Caller, str], _Stored] = LRUCache(MAX_REMEMBERED)
        self._loaded: LRUCache[str, Snapshot] = LRUCache(LOADED_BYTES, lambda one: min(one.size, LOADED_BYTES))
        """By digest, since callers with equal tools share one."""
        self._reading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By team, so that many turns at once do not each unpack a copy."""

    async def keep(self, caller: Caller, snapshot: Snapshot) -> str:
        """Store a snapshot and return its id, which is the same as long as the caller and the tools are."""
        snapshot_id = f"snap_{digest([caller.id, snapshot.digest])}"
        if (caller, snapshot_id) not in self._stored:
            await self._write(caller, snapshot_id, snapshot)
        await self._use(caller, snapshot_id, snapshot)
        return snapshot_id

    async def recall(self, caller: Caller, snapshot_id: str) -> Snapshot:
        if loaded := self._in_memory(caller, snapshot_id):
            return await self._use(caller, snapshot_id, loaded)
        async with self._reading[caller.team]:
            snapshot = self._in_memory(caller, snapshot_id) or await self._read(caller, snapshot_id)
            return await self._use(caller, snapshot_id, snapshot)

    def _in_memory(self, caller: Caller, snapshot_id: str) -> Snapshot | None:
        stored = self._stored.get((caller, snapshot_id))
        return self._loaded.get(stored.digest) if stored else None

    async def _use(self, caller: Caller, snapshot_id: str, snapshot: Snapshot) -> Snapshot:
        """Keep a stored snapshot in memory, and extend its life if the store can be written."""
        snapshot = self._loaded.setdefault(snapshot.digest, snapshot)
        stored = self._stored.get((caller, snapshot_id))
        if stored is None or stored.renew_at <= monotonic():
            self._note(caller, snapshot_id, snapshot, RETRY_SECONDS)
            try:
                await self._write(caller, snapshot_id, snapshot)
            except StoreError as error:
                logger.warning("A snapshot's life could not be extended: %s", error)
        return snapshot

    async def _write(self, caller: Caller, snapshot_id: str, snapshot: Snapshot) -> None:
        space, key = _space_and_key(caller, snapshot_id)
        await self._store.put(space, {key: snapshot.packed}, seconds=KEEP_DAYS * 86400, capacity=STORED_BYTES)
        self._note(caller, snapshot_id, snapshot, RENEW_SECONDS)

    def _note(self, caller: Caller, snapshot_id: str, snapshot: Snapshot, renew_in: float) -> None:
        self._stored[caller, snapshot_id] = _Stored(snapshot.digest, monotonic() + renew_in)

    async def _read(self, caller: Caller, snapshot_id: str) -> Snapshot:
        space, key = _space_and_key(caller, snapshot_id)
        packed = (await self._store.get(space, [key])).get(key)
        if packed is not None:
            return await asyncio.to_thread(Snapshot.unpack, packed)
        raise UnknownSnapshot(
            f"There is no such snapshot. Each lasts {KEEP_DAYS} days from its last use, and only for the caller who "
            "got it. Ask for the tools again, and start a new conversation with them."
        )


def _space_and_key(caller: Caller, snapshot_id: str) -> tuple[str, str]:
    return f"snapshots:{caller.team}", f"{caller.id}/{snapshot_id}"
