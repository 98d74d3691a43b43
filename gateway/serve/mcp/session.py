"""The session of a legacy client over HTTP.

Off the fast path, the SDK's transport speaks HTTP for it. Each request gets a transport of its own, since a lasting one
keeps five tasks and hundreds of objects. With thousands of idle sessions, a full garbage collection would take 1 s.
"""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable, Sequence
from contextlib import suppress
from secrets import token_hex
from time import monotonic

import anyio
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, StreamableHTTPServerTransport
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from gateway.jsonrpc.dispatcher import Exchange, LeanDispatcher
from gateway.jsonrpc.masking import mask, unmask
from gateway.serve.asgi import Header, HttpConnection
from gateway.serve.budget import Charge
from gateway.serve.mcp.connection import ClientConnection
from gateway.serve.mcp.reply import Reply
from gateway.serve.mcp.surfaces import Surface
from gateway.util.values import Json

Write = Callable[[SessionMessage], Awaitable[None]]


class HttpSession:
    def __init__(self, surface: Surface, charge: Charge, on_close: Callable[["HttpSession"], None]) -> None:
        self.id = token_hex(16)
        self.headers = [(MCP_SESSION_ID_HEADER.encode(), self.id.encode())]
        self.surface = surface
        self.charge = charge
        self.kept: dict[str, int] = {}
        """The sizes of the handshake and of each subscription, which stay in memory."""
        self._stream = _StandaloneStream()
        self.dispatcher = LeanDispatcher(self._stream.send)
        self._connection = ClientConnection(surface, self.dispatcher)
        self._on_close = on_close
        self._open_requests = 0
        self._used_at = monotonic()

    def __enter__(self) -> None:
        """Count the session as in use for the length of one HTTP request."""
        self._open_requests += 1

    def __exit__(self, *_: object) -> None:
        self._open_requests -= 1
        self._used_at = monotonic()
        if not self._connection.handler.session:  # its first request was no handshake
            self.close()

    @property
    def is_in_use(self) -> bool:
        return self._open_requests > 0 or not self._connection.handler.session

    @property
    def idle_seconds(self) -> float:
        return 0 if self.is_in_use else monotonic() - self._used_at

    def close(self) -> None:
        self._connection.close()
        self._stream.end()
        self._on_close(self)

    async def serve_stream(self, connection: HttpConnection, receive: Receive, send: Send) -> None:
        """Answer a GET with the session's stream, until the client hangs up or the session ends."""
        await self._stream.serve(connection, receive, send, self.headers)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer an HTTP request through the SDK's transport."""
        # Replies are plain JSON: SDK clients cap an event at 1 MiB, which a full list of tools exceeds.
        transport = StreamableHTTPServerTransport(self.id, is_json_response_enabled=True)
        async with anyio.create_task_group() as group, transport.connect() as (incoming, outgoing):
            group.start_soon(self._receive, incoming, outgoing.send)
            await transport.handle_request(scope, receive, send)
        if transport.is_terminated:
            self.close()

    async def _receive(self, incoming: AsyncIterable[SessionMessage | Exception], write: Write) -> None:
        with suppress(anyio.ClosedResourceError):
            async for item in incoming:
                if not isinstance(item, SessionMessage):
                    continue
                message = unmask(item.message.model_dump(by_alias=True, exclude_unset=True))
                if "method" in message and "id" in message:
                    exchange = Exchange(self.dispatcher, message["id"], self._stream.send)
                    reply = await self.dispatcher.answer(exchange, message["method"], message.get("params"))
                    await _write(write, reply)
                else:
                    self.dispatcher.receive(message)


class _StandaloneStream:
    """The way to a client between its requests. While the client has no GET open, messages are dropped."""

    def __init__(self) -> None:
        self._reply: Reply | None = None
        self._ended = asyncio.Event()

    async def serve(self, connection: HttpConnection, receive: Receive, send: Send, headers: Sequence[Header]) -> None:
        if self._reply:
            raise HTTPException(409, "This session has a stream already. Close that one first.")
        self._ended.clear()
        self._reply = Reply(connection, send, self.end, headers)
        listening = asyncio.create_task(self._end_at_disconnect(receive))
        try:
            self._reply.ping()  # so that the client gets the headers at once
            await self._ended.wait()
            await self._reply.end_stream()
        finally:
            listening.cancel()
            self._reply.close()
            self._reply = None

    def send(self, message: Json) -> None:
        if self._reply:
            self._reply.send(message)

    def end(self) -> None:
        self._ended.set()

    async def _end_at_disconnect(self, receive: Receive) -> None:
        """Wait for `receive` to report a disconnect, as it also does when the stream's credential ends."""
        while (await receive())["type"] != "http.disconnect":
            pass
        self.end()


async def _write(write: Write, message: Json) -> None:
    with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
        await write(SessionMessage(jsonrpc_message_adapter.validate_python(mask(message))))
