"""What a session with an MCP server does in both protocol eras: requests, deadlines, lists and notifications."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import msgspec
from mcp.shared.dispatcher import CallOptions, Dispatcher
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.subscriptions import ServerEvent, event_from_wire
from mcp_types import METHOD_NOT_FOUND

from gateway.calls.client import Client
from gateway.calls.suspended import SuspendedCall
from gateway.catalog import Listing
from gateway.config import ServerSpec
from gateway.errors import CallError, Interrupted, NotDelivered, Overloaded, Unavailable
from gateway.jsonrpc.dispatcher import Params, notification
from gateway.redaction import ServerRedactor
from gateway.sources.base import LIST_METHODS, MAX_ITEMS, MAX_LIST_BYTES
from gateway.sources.http.refusals import ABOUT_THE_SERVER, CREDENTIALS, Refused, Unreachable
from gateway.sources.mcp.session.in_flight import InFlightRequests
from gateway.sources.mcp.session.routing import ClientRouter, streaming_request
from gateway.util.content import with_notice
from gateway.util.pacing import paced
from gateway.util.tasks import Tasks
from gateway.util.values import Json, digest

logger = logging.getLogger(__name__)

MAX_PAGES = 10_000
MAX_LIST_SECONDS = 300
"""After this long, no further page of a list is requested."""
MAX_DEFINITION_BYTES = 2**20


@contextmanager
def not_retryable() -> Iterator[None]:
    """Turn `NotDelivered` into `Interrupted`, for the later steps of a request whose first step reached the server."""
    try:
        yield
    except (NotDelivered, Refused) as error:
        raise Interrupted(str(error)) from None


@dataclass
class Transport:
    """An open connection to a server, over which a session sends JSON-RPC."""

    dispatcher: Dispatcher[Any]
    is_http: bool = False
    """Whether this is Streamable HTTP, where requests carry headers and can fail independently."""
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    """Set by the transport or the session once the connection is unusable."""
    fault: str | None = None
    """Why the connection ended, if the transport knows."""


class Session(ABC):
    """A connection to a server after the handshake. Each protocol era has a subclass.

    It is usable from `begin` until `transport.ended` is set, and is never reopened.
    """

    def __init__(
        self,
        spec: ServerSpec,
        transport: Transport,
        server_info: Json,
        on_event: Callable[[ServerEvent], None],
        call_seconds: float,
        redactor: ServerRedactor,
    ) -> None:
        self.spec = spec
        self.transport = transport
        self.server_info = server_info
        self.capabilities = Listing(server_info).capabilities
        self.in_flight = InFlightRequests(call_seconds)
        self.router = ClientRouter(self.in_flight)
        self.tasks = Tasks()
        self._on_event = on_event
        self._redactor = redactor

    @abstractmethod
    async def begin(self) -> None:
        """Finish the handshake, and start listening for list changes."""

    @abstractmethod
    def request(self, method: str, params: Json, client: Client | None = None) -> Awaitable[Json]:
        """Relay a request in this server's era. Only a modern client can get `input_required` back."""

    @abstractmethod
    async def subscribe(self, uri: str) -> None: ...

    @abstractmethod
    async def unsubscribe(self, uri: str) -> None: ...

    @abstractmethod
    async def ping(self) -> None: ...

    @property
    def is_busy(self) -> bool:
        """Whether closing the session would cut a call short."""
        return bool(self.in_flight)

    def suspended_call(self, handle: object) -> SuspendedCall | None:
        """Return the call that is kept open for this `requestState`, if there is one."""
        return None

    def roots_changed(self, client: object) -> None:  # noqa: B027
        """Note that a client's roots have changed. This matters only for a server that keeps roots between calls."""

    def offers(self, feature: str, option: str | None = None) -> bool:
        """Whether the server declares a capability and, if one is given, that option of it."""
        declared = self.capabilities.get(feature)
        if option is None:
            return declared is not None
        return isinstance(declared, dict) and bool(declared.get(option))

    async def listing(self) -> Listing:
        """Fetch the server's tools."""
        return await asyncio.to_thread(self._listing_of, await self.entries("tools"))

    def _listing_of(self, entries: list[Any]) -> Listing:
        """Make the listing, without the tools that cannot be used. This runs on a thread."""
        faults = self._faults_in(entries)
        usable = [tool for tool in entries if not isinstance(tool, dict) or str(tool.get("name")) not in faults]
        reasons = [f"{name[:200]}: {fault}" for name, fault in faults.items()]
        return Listing.from_entries(self.server_info, usable, reasons)

    def _faults_in(self, entries: list[Any]) -> dict[str, str]:
        """Say, by name, why tools cannot be used."""
        too_large = f"its definition is larger than the limit of {MAX_DEFINITION_BYTES // 2**20} MB"
        tools = (tool for tool in paced(entries) if isinstance(tool, dict))
        return {str(tool.get("name")): too_large for tool in tools if _size_of(tool) > MAX_DEFINITION_BYTES}

    async def entries(self, kind: str) -> list[Any]:
        """Fetch every page of a list. Tools are requested even if undeclared, since some servers forget that."""
        method = LIST_METHODS[kind]
        is_declared = self.offers(method.partition("/")[0])
        if not is_declared and kind != "tools":
            return []
        try:
            return await self._pages(method, kind)
        except MCPError as error:
            if is_declared and error.code != METHOD_NOT_FOUND:
                raise
            return []
        except Refused as error:
            if is_declared or error.status in ABOUT_THE_SERVER:
                raise
            return []

    async def _pages(self, method: str, kind: str) -> list[Any]:
        items: list[Any] = []
        cursors: set[str] = set()
        params: Json = {}
        size = 0
        deadline = monotonic() + MAX_LIST_SECONDS
        while len(cursors) < MAX_PAGES:
            page = await self.request(method, params)
            entries = page.get(kind) or []
            if not isinstance(entries, list):
                raise Unavailable(f"its answer to {method} holds no list")
            items += entries
            if len(items) > MAX_ITEMS:
                raise Unavailable(f"it lists more than the limit of {MAX_ITEMS:,} {kind}")
            size += await asyncio.to_thread(sum, map(_size_of, paced(entries)))
            if size > MAX_LIST_BYTES:
                raise Unavailable(f"its {kind} are larger than the limit of {MAX_LIST_BYTES // 2**20} MB")
            cursor = page.get("nextCursor")
            if cursor in (None, "") or digest(cursor) in cursors:
                return items
            if monotonic() > deadline:
                raise Unavailable(f"its {kind} take longer to list than the limit of {MAX_LIST_SECONDS} s")
            cursors.add(digest(cursor))
            params = {"cursor": cursor}
        raise Unavailable(f"its {kind} run past the limit of {MAX_PAGES:,} pages")

    async def _send(self, method: str, params: Json, client: Client | None, opts: CallOptions | None = None) -> Json:
        """Send one request and await its reply. Progress is requested for any client, as it extends the deadline."""
        if self.transport.ended.is_set():
            raise NotDelivered("the connection was lost")
        request = self.in_flight.begin(client)
        is_answered = False
        if client:
            self.router.note_request(client)
            params = {**params, "_meta": {**params.get("_meta", {}), "progressToken": request.token}}
        context_token = streaming_request.set(request) if self.transport.is_http else None
        try:
            result = await self.transport.dispatcher.send_raw_request(method, params, opts)
            is_answered = True
            return with_notice(result, request.notice) if request.notice else result
        except asyncio.CancelledError:
            if not (request.task and request.missed_deadline) or request.task.uncancel():
                raise
            if client:
                self.tasks.start(self.end_if_frozen())
            raise Interrupted(request.missed_deadline) from None
        except Unreachable:
            if len(self.in_flight) == 1:  # a server that has closed its port may still finish the others
                self.transport.ended.set()
            raise
        except ConnectionClosedError:
            if not self.transport.is_http:
                self.transport.ended.set()
            raise Interrupted("the connection broke before its reply came") from None
        except MCPError as error:
            is_answered = True
            if request.notice:
                raise MCPError(error.code, f"{error.message} [toolsift: {request.notice}]", error.data) from None
            raise
        finally:
            self.in_flight.end(request, is_answered)
            if client and not is_answered:
                self.router.note_abandoned(client)
            if context_token:
                streaming_request.reset(context_token)

    async def end_if_locked_out(self) -> bool:
        """Ping the server after a 401 or 403, and end the connection if it refuses that too. Return whether it did."""
        try:
            await self.ping()
        except Refused as error:
            if error.status in CREDENTIALS:
                self.transport.ended.set()
        except (CallError, MCPError):
            pass
        return self.transport.ended.is_set()

    async def end_if_frozen(self) -> None:
        """Ping the server, and end the connection if nothing at all is heard before the deadline."""
        asked_at = monotonic()
        try:
            await self.ping()
        except Interrupted:
            if self.in_flight.heard_at < asked_at:
                self.transport.ended.set()
        except (MCPError, Overloaded, Unavailable):
            pass  # any answer shows that the server is alive, and a lost connection has already ended

    async def on_request(self, method: str, params: Json) -> Json:
        """Answer a request from the server."""
        if method != "ping":
            raise MCPError(METHOD_NOT_FOUND, "Method not found")
        return {}

    def on_notification(self, method: str, params: Params) -> None:
        """Forward a notification from the server. This is synchronous, so that progress arrives before the result."""
        params = params or {}
        if method == "notifications/progress":
            client = self.in_flight.note_progress(params.get("progressToken"))
            if client and client.progress_token is not None:
                params = self._redactor.for_messages.in_json(params)
                client.send(notification(method, {**params, "progressToken": client.progress_token}))
        elif event := event_from_wire(method, params):
            self._on_event(event)
        elif (client := self.router.route()) and self._should_receive(client, method, params):
            client.send(notification(method, self._redactor.for_messages.in_json(params)))
        else:
            logger.debug("%s said %s: %s", self.spec.server, method, self._redactor.for_messages.in_json(params))

    @staticmethod
    def _should_receive(client: Client, method: str, params: Any) -> bool:
        if method == "notifications/message":
            return client.wants_log(params.get("level"))
        return not client.is_modern and method != "notifications/cancelled"


def _size_of(entry: object) -> int:
    try:
        return len(msgspec.json.encode(entry))
    except RecursionError:
        return MAX_DEFINITION_BYTES  # it is left out for its depth
