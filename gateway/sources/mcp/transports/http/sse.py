"""The SSE transport of 2024-11-05: one stream brings all messages, and its first event says where to POST ours."""

import asyncio
from collections.abc import Callable

from mcp.shared.exceptions import ConnectionClosedError

from gateway.errors import Interrupted, Unavailable
from gateway.jsonrpc.dispatcher import connection_closed
from gateway.sources.http.client import (
    EVENT_STREAM,
    HttpClient,
    Response,
    discard,
    has_events,
    read_events,
    resolve_within_origin,
)
from gateway.sources.http.events import MESSAGE, EventParser
from gateway.sources.http.refusals import Refusal, Refused
from gateway.sources.mcp.transports.http.dispatcher import Headers, HttpDispatcher
from gateway.util.values import Json


class SseDispatcher(HttpDispatcher):
    def __init__(self, client: HttpClient, server: str, on_refusal: Callable[[Refusal | None], None]) -> None:
        super().__init__(client, server, on_refusal)
        self._endpoint: asyncio.Future[str] = self._loop.create_future()

    async def open(self) -> None:
        """Open the stream, and wait for the address that messages go to."""
        response = await self._send("GET", self._client.url, {"accept": EVENT_STREAM}, is_setup=True)
        if isinstance(response, Refusal):
            raise Refused(response)
        if not has_events(response):
            await discard(response)
            raise Unavailable("it speaks neither Streamable HTTP nor SSE at that address. Check its `url` and `type`")
        self._tasks.start(self._listen(response))
        await self._endpoint

    async def _deliver_message(self, message: Json, headers: Headers) -> None:
        response = await self._post(self._endpoint.result(), message, {"content-type": "application/json"})
        if isinstance(response, Refusal):
            raise self._error_for(response, message, has_session=True)
        await discard(response)

    async def _listen(self, response: Response) -> None:
        """Read the stream. The connection ends with it."""
        ending: Exception = connection_closed()
        try:
            await read_events(response, EventParser(), self._on_event)
        except (ConnectionClosedError, Interrupted, Unavailable) as error:
            ending = error
        if not self._endpoint.done():
            self._endpoint.set_exception(ending)
        for request_id in self._awaited:
            self._fail(request_id, ending)
        self.ended.set()
        self.close()

    async def _on_event(self, kind: bytes, data: bytearray) -> None:
        if kind == MESSAGE and self._endpoint.done():
            await self._read_message(data)
        elif kind == b"endpoint" and not self._endpoint.done():
            self._endpoint.set_result(self._checked(data.decode(errors="replace")))

    def _checked(self, endpoint: str) -> str:
        if url := resolve_within_origin(self._client.url, endpoint.strip()):
            return url
        raise Unavailable("it wants messages sent to another origin than that of its `url`, which is not allowed")
