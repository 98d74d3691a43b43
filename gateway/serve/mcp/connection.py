"""A lasting connection with one client: all of stdio, or a legacy session over HTTP."""

from collections.abc import Awaitable
from typing import Any, cast

import anyio
from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner, serve_one
from mcp.shared.dispatcher import DispatchContext
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp_types import INVALID_REQUEST, PROTOCOL_VERSION_META_KEY, UNSUPPORTED_PROTOCOL_VERSION
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from gateway.jsonrpc.dispatcher import Exchange, LeanDispatcher, Params
from gateway.serve.mcp.fast_path import is_fast_legacy_call, is_fast_modern_call
from gateway.serve.mcp.handler import RequestHandler
from gateway.serve.mcp.sdk import sdk_server, set_current
from gateway.serve.mcp.surfaces import Surface
from gateway.util.values import Json


class ClientConnection:
    """Passes a client's requests to its handler: tool calls on the fast path, and the rest through the SDK."""

    def __init__(self, surface: Surface, dispatcher: LeanDispatcher) -> None:
        self.handler = RequestHandler(surface)
        self.dispatcher = dispatcher
        self._runner = ServerRunner(sdk_server, Connection.for_loop(dispatcher), {})
        self._is_modern = False
        self._initializing = anyio.Lock(fast_acquire=True)
        dispatcher.start(self._on_request, self._on_notify)

    def close(self) -> None:
        """End the connection. It is then in no cycle, so all that the client has declared is freed at once."""
        self.dispatcher.stop()
        self.handler.leave()
        for cached_method in ("on_request", "on_notify"):
            vars(self._runner).pop(cached_method, None)

    def _on_request(self, context: DispatchContext[Any], method: str, params: Params) -> Awaitable[Json]:
        exchange = cast(Exchange, context)
        if method == "tools/call" and self._is_fast(params):
            return self.handler.answer(method, cast(Json, params), exchange.send, exchange.send_raw_request)
        set_current(self.handler, exchange)
        return self._through_sdk(context, method, params)

    async def _through_sdk(self, context: DispatchContext[Any], method: str, params: Params) -> Json:
        async with self._initializing:  # a client may send its next request without waiting for the handshake
            if method == "initialize":
                return await self._initialize(context, params)
        if self._is_modern or (not self.handler.session and _has_envelope(params)):
            return await self._modern_request(context, method, params)
        if _has_envelope(params):
            raise MCPError(INVALID_REQUEST, "This connection began with `initialize`, and takes no envelopes.")
        return await self._runner.on_request(context, method, params)

    def _is_fast(self, params: Params) -> bool:
        if self.handler.session:
            return is_fast_legacy_call(params)
        return self._is_modern and is_fast_modern_call(params)

    async def _initialize(self, context: DispatchContext[Any], params: Params) -> Json:
        if self._is_modern:
            versions = {"supported": list(MODERN_PROTOCOL_VERSIONS), "requested": (params or {}).get("protocolVersion")}
            raise MCPError(
                UNSUPPORTED_PROTOCOL_VERSION, "This connection is stateless, and takes no handshake.", versions
            )
        result = await self._runner.on_request(context, "initialize", params)
        self.handler.settle(dict(params or {}), self.dispatcher.send, self.dispatcher.send_raw_request)
        return result

    async def _modern_request(self, context: DispatchContext[Any], method: str, params: Params) -> Json:
        route = classify_inbound_request({"method": method, "params": params})
        if isinstance(route, InboundLadderRejection):
            raise MCPError(route.code, route.message, route.data)
        self._is_modern = self._is_modern or method != "server/discover"  # a probe may be followed by a handshake
        connection = Connection.from_envelope(route.protocol_version, route.client_info, route.client_capabilities)
        return await serve_one(sdk_server, context, method, params, connection=connection, lifespan_state={})

    async def _on_notify(self, context: DispatchContext[Any], method: str, params: Params) -> None:
        set_current(self.handler)
        async with self._initializing:
            if self.handler.session:
                await self._runner.on_notify(context, method, params)


def _has_envelope(params: Params) -> bool:
    meta = params.get("_meta") if params else None
    return isinstance(meta, dict) and PROTOCOL_VERSION_META_KEY in meta
