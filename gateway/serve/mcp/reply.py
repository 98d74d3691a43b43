"""The HTTP reply to one request: plain JSON, unless something has to be sent before the result."""

import asyncio
from collections.abc import Callable, Sequence

from starlette.types import Send

from gateway.jsonrpc.codec import encode
from gateway.serve.asgi import MAX_UNREAD_BYTES, Header, HttpConnection, send_json
from gateway.util.values import Json

PING_SECONDS = 15
"""The time between pings. Hosts and proxies give up on a reply that stays silent."""
STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]


class Reply:
    def __init__(
        self,
        connection: HttpConnection,
        send: Send,
        on_disconnect: Callable[[], object] | None,
        headers: Sequence[Header] = (),
        is_pinged: bool = True,
    ) -> None:
        self._connection = connection
        self._send = send
        self._on_disconnect = on_disconnect
        self._headers = headers
        self._seconds = 0
        self._is_pinged = is_pinged
        self._stream: tuple[asyncio.Queue[bytes | None], asyncio.Task[None]] | None = None
        self._is_over = False
        self.is_abandoned = False
        connection.watch(self)

    def send(self, message: Json) -> None:
        """Send a notification or a question. A client that does not read loses notifications, never questions."""
        if not self._is_over and ("id" in message or self._connection.unread_bytes < MAX_UNREAD_BYTES):
            self._emit(b"event: message\r\ndata: %b\r\n\r\n" % encode(message))

    async def finish(self, message: Json, status: int = 200) -> None:
        if self._stream is None:
            self.close()
            return await send_json(self._send, status, message, self._headers)
        self.send(message)
        return await self.end_stream()

    def ping(self) -> None:
        self._emit(b": ping\r\n\r\n")

    async def end_stream(self) -> None:
        if self._stream:
            self._stream[0].put_nowait(None)
            await self._stream[1]

    def close(self) -> None:
        self._is_over = True
        self._on_disconnect = None
        if self._stream:
            self._stream[1].cancel()
            self._stream = None  # the cancelled task keeps its frame, which refers back to this

    def on_second(self) -> None:
        self._seconds += 1
        if self._is_pinged and self._seconds % PING_SECONDS == 0 and not self._is_over:
            self.ping()

    def on_disconnect(self) -> None:
        if self._on_disconnect and not self._is_over:
            self.is_abandoned = True
            self._on_disconnect()

    def _emit(self, event: bytes) -> None:
        if self._stream is None:
            events = asyncio.Queue[bytes | None]()
            self._stream = events, asyncio.create_task(self._write(events))
        self._stream[0].put_nowait(event)

    async def _write(self, events: asyncio.Queue[bytes | None]) -> None:
        await self._send({"type": "http.response.start", "status": 200, "headers": [*STREAM_HEADERS, *self._headers]})
        while event := await events.get():
            await self._send({"type": "http.response.body", "body": event, "more_body": True})
        self._on_disconnect = None
        await self._send({"type": "http.response.body"})
