"""The session of a legacy client over HTTP.

The SDK's transport speaks HTTP for it. Each request gets a transport of its own, since a lasting one keeps five tasks
and hundreds of objects. With thousands of idle sessions, each full garbage collection would then take a second.
"""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import suppress
from secrets import token_hex
from time import monotonic

import anyio
from mcp.server.streamable_http import LAST_EVENT_ID_HEADER, StreamableHTTPServerTransport
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from gateway.jsonrpc.dispatcher import Exchange, LeanDispatcher
from gateway.jsonrpc.masking import mask, unmask
from gateway.serve.budget import Charge
from gateway.serve.mcp.backlog import Backlog
from gateway.serve.mcp.connection import ClientConnection
from gateway.serve.mcp.surfaces import Surface
from gateway.util.values import Json

Write = Callable[[SessionMessage], Awaitable[None]]


class HttpSession:
    def __init__(self, surface: Surface, charge: Charge, on_close: Callable[["HttpSession"], None]) -> None:
        self.id = token_hex(16)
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

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer an HTTP request through the SDK's transport."""
        if scope["method"] == "GET":
            return await self._handle_stream(_without_last_event_id(scope), receive, send)
        transport = self._new_transport()
        async with anyio.create_task_group() as group, transport.connect() as (incoming, outgoing):
            group.start_soon(self._receive, incoming, outgoing.send)
            await transport.handle_request(scope, receive, send)
        if transport.is_terminated:
            self.close()
        return None

    async def _handle_stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        messages = self._stream.open()
        transport = self._new_transport()

        async def write_until_closed(write: Write) -> None:
            while message := await messages.get():
                await _write(write, message)
            await transport.terminate()
            group.cancel_scope.deadline = anyio.current_time() + 1  # a stream that was just opening has missed that

        try:
            async with transport.connect() as (_, outgoing), anyio.create_task_group() as group:
                group.start_soon(write_until_closed, outgoing.send)
                await transport.handle_request(scope, receive, send)
                group.cancel_scope.cancel()
        finally:
            self._stream.forget()

    def _new_transport(self) -> StreamableHTTPServerTransport:
        # Replies are plain JSON: SDK clients cap an event at 1 MiB, which a full list of tools exceeds.
        return StreamableHTTPServerTransport(self.id, is_json_response_enabled=True)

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


class _Messages:
    """The messages that wait for one open stream."""

    def __init__(self) -> None:
        self._queue = asyncio.Queue[tuple[Json | None, int]]()
        self._backlog = Backlog()

    def put(self, message: Json | None) -> None:
        """Queue a message, or with None the stream's end."""
        size = self._backlog.add(message) if message else 0
        if size is not None:
            self._queue.put_nowait((message, size))

    async def get(self) -> Json | None:
        message, size = await self._queue.get()
        self._backlog.remove(size)
        return message


class _StandaloneStream:
    """The way to a client between its requests. While the client has no GET open, messages are dropped."""

    def __init__(self) -> None:
        self._messages: _Messages | None = None

    def open(self) -> _Messages:
        if self._messages:
            raise HTTPException(409, "This session has a stream already. Close that one first.")
        self._messages = _Messages()
        return self._messages

    def send(self, message: Json) -> None:
        if self._messages:
            self._messages.put(message)

    def end(self) -> None:
        if self._messages:
            self._messages.put(None)

    def forget(self) -> None:
        self._messages = None


def _without_last_event_id(scope: Scope) -> Scope:
    """Turn a request to resume a stream into one for a new stream. No events are kept, so the SDK would not reply."""
    return {**scope, "headers": [header for header in scope["headers"] if header[0] != LAST_EVENT_ID_HEADER.encode()]}


async def _write(write: Write, message: Json) -> None:
    with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
        await write(SessionMessage(jsonrpc_message_adapter.validate_python(mask(message))))
