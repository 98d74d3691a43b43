"""The interfaces that SQLite and Valkey implement."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol, TypeVar

import msgspec

from gateway.errors import ToolsiftError
from gateway.state.rates import Rates
from gateway.util.values import parse_as

logger = logging.getLogger(__name__)
T = TypeVar("T")

CACHE_FILE = "cache.sqlite"
DATA_FILE = "data.sqlite"
RATES_FILE = "rates.sqlite"
KEY_FILE = "sign-ins.key"
SIGN_INS = "sign-ins"
"""The space of OAuth tokens. Its values are JSON objects."""
SIGN_IN_LOCKS = "sign-in-locks"
PENDING_LOGINS = "sign-in-trips"
CHALLENGES = "challenges"
USER_SECRETS = "user-secrets"
"""The space of the values of `user_env`. They are JSON objects too."""
REVOKED_TOKENS = "revoked-tokens"


class StoreError(ToolsiftError):
    """The store cannot be read or written just now."""


class Store(Protocol):
    """Bytes by key, in named spaces. Several processes may use one store at once."""

    location: str
    """Its file or address, for messages."""

    async def get(self, space: str, keys: Sequence[str]) -> dict[str, bytes]:
        """Return the entries of those `keys` that exist."""

    async def all(self, space: str) -> dict[str, bytes]: ...

    async def put(
        self, space: str, entries: Mapping[str, bytes], *, seconds: float | None = None, capacity: int | None = None
    ) -> None:
        """Store `entries` for `seconds`. Beyond `capacity` bytes in the space, its oldest other entries are evicted."""

    async def swap(
        self, space: str, key: str, expected: bytes | None, value: bytes | None, *, seconds: float | None = None
    ) -> bool:
        """Store `value` only if the entry is `expected`, atomically, and return whether it was. None is no entry."""

    async def delete(self, space: str, keys: Sequence[str]) -> None: ...

    async def sweep(self) -> None:
        """Erase what has expired. Until then it is only hidden."""

    async def aclose(self) -> None: ...


def decode_entries(store: Store, space: str, entries: Mapping[str, bytes], kind: type[T]) -> dict[str, T]:
    """Decode entries of JSON. A damaged one is logged, and counts as missing."""
    decoded = {}
    for key, value in entries.items():
        try:
            decoded[key] = parse_as(value, kind)
        except (msgspec.MsgspecError, ValueError):
            logger.error("%s", describe_damage(store.location, space, key))
    return decoded


def describe_damage(location: str, space: str, key: str) -> str:
    return f"An entry in {location} is damaged, and counts as missing: {key!r} of `{space}`. Check the disk."


@dataclass(frozen=True)
class State:
    cache: Store
    """What can be made again: servers' lists, vectors. It never raises: a failed read is a miss."""
    data: Store
    """What is the user's: stored results, snapshots, approvals, usage. It is never discarded."""
    rates: Rates
    sweep_seconds: float
    owner: str
    """Identifies the config without the help of `data`, for what it keeps in the shared `cache`."""

    async def sweep_regularly(self) -> None:
        while True:
            await self.cache.sweep()
            with suppress(StoreError):
                await self.data.sweep()
            await asyncio.sleep(self.sweep_seconds)

    async def aclose(self) -> None:
        await self.rates.aclose()
        await self.cache.aclose()
        await self.data.aclose()
