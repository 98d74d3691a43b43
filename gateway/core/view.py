"""One caller's view of the gateway. Every call and every search goes through it, from MCP, REST and the library."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from time import monotonic

from mcp.shared.subscriptions import PromptsListChanged, ResourcesListChanged, ServerEvent, ToolsListChanged

from gateway.calls.marks import ShownMarks
from gateway.calls.records import Observer, RequestRecord, with_id_if_failed
from gateway.calls.types import CallRequest, Middleware, ToolCall
from gateway.catalog import Catalog, Tool
from gateway.catalog.names import prefix_in
from gateway.core.binding import ServerBinding
from gateway.core.catalogs import SharedCatalogs
from gateway.core.overview import Overview
from gateway.core.scripts import CallerScripts
from gateway.core.withheld import guard_against
from gateway.errors import CallError, NotDelivered, NotFound, Unavailable
from gateway.identity import Caller
from gateway.middleware.limits import LimitedRequest, Quota
from gateway.middleware.stack import Chains
from gateway.results.store import ResultStore
from gateway.search import SearchRequest, SearchResult
from gateway.search.request import as_search_error
from gateway.search.service import SearchService
from gateway.sources.base import COLD_START_SECONDS, Cancel
from gateway.util.tasks import Tasks
from gateway.util.teams import activity, current_team
from gateway.util.values import Json


class ToolChanged(Unavailable):
    """The tool's definition or policy changed while the call was in the middleware. It did not run."""


class CallerView:
    def __init__(
        self,
        caller: Caller,
        quota: Quota,
        results: ResultStore,
        scripts: CallerScripts,
        *,
        checks: Sequence[Middleware],
        observers: Sequence[Observer],
        search_service: Callable[[], SearchService],
        catalogs: SharedCatalogs,
        tasks: Tasks,
    ) -> None:
        self.caller = caller
        self.quota = quota
        self.results = results
        self.scripts = scripts
        self.tasks = tasks
        self.bindings: dict[str, ServerBinding] = {}
        self.watchers: set[Callable[[str | None, ServerEvent], None]] = set()
        """Each is told of changed lists, with the key of the server, or None if it may be any."""
        self.marks_shown = ShownMarks()
        """Across all the caller's windows, for a request that cannot be tied to one."""
        self.servers_with_open_widgets: set[str] = set()
        """Those of which the caller has called a tool that shows a widget."""
        self.used_at = monotonic()
        self.last_catalog: Catalog | None = None
        self._chains = Chains.around(self._send, checks)
        self._observers = observers
        self._search_service = search_service
        self._catalogs = catalogs
        self._by_prefix: dict[str, ServerBinding] = {}
        self._overview = Overview()
        self._watches: list[Cancel] = []
        self._expects_searches = False
        self._missing_from_catalog: list[str] = []
        self._version = self._catalog_version = 0
        self._refreshing: asyncio.Task[None] | None = None

    def request(
        self, method: str, name: str, arguments: object = None, client_id: object = None, script: str | None = None
    ) -> LimitedRequest:
        """Open a request: apply the team's limits, and record it for audit, metrics and usage."""
        self.used_at = activity.last_request_at[self.caller.team] = monotonic()
        current_team.set(self.caller.team)
        record = RequestRecord(self.caller, method, name, arguments, client_id, script=script)
        return LimitedRequest(self.quota, self._observers, record)

    # Calls

    async def call(self, request: CallRequest) -> Json:
        """Call a tool. Raises `CallError` for the gateway's reasons, and `MCPError` for the server's."""
        async with self.request(
            "tools/call", request.name, request.arguments, request.client.id, request.script
        ) as record:
            result = await self.call_within(record, request)
        return result if record.failure is None or request.server else with_id_if_failed(result, record)

    async def call_within(self, record: RequestRecord, request: CallRequest) -> Json:
        """Call a tool as the work of a request that is already open. This is the one way to a tool."""
        record.name, record.arguments = request.name, request.arguments
        run_chain = self._chains.for_request(request)
        try:
            result = await run_chain(await self._resolve(record, request))
        except ToolChanged:
            result = await run_chain(await self._resolve(record, request))
        if result.get("isError"):
            record.note_failed_result(result)
        elif result.get("resultType") == "input_required":
            record.outcome = "input_required"
        else:
            record.result = result
        return result

    async def _resolve(self, record: RequestRecord, request: CallRequest) -> ToolCall:
        binding = self.bindings.get(request.server) if request.server else self.binding_named_in(request.name)
        tool = binding.ready_tool(request.name) if binding and not request.server else None
        if binding and tool is None:
            record.named_server = binding.key
            tool = await self._look_up(request.name, request.server)
        is_listed = bool(tool and request.lists and request.lists(tool))
        if tool is None or not (is_listed or request.is_from_widget or tool.is_for_model):
            if binding:
                record.guard = await guard_against(binding, request.name, is_own_name=bool(request.server))
            raise await self.unknown_tool(request)
        record.server, record.name = tool.server, tool.name
        if request.require_read_only and not tool.read_only:
            record.guard = "read_only"
            other = "run_script" if request.script else "call_tool"
            raise CallError(f"{tool.name} is not known to be read-only, and was not called. Use {other}.")
        is_direct = request.lists is not None
        return ToolCall(
            self.caller, request.client, tool, request.arguments, request.params, record, is_direct, is_listed
        )

    async def _look_up(self, name: str, server: str | None) -> Tool | None:
        """Find a tool by its namespaced name, or by a server's own. The server is started, so no cached list counts."""
        while binding := (self.bindings.get(server) if server else self.binding_named_in(name)):
            await binding.source.start()
            catalog = await binding.catalog()
            # The config or the list may have changed during these waits.
            if self.bindings.get(binding.key) is binding and binding.is_current:
                return binding.tool_by_own_name(catalog, name) if server else catalog.enabled.get(name)
        return None

    async def _send(self, call: ToolCall) -> Json:
        """End the chain: send the call, and send it again only if it provably did not arrive."""
        binding = self.bindings.get(call.tool.server)
        if binding and binding.still_offers(call.tool):
            try:
                return await binding.call(call)
            except NotDelivered:
                pass
        if await self._look_up(call.tool.own_name, call.tool.server) != call.tool:
            raise ToolChanged(f"{call.name} has just changed, and was not called. Try again.")
        return await self.bindings[call.tool.server].call(call)

    async def unknown_tool(self, request: CallRequest) -> NotFound:
        """Make the error for a name that is no tool's, with the names that were most likely meant."""
        unknown = f"Unknown tool: {request.name[:200]}"
        if request.server:
            return NotFound(unknown)
        binding = self.binding_named_in(request.name)
        if binding and binding.notices:
            return NotFound(" ".join([f"{unknown}.", *binding.notices]))
        catalog = await self.catalog(waiting_for=())
        nearest = await asyncio.to_thread(catalog.nearest, request.name)
        advice = f"Did you mean {' or '.join(nearest)}?" if nearest else "Search for what you need to do."
        return NotFound(f"{unknown}. {advice}")

    # Searches

    async def search(
        self, request: SearchRequest, within: Catalog | None = None, client_id: object = None
    ) -> SearchResult:
        """Search the current catalog, or the part of it that a conversation knows. Raises `SearchError`."""
        with as_search_error():
            async with self.request("search", "search_tools", None, client_id) as record:
                return await self.search_within(record, request, within)

    async def search_within(
        self, record: RequestRecord, request: SearchRequest, within: Catalog | None
    ) -> SearchResult:
        """Search as the work of a request that is already open."""
        self.expect_searches()
        if request.texts:
            self._search_service().preload()
        catalog = within or await self.catalog()
        starting = [] if within else self._missing_from_catalog
        found = await self._search_service().find(catalog, request, self.caller.team)
        down = {server: reason for server, reason in self.unavailable.items() if server in catalog.servers}
        record.found = replace(found, pending=(*starting, *found.pending), unavailable=down)
        return record.found

    def expect_searches(self) -> None:
        """From now on, index each new catalog before anyone asks."""
        self._expects_searches = True

    # The catalog

    async def catalog(self, waiting_for: Iterable[ServerBinding] | None = None) -> Catalog:
        """Return the current catalog. On a cold start, first wait a while for the given servers, by default all."""
        self.used_at = monotonic()
        await self.wait_for_tools(COLD_START_SECONDS, waiting_for)
        if self.last_catalog is None or self._catalog_version != self._version:
            version, starting = self._version, self.starting
            servers = [await binding.catalog() for binding in self.bindings.values()]
            self.last_catalog = self._catalogs.join(servers, await self._overview.text_for(servers))
            self._catalog_version = version
            self._missing_from_catalog = starting
        return self.last_catalog

    async def catalog_to_list(self, is_needed: Callable[[ServerBinding], bool]) -> Catalog:
        """Return the catalog for a client's list of tools. From then on, its overview stays as it is."""
        catalog = await self.catalog(
            [binding for key, binding in self.bindings.items() if is_needed(binding) or self._overview.awaits(key)]
        )
        self._overview.freeze()
        return catalog

    async def known_catalog(self) -> Catalog:
        """Return the catalog with all that the cache knows, without waiting for any server."""
        for binding in list(self.bindings.values()):
            if binding.is_starting:
                await binding.source.wait_for_cache()
        return await self.catalog(waiting_for=())

    async def complete_catalog(self, partial: bool = False) -> Catalog:
        """Return the catalog once every server has started or failed. Unless `partial`, none may be missing."""
        await self.wait_for_tools(None)
        missing = [f"{key}: {binding.failure}" for key, binding in self.bindings.items() if not binding.listing.digest]
        if missing and not partial:
            advice = "Some servers' tools are missing. Mend them, or ask for a partial list."
            raise Unavailable("\n".join([advice, *missing]))
        return await self.catalog()

    async def wait_for_tools(self, seconds: float | None, bindings: Iterable[ServerBinding] | None = None) -> None:
        """Wait for the servers that are starting, each until it has been so for `seconds`."""
        for binding in list(self.bindings.values() if bindings is None else bindings):
            if binding.is_starting:
                await binding.source.wait_for_tools(seconds)

    def binding_named_in(self, name: str) -> ServerBinding | None:
        """Return the server whose prefix a namespaced name has."""
        return self._by_prefix.get(prefix_in(name))

    @property
    def starting(self) -> list[str]:
        return [key for key, binding in self.bindings.items() if binding.is_starting]

    @property
    def unavailable(self) -> dict[str, str]:
        return {key: str(binding.failure) for key, binding in self.bindings.items() if binding.failure}

    @property
    def has_host_rules(self) -> bool:
        """Whether there can be `notices`."""
        return any(binding.host_policy for binding in self.bindings.values())

    @property
    def notices(self) -> list[str]:
        """Why some tools do not work as they did in the host that started the gateway."""
        return [notice for binding in self.bindings.values() for notice in binding.notices]

    # Following changes

    def configure(self, bindings: Sequence[ServerBinding], overview: str | None) -> None:
        """Replace the view's servers, as after a reload."""
        before = [binding.source.identity for binding in self.bindings.values()]
        for cancel in self._watches:
            cancel()
        self._watches = [binding.source.watch(partial(self._on_event, binding.key)) for binding in bindings]
        self.bindings = {binding.key: binding for binding in bindings}
        self._by_prefix = {binding.prefix: binding for binding in bindings}
        self._overview.configure(bindings, overview)
        self._invalidate_catalog()
        if before != [binding.source.identity for binding in bindings]:
            self._notify(None, PromptsListChanged())
            self._notify(None, ResourcesListChanged())

    def _on_event(self, server: str, event: ServerEvent | None) -> None:
        if event is None or isinstance(event, ToolsListChanged):
            self._invalidate_catalog()
        else:
            self._notify(server, event)

    def _invalidate_catalog(self) -> None:
        self._version += 1
        if (self.bindings or self.watchers) and self._refreshing is None:
            self._refreshing = self.tasks.start(self._refresh())

    async def _refresh(self) -> None:
        """Rebuild and announce the catalog until it is current. The pause turns a storm of changes into a few."""
        try:
            while True:
                catalog = await self.catalog()
                if self._expects_searches and not self.starting:
                    self._search_service().prepare(catalog)
                self._notify(None, ToolsListChanged())
                await asyncio.sleep(0.05)
                if catalog is self.last_catalog and self._catalog_version == self._version:
                    return
        finally:
            self._refreshing = None

    def _notify(self, server: str | None, event: ServerEvent) -> None:
        for watcher in list(self.watchers):
            watcher(server, event)
