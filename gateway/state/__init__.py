"""Storage that outlives a call: a cache, the user's data and rate limits, in SQLite or Valkey.

Valkey and encryption are imported only where they are used.
"""

from gateway.config import Config
from gateway.config.models.operations import StateConfig
from gateway.errors import ConfigError
from gateway.state.namespaces import NamespacedStore
from gateway.state.owners import Owner
from gateway.state.rates import BatchedRates, LocalRates, Rate, Rates
from gateway.state.sqlite import SqliteCache, SqliteStore
from gateway.state.sqlite_rates import SqliteRates
from gateway.state.store import (
    CACHE_FILE,
    CHALLENGES,
    DATA_FILE,
    KEY_FILE,
    PENDING_LOGINS,
    RATES_FILE,
    REVOKED_TOKENS,
    SIGN_IN_LOCKS,
    SIGN_INS,
    USER_SECRETS,
    State,
    Store,
    StoreError,
    decode_entries,
)
from gateway.util.values import digest

__all__ = [
    "CHALLENGES",
    "PENDING_LOGINS",
    "REVOKED_TOKENS",
    "SIGN_INS",
    "SIGN_IN_LOCKS",
    "STATE_FILES",
    "USER_SECRETS",
    "Rate",
    "Rates",
    "SqliteCache",
    "SqliteStore",
    "State",
    "Store",
    "StoreError",
    "decode_entries",
    "open_state",
]

STATE_FILES = (CACHE_FILE, DATA_FILE, RATES_FILE, KEY_FILE)
SQLITE_SWEEP_SECONDS = 5
VALKEY_SWEEP_SECONDS = 60
"""A sweep of Valkey scans its keys."""


def open_state(config: Config) -> State:
    """Open a config's state. Nothing is stored before its first use.

    The cache is always a local file, so that neither a start nor a search depends on Valkey.
    """
    settings = config.settings
    cache = SqliteCache(settings.state_dir / CACHE_FILE)
    owner = digest([settings.state.namespace, Owner.from_config(config).mark])
    if url := settings.state.url:
        data, rates = _open_valkey(url.get_secret_value(), settings.state)
        return State(cache, _encrypted(data, config), rates, VALKEY_SWEEP_SECONDS, owner)
    own = NamespacedStore(SqliteStore(settings.state_dir / DATA_FILE, settings.state.timeout_seconds), config)
    rates = SqliteRates(settings.state_dir / RATES_FILE, settings.state.timeout_seconds, own.prefixed)
    data = _encrypted(own, config) if settings.state.encryption_keys else own
    return State(cache, data, BatchedRates(rates), SQLITE_SWEEP_SECONDS, owner)


def _encrypted(store: Store, config: Config) -> Store:
    from gateway.state.encryption import EncryptedStore

    return EncryptedStore(store, config.settings.state, config.settings.state_dir)


def _open_valkey(url: str, settings: StateConfig) -> tuple[Store, Rates]:
    try:
        from gateway.state.valkey import ValkeyRates, ValkeyStore
        from gateway.state.valkey_client import ValkeyClient
    except ModuleNotFoundError:
        raise ConfigError('`state.url` needs the extra `valkey`. In a clone: pip install ".[valkey]"') from None
    client = ValkeyClient(url, settings)
    fallback = LocalRates() if settings.rates_while_down == "per_replica" else None
    return ValkeyStore(client, settings.namespace), ValkeyRates(client, settings.namespace, fallback)
