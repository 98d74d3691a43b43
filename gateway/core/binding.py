"""One caller's use of one server: its source of tools, under that caller's policy."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from gateway.calls.client import Client
from gateway.calls.types import Send, ToolCall
from gateway.catalog import Listing, ServerCatalog, Tool
from gateway.catalog.names import namespaced
from gateway.catalog.warnings import PolicyWarning, policy_warnings
from gateway.config import Config
from gateway.core.catalogs import SharedCatalogs
from gateway.errors import NotDelivered
from gateway.identity import Caller
from gateway.middleware.redact import redact_data
from gateway.redaction import ServerRedactor
from gateway.review.review import DefinitionReview
from gateway.sources.base import Failure, ToolSource
from gateway.util.pacing import paced
from gateway.util.values import Json, digest

logger = logging.getLogger(__name__)

MANY_TOOLS = 200
"""Policy is applied to a longer list off the event loop."""


class ServerBinding:
    """A reload replaces it, so its settings never change."""

    def __init__(
        self,
        key: str,
        caller: Caller,
        config: Config,
        source: ToolSource,
        send: Send,
        redactor: ServerRedactor,
        review: DefinitionReview,
        catalogs: SharedCatalogs,
    ) -> None:
        """`send` is the source's own, wrapped in tracing and in the redaction of failures."""
        server, team = config.settings.servers[key], config.teams[caller.team]
        self.key = key
        self.prefix = config.settings.prefix(key)
        self.description = server.description
        self.caller = caller
        self.source = source
        self.layers = (server, team.servers[key])
        self.read_only = team.read_only or team.servers[key].read_only
        self.holds_changes = (server.on_change or config.settings.on_change) == "hold"
        self.varies = server.varies
        rules = [rule for layer in self.layers for rule in layer.rules]
        self.may_pin = any(rule.defer_loading is False for rule in rules)
        has_denial_or_guard = any(rule.enabled is False or rule.guards for rule in rules)
        self.is_restricted = self.read_only or self.holds_changes or has_denial_or_guard
        self._redacts_by_default = server.default_config.redact is not False
        self.last_catalog: ServerCatalog | None = None
        self.notices: list[str] = []
        """Why tools of `last_catalog` do not work as they did in the host."""
        self._send = send
        self._redactor = redactor
        self._review = review
        self._catalogs = catalogs
        self.host_policy = config.host_policy
        settings = [layer.model_dump(include={"default_config", "configs"}) for layer in self.layers]
        order = [list(layer.configs) for layer in self.layers]  # among globs, it counts
        self.policy = (digest([settings, order]), self.read_only, self.host_policy)
        """Equal for bindings that allow the same."""
        self._last_listing: Listing | None = None
        self._building = asyncio.Lock()

    @property
    def listing(self) -> Listing:
        return self.source.listing

    @property
    def has_private_listing(self) -> bool:
        return self.source.has_private_listing

    @property
    def listed_at(self) -> float:
        return self.source.listed_at

    @property
    def failure(self) -> Failure | None:
        return self.source.failure

    @property
    def is_starting(self) -> bool:
        """Whether nothing is known yet of its tools."""
        return self.source.state == "starting"

    @property
    def is_running(self) -> bool:
        return self.source.state == "running"

    @property
    def is_current(self) -> bool:
        """Whether `last_catalog` was made from the source's present list."""
        return self._last_listing is self.source.listing

    async def catalog(self) -> ServerCatalog:
        """Return the tools that the caller may use."""
        if self.last_catalog and self.is_current:
            return self.last_catalog
        async with self._building:  # a search and a refresh often ask at the same moment
            if self.last_catalog and self.is_current:
                return self.last_catalog
            return await self._build_catalog(self.listing)

    def apply_policy(self, listing: Listing) -> ServerCatalog:
        return ServerCatalog.from_listing(self.key, self.prefix, self.description, listing, self.layers, self._restrict)

    async def held(self) -> list[str]:
        """List the tools that wait for `toolsift review`."""
        if not self.holds_changes:
            return []
        catalog = await self.catalog()
        return sorted(self.apply_policy(self.listing).enabled.keys() - catalog.enabled.keys())

    def policy_warnings(self, catalog: ServerCatalog) -> list[PolicyWarning]:
        """Say where policy does not do what its author most likely meant."""
        names = [tool["name"] for tool in self.listing.tools]
        return list(policy_warnings(catalog, names, self.read_only)) if names else []

    def tool_by_own_name(self, catalog: ServerCatalog, name: str) -> Tool | None:
        """Look a tool up by the server's own name for it.

        A server may take names that it does not list. Where policy denies and guards nothing, it gets to judge them.
        """
        tool = catalog.by_own_name.get(name)
        if tool or self.is_restricted:
            return tool
        return Tool(f"{self.prefix}_(unlisted)", self.key, {"name": name}, description="")

    def ready_tool(self, name: str) -> Tool | None:
        """Look a tool up without waiting. None also if the server would first have to be started or read."""
        if self.last_catalog and self.source.is_serving(self._last_listing):
            return self.last_catalog.enabled.get(name)
        return None

    def still_offers(self, tool: Tool) -> bool:
        """Whether the source has this very tool now, as far as is known without waiting."""
        if self.last_catalog is None or not self.is_current:
            return False
        return (
            self.last_catalog.enabled.get(tool.name) is tool
            or self.tool_by_own_name(self.last_catalog, tool.own_name) == tool
        )

    async def call(self, call: ToolCall) -> Json:
        """Send a call once. Raises `NotDelivered` if the connection has just been lost."""
        params = {**call.params, "name": call.tool.own_name, "arguments": call.arguments}
        result = await self._send("tools/call", params, call.client)
        has_keys_to_hide = call.tool.is_redacted and self._redactor.for_data
        return await redact_data(result, self._redactor) if has_keys_to_hide else result

    async def request(self, method: str, params: Json, client: Client) -> Json:
        """Send a request that does not depend on the server's tools. It is repeated only if it was not delivered."""
        with suppress(NotDelivered):
            return await self._start_and_send(method, params, client)
        return await self._start_and_send(method, params, client)

    async def entries(self, kind: str, is_patient: bool) -> list[Any]:
        """List the server's prompts, resources or templates, without its credentials."""
        entries = await self.source.entries(kind, is_patient=is_patient)
        if self._redacts_by_default and self._redactor.for_data:
            entries = await asyncio.to_thread(self._redactor.for_data.in_json, entries)
        return entries

    async def _start_and_send(self, method: str, params: Json, client: Client) -> Json:
        await self.source.start()
        result = await self._send(method, params, client)
        return await redact_data(result, self._redactor) if self._redacts_by_default else result

    async def _build_catalog(self, listing: Listing) -> ServerCatalog:
        accepted = await self._review.screen(self, listing)
        if self._redactor.for_data:
            accepted = await asyncio.to_thread(self._without_credentials, accepted)
        key = (self.key, self.prefix, self.description, self.policy, accepted.digest)
        catalog = await self._catalogs.of_server(key, lambda: self._new_catalog(accepted))
        self.last_catalog = catalog
        self.notices = self._notices_on(accepted)
        self._last_listing = listing
        return catalog

    async def _new_catalog(self, listing: Listing) -> ServerCatalog:
        if len(listing.tools) > MANY_TOOLS:
            catalog = await asyncio.to_thread(self.apply_policy, listing)
        else:
            catalog = self.apply_policy(listing)
        for warning in self.policy_warnings(catalog):
            logger.warning("%s: %s", self.key, warning.message)
        return catalog

    def _without_credentials(self, listing: Listing) -> Listing:
        if not any(map(self._redactor.for_data.occur_in, paced([listing.hello, *listing.tools]))):
            return listing
        hello, tools = self._redactor.for_data.in_json([listing.hello, listing.tools])
        return Listing.from_entries(hello, tools, listing.left_out)

    def _restrict(self, tool: Tool) -> Tool | None:
        if self.read_only and not tool.read_only:
            return None
        restriction = self.host_policy and self.host_policy.restriction(self.key, tool.own_name, tool.name)
        if not restriction or restriction.action is None:
            return tool
        return tool.with_ask_mark() if restriction.action == "ask" else None

    def _notices_on(self, listing: Listing) -> list[str]:
        if self.host_policy is None:
            return []
        names = namespaced(self.prefix, [tool["name"] for tool in listing.tools])
        restrictions = [self.host_policy.restriction(self.key, own, name) for own, name in names.items()]
        return list(dict.fromkeys(one.notice for one in restrictions if one and one.notice))
