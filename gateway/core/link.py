"""One caller's use of one server."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from secrets import token_urlsafe
from weakref import WeakValueDictionary

import msgspec
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS

from gateway.catalog import Listing, Shelf, Tool
from gateway.config import Caller, Config
from gateway.core.approvals import Approvals
from gateway.downstream.origin import Origin
from gateway.downstream.pool import Owner, Pool
from gateway.downstream.server import Server
from gateway.downstream.session import QUESTION_SECONDS
from gateway.errors import Interrupted, Overloaded
from gateway.state import Store, StoreError
from gateway.values import Json, digest

USER_IDLE_SECONDS = 30 * 60
NOTHING = Listing()


@dataclass
class Shared:
    """What the links of one gateway have in common."""

    data: Store
    approvals: Approvals
    shelves: WeakValueDictionary[Hashable, Shelf] = field(default_factory=WeakValueDictionary)
    user_servers: dict[str, set[Server]] = field(default_factory=dict)
    """By team."""
    send: Callable[[Server, str, Json, Origin], Awaitable[Json]] = Server.request
    """How a caller's request goes to its server. Tracing wraps it."""


class Link:
    def __init__(self, key: str, caller: Caller, config: Config, pool: Pool, shared: Shared) -> None:
        server, team = config.settings.servers[key], config.teams[caller.team]
        self.key, self.prefix, self.description = key, config.settings.prefix(key), server.description
        self.caller, self.pool = caller, pool
        self.owner: Owner = {"user": caller, "team": Caller(caller.team), "shared": None}[server.isolation]
        self.layers = (server, team.servers[key])
        self.read_only = team.read_only or team.servers[key].read_only
        self.holds_changes = (server.on_change or config.settings.on_change) == "hold"
        self.varies = server.varies
        self._max_user_servers = team.limits.user_connections if self.owner == caller and caller.user else None
        self._shared = shared
        self._policy = digest([layer.model_dump(include={"default_config", "configs"}) for layer in self.layers])
        self._policy += str([list(layer.configs) for layer in self.layers])  # among globs, order counts
        self.last_shelf: Shelf | None = None
        self._shelved: Listing | None = None

    @property
    def listing(self) -> Listing:
        return self.pool.listing_for(self.owner) or NOTHING

    @property
    def failure(self) -> str | None:
        return self.pool.failure_for(self.owner)

    @property
    def is_starting(self) -> bool:
        """Whether nothing is known yet of its tools."""
        return not self.pool.settled.is_set()

    @property
    def is_running(self) -> bool:
        server = self.pool.servers.get(self.owner)
        return server is not None and server.session is not None

    @property
    def may_pin(self) -> bool:
        rules = (rule for layer in self.layers for rule in (layer.default_config, *layer.configs.values()))
        return any(rule.defer_loading is False for rule in rules)

    @property
    def is_restricted(self) -> bool:
        rules = (rule for layer in self.layers for rule in (layer.default_config, *layer.configs.values()))
        return self.read_only or self.holds_changes or any(rule.enabled is False for rule in rules)

    async def shelf(self) -> Shelf:
        listing = self.listing
        if self.last_shelf and self._shelved is listing:
            return self.last_shelf
        shown = await self._shared.approvals.screen(self, listing)
        key = (self.key, self.prefix, self.description, self._policy, self.read_only, shown.digest)
        if (shelf := self._shared.shelves.get(key)) is None:
            shelf = await asyncio.to_thread(self.shelve, shown) if len(shown.tools) > 200 else self.shelve(shown)
            shelf = self._shared.shelves.setdefault(key, shelf)
        self.last_shelf, self._shelved = shelf, listing
        return shelf

    def own_tool(self, shelf: Shelf, name: str) -> Tool | None:
        """A server may take names that it does not list. Where policy denies nothing, it gets to judge them."""
        if (tool := shelf.by_own_name.get(name)) or self.is_restricted:
            return tool
        return Tool(f"{self.prefix}_(unlisted)", self.key, {"name": name}, description="")

    def server(self) -> Server:
        """The caller's own connection, which may not be running yet."""
        server = self.pool.servers.get(self.owner)
        if server and server.is_active:
            return server
        return self._claim(self._max_user_servers) if self._max_user_servers else self.pool.server_for(self.owner)

    async def request(self, method: str, params: Json, origin: Origin) -> Json:
        if "requestState" in params:
            params = {**params, "requestState": await self._recall_state(params["requestState"])}
        result = await self._shared.send(self.server(), method, params, origin)
        if "requestState" in result and origin.is_modern:
            result["requestState"] = await self._keep_state(result["requestState"])
        return result

    def shelve(self, listing: Listing) -> Shelf:
        """The listing under the caller's policy."""
        return Shelf.of(self.key, self.prefix, self.description, listing, self.layers, self._admits)

    def _admits(self, tool: Tool) -> bool:
        return tool.read_only or not self.read_only

    def _claim(self, limit: int) -> Server:
        held = {server for server in self._shared.user_servers.get(self.caller.team, ()) if server.is_active}
        if len(held) >= limit:
            minutes = USER_IDLE_SECONDS // 60
            raise Overloaded(
                f"The team's users hold all its {limit} connections. Each ends after {minutes} idle minutes."
            )
        server = self.pool.server_for(self.owner)
        server.idle_seconds = server.idle_seconds or USER_IDLE_SECONDS
        server.start()
        self._shared.user_servers[self.caller.team] = held | {server}
        return server

    async def _keep_state(self, state: object) -> str:
        """A pending question's state stays here. The client gets a handle that is of use to no other caller."""
        handle = token_urlsafe(24)
        entry = {self._state_key(handle): msgspec.json.encode(state)}
        with _store_needed():
            await self._shared.data.put("questions", entry, seconds=QUESTION_SECONDS)
        return handle

    async def _recall_state(self, handle: object) -> object:
        with _store_needed():
            for state in (await self._shared.data.get("questions", [self._state_key(handle)])).values():
                return msgspec.json.decode(state)
        raise MCPError(INVALID_PARAMS, "Invalid or expired requestState.")

    def _state_key(self, handle: object) -> str:
        return digest([self.caller, self.key, handle])


@contextmanager
def _store_needed() -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise Interrupted("The server asked a question, which cannot be kept just now. Try again shortly.") from None
