"""What outlives a process."""

from gateway.state.sqlite import SqliteCache, SqliteStore
from gateway.state.store import State, Store, StoreError

__all__ = ["SqliteCache", "SqliteStore", "State", "Store", "StoreError"]
