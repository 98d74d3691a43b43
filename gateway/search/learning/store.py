"""Keeping what each team's searches have taught, in the store that replicas share.

A team's space has an entry for each association, and a journal of the latest keys to change. A process adds its
lessons to the entries by compare-and-swap, notes their keys in the journal, and then reads whatever the journal names
that it has not seen. A search starts such a sync if its copy is old, and waits only briefly for a slow store.

The modules that need numpy are imported in worker threads.
"""

import asyncio
import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from secrets import token_hex
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import msgspec

from gateway.search.learning.lessons import Lesson
from gateway.state import Store, StoreError
from gateway.util.failures import LogOnce
from gateway.util.pacing import paced
from gateway.util.tasks import Tasks

if TYPE_CHECKING:
    from gateway.search.learning.associations import Association
    from gateway.search.learning.boost import Booster
    from gateway.search.ranking.index import BoostFor, Index

logger = logging.getLogger(__name__)

JOURNAL = "journal"
"""No association has this key, since theirs have a slash."""
JOURNAL_KEYS = 200
KEEP_SECONDS = 180 * 86400
"""Six half-lives."""
MAX_ASSOCIATIONS = 4000
MAX_UNSAVED = 1000
"""Both for each team."""
MANY_ASSOCIATIONS = 500
"""With more, searches take up changes only once in FRESH_SECONDS, since each time the arrays are built again."""
FRESH_SECONDS = 1
RELOAD_SECONDS = 3600
"""All is read again after this time, so that it fades, and what has expired goes."""
WAIT_SECONDS = 0.5
"""How long searches wait for the first reading, and for this process's own lessons."""
WAIT_FOR_OTHERS_SECONDS = 0.1
"""How long they wait to hear of other replicas' changes."""
EXIT_SECONDS = 3


class Journal(msgspec.Struct, frozen=True):
    """Its fields are stored."""

    id: str = ""
    changes: int = 0
    """How many there have been under this `id`."""
    latest: tuple[str, ...] = ()
    """The keys of the last of them."""

    def plus(self, keys: Sequence[str]) -> "Journal":
        return Journal(self.id or token_hex(8), self.changes + len(keys), (*self.latest, *keys)[-JOURNAL_KEYS:])

    def keys_since(self, seen: "Journal") -> Sequence[str] | None:
        """Return the keys that have changed, or None if it may be any."""
        unseen = self.changes - seen.changes
        if self.id != seen.id or not 0 <= unseen <= len(self.latest):
            return None
        return self.latest[len(self.latest) - unseen :]


class Snapshot:
    """A team's associations at one moment."""

    def __init__(self, associations: "Mapping[str, Association]") -> None:
        self.associations = associations
        self._boosters: WeakKeyDictionary[Index, Booster] = WeakKeyDictionary()

    def boost_for(self, index: "Index") -> "BoostFor | None":
        """Return what boosts the tools of an index, or None if nothing is learnt. Call it in a worker thread."""
        if not self.associations:
            return None
        from gateway.search.learning.boost import Booster

        if index not in self._boosters:
            self._boosters[index] = Booster(list(self.associations.values()), index.tools, time.time())
        return self._boosters[index].boost


class TeamLearning:
    """What one team has taught."""

    def __init__(self, team: str, store: Store, tasks: Tasks) -> None:
        self._space = f"learnt:{team}"
        self._store = store
        self._tasks = tasks
        self._snapshot = self._in_use = Snapshot({})
        self._seen = Journal()
        self._unsaved: deque[Lesson] = deque(maxlen=MAX_UNSAVED)
        self._syncing: asyncio.Task[None] | None = None
        self._wait_until = self._fresh_until = self._reload_at = self._in_use_until = 0.0
        self._is_failing = False
        self._failures = LogOnce(logger)

    def add(self, lesson: Lesson) -> None:
        """Take a lesson, to be saved in the background."""
        self._unsaved.append(lesson)
        self._start_sync()

    async def current(self, is_patient: bool = False) -> Snapshot:
        """Return the associations. Unless `is_patient`, those in memory have to do while the store is slow."""
        if time.monotonic() > self._fresh_until:
            self._start_sync()
        seconds = self._wait_until - time.monotonic()
        if self._syncing and (is_patient or seconds > 0):
            await asyncio.wait([self._syncing], timeout=None if is_patient else seconds)
        is_small = len(self._snapshot.associations) <= MANY_ASSOCIATIONS
        is_due = is_patient or is_small or time.monotonic() > self._in_use_until
        if is_due and self._in_use is not self._snapshot:
            self._in_use = self._snapshot
            self._in_use_until = time.monotonic() + FRESH_SECONDS
        return self._in_use

    async def stored(self) -> "dict[str, Association]":
        """Read all associations from the store, by key. Raises `StoreError`."""
        return await _decoded(await self._store.all(self._space))

    async def delete(self, keys: Sequence[str]) -> None:
        """Delete associations, for all replicas. Raises `StoreError`."""
        await self._store.delete(self._space, keys)
        await self._note_changes(keys)
        self._fresh_until = 0

    def _start_sync(self) -> None:
        if self._syncing is None:
            seconds = WAIT_SECONDS if self._unsaved or not self._reload_at else WAIT_FOR_OTHERS_SECONDS
            self._wait_until = 0 if self._is_failing else time.monotonic() + seconds
            self._syncing = self._tasks.start(self._sync())

    async def _sync(self) -> None:
        try:
            await self._save()
            await self._refresh()
            while self._unsaved:
                await self._save()
                await self._refresh()
            self._is_failing = False
            self._failures.reset()
        except StoreError as error:  # the lessons are lost, and the next searches teach the same
            self._is_failing = True
            self._failures.log(f"Search cannot learn from use just now. {error}")
        finally:
            self._fresh_until = time.monotonic() + FRESH_SECONDS
            self._syncing = None

    async def _save(self) -> None:
        by_key = defaultdict(list)
        while self._unsaved:
            lesson = self._unsaved.popleft()
            by_key[lesson.key].append(lesson)
        for key, lessons in by_key.items():
            while True:
                before = (await self._store.get(self._space, [key])).get(key)
                after = await asyncio.to_thread(_with_lessons, before, lessons)
                if await self._store.swap(self._space, key, before, after, seconds=KEEP_SECONDS):
                    break
        await self._note_changes(list(by_key))

    async def _refresh(self) -> None:
        _, journal = await self._read_journal()
        keys = None if time.monotonic() > self._reload_at else journal.keys_since(self._seen)
        if keys is None:
            self._snapshot = Snapshot(await self.stored())
            self._reload_at = time.monotonic() + RELOAD_SECONDS
        elif keys:
            associations = dict(self._snapshot.associations)
            for key in keys:
                associations.pop(key, None)
            self._snapshot = Snapshot(associations | await _decoded(await self._store.get(self._space, keys)))
        self._seen = journal
        if len(self._snapshot.associations) > MAX_ASSOCIATIONS:
            await self.delete(await asyncio.to_thread(_surplus, self._snapshot.associations))

    async def _note_changes(self, keys: Sequence[str]) -> None:
        while keys:
            before, journal = await self._read_journal()
            after = msgspec.json.encode(journal.plus(keys))
            if await self._store.swap(self._space, JOURNAL, before, after, seconds=KEEP_SECONDS):
                return

    async def _read_journal(self) -> tuple[bytes | None, Journal]:
        """Return the journal as it is stored, and decoded. A damaged one counts as empty."""
        stored = (await self._store.get(self._space, [JOURNAL])).get(JOURNAL)
        with suppress(msgspec.MsgspecError, UnicodeError):
            return stored, msgspec.json.decode(stored or b"{}", type=Journal)
        return stored, Journal()


class Learning:
    """What all teams have taught."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._tasks = Tasks()
        self._teams: dict[str, TeamLearning] = {}

    def add(self, lesson: Lesson) -> None:
        self.of_team(lesson.caller.team).add(lesson)

    def of_team(self, team: str) -> TeamLearning:
        if team not in self._teams:
            self._teams[team] = TeamLearning(team, self._store, self._tasks)
        return self._teams[team]

    async def aclose(self) -> None:
        """Save the last lessons, unless the store is too slow."""
        with suppress(TimeoutError):
            async with asyncio.timeout(EXIT_SECONDS):
                await self._tasks.finish()
        await self._tasks.aclose()


def _with_lessons(stored: bytes | None, lessons: Sequence[Lesson]) -> bytes | None:
    from gateway.search.learning.associations import Association

    before = _decode({"": stored}).get("") if stored else None
    after = Association.after(before, lessons, time.time())
    return msgspec.msgpack.encode(after) if after else None


async def _decoded(entries: dict[str, bytes]) -> "dict[str, Association]":
    entries.pop(JOURNAL, None)
    return await asyncio.to_thread(_decode, entries) if entries else {}


def _decode(entries: Mapping[str, bytes]) -> "dict[str, Association]":
    """Decode associations. A damaged one counts as missing, and the next lesson replaces it."""
    from gateway.search.learning.associations import Association

    associations = {}
    for key, value in paced(entries.items()):
        with suppress(msgspec.MsgspecError, UnicodeError):
            associations[key] = msgspec.msgpack.decode(value, type=Association)
    return associations


def _surplus(associations: "Mapping[str, Association]") -> list[str]:
    """Choose a tenth of a full team's associations: the oldest, of the callers who have the most."""
    newer_of_user = Counter[str]()
    places = {}
    for key in sorted(associations, key=lambda key: -associations[key].updated_at):
        newer_of_user[associations[key].user] += 1
        places[key] = newer_of_user[associations[key].user]
    return sorted(places, key=places.__getitem__)[MAX_ASSOCIATIONS * 9 // 10 :]
