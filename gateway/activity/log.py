"""The recorded calls in the store, which any number of processes write and read at once.

Each team has three spaces:

    activity:TEAM           blocks of calls. Only the process that began a block writes to it.
    activity-index:TEAM     the `Extent` of each block, under the block's key
    activity-servers:TEAM   for each server, the last call that it answered and the last that it did not

A block is written after its extent and deleted before it, so none is ever left that the index does not name.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import msgspec

from gateway.activity import blocks
from gateway.activity.calls import DAY, SCRIPTS, Call, Query
from gateway.config.models.activity import ActivityConfig
from gateway.state import Store, decode_entries

logger = logging.getLogger(__name__)

SAVE_SECONDS = 1
"""How long a call waits to be saved, and so how much a kill loses."""
MIN_BLOCK_BYTES = 2048
"""A smaller block counts as this much, which bounds their number."""
BLOCKS_AT_ONCE = 64
ANSWERED = ("ok", "error", "input_required")
UNANSWERED = ("unavailable", "interrupted")


class Extent(NamedTuple):
    """The times of a block's earliest and latest calls, and its bytes. It is stored."""

    first: float
    last: float
    size: int


class Block(NamedTuple):
    extent: Extent
    content: bytes


class ActivityLog:
    """Writes, finds and trims recorded calls. All methods raise `StoreError`."""

    def __init__(self, store: Store, settings: Callable[[], ActivityConfig]) -> None:
        self._store = store
        self._settings = settings
        self._reading = asyncio.Lock()
        """Queries take turns, a batch each. Any user can start many, and calls need the threads and the store too."""

    async def find(self, query: Query, limit: int) -> list[Call]:
        """Return the latest `limit` calls that fit, the latest first."""
        query = replace(query, since=max(query.since, self._kept_since))
        async with self._reading:
            unread = [
                (extent.last, team, key)
                for team in query.teams
                for key, extent in (await self._index(team)).items()
                if extent.last >= query.since and extent.first <= query.before[0]
            ]
        unread.sort(reverse=True)
        found: list[Call] = []
        for start in range(0, len(unread), BLOCKS_AT_ONCE):
            if _is_complete(found, limit, unread[start][0]):
                break
            async with self._reading:
                contents = await self._contents(unread[start : start + BLOCKS_AT_ONCE])
                found = await asyncio.to_thread(_with_fitting_calls, found, contents, query, limit)
        return found

    async def find_by_id(self, query: Query, limit: int) -> list[Call]:
        """Return the call with the query's id, then up to `limit` of the latest calls that it made as a script."""
        found = await self.find(query, 1)
        if not found:
            await asyncio.sleep(2 * SAVE_SECONDS)  # its process may be yet to save it
            found = await self.find(replace(query, since=time.time() - 60), 1)
        if not (found and found[0].method in SCRIPTS):
            return found
        script = found[0]
        began = script.at - script.microseconds / 1e6
        made = Query([script.team], script.user, script=script.id, since=began - 1, before=(script.at + 60, ""))
        return [script, *await self.find(made, limit)]

    async def last_calls(self, team: str) -> list[Call]:
        """Return each server's last call that it answered, and the last that it did not."""
        space = f"activity-servers:{team}"
        calls = decode_entries(self._store, space, await self._store.all(space), Call).values()
        return [call for call in calls if call.at >= self._kept_since]

    async def write(self, team: str, written: Mapping[str, Block], last_calls: Mapping[str, Call]) -> None:
        """Add or replace blocks, and entries that `last_calls_in` has made."""
        seconds = self._settings().keep_days * DAY
        extents = {key: msgspec.json.encode(block.extent) for key, block in written.items()}
        contents = {key: block.content for key, block in written.items()}
        await self._store.put(f"activity-index:{team}", extents, seconds=seconds)
        await self._store.put(f"activity:{team}", contents, seconds=seconds)
        if last_calls:
            entries = {key: msgspec.json.encode(call) for key, call in last_calls.items()}
            await self._store.put(f"activity-servers:{team}", entries, seconds=seconds)

    async def trim(self, team: str) -> None:
        """Delete the blocks that are too old, and the oldest of those past the team's room."""
        room = self._settings().keep_megabytes * 2**20
        surplus = []
        for key, extent in sorted((await self._index(team)).items(), key=lambda entry: -entry[1].last):
            room -= max(extent.size, MIN_BLOCK_BYTES)
            if room < 0 or extent.last < self._kept_since:
                surplus.append(key)
        for start in range(0, len(surplus), BLOCKS_AT_ONCE):
            for space in (f"activity:{team}", f"activity-index:{team}"):
                await self._store.delete(space, surplus[start : start + BLOCKS_AT_ONCE])

    @property
    def _kept_since(self) -> float:
        return time.time() - self._settings().keep_days * DAY

    async def _contents(self, batch: list[tuple[float, str, str]]) -> list[tuple[float, bytes]]:
        """Read blocks, each given by the time of its last call, its team and its key. Return each with that time."""
        stored: dict[str, bytes] = {}
        for team in {team for _, team, _ in batch}:
            stored |= await self._store.get(f"activity:{team}", [key for _, of, key in batch if of == team])
        return [(last, stored[key]) for last, _, key in batch if key in stored]

    async def _index(self, team: str) -> dict[str, Extent]:
        space = f"activity-index:{team}"
        return await asyncio.to_thread(decode_entries, self._store, space, await self._store.all(space), Extent)


def last_calls_in(calls: Iterable[Call]) -> dict[str, Call]:
    """Pick each server's last answered and unanswered call, under the keys that they are stored by."""
    latest = {(call.server, call.outcome): call for call in calls if call.server}
    picked = {}
    for call in sorted(latest.values(), key=lambda call: call.at):
        if call.outcome in ANSWERED:
            picked[f"answered/{call.server}"] = call
        elif call.outcome in UNANSWERED:
            picked[f"unanswered/{call.server}"] = call
    return picked


def _is_complete(found: list[Call], limit: int, latest_unread: float) -> bool:
    return len(found) == limit and found[-1].at > latest_unread


def _with_fitting_calls(found: list[Call], contents: list[tuple[float, bytes]], query: Query, limit: int) -> list[Call]:
    for last, content in contents:
        if _is_complete(found, limit, last):
            break
        try:
            found = found + blocks.select(content, query)
        except blocks.DAMAGED as error:
            logger.error("A block of recorded calls is damaged, and is left out: %r", error)
        if len(found) >= limit:
            found = _latest(found, limit)
    return _latest(found, limit)


def _latest(calls: list[Call], limit: int) -> list[Call]:
    return sorted(calls, key=lambda call: call.position, reverse=True)[:limit]
