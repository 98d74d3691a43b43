"""Releases the SDK's lock on a sign-in when its holder has died.

The SDK keeps a lock inside the stored value while it refreshes a token, and honours it for 70 s. Here its holder
also keeps a heartbeat in the store. A lock without one is abandoned.
"""

import asyncio
import json
import time
from contextlib import suppress

import msgspec
from cachetools import LRUCache

from gateway.state import SIGN_IN_LOCKS, Store, StoreError
from gateway.util.tasks import Tasks

BEAT_SECONDS = 0.5
HEARTBEAT_SECONDS = 3
"""How long a beat lasts."""
GRACE_SECONDS = 2
"""How long a heartbeat must be seen missing. After an outage of the store, a holder needs time to come back."""


class Lock(msgspec.Struct, frozen=True):
    id: str
    expires_at: float


class _Value(msgspec.Struct):
    lock: Lock | None = None


class Heartbeats:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._tasks = Tasks()
        self._held: dict[Lock, asyncio.Task[None]] = {}
        self._missing_since: LRUCache[Lock, float] = LRUCache(100)

    def note_write(self, old: str | None, new: str | None) -> None:
        """Start or end a heartbeat if a write of this process took or released a lock."""
        before = _lock_in(old)
        after = _lock_in(new)
        if before == after:
            return
        if before and before in self._held:
            self._held.pop(before).cancel()
        if after:
            self._held[after] = self._tasks.start(self._beat(after))

    def note_outage(self) -> None:
        self._missing_since.clear()

    async def has_abandoned_lock(self, value: str) -> bool:
        lock = _lock_in(value)
        if lock is None or lock in self._held:
            return False
        if await self._store.get(SIGN_IN_LOCKS, [lock.id]):
            self._missing_since.pop(lock, None)
            return False
        now = time.monotonic()
        return now - self._missing_since.setdefault(lock, now) >= GRACE_SECONDS

    async def _beat(self, lock: Lock) -> None:
        while time.time() < lock.expires_at:
            with suppress(StoreError):
                await self._store.put(SIGN_IN_LOCKS, {lock.id: b""}, seconds=HEARTBEAT_SECONDS)
            await asyncio.sleep(BEAT_SECONDS)
        del self._held[lock]


def without_lock(value: str) -> str:
    return json.dumps(json.loads(value) | {"lock": None})


def _lock_in(value: str | None) -> Lock | None:
    try:
        return msgspec.json.decode(value or "{}", type=_Value).lock
    except (msgspec.MsgspecError, UnicodeError):
        return None
