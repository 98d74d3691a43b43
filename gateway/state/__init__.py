"""What outlives a call."""

from gateway.config.settings import Settings
from gateway.state.rates import LocalRates
from gateway.state.sqlite import SqliteCache, SqliteStore
from gateway.state.store import Rates, State, Store, StoreError

__all__ = ["Rates", "SqliteCache", "SqliteStore", "State", "Store", "StoreError", "open_state"]


def open_state(settings: Settings) -> State:
    folder = settings.state_dir
    return State(SqliteCache(folder / "cache.sqlite"), SqliteStore(folder / "data.sqlite"), LocalRates())
