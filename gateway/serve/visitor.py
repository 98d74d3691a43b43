"""One client at a surface, and the answers to its requests. The SDK has checked them, or they are plain calls."""

from collections.abc import Awaitable, Callable
from functools import partial

from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import ServerEvent, event_to_notification
from mcp_types import CLIENT_CAPABILITIES_META_KEY, INVALID_PARAMS, LOG_LEVEL_META_KEY

from gateway.catalog.arguments import unquoted
from gateway.core import Call
from gateway.downstream.origin import Origin, nobody
from gateway.errors import CallError, NotFound
from gateway.serve import eras
from gateway.serve.feed import Feed
from gateway.serve.surfaces import Surface
from gateway.values import Json, error_result
from gateway.wire.dispatcher import Send, notification

Ask = Callable[[str, Json], Awaitable[Json]]
_EMPTY: Json = {}


class Visitor:
    def __init__(self, surface: Surface, identity: object = None) -> None:
        self.surface = surface
        self.identity = identity or self
        self.standing: Origin | None = None
        """A legacy client's lasting settings, and the way to it between requests."""
        self._feed: Feed | None = None

    def settle(self, capabilities: Json, send: Send, ask: Ask) -> None:
        """A legacy client has initialized."""

        def tell(event: ServerEvent) -> None:
            told = event_to_notification(event, {}).model_dump(by_alias=True, exclude_none=True)
            send(notification(told["method"], {key: value for key, value in told["params"].items() if value}))

        self.leave()
        self.standing = Origin(self.identity, capabilities=capabilities, send=send, ask=ask)
        self._feed = Feed(self.surface)
        self._feed.subscribe(tell)

    def leave(self) -> None:
        if self._feed:
            self._feed.close()

    async def answer(self, method: str, params: Json, send: Send, ask: Ask = nobody) -> Json:
        meta, standing = params.get("_meta") or _EMPTY, self.standing
        token = meta.get("progressToken")
        if standing:
            origin = Origin(self.identity, False, standing.capabilities, standing.log_level, token, send, ask, standing)
        else:
            capabilities = meta.get(CLIENT_CAPABILITIES_META_KEY) or _EMPTY
            origin = Origin(self.identity, True, capabilities, meta.get(LOG_LEVEL_META_KEY), token, send)
        try:
            handle = HANDLERS.get(method) or partial(Visitor._other, method=method)
            result = await handle(self, eras.without_envelope(params), origin)
        except (CallError, MCPError) as error:
            raise eras.error_for(method, error, origin.is_modern) from None
        return eras.modern_result(method, result) if origin.is_modern else eras.legacy_result(method, result)

    def roots_changed(self) -> None:
        for link in self.surface.team.links.values():
            if link.is_running and (session := link.server().session):
                session.roots_changed(self.identity)

    async def _call_tool(self, params: Json, origin: Origin) -> Json:
        name, arguments = params.pop("name"), params.pop("arguments", None) or {}
        if self.surface.server is None:
            params.pop("task", None)  # only a transparent surface offers tasks
        try:
            return await self.surface.call(Call(name, arguments, origin, params))
        except NotFound:
            raise
        except CallError as error:
            return error_result(str(error))

    async def _list_tools(self, params: Json, origin: Origin) -> Json:
        """Always one page: some hosts read no other."""
        _refuse_cursor(params)
        catalog = await self.surface.catalog()
        if self._feed:
            self._feed.has_listed(self.surface.version_of(catalog))
        return {"tools": await self.surface.tools(catalog, origin.is_modern)}

    async def _list(self, params: Json, origin: Origin, kind: str) -> Json:
        _refuse_cursor(params)
        return {kind: await self.surface.listing(kind, origin.is_modern)}

    async def _subscribe(self, params: Json, origin: Origin) -> Json:
        if self._feed:
            await self._feed.follow(params["uri"])
        return {}

    async def _unsubscribe(self, params: Json, origin: Origin) -> Json:
        if self._feed:
            self._feed.unfollow(params["uri"])
        return {}

    async def _set_log_level(self, params: Json, origin: Origin) -> Json:
        if self.standing:
            self.standing.log_level = params["level"]
        return {}

    async def _other(self, params: Json, origin: Origin, method: str) -> Json:
        return await self.surface.other(method, params, origin)


HANDLERS: dict[str, Callable[[Visitor, Json, Origin], Awaitable[Json]]] = {
    "tools/call": Visitor._call_tool,
    "tools/list": Visitor._list_tools,
    "prompts/list": partial(Visitor._list, kind="prompts"),
    "prompts/get": lambda visitor, params, origin: visitor.surface.features.get_prompt(params, origin),
    "resources/list": partial(Visitor._list, kind="resources"),
    "resources/templates/list": partial(Visitor._list, kind="resourceTemplates"),
    "resources/read": lambda visitor, params, origin: visitor.surface.features.read_resource(params, origin),
    "resources/subscribe": Visitor._subscribe,
    "resources/unsubscribe": Visitor._unsubscribe,
    "completion/complete": lambda visitor, params, origin: visitor.surface.features.complete(params, origin),
    "logging/setLevel": Visitor._set_log_level,
}


def with_arguments_unquoted(params: Json) -> Json:
    """Some hosts pass on a model's arguments as JSON text."""
    return (
        {**params, "arguments": unquoted(params["arguments"] or "{}")}
        if isinstance(params.get("arguments"), str)
        else params
    )


def _refuse_cursor(params: Json) -> None:
    if params.get("cursor"):
        raise MCPError(INVALID_PARAMS, "Invalid cursor: lists here have one page.")
