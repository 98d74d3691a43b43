"""One client's HTTP connection: uvicorn's protocol, with the limits and deadlines that it lacks.

What the connection reads is in one of four states:

    WAITING     -> HEAD at the first byte of a request
    HEAD        -> BODY at the end of the headers
    BODY        -> WAITING at the end of the request
    DISCARDING  Any state leads here when a limit is broken. Closing at once would reset the connection, and the
                client would lose the refusal.

Writing never waits for the client. So all that it has not read is in the transport's buffer, where it is counted.
"""

import asyncio
import json
import logging
import math
from collections.abc import Callable
from enum import Enum, auto
from time import monotonic
from types import MappingProxyType
from typing import Any, cast

import httptools
from starlette.exceptions import HTTPException
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from gateway.jsonrpc.codec import MAX_MESSAGE_BYTES
from gateway.serve.asgi import CONNECTION, MAX_UNREAD_BYTES, PendingReply, refusal_body
from gateway.serve.http.connections import CONNECTION_BYTES, Connections

logger = logging.getLogger(__name__)

MAX_HEAD_BYTES = 64 * 2**10
MAX_URL_BYTES = 16 * 2**10
MAX_HEADERS = 200
MAX_PIPELINED = 16
MAX_UNCLAIMED_BYTES = 2**19
"""The most that uvicorn holds of a request before it stops reading."""
FREE_CHUNKS = 10_000
BYTES_FOR_A_CHUNK = 256
"""A body earns a further chunk with this many bytes. Parsing costs time for each chunk, however small."""
REQUEST_SECONDS = 30
"""The time for a request's head, and the longest pause in its body."""
MIN_BYTES_PER_SECOND = 1000
UNREAD_SECONDS = 60
"""How long a client may read nothing of a reply."""
MAX_BUFFER_BYTES = MAX_MESSAGE_BYTES + 2 * MAX_UNREAD_BYTES
"""Room for the largest reply, behind the notifications that came before it."""
LINGER_SECONDS = 5
DISCARD_PAUSE_SECONDS = 0.002
"""The pause after reading bytes that nobody wants, so that a fast sender cannot keep the event loop busy."""
FEED_BYTES = 8 * 2**10
"""The limits are checked each time the parser has had this much."""
_NO_SCOPE: Any = MappingProxyType({})


class Reading(Enum):
    WAITING = auto()
    HEAD = auto()
    BODY = auto()
    DISCARDING = auto()


class _BufferingFlow(FlowControl):
    """Calls `on_backlog` where uvicorn would wait for the client to read."""

    def __init__(self, transport: asyncio.Transport, on_backlog: Callable[[], None]) -> None:
        super().__init__(transport)
        self._on_backlog = on_backlog

    async def drain(self) -> None:
        self._on_backlog()


class _JoiningTransport:
    """Sends the head of a reply of known length together with its body. uvicorn would make two system calls."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head: bytes | None = None
        self.close = transport.close
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head:
            self._transport.writelines((self._head, data))
        elif self._head is None and b"\r\ncontent-length: " in data:
            self._head = data
            return
        else:
            self._transport.write(data)
        self._head = b""


class ClientProtocol(HttpToolsProtocol):
    def __init__(self, table: Connections, **options: Any) -> None:
        super().__init__(**options)
        self.progress_at = monotonic()
        self._table = table
        self._reading = Reading.WAITING
        self._read_by = monotonic() + REQUEST_SECONDS
        self._head_bytes = 0
        """The bytes since the last part of a body: a head, or a chunk's extensions, or trailers."""
        self._unclaimed_bytes = 0
        """The bytes of requests that are held before any team answers for them."""
        self._is_claimed = False
        self._spare_chunks = 0.0
        self._answering: RequestResponseCycle | None = None
        """The request whose turn it is or was last. uvicorn's `cycle` is the one that was read last."""
        self._reply: PendingReply | None = None
        self._unread_before = 0
        self._is_charge_due = False

    @property
    def unread_bytes(self) -> int:
        return self.transport.get_write_buffer_size()

    def claim(self, team: str) -> None:
        """Count the connection as a team's until its reply is complete, or refuse the request."""
        self._table.set_busy(self, team)
        self._is_claimed = True

    def watch(self, reply: PendingReply) -> None:
        """Tell the current request's reply of each second that passes, and of a disconnect."""
        if self.transport.is_closing():
            self.loop.call_soon(reply.on_disconnect)
        else:
            self._reply = reply
            self.flow.resume_reading()  # or a disconnect would go unnoticed

    def abort(self) -> None:
        self._abandon_requests()
        self.transport.abort()

    def enforce_deadlines(self, now: float) -> None:
        """Close the connection if the client is too slow to send or to read. Call this every second."""
        if self._reply:
            self._reply.on_second()
        if unread := self.unread_bytes:
            if unread < self._unread_before or not self._unread_before:
                self.progress_at = now
            if now > self.progress_at + UNREAD_SECONDS:
                self.abort()
        self._unread_before = unread
        if now > self._read_by and not unread:
            self._time_out(now)

    # The transport's events

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _BufferingFlow(transport, self._charge_soon)
        self._table.set_anonymous(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._table.remove(self)
        self._abandon_requests()
        super().connection_lost(exc)
        # These refer back to the connection, so its request would stay in memory until the collector runs.
        self.flow = FlowControl(self.transport)
        self.scope = _NO_SCOPE
        self.cycle = cast(Any, None)
        self._answering = None

    def pause_writing(self) -> None:
        super().pause_writing()
        self.progress_at = monotonic()
        self._charge_soon()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._table.release_unread(self)

    def data_received(self, data: bytes) -> None:
        try:
            for start in range(0, len(data), FEED_BYTES):
                if self._reading is not Reading.DISCARDING:
                    self._feed(data[start : start + FEED_BYTES])
        except HTTPException as refusal:
            self._refuse(refusal)
        if self._reading is Reading.DISCARDING or (self._reading is Reading.BODY and not self._is_answering):
            self.flow.pause_reading()
            self.loop.call_later(DISCARD_PAUSE_SECONDS, self._resume_reading)
            self._unclaimed_bytes = MAX_HEAD_BYTES  # the parser may still hold a head, or trailers
        elif not self._is_claimed:
            self._unclaimed_bytes = min(self._unclaimed_bytes + len(data), MAX_UNCLAIMED_BYTES)
        if self._unclaimed_bytes > CONNECTION_BYTES and not self._is_claimed:
            self.loop.call_soon(self._count_unclaimed)  # by then the app has seen the token

    # The parser's events

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self.scope[CONNECTION] = self  # type: ignore[literal-required]
        self._reading = Reading.HEAD
        self._read_by = monotonic() + REQUEST_SECONDS

    def on_headers_complete(self) -> None:
        self._check_head()
        if len(self.pipeline) >= MAX_PIPELINED or self.flow.write_paused:
            raise HTTPException(429, "Too many requests wait on this connection. Read their replies first.")
        self._reading = Reading.BODY
        self._head_bytes = 0
        self._spare_chunks = FREE_CHUNKS
        super().on_headers_complete()
        if not self.parser.should_keep_alive():
            self.cycle.keep_alive = True  # until the body is in: closing sooner would lose an early refusal

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._spare_chunks += len(body) / BYTES_FOR_A_CHUNK - 1
        if self._spare_chunks < 0:
            raise HTTPException(400, f"The body has too many chunks. Send {BYTES_FOR_A_CHUNK} bytes or more in each.")
        if not self.cycle.response_complete:
            self._read_by = min(self._read_by + len(body) / MIN_BYTES_PER_SECOND, monotonic() + REQUEST_SECONDS)
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._reading = Reading.WAITING
        self._head_bytes = 0
        self._read_by = math.inf if self._is_answering else monotonic() + self.timeout_keep_alive
        super().on_message_complete()
        if not self.parser.should_keep_alive():
            self.cycle.keep_alive = False
            if self.cycle.response_complete:
                self.transport.close()

    # The app's events

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        if cycle.scope["method"] != "HEAD":
            cycle.transport = cast(asyncio.Transport, _JoiningTransport(self.transport))
        super()._start_asgi_task(cycle, app)

    def on_response_complete(self) -> None:
        self._table.set_idle(self)
        self._is_claimed = False
        self._reply = None
        self._forget_request()
        if self.pipeline:
            super().on_response_complete()  # it starts the next request
            return
        self._resume_reading()
        if self._reading is Reading.WAITING:
            self._read_by = monotonic() + self.timeout_keep_alive  # uvicorn would set a timer for each reply

    @property
    def _is_answering(self) -> bool:
        return self._answering is not None and not self._answering.response_complete

    def _forget_request(self) -> None:
        """Free the answered request's headers and unread body, which uvicorn would keep until the next request."""
        if self._answering:
            self._answering.scope = _NO_SCOPE
            self._answering.body = bytearray()
        if self._answering is self.cycle and self._reading is not Reading.HEAD:
            self.scope = _NO_SCOPE
            self.headers = []
            self.url = b""
            self._unclaimed_bytes = 0

    def _count_unclaimed(self) -> None:
        if self._unclaimed_bytes and not self._is_claimed and not self.transport.is_closing():
            self._table.set_anonymous(self, self._unclaimed_bytes)

    def _feed(self, data: bytes) -> None:
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            pass  # the request is answered as if it had not asked for another protocol
        except httptools.HttpParserError as error:
            if isinstance(error.__context__, HTTPException):
                raise error.__context__ from None
            raise HTTPException(400, "This is not a valid HTTP request.") from None
        if self._head_bytes:
            self._check_head()

    def _check_head(self) -> None:
        if self._reading is Reading.HEAD and len(self.url) > MAX_URL_BYTES:
            raise HTTPException(414, f"The URL is longer than the limit of {MAX_URL_BYTES // 2**10} kB.")
        if self._head_bytes > MAX_HEAD_BYTES:
            raise HTTPException(431, f"The headers are larger than the limit of {MAX_HEAD_BYTES // 2**10} kB.")
        if len(self.headers or ()) > MAX_HEADERS:
            raise HTTPException(431, f"The request has more than the limit of {MAX_HEADERS} headers.")

    def _time_out(self, now: float) -> None:
        if self._reading in (Reading.WAITING, Reading.DISCARDING):
            self.abort()
        elif self._is_answering and (self.flow.read_paused or self.pipeline):
            self._read_by = now + REQUEST_SECONDS  # the gateway is the slow one
        else:
            message = (
                f"The request came too slowly. Its headers may take {REQUEST_SECONDS} s, "
                f"and its body needs {MIN_BYTES_PER_SECOND:,} bytes a second."
            )
            self._refuse(HTTPException(408, message))

    def _refuse(self, refusal: HTTPException) -> None:
        """Stop reading requests, and say why unless the client would take that for another request's reply."""
        logger.debug("Refused a request from %s. %s", self.client, refusal.detail)
        is_in_body = self._reading is Reading.BODY
        if self._answering and self._is_answering and (self.pipeline or not is_in_body):
            self._finish_current_request(self._answering)
            return
        self._reading = Reading.DISCARDING
        self._read_by = monotonic() + LINGER_SECONDS
        self._abandon_requests()
        self._table.set_idle(self)
        self._resume_reading()
        if not self.transport.is_closing():
            if not (is_in_body and self.cycle and self.cycle.response_started):
                self.transport.write(_response_for(refusal))
            self.transport.write_eof()

    def _finish_current_request(self, current: RequestResponseCycle) -> None:
        """Drop the pipelined requests, and close after the reply that is under way."""
        self._reading = Reading.DISCARDING
        self._read_by = math.inf
        self.pipeline.clear()
        current.keep_alive = False

    def _abandon_requests(self) -> None:
        self.pipeline.clear()
        if self._answering and self._is_answering:
            self._answering.disconnected = True
            self._answering.message_event.set()
        if self._reply:
            self._reply.on_disconnect()
            self._reply = None

    def _resume_reading(self) -> None:
        if not self.transport.is_closing():
            self.flow.resume_reading()

    def _charge_soon(self) -> None:
        """Count the unread bytes once the write that is under way has reached the buffer."""
        if not self._is_charge_due:
            self._is_charge_due = True
            self.loop.call_soon(self._charge)

    def _charge(self) -> None:
        self._is_charge_due = False
        if self.unread_bytes > MAX_BUFFER_BYTES:
            self.abort()
        elif self.flow.write_paused:
            self._table.charge_unread(self, self.unread_bytes)


def _response_for(refusal: HTTPException) -> bytes:
    body = json.dumps(refusal_body(refusal)).encode()
    headers = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % len(body)
    return STATUS_LINE[refusal.status_code] + headers + body
