"""What an MCP client is shown of a team's tools: the search surface, the full surface, or one server."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Hashable
from functools import cached_property, partial

from mcp.shared.exceptions import MCPError
from mcp_types import METHOD_NOT_FOUND, MISSING_REQUIRED_CLIENT_CAPABILITY, URL_ELICITATION_REQUIRED
from msgspec.structs import replace

from gateway.calls.client import Client
from gateway.catalog import Catalog, Tool, widgets
from gateway.catalog.widgets import Widgets
from gateway.config.hosts import CODEX_MAX_TOOLS
from gateway.core import CallerView, CallRequest
from gateway.core.binding import ServerBinding
from gateway.core.resources import PromptsAndResources
from gateway.errors import NotFound, Unavailable
from gateway.metatools import registry
from gateway.metatools.dispatch import answer_model
from gateway.results.failures import Expected, failure_result, result_of
from gateway.serve.mcp import definitions
from gateway.serve.mcp.compat.python_sdk import fit_for_python_sdk
from gateway.serve.mcp.compat.typescript_sdk import fit_for_typescript_sdk
from gateway.serve.mcp.instructions import instructions_for
from gateway.serve.mcp.widgets import called_by_widget, for_widget_host, widget_tools, with_pages_mapped
from gateway.util.values import Json

CAPABILITIES: Json = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
    **widgets.CAPABILITY,
}
_FOR_THE_HOST = (MISSING_REQUIRED_CLIENT_CAPABILITY, URL_ELICITATION_REQUIRED)
"""Errors that a host acts on, and a model cannot."""


class Surface(ABC):
    server: str | None = None
    """The one server that it shows, under that server's own names."""

    def __init__(self, view: CallerView) -> None:
        self.view = view

    @cached_property
    def prompts_and_resources(self) -> PromptsAndResources:
        return PromptsAndResources(self.view, self.server)

    @abstractmethod
    async def server_info(self) -> Json:
        """Return our part of the answer to `initialize` and `server/discover`."""

    async def catalog(self) -> Catalog:
        return await self.view.catalog()

    async def catalog_to_follow(self) -> Catalog:
        """Return the catalog from which a client that starts to listen is told of changes."""
        return await self.view.catalog(waiting_for=())

    @abstractmethod
    async def tools(self, catalog: Catalog, client: Client) -> list[Json]: ...

    @abstractmethod
    def version_of(self, catalog: Catalog) -> Hashable:
        """Return a value that changes when the list of tools does."""

    async def listing(self, kind: str, is_modern: bool) -> list[Json]:
        """List prompts, resources or templates. In a shared list, one odd entry must not cost the others."""
        entries = await self.prompts_and_resources.listing(kind)

        def fit() -> list[Json]:
            shown = entries if self.server else list(map(fit_for_typescript_sdk, entries))
            return fit_for_python_sdk(kind, shown, is_modern)

        return await asyncio.to_thread(fit)

    @abstractmethod
    def call(self, name: str, arguments: Json, client: Client, params: Json) -> Awaitable[Json]:
        """Call a tool. A failure becomes a result, unless it is one for the host."""

    def lists(self, tool: Tool) -> bool:
        """Whether a host has one of the team's tools in its list."""
        return True

    @abstractmethod
    def tool_named(self, name: str) -> Tool | None:
        """Look a tool up, as far as it is known without waiting."""

    async def relay_unknown(self, method: str, params: Json, client: Client) -> Json:
        """Answer a method that the core protocol does not have."""
        raise MCPError(METHOD_NOT_FOUND, "Method not found", method)


class SharedSurface(Surface):
    """Shows all the team's servers under namespaced names, with some tools of the gateway's own."""

    own_tools: registry.MetaTools

    def __init__(self, view: CallerView) -> None:
        super().__init__(view)
        view.expect_searches()

    @property
    def offered_tools(self) -> registry.MetaTools:
        return registry.offered(self.own_tools, self.view)

    async def tools(self, catalog: Catalog, client: Client) -> list[Json]:
        def build() -> list[Json]:
            listed = self._definitions(catalog, client)
            if client.shows_widgets:
                listed = for_widget_host(catalog, listed, widget_tools(catalog, self.lists), client.is_modern)
            return with_pages_mapped(catalog, listed)

        own = [definitions.always_loaded(tool) for tool in registry.definitions(self.offered_tools, catalog.overview)]
        return [*own, *await asyncio.to_thread(build)]

    @abstractmethod
    def _definitions(self, catalog: Catalog, client: Client) -> list[Json]:
        """Return the definitions of the servers' tools that it lists."""

    def call(self, name: str, arguments: Json, client: Client, params: Json) -> Awaitable[Json]:
        params.pop("task", None)  # only a transparent surface offers tasks
        request = CallRequest(name, arguments, client, params, lists=self.lists)
        if name in self.own_tools:
            return answer_model(self.view, self.own_tools, request, partial(_is_for_the_host, params))
        tool = self.tool_named(name)
        return self._call_directly(request, tool) if _is_plain(tool) else self._look_up_and_call(request)

    async def _look_up_and_call(self, request: CallRequest) -> Json:
        """Ask the named server's catalog first. After a reload, the whole team's takes much longer to make."""
        if binding := self.view.binding_named_in(request.name):
            await binding.catalog()
        tool = self.tool_named(request.name)
        return await (self._call_directly(request, tool) if _is_plain(tool) else self._call_with_widgets(request))

    async def _call_with_widgets(self, request: CallRequest) -> Json:
        """Call a tool that shows a widget, or by a name that may come from one."""
        catalog = await self.view.known_catalog()
        shows_widgets = request.client.shows_widgets
        tool = self.tool_named(request.name)
        is_listed = tool is not None and self.lists(tool)
        if not is_listed and (meant := called_by_widget(self.view, widget_tools(catalog, self.lists), request.name)):
            tool = meant
            request = replace(request, name=tool.name, lists=lambda _: shows_widgets, is_from_widget=True)
            result = await _call_whole(self.view, request)
        elif tool and tool.page:
            self.view.servers_with_open_widgets.add(tool.server)
            result = await (_call_whole(self.view, request) if shows_widgets else self._call_directly(request, tool))
        else:
            return await self._call_directly(request, tool)
        return Widgets.of(catalog).with_pages_mapped(tool.server, result)

    def _call_directly(self, request: CallRequest, tool: Tool | None) -> Awaitable[Json]:
        """Call a tool by its namespaced name. `tool` is None if it is not known yet."""
        return _call_whole(self.view, request)

    def tool_named(self, name: str) -> Tool | None:
        binding = self.view.binding_named_in(name)
        return binding.last_catalog.enabled.get(name) if binding and binding.last_catalog else None


class FullSurface(SharedSurface):
    """Lists every tool, for hosts that defer tools by themselves."""

    own_tools = registry.FULL_SURFACE

    async def server_info(self) -> Json:
        return {"capabilities": CAPABILITIES, "instructions": await instructions_for(self.view, lists_all_tools=True)}

    async def catalog(self) -> Catalog:
        return await self.view.catalog_to_list(lambda binding: True)

    async def tools(self, catalog: Catalog, client: Client) -> list[Json]:
        listed = await super().tools(catalog, client)
        of_servers = listed[len(self.offered_tools) :]
        return (
            of_servers if len(of_servers) <= CODEX_MAX_TOOLS < len(listed) else listed
        )  # ours would cost all the others

    def _definitions(self, catalog: Catalog, client: Client) -> list[Json]:
        return [tool for server in catalog.servers.values() for tool in definitions.server_definitions(server, client)]

    def version_of(self, catalog: Catalog) -> Hashable:
        return catalog.digest, *self.offered_tools


class SearchSurface(SharedSurface):
    """Lists only the gateway's own tools and the pinned ones."""

    own_tools = registry.SEARCH_SURFACE

    async def server_info(self) -> Json:
        return {"capabilities": CAPABILITIES, "instructions": await instructions_for(self.view, lists_all_tools=False)}

    async def catalog(self) -> Catalog:
        return await self.view.catalog_to_list(lambda binding: binding.may_pin)

    async def catalog_to_follow(self) -> Catalog:
        return await self.view.catalog_to_list(lambda binding: False)

    def _definitions(self, catalog: Catalog, client: Client) -> list[Json]:
        return definitions.namespaced(catalog.pinned, client.is_modern)

    def version_of(self, catalog: Catalog) -> Hashable:
        pinning = dict.fromkeys(catalog.servers[tool.server].digest for tool in catalog.pinned)
        return catalog.overview, *self.offered_tools, *pinning, Widgets.of(catalog).contested if pinning else None

    def lists(self, tool: Tool) -> bool:
        return not tool.deferred and tool.is_for_model

    def _call_directly(self, request: CallRequest, tool: Tool | None) -> Awaitable[Json]:
        """Cut a pinned tool's large result. A tool that is not listed is called by a program, which gets it whole."""
        if tool and not self.lists(tool):
            return _call_whole(self.view, request)
        return self._call_maybe_pinned(request, tool)

    async def _call_maybe_pinned(self, request: CallRequest, tool: Tool | None) -> Json:
        if tool is None and (binding := self.view.binding_named_in(request.name)) and binding.may_pin:
            await binding.source.wait_for_tools()
            tool = (await binding.catalog()).enabled.get(request.name)
        if tool is None or not self.lists(tool):
            return await _call_whole(self.view, request)

        def stays_error(error: Expected) -> bool:
            return _is_protocol_error(error) and self.view.results.fits(failure_result(error))

        return await answer_model(self.view, self.own_tools, request, stays_error, tool.output_schema)


class ServerSurface(Surface):
    """Shows one server as it is, under its own names."""

    def __init__(self, view: CallerView, server: str) -> None:
        self.server: str = server
        super().__init__(view)

    @property
    def _binding(self) -> ServerBinding:
        if self.server not in self.view.bindings:
            raise Unavailable(f"There is no server `{self.server}` any more.")
        return self.view.bindings[self.server]

    async def server_info(self) -> Json:
        catalog = await self.catalog()
        listing = self._binding.listing
        if not listing.digest:
            return {"capabilities": CAPABILITIES}
        # A restart or a reload can change any list, whatever the server promises.
        changing = {
            kind: {**listing.capabilities[kind], "listChanged": True}
            for kind in ("tools", "prompts", "resources")
            if isinstance(listing.capabilities.get(kind), dict)
        }
        own = {"serverInfo": listing.hello.get("serverInfo"), "instructions": catalog.servers[self.server].instructions}
        return {"capabilities": listing.capabilities | changing} | {key: value for key, value in own.items() if value}

    async def catalog(self) -> Catalog:
        return await self.view.catalog(waiting_for=[self._binding])

    async def tools(self, catalog: Catalog, client: Client) -> list[Json]:
        if not self._binding.listing.digest:
            reason = self._binding.failure or "it is still starting."
            raise Unavailable(f"The server `{self.server}` is unavailable: {reason}")
        tools = definitions.tools_for(catalog.servers[self.server], client)
        listed = [definitions.own_definition(tool) for tool in tools.values()]
        return await asyncio.to_thread(fit_for_python_sdk, "tools", listed, client.is_modern)

    def version_of(self, catalog: Catalog) -> Hashable:
        return catalog.servers[self.server].digest if self.server in catalog.servers else None

    def call(self, name: str, arguments: Json, client: Client, params: Json) -> Awaitable[Json]:
        request = CallRequest(name, arguments, client, params, lists=self.lists, server=self.server)
        return _call_whole(self.view, request)

    def tool_named(self, name: str) -> Tool | None:
        binding = self.view.bindings.get(self.server)
        return binding.last_catalog.by_own_name.get(name) if binding and binding.last_catalog else None

    async def relay_unknown(self, method: str, params: Json, client: Client) -> Json:
        """Relay an unknown method, unless the team is denied anything: what the method does cannot be known."""
        if self._binding.is_restricted and not method.startswith("tasks/"):
            return await super().relay_unknown(method, params, client)
        async with self.view.request("other", method, params, client.id) as record:
            record.server = self.server
            return await self._binding.request(method, params, client)


def _call_whole(view: CallerView, request: CallRequest) -> Awaitable[Json]:
    return result_of(view.call(request), _is_protocol_error)


def _is_plain(tool: Tool | None) -> bool:
    """Whether a tool is known, and has nothing to do with widgets."""
    return tool is not None and tool.is_for_model and not tool.page


def _is_for_the_host(params: Json, error: Expected) -> bool:
    """Whether this failure of one of the gateway's own tools must stay an error."""
    return isinstance(error, MCPError) and (error.code in _FOR_THE_HOST or "requestState" in params)


def _is_protocol_error(error: Expected) -> bool:
    """Whether MCP wants this failure of a direct call as an error: an unknown tool, or the server's own error."""
    return isinstance(error, NotFound | MCPError)
