"""What both HTTP transports do: each outgoing message is a POST, in a task of its own.

The task inherits the sender's context, and so do the handlers of what arrives in its response.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial

from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import MCPError
from mcp_types import RequestId

from gateway.errors import CallError, Interrupted
from gateway.jsonrpc.codec import encode
from gateway.jsonrpc.dispatcher import LeanDispatcher, Params, Send, notification
from gateway.jsonrpc.inbox import Inbox
from gateway.sources.http.client import HttpClient, Response
from gateway.sources.http.refusals import Refusal, SessionLost
from gateway.util.failures import LogOnce
from gateway.util.json_limits import FROM_SERVER
from gateway.util.tasks import Tasks
from gateway.util.values import Json

logger = logging.getLogger(__name__)

MIN_WAIT_SECONDS = 0.25
SHORT_WAIT_SECONDS = 5
"""How long, in all, a call or a connection's first request waits for a server that asks for that."""
LONG_WAIT_SECONDS = 60
"""The same for the later steps of a handshake and for lists, since starting over would only cost more requests."""
SETUP_METHODS = frozenset({"server/discover", "initialize", "notifications/initialized", "tools/list"})
ONE_WAY_SECONDS = 30
"""How long the server may take to accept a notification or an answer."""
ONE_WAY_AT_ONCE = 32
ONE_WAY_BACKLOG = 1000
"""While more notifications and answers than this wait to be sent, the server's messages are left unread."""

Headers = Mapping[str, str]

_open_request: ContextVar[RequestId | None] = ContextVar("open_request", default=None)
"""The request in whose response the current message arrived."""


class HttpDispatcher(LeanDispatcher, ABC):
    """Posts messages to one server. `on_refusal` is told how each request was answered: None for a success."""

    def __init__(self, client: HttpClient, server: str, on_refusal: Callable[[Refusal | None], None]) -> None:
        super().__init__(self._send_one_way, limits=FROM_SERVER)
        self.ended = asyncio.Event()
        self._client = client
        self._server = server
        self._on_refusal = on_refusal
        self._inbox = Inbox(self, FROM_SERVER, lambda noise: None, self._wait_for_room)
        self._tasks = Tasks()
        self._posts: dict[RequestId, asyncio.Task[None]] = {}
        self._one_way_slots = asyncio.Semaphore(ONE_WAY_AT_ONCE)
        self._one_way_backlog = 0
        self._has_been_answered = False
        self._problems = LogOnce(logger)

    @abstractmethod
    async def _deliver_message(self, message: Json, headers: Headers) -> None:
        """POST a message, and handle the response."""

    @property
    def _cancels_by_hanging_up(self) -> bool:
        return False

    async def aclose(self) -> None:
        self.close()
        await self._tasks.aclose()

    # Sending

    async def send_raw_request(
        self, method: str, params: Params, opts: CallOptions | None = None, *, via: Send | None = None
    ) -> Json:
        headers = opts.get("headers", {}) if opts else {}
        return await super().send_raw_request(method, params, opts, via=partial(self._send_or_cancel, headers))

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        """Send a notification, and wait until the server has it, so that the next request cannot overtake it."""
        if not self.closed.is_set():
            post = self._post_one_way(notification(method, params), opts.get("headers", {}) if opts else {})
            await asyncio.wait([self._tasks.start(post)])  # the connection's end must cancel only the POST

    def _send_or_cancel(self, headers: Headers, message: Json) -> None:
        if "id" in message:
            self._posts[message["id"]] = self._tasks.start(self._post_request(message, headers))
            return
        if post := self._posts.pop(message["params"]["requestId"], None):
            post.cancel()
        if not self._cancels_by_hanging_up:
            self._send_one_way(message)

    async def _post_request(self, request: Json, headers: Headers) -> None:
        _open_request.set(request["id"])
        try:
            await self._deliver_message(request, headers)
        except Exception as error:
            self._fail(request["id"], error)
            if isinstance(error, SessionLost):
                self.ended.set()
        finally:
            self._posts.pop(request["id"], None)

    def _send_one_way(self, message: Json) -> None:
        if not self.closed.is_set():
            self._one_way_backlog += 1
            self._tasks.start(self._post_in_turn(message))

    async def _post_in_turn(self, message: Json) -> None:
        try:
            async with self._one_way_slots:
                await self._post_one_way(message, {})
        finally:
            self._one_way_backlog -= 1

    async def _post_one_way(self, message: Json, headers: Headers) -> None:
        try:
            async with asyncio.timeout(None if message.get("method") in SETUP_METHODS else ONE_WAY_SECONDS):
                await self._deliver_message(message, headers)
        except (CallError, MCPError, TimeoutError) as error:
            reason = str(error).rstrip(".") or f"it did not answer within {ONE_WAY_SECONDS} s"
            logger.debug("%s did not take %s: %s", self._server, message.get("method", "an answer"), reason)
            if "id" in message:  # the call that asked would wait until its deadline
                self._fail(_open_request.get(), Interrupted(f"the answer to its question did not reach it: {reason}"))

    async def _post(self, url: str, message: Json, headers: dict[str, str]) -> Response | Refusal:
        return await self._send("POST", url, headers, encode(message), is_setup=message.get("method") in SETUP_METHODS)

    async def _send(
        self, method: str, url: str, headers: dict[str, str], body: bytes = b"", *, is_setup: bool
    ) -> Response | Refusal:
        """Send a request. If the server turns it away for a short while, wait and send it again."""
        max_wait = LONG_WAIT_SECONDS if is_setup and self._has_been_answered else SHORT_WAIT_SECONDS
        waited = 0.0
        while True:
            response = await self._client.send(method, url, headers, body)
            refusal = response if isinstance(response, Refusal) else None
            self._on_refusal(refusal)
            pause = refusal and _pause_for(refusal, is_setup, waited)
            if not pause:
                self._has_been_answered = True
                return response
            waited += pause
            if waited > max_wait:
                return response
            await asyncio.sleep(pause)

    def _error_for(self, refusal: Refusal, message: Json, has_session: bool) -> Exception:
        if has_session and refusal.means_lost_session:
            return SessionLost(f"it has lost the session (HTTP {refusal.status})")
        error = refusal.as_exception()
        if isinstance(error, CallError) and message.get("method") not in SETUP_METHODS:  # a start logs its own failure
            self._problems.log(f"{self._server} failed {message.get('method', 'to take an answer')}: {refusal}.")
        return error

    # Receiving

    def _is_awaited(self, request_id: RequestId | None) -> bool:
        return request_id in self._awaited and not self._awaited[request_id].done()

    def _fail(self, request_id: RequestId | None, error: Exception) -> None:
        if request_id is not None and self._is_awaited(request_id):
            self._awaited[request_id].set_exception(error)

    async def _read_message(self, data: bytearray) -> None:
        await self._inbox.take_turns()
        if not self._inbox.read_at_once(data):
            await self._inbox.read(data)

    async def _wait_for_room(self) -> None:
        while self._one_way_backlog > ONE_WAY_BACKLOG:
            await asyncio.sleep(0.02)


def _pause_for(refusal: Refusal, is_setup: bool, waited: float) -> float | None:
    """Return how long to wait before a refused request is sent again, or None if it must not be.

    A 503 may come from a proxy after the request has run, so only a request that changes nothing is sent again then.
    """
    if refusal.retry_after is None:
        return max(1, waited) if refusal.status == 429 and is_setup else None
    if refusal.status == 429 or (refusal.status == 503 and is_setup):
        return max(refusal.retry_after, MIN_WAIT_SECONDS)
    return None
