"""Streamable HTTP, in both eras: a request's reply comes in the response to its POST, as JSON or as events."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

import anyio
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp_types import RequestId
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from gateway.errors import CallError, Interrupted
from gateway.jsonrpc.dispatcher import Params, connection_closed
from gateway.jsonrpc.inbox import SHORT_BYTES
from gateway.sources.http.client import (
    EVENT_STREAM,
    SESSION_ID,
    HttpClient,
    Response,
    discard,
    has_events,
    header_of,
    read_body,
    read_events,
)
from gateway.sources.http.events import MESSAGE, EventParser
from gateway.sources.http.refusals import CREDENTIALS, Refusal, unaddressed_error
from gateway.sources.mcp.transports.http.dispatcher import Headers, HttpDispatcher
from gateway.util.values import Json

DRAIN_SECONDS = 1
"""How long a stream may stay open after its reply. Only one that ends leaves a connection that can be used again."""
RESUME_TRIES = 2
MIN_PAUSE_SECONDS = 0.05
MAX_PAUSE_SECONDS = 30
END_SESSION_SECONDS = 2
TRANSIENT = CREDENTIALS | {408, 409, 429, 500, 502, 503, 504}
"""The statuses after which a stream is asked for again."""


class StreamableDispatcher(HttpDispatcher):
    def __init__(self, client: HttpClient, server: str, on_refusal: Callable[[Refusal | None], None]) -> None:
        super().__init__(client, server, on_refusal)
        self._session_headers: dict[str, str] = {}
        """The session's id and the protocol version, which every later request repeats."""

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        await super().notify(method, params, opts)
        if method == "notifications/initialized" and SESSION_ID in self._session_headers:
            self._tasks.start(self._listen())

    async def aclose(self) -> None:
        await super().aclose()
        if SESSION_ID in self._session_headers:
            with anyio.move_on_after(END_SESSION_SECONDS), suppress(CallError, MCPError):
                await discard(await self._client.send("DELETE", self._client.url, self._session_headers))

    @property
    def _cancels_by_hanging_up(self) -> bool:
        return self._session_headers.get(MCP_PROTOCOL_VERSION_HEADER) in MODERN_PROTOCOL_VERSIONS

    async def _deliver_message(self, message: Json, headers: Headers) -> None:
        method = message.get("method")
        if method == "initialize":
            self._session_headers.clear()
        elif version := headers.get(MCP_PROTOCOL_VERSION_HEADER):
            self._session_headers[MCP_PROTOCOL_VERSION_HEADER] = version
        sent = {
            "accept": "application/json, text/event-stream",
            "content-type": "application/json",
            **self._session_headers,
            **headers,
        }
        response = await self._post(self._client.url, message, sent)
        if isinstance(response, Refusal):
            raise self._error_for(response, message, SESSION_ID in sent)
        if method == "initialize" and (session_id := header_of(response, SESSION_ID)):
            self._session_headers[SESSION_ID] = session_id
        if method is None or "id" not in message:
            await discard(response)
        elif has_events(response):
            await self._read_reply_stream(response, message["id"])
        else:
            await self._read_reply_body(response, message["id"])

    async def _read_reply_body(self, response: Response, request_id: RequestId) -> None:
        body = await read_body(response)
        if body.startswith(BOM_UTF8):
            del body[: len(BOM_UTF8)]
        await self._read_reply(body, request_id)
        if self._is_awaited(request_id):
            kind = header_of(response, "content-type").partition(";")[0][:50] if body else "no body"
            answer = f"HTTP {response.status.as_int()} with {kind or 'a body'}"
            raise Interrupted(f"it answered {answer}, which is not the reply of an MCP server. Check its `url`")

    async def _read_reply(self, data: bytearray, request_id: RequestId | None) -> None:
        """Handle a message from a request's response. An error without an id is the reply to that request."""
        await self._read_message(data)
        if self._is_awaited(request_id) and len(data) < SHORT_BYTES and (error := unaddressed_error(data)):
            self._fail(request_id, error)

    async def _read_reply_stream(self, response: Response, request_id: RequestId) -> None:
        """Read events until the reply has come. A stream that ends before is resumed, if its events have ids."""
        events = EventParser()
        await self._read_events(response, events, request_id)
        failures = 0
        while self._is_awaited(request_id):
            if events.last_id is None or failures == RESUME_TRIES:
                raise connection_closed()
            await asyncio.sleep(max(events.retry_seconds, MIN_PAUSE_SECONDS))
            events = events.resumed()
            resumed = await self._open_stream(events)
            if resumed is None or isinstance(resumed, Refusal):
                failures += 1
            else:
                failures = 0
                await self._read_events(resumed, events, request_id)

    async def _listen(self) -> None:
        """Keep a stream open for the messages that belong to no request, unless the server offers none."""
        events = EventParser()
        backoff = MIN_PAUSE_SECONDS
        while True:
            opened_at = monotonic()
            response = await self._open_stream(events)
            retry_after = 0.0
            if isinstance(response, Refusal):
                if response.status not in TRANSIENT:
                    return
                retry_after = response.retry_after or 0
            elif response:
                with suppress(Interrupted):
                    await self._read_events(response, events, None)
            has_lasted = monotonic() - opened_at > MAX_PAUSE_SECONDS
            backoff = MIN_PAUSE_SECONDS if has_lasted else min(2 * backoff, MAX_PAUSE_SECONDS)
            await asyncio.sleep(max(events.retry_seconds, backoff, retry_after))
            events = events.resumed()

    async def _open_stream(self, events: EventParser) -> Response | Refusal | None:
        """GET an event stream, from after the parser's last event. None if the server gave no such stream."""
        headers = {"accept": EVENT_STREAM, "cache-control": "no-store", **self._session_headers}
        if events.last_id:
            headers["last-event-id"] = events.last_id
        with suppress(CallError, MCPError):
            response = await self._client.send("GET", self._client.url, headers)
            if isinstance(response, Refusal) or has_events(response):
                return response
            await discard(response)
        return None

    async def _read_events(self, response: Response, events: EventParser, request_id: RequestId | None) -> None:
        """Read a stream until it ends or breaks, or has stayed open for long enough after the request's reply."""
        hang_up: asyncio.TimerHandle | None = None

        async def on_event(kind: bytes, data: bytearray) -> None:
            nonlocal hang_up
            if kind == MESSAGE:
                await self._read_reply(data, request_id)
            if hang_up is None and request_id in self._posts and not self._is_awaited(request_id):
                hang_up = self._loop.call_later(DRAIN_SECONDS, self._posts[request_id].cancel)

        try:
            await read_events(response, events, on_event)
        except ConnectionClosedError:
            pass
        finally:
            if hang_up:
                hang_up.cancel()
