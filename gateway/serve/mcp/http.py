"""MCP over HTTP. A well-formed `tools/call` or `tools/list` takes the fast path. The SDK handles everything else."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any

from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.inbound import (
    ERROR_CODE_HTTP_STATUS,
    MCP_METHOD_HEADER,
    MCP_NAME_HEADER,
    MCP_PROTOCOL_VERSION_HEADER,
    decode_header_value,
)
from mcp_types import INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR, PROTOCOL_VERSION_META_KEY
from mcp_types.methods import INPUT_REQUIRED_METHODS
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from gateway.jsonrpc.bulk import SLICE, decode_in_slices
from gateway.jsonrpc.codec import decode, encode
from gateway.jsonrpc.dispatcher import Exchange, failure, failure_of
from gateway.jsonrpc.masking import mask_bytes, unmask_bytes
from gateway.serve.asgi import (
    CONNECTION,
    COPIES,
    MAX_BODY_BYTES,
    MAX_UNREAD_BYTES,
    HttpConnection,
    memory_of_body,
    read_body,
    replaying,
    send_json,
)
from gateway.serve.budget import Garbage, MemoryBudget
from gateway.serve.mcp.fast_path import is_fast_modern_call, is_fast_modern_list
from gateway.serve.mcp.handler import RequestHandler
from gateway.serve.mcp.reply import Reply
from gateway.serve.mcp.sdk import sdk_server, set_current
from gateway.serve.mcp.session import HttpSession
from gateway.serve.mcp.sessions import HttpSessions
from gateway.serve.mcp.surfaces import Surface
from gateway.util.json_limits import TooComplex
from gateway.util.values import Json, mapping, parse

Headers = dict[str, str]
FAST_METHODS = {*INPUT_REQUIRED_METHODS, "tools/list"}
"""Those during which a server may report and ask, and the list, which the SDK is slow to write."""
NO_SUCH_SESSION = failure(None, -32001, "Session not found. Initialize again.")


class McpRoutes:
    def __init__(self, session_budget: MemoryBudget) -> None:
        self._stateless = StreamableHTTPSessionManager(sdk_server, max_request_body_size=MAX_BODY_BYTES)
        self._garbage = Garbage()
        self.sessions = HttpSessions(session_budget)

    @asynccontextmanager
    async def run(self) -> AsyncIterator[None]:
        async with self._stateless.run(), self.sessions.expiring():
            try:
                yield
            finally:
                self.sessions.end_all()

    async def handle(self, surface: Surface, headers: Headers, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body, message = await _parse(await read_body(scope, receive) if scope["method"] == "POST" else bytearray())
        except TooComplex as fault:
            return await send_json(send, 400, failure(None, PARSE_ERROR, f"The request {fault}."))
        is_fast = takes_fast_path(message, headers)
        if headers.get(MCP_PROTOCOL_VERSION_HEADER) in (None, *HANDSHAKE_PROTOCOL_VERSIONS):
            session_id = headers.get(MCP_SESSION_ID_HEADER)
            session = self.sessions.open(surface) if session_id is None else self.sessions.find(session_id, surface)
            if session is None:
                return await send_json(send, 404, NO_SUCH_SESSION)
            with session:
                if is_fast and session_id:
                    return await _answer_in_session(session, message, scope, send)
                if session_id and _asks_for_stream(scope):
                    return await session.serve_stream(scope[CONNECTION], receive, send)
                self.sessions.charge(session, message, memory_of_body(scope))
                receive = await _masking(body, message, receive)
                return await session.handle(scope, receive, _from_sdk(scope, send))
        # Stateless requests can be told to be one client's only if the credential names a user.
        handler = RequestHandler(surface, surface.view.caller if surface.view.caller.user else None)
        if is_fast and _is_fast_modern(message, headers, surface):
            return await _answer_statelessly(handler, message, scope, send)
        set_current(handler)
        receive = await _masking(body, message, receive)
        try:
            return await self._stateless.handle_request(scope, receive, _from_sdk(scope, send))
        finally:
            self._garbage.add(_memory_of_envelope(message))


def _memory_of_envelope(message: Any) -> int:
    meta = mapping(mapping(message).get("params")).get("_meta")
    return COPIES * len(encode(meta))


async def _masking(body: bytearray | None, message: Any, receive: Receive) -> Receive:
    """Return a `receive` that gives the SDK the body, with the numbers masked that it would change."""
    return replaying(await mask_bytes(encode(message) if body is None else bytes(body)), receive)


def _from_sdk(scope: Scope, send: Send) -> Send:
    """Return a `send` that restores the numbers in what the SDK writes, and drops what a client is not reading."""
    connection: HttpConnection = scope[CONNECTION]

    async def send_on(message: Message) -> None:
        if not message.get("more_body") or connection.unread_bytes < MAX_UNREAD_BYTES:
            await send({**message, "body": unmask_bytes(message["body"])} if "body" in message else message)

    return send_on


async def _parse(body: bytearray) -> tuple[bytearray | None, Any]:
    """Return the body if the SDK can have it as it is, and its message. What is not JSON has none."""
    try:
        if len(body) > SLICE:
            return None, await decode_in_slices(body)
        try:
            return body, parse(body)
        except ValueError:
            json.loads(body.decode(), parse_int=str)  # it takes half an emoji and NaN, which `decode` repairs
            return None, decode(body)
    except ValueError:
        return body, None


def takes_fast_path(message: Any, headers: Headers) -> bool:
    """Whether a message is a well-formed request for one of `FAST_METHODS`."""
    return (
        type(message) is dict
        and type(message.get("method")) is str
        and message["method"] in FAST_METHODS
        and message.get("jsonrpc") == "2.0"
        and type(message.get("id")) in (int, str)
        and type(message.get("params", {})) is dict
        and _takes_json_and_streams(headers.get("content-type", ""), headers.get("accept", ""))
    )


@lru_cache(64)
def _takes_json_and_streams(content_type: str, accept: str) -> bool:
    request = Request({"type": "http", "headers": [(b"accept", accept.encode("latin-1"))]})
    return content_type.partition(";")[0] == "application/json" and all(check_accept_headers(request))


def _asks_for_stream(scope: Scope) -> bool:
    if scope["method"] != "GET":
        return False
    _, takes_streams = check_accept_headers(Request(scope))
    return takes_streams


def _is_pinged(message: Json) -> bool:
    """Whether a slow reply may turn into a stream. SDK clients cap an event at 1 MiB, which a full list exceeds."""
    return bool(message["method"] != "tools/list")


def _is_fast_modern(message: Json, headers: Headers, surface: Surface) -> bool:
    params = message.get("params", {})
    if message["method"] == "tools/list":
        is_fast = is_fast_modern_list(params)
    elif message["method"] == "tools/call" and is_fast_modern_call(params):
        tool = surface.tool_named(params["name"])
        is_fast = tool is None or not tool.has_header_params
    else:
        return False
    return is_fast and _agrees_with_headers(message["method"], params, headers)


def _agrees_with_headers(method: str, params: Json, headers: Headers) -> bool:
    """Whether the headers repeat what the body says. If they do not, the SDK words the refusal."""
    name = params.get("name")
    return (
        headers[MCP_PROTOCOL_VERSION_HEADER] == params["_meta"][PROTOCOL_VERSION_META_KEY]
        and headers.get(MCP_METHOD_HEADER) == method
        and (name is None or decode_header_value(headers.get(MCP_NAME_HEADER)) == name)
    )


async def _answer_statelessly(handler: RequestHandler, message: Json, scope: Scope, send: Send) -> None:
    """Answer a stateless request. Hanging up cancels it."""
    task = asyncio.current_task()
    reply = Reply(scope[CONNECTION], send, task.cancel if task else None, is_pinged=_is_pinged(message))
    status = 200
    try:
        try:
            result = await handler.answer(message["method"], message["params"], reply.send)
            answer = {"jsonrpc": "2.0", "id": message["id"], "result": result}
        except Exception as error:
            answer = failure_of(message["id"], error)
            if (code := answer["error"]["code"]) not in (PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS):
                status = ERROR_CODE_HTTP_STATUS.get(code, 200)
        await reply.finish(answer, status)
    except asyncio.CancelledError:
        if not reply.is_abandoned:
            raise
    finally:
        reply.close()


async def _answer_in_session(session: HttpSession, message: Json, scope: Scope, send: Send) -> None:
    """Answer a request in a session. Progress and questions travel with the reply, so no other stream is needed."""
    reply = Reply(scope[CONNECTION], send, None, session.headers, is_pinged=_is_pinged(message))
    try:
        exchange = Exchange(session.dispatcher, message["id"], reply.send)
        await reply.finish(await session.dispatcher.answer(exchange, message["method"], message.get("params")))
    finally:
        reply.close()
