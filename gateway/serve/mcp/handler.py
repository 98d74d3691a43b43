"""Answering one client's MCP requests. The SDK has checked them, or they came by the fast path."""

from collections.abc import Awaitable, Callable
from functools import partial

from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import ServerEvent, event_to_notification
from mcp_types import CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, INVALID_PARAMS, LOG_LEVEL_META_KEY

from gateway.calls.client import Client, nobody
from gateway.calls.marks import ShownMarks
from gateway.errors import CallError
from gateway.jsonrpc.dispatcher import Send, notification
from gateway.serve.mcp.compat import eras
from gateway.serve.mcp.subscriptions import ClientSubscriptions
from gateway.serve.mcp.surfaces import Surface
from gateway.util.values import Json, parse_if_json

Ask = Callable[[str, Json], Awaitable[Json]]
_EMPTY: Json = {}


class RequestHandler:
    def __init__(self, surface: Surface, identity: object = None) -> None:
        self.surface = surface
        self.identity = identity or object()
        self.session: Client | None = None
        """A legacy client's lasting settings, and the way to it between requests."""
        self._subscriptions: ClientSubscriptions | None = None
        self._marks_shown = surface.view.marks_shown

    def settle(self, hello: Json, send: Send, ask: Ask) -> None:
        """Begin the session of a legacy client that has initialized, with the params of that request."""

        def tell(event: ServerEvent) -> None:
            told = event_to_notification(event, {}).model_dump(by_alias=True, exclude_none=True)
            send(notification(told["method"], {key: value for key, value in told["params"].items() if value}))

        self.leave()
        self.session = Client(
            self.identity, capabilities=hello["capabilities"], send=send, ask=ask, info=hello.get("clientInfo")
        )
        self._subscriptions = ClientSubscriptions(self.surface, self.identity)
        self._subscriptions.subscribe(tell)

    def leave(self) -> None:
        if self._subscriptions:
            self._subscriptions.close()

    async def answer(self, method: str, params: Json, send: Send, ask: Ask = nobody) -> Json:
        meta, session = params.get("_meta") or _EMPTY, self.session
        token = meta.get("progressToken")
        if session:
            client = Client(self.identity, False, session.capabilities, session.log_level, token, send, ask, session)
            client.info = session.info
        else:
            capabilities = meta.get(CLIENT_CAPABILITIES_META_KEY) or _EMPTY
            client = Client(self.identity, True, capabilities, meta.get(LOG_LEVEL_META_KEY), token, send)
            client.info = meta.get(CLIENT_INFO_META_KEY)
        client.marks_shown = self._marks_shown
        try:
            handle = HANDLERS.get(method) or partial(RequestHandler._other, method=method)
            result = await handle(self, eras.without_envelope(params), client)
        except (CallError, MCPError) as error:
            raise eras.error_for(method, error, client.is_modern) from None
        return eras.modern_result(method, result) if client.is_modern else eras.legacy_result(method, result)

    def roots_changed(self) -> None:
        for binding in self.surface.view.bindings.values():
            binding.source.roots_changed(self.identity)

    def _call_tool(self, params: Json, client: Client) -> Awaitable[Json]:
        name = params.pop("name")
        arguments = params.pop("arguments", None) or {}
        return self.surface.call(name, arguments, client, params)

    async def _get_prompt(self, params: Json, client: Client) -> Json:
        return await self.surface.prompts_and_resources.get_prompt(params, client)

    async def _read_resource(self, params: Json, client: Client) -> Json:
        return await self.surface.prompts_and_resources.read_resource(params, client)

    async def _complete(self, params: Json, client: Client) -> Json:
        return await self.surface.prompts_and_resources.complete(params, client)

    async def _list_tools(self, params: Json, client: Client) -> Json:
        """List the tools, always on one page: some hosts read no other."""
        _refuse_cursor(params)
        catalog = await self.surface.catalog()
        if self._subscriptions:
            self._subscriptions.has_listed(self.surface.version_of(catalog))
        if client.obeys_ask_mark:
            self.surface.view.marks_shown.note(catalog)
            self._marks_shown = ShownMarks()
            self._marks_shown.note(catalog)
        return {"tools": await self.surface.tools(catalog, client)}

    async def _list(self, params: Json, client: Client, kind: str) -> Json:
        _refuse_cursor(params)
        return {kind: await self.surface.listing(kind, client.is_modern)}

    async def _subscribe(self, params: Json, client: Client) -> Json:
        if self._subscriptions:
            await self._subscriptions.follow(params["uri"])
        return {}

    async def _unsubscribe(self, params: Json, client: Client) -> Json:
        if self._subscriptions:
            self._subscriptions.unfollow(params["uri"])
        return {}

    async def _set_log_level(self, params: Json, client: Client) -> Json:
        if self.session:
            self.session.log_level = params["level"]
        return {}

    async def _other(self, params: Json, client: Client, method: str) -> Json:
        return await self.surface.relay_unknown(method, params, client)


HANDLERS: dict[str, Callable[[RequestHandler, Json, Client], Awaitable[Json]]] = {
    "tools/call": RequestHandler._call_tool,
    "tools/list": RequestHandler._list_tools,
    "prompts/list": partial(RequestHandler._list, kind="prompts"),
    "prompts/get": RequestHandler._get_prompt,
    "resources/list": partial(RequestHandler._list, kind="resources"),
    "resources/templates/list": partial(RequestHandler._list, kind="resourceTemplates"),
    "resources/read": RequestHandler._read_resource,
    "resources/subscribe": RequestHandler._subscribe,
    "resources/unsubscribe": RequestHandler._unsubscribe,
    "completion/complete": RequestHandler._complete,
    "logging/setLevel": RequestHandler._set_log_level,
}


def with_arguments_unquoted(params: Json) -> Json:
    """Unpack the arguments. Some hosts pass on a model's arguments as JSON text."""
    if not isinstance(params.get("arguments"), str):
        return params
    return {**params, "arguments": parse_if_json(params["arguments"] or "{}")}


def _refuse_cursor(params: Json) -> None:
    if params.get("cursor"):
        raise MCPError(INVALID_PARAMS, "Invalid cursor: lists here have one page.")
