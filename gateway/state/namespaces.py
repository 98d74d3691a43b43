"""Keeps apart the data of configs that share one `data.sqlite`, by giving each a prefix for its spaces.

A config gets its namespace on first use of the store, in one transaction, by the first rule that applies:

1. The one that its `state.namespace` names.
2. The one that it owns, by its path. So an edit changes nothing.
3. One whose owner says the same: it is a replica, or, if the owner's file is gone, that config after a move.
4. A copy of one that it has used before, and whose owner now says something else. It goes back if they agree again.
5. The only one whose owner's file is gone and resembled it: that config after a move and an edit.
6. A new one.

A server without accepted definitions is trusted on its first list, so a wrong guess at 6 would defeat
`on_change: hold`. A new namespace therefore starts with the accepted definitions of each server that may be the same.
That can only hold back more than an empty one would.

Earlier versions wrote without a prefix. That data goes to the first config that has one of its servers.
"""

import logging
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from secrets import token_hex

import msgspec

from gateway.config import Config
from gateway.state.owners import Owner
from gateway.state.sqlite import SqliteStore, insert, is_intact
from gateway.state.store import CHALLENGES, PENDING_LOGINS, REVOKED_TOKENS, SIGN_IN_LOCKS, SIGN_INS

logger = logging.getLogger(__name__)

REGISTRY = "namespaces"
REVISIONS = "definition-revisions"
DEFINITIONS = "definitions:"
COMMON_SPACES = (SIGN_INS, SIGN_IN_LOCKS, PENDING_LOGINS, CHALLENGES, REVOKED_TOKENS)
"""Sign-ins have no namespace. They are keyed by server, URL and caller, and a refresh token cannot be copied.
Nor have revocations, which must also hold in a copy."""
EARLIER = "@earlier/"
"""The prefix of the definitions that were accepted before there were namespaces. Any config may rely on them."""
MAX_REMEMBERED = 100


class Namespace(msgspec.Struct):
    """One entry of the registry. Its fields are stored."""

    name: str
    prefix: str
    owner: Owner
    is_named: bool = False
    """Whether a config chose the name, with `state.namespace`."""
    copied_from: str | None = None
    """The prefix of the namespace that it split from."""
    used_by: list[str] = []
    """The paths and content digests of the configs that have used it, the latest first."""


class NamespacedStore:
    """One config's part of a `SqliteStore`."""

    def __init__(self, store: SqliteStore, config: Config) -> None:
        self.location = store.location
        self._store = store
        self._config = config
        self._owner = Owner.from_config(config)
        self._prefix: str | None = None

    async def get(self, space: str, keys: Sequence[str]) -> dict[str, bytes]:
        return await self._store.get(await self.prefixed(space), keys)

    async def all(self, space: str) -> dict[str, bytes]:
        return await self._store.all(await self.prefixed(space))

    async def put(
        self, space: str, entries: Mapping[str, bytes], *, seconds: float | None = None, capacity: int | None = None
    ) -> None:
        await self._store.put(await self.prefixed(space), entries, seconds=seconds, capacity=capacity)

    async def swap(
        self, space: str, key: str, expected: bytes | None, value: bytes | None, *, seconds: float | None = None
    ) -> bool:
        return await self._store.swap(await self.prefixed(space), key, expected, value, seconds=seconds)

    async def delete(self, space: str, keys: Sequence[str]) -> None:
        await self._store.delete(await self.prefixed(space), keys)

    async def sweep(self) -> None:
        await self._store.sweep()

    async def aclose(self) -> None:
        await self._store.aclose()

    async def prefixed(self, space: str) -> str:
        """Return the name under which this config's space is stored."""
        if space in COMMON_SPACES:
            return space
        if self._prefix is None:
            self._prefix = await self._store.transact(self._claim, "")
        return self._prefix + space

    def _claim(self, db: sqlite3.Connection) -> str:
        db.execute("BEGIN IMMEDIATE")
        return _Registry(db, self._config, self._owner).claim().prefix


class _Registry:
    """The namespaces of one database, as one config sees them during one transaction."""

    def __init__(self, db: sqlite3.Connection, config: Config, owner: Owner) -> None:
        state = config.settings.state
        self._db = db
        self._me = owner
        self._name = state.namespace if "namespace" in state.model_fields_set else None
        self._state_dir = config.settings.state_dir.resolve()
        self._mark = owner.mark
        rows = db.execute("SELECT key, value, checksum FROM entries WHERE space = ? ORDER BY rowid DESC", (REGISTRY,))
        self._all = [_decode_namespace(*row) for row in rows]

    def claim(self) -> Namespace:
        if not self._all:
            self._copy_definitions("", EARLIER, self._servers_in(""))
        found = self._named() or self._owned() or self._shared() or self._split() or self._moved() or self._new()
        if found.owner.is_gone(self._state_dir):
            _hand_over(found, self._me)
        elif found.is_named or found.owner.has_path_of(self._me):
            found.owner = self._me
        if self._name:
            found.name = self._name
            found.is_named = True
        latest_first = dict.fromkeys([self._mark, self._me.content, *found.used_by])
        found.used_by = list(latest_first)[:MAX_REMEMBERED]
        self._save(found)
        return found

    def _named(self) -> Namespace | None:
        return next((one for one in self._all if one.name == self._name), None)

    def _owned(self) -> Namespace | None:
        owned = [one for one in self._all if one.owner.has_path_of(self._me) and not (self._name and one.is_named)]
        if not owned:
            return None
        own = owned[0]
        for other in self._joinable():
            if other.prefix == own.copied_from and other.owner.says_the_same(self._me, self._state_dir):
                return self._merge(own, other)
            if self._has_moved_here(other.owner, own.owner):
                _hand_over(own, msgspec.structs.replace(own.owner, path=f"{own.owner.path} (replaced)"))
                self._save(own)
                _hand_over(other, self._me)
                return other
        return own

    def _has_moved_here(self, other: Owner, previous: Owner) -> bool:
        """Whether another config has replaced the one at this path, which would otherwise look like an edit."""
        is_other = other.content == self._me.content != previous.content
        return is_other and other.text_now(self._state_dir) != other.text

    def _shared(self) -> Namespace | None:
        return next((one for one in self._joinable() if one.owner.says_the_same(self._me, self._state_dir)), None)

    def _split(self) -> Namespace | None:
        used = next((one for one in self._all if self._has_used(one)), None)
        if used is None:
            return None
        if not used.is_named and used.owner.is_gone(self._state_dir):
            return used
        copy = self._create()
        copy.copied_from = used.prefix
        self._copy_data(used.prefix, copy.prefix)
        return copy

    def _has_used(self, other: Namespace) -> bool:
        if self._name and other.is_named:
            return False
        if self._name or other.is_named:  # equal content proves nothing: names exist to part such configs
            return self._mark in other.used_by
        return self._mark in other.used_by or self._me.content in other.used_by

    def _moved(self) -> Namespace | None:
        gone = [one for one in self._all if not one.is_named and one.owner.is_gone(self._state_dir)]
        alike = [one for one in gone if one.owner.may_have_become(self._me)]
        return alike[0] if len(alike) == 1 else None

    def _new(self) -> Namespace:
        new = self._create()
        servers = self._me.servers
        earlier_servers = self._servers_in(EARLIER)
        if all(one.prefix for one in self._all) and (not earlier_servers or earlier_servers & servers.keys()):
            new.prefix = ""
        for other in self._all:
            same = [name for name, server in servers.items() if other.owner.servers.get(name) == server]
            self._copy_definitions(other.prefix, new.prefix, same)
        for other in self._all:
            if self._may_be_former_self(other) and self._copy_definitions(other.prefix, new.prefix, servers):
                logger.warning(
                    "This config is new to %s, but may be an edit of an earlier one. Its servers are compared with "
                    "the definitions accepted there. To use all of that one's data, set `state.namespace: %s`.",
                    self._state_dir,
                    other.name,
                )
        self._copy_definitions(EARLIER, new.prefix, servers)
        return new

    def _may_be_former_self(self, other: Namespace) -> bool:
        if self._name and other.is_named:
            return other.owner.has_path_of(self._me)
        are_dicts = not (other.owner.has_file or self._me.has_file)
        return are_dicts or other.owner.path == self._me.path or other.owner.is_gone(self._state_dir)

    def _joinable(self) -> list[Namespace]:
        """List the namespaces that can be shared without naming them. A name is given in order to keep apart."""
        return [] if self._name else [one for one in self._all if not one.is_named]

    def _create(self) -> Namespace:
        name = f"config-{token_hex(4)}"
        return Namespace(name, f"@{name}/", self._me)

    def _merge(self, copy: Namespace, original: Namespace) -> Namespace:
        self._copy_data(copy.prefix, original.prefix)
        self._db.execute("DELETE FROM entries WHERE space = ? AND key = ?", (REGISTRY, copy.prefix))
        return original

    def _save(self, namespace: Namespace) -> None:
        insert(self._db, REGISTRY, {namespace.prefix: msgspec.json.encode(namespace)})

    def _servers_in(self, prefix: str) -> set[str]:
        return {key for (key,) in self._db.execute("SELECT key FROM entries WHERE space = ?", (prefix + REVISIONS,))}

    def _copy_data(self, source: str, target: str) -> None:
        self._copy_definitions(source, target, self._servers_in(source))
        for (stored,) in self._db.execute("SELECT DISTINCT space FROM entries").fetchall():
            space = stored.removeprefix(source)
            is_excluded = space in (REGISTRY, REVISIONS, *COMMON_SPACES) or space.startswith(("@", DEFINITIONS))
            if stored.startswith(source) and not is_excluded:
                self._copy_space(source, target, space)

    def _copy_definitions(self, source: str, target: str, servers: Iterable[str]) -> bool:
        """Copy what is accepted for those of `servers` that have nothing in `target`. Return whether there were any."""
        lacking = self._servers_in(source).intersection(servers) - self._servers_in(target)
        for server in lacking:
            self._copy_space(source, target, DEFINITIONS + server)
            insert(self._db, target + REVISIONS, {server: token_hex(8).encode()})
        return bool(lacking)

    def _copy_space(self, source: str, target: str, space: str) -> None:
        self._db.execute(
            "INSERT OR IGNORE INTO entries "
            "SELECT ?, key, expires, value, checksum FROM entries WHERE space = ? ORDER BY rowid",
            (target + space, source + space),
        )


def _decode_namespace(key: str, value: bytes, checksum: int | None) -> Namespace:
    if is_intact(key, value, checksum):
        with suppress(msgspec.MsgspecError, UnicodeError):
            return msgspec.json.decode(value, type=Namespace)
    raise sqlite3.DataError("its list of configs is damaged")


def _hand_over(namespace: Namespace, owner: Owner) -> None:
    """Change the owner, and forget the old path: whatever is written there next is another config."""
    namespace.used_by = [mark for mark in namespace.used_by if mark != namespace.owner.path]
    namespace.owner = owner
