"""One live connection to a server, as far as both protocol eras agree."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from mcp.shared.dispatcher import CallOptions, Dispatcher
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.subscriptions import ServerEvent, event_from_wire
from mcp_types import METHOD_NOT_FOUND

from gateway.catalog import Listing
from gateway.config import Launch
from gateway.downstream.audience import Audience, streaming_flight
from gateway.downstream.flights import Flights
from gateway.downstream.origin import Origin
from gateway.errors import Interrupted, Unavailable
from gateway.tasks import Tasks
from gateway.values import Json
from gateway.wire.dispatcher import Params, notification

logger = logging.getLogger(__name__)

MAX_PAGES = 10_000
MAX_ITEMS = 50_000
QUESTION_SECONDS = 600
"""How long a person may take over a server's question."""
LIST_METHODS = {
    "tools": "tools/list",
    "prompts": "prompts/list",
    "resources": "resources/list",
    "resourceTemplates": "resources/templates/list",
}


class NotDelivered(Unavailable):
    """The connection was gone before the request reached the server, so sending it again is safe."""


@contextmanager
def having_begun() -> Iterator[None]:
    """Around the later steps of a request. It cannot be repeated any more, whatever becomes of them."""
    try:
        yield
    except NotDelivered as error:
        raise Interrupted(str(error)) from None


@dataclass
class Channel:
    """What a transport hands to a session."""

    dispatcher: Dispatcher[Any]
    is_http: bool = False
    """Streamable HTTP, where requests carry headers and one can break alone."""
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    """Set by whoever finds the connection of no more use."""
    fault: str | None = None
    never_left: Callable[[BaseException], bool] = lambda error: False
    """Whether a request's failure proves that it was not sent."""


class Session(ABC):
    def __init__(self, launch: Launch, channel: Channel, hello: Json, on_event: Callable[[ServerEvent], None]) -> None:
        self.launch, self.channel, self.hello = launch, channel, hello
        self.capabilities = Listing(hello).capabilities
        self.flights = Flights(launch.timeout_seconds)
        self.audience = Audience(self.flights)
        self.tasks = Tasks()
        self._on_event = on_event

    @abstractmethod
    async def begin(self) -> None:
        """Finish the handshake, and start hearing of changes."""

    @abstractmethod
    async def request(self, method: str, params: Json, origin: Origin | None = None) -> Json:
        """Relay a request in this server's era. Only a modern origin can get `input_required` back."""

    @abstractmethod
    async def subscribe(self, uri: str) -> None: ...

    @abstractmethod
    async def unsubscribe(self, uri: str) -> None: ...

    @abstractmethod
    async def ping(self) -> None: ...

    def roots_changed(self, client: object) -> None:  # noqa: B027
        """Only a server that keeps roots between calls needs to hear of it."""

    def offers(self, feature: str, option: str | None = None) -> bool:
        declared = self.capabilities.get(feature)
        return declared is not None and (option is None or (isinstance(declared, dict) and bool(declared.get(option))))

    async def listing(self) -> Listing:
        return await asyncio.to_thread(Listing.of, self.hello, await self.entries("tools"))

    async def entries(self, kind: str) -> list[Any]:
        """A list, followed to its last page. Tools are asked for even if undeclared: some servers forget to."""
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

    async def _pages(self, method: str, kind: str) -> list[Any]:
        items: list[Any] = []
        cursors: set[str] = set()
        params: Json = {}
        while len(cursors) < MAX_PAGES:
            page = await self.request(method, params)
            if not isinstance(entries := page.get(kind) or [], list):
                raise Unavailable(f"its answer to {method} holds no list")
            items += entries
            if len(items) > MAX_ITEMS:
                raise Unavailable(f"it lists more than the limit of {MAX_ITEMS:,} {kind}")
            if (cursor := page.get("nextCursor")) in (None, "") or str(cursor) in cursors:
                return items
            cursors.add(str(cursor))
            params = {"cursor": cursor}
        raise Unavailable(f"its {kind} run past the limit of {MAX_PAGES:,} pages")

    async def _send(self, method: str, params: Json, origin: Origin | None, opts: CallOptions | None = None) -> Json:
        """One round trip under the deadline. Progress is always asked for, because it extends the deadline."""
        if self.channel.ended.is_set():
            raise NotDelivered("the connection was lost")
        flight, is_answered = self.flights.begin(origin), False
        if origin:
            self.audience.meet(origin)
            params = {**params, "_meta": {**params.get("_meta", {}), "progressToken": flight.token}}
        outer = streaming_flight.set(flight) if self.channel.is_http else None
        try:
            result = await self.channel.dispatcher.send_raw_request(method, params, opts)
            is_answered = True
            return result
        except asyncio.CancelledError:
            if not flight.is_overdue or flight.task.uncancel():
                raise
            if origin:
                self.tasks.start(self.end_if_frozen())
            raise Interrupted(f"it gave no reply or progress for {self.flights.seconds:g} s") from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            raise self._lost(error) from None
        except MCPError:
            is_answered = True
            raise
        finally:
            self.flights.end(flight, is_answered)
            if origin and not is_answered:
                self.audience.gave_up(origin)
            if outer:
                streaming_flight.reset(outer)

    def _lost(self, error: MCPError) -> Unavailable | Interrupted:
        if isinstance(error, SessionNotFoundError):
            self.channel.ended.set()
            return NotDelivered("the connection was lost")
        if self.channel.never_left(error):
            if len(self.flights) == 1:  # a server that has closed its port may still finish the others
                self.channel.ended.set()
            return NotDelivered("it refuses connections")
        if not self.channel.is_http:
            self.channel.ended.set()
        return Interrupted("the connection broke before its reply came")

    async def end_if_frozen(self) -> None:
        asked_at = monotonic()
        try:
            await self.ping()
        except Interrupted:
            if self.flights.heard_at < asked_at:
                self.channel.ended.set()
        except (MCPError, Unavailable):
            pass  # any answer shows life, and a lost connection has already ended

    async def on_request(self, method: str, params: Json) -> Json:
        if method != "ping":
            raise MCPError(METHOD_NOT_FOUND, "Method not found")
        return {}

    def on_notification(self, method: str, params: Params) -> None:
        """Runs in the order of the wire, so that progress reaches the client before the result does."""
        params = params or {}
        if method == "notifications/progress":
            origin = self.flights.progressed(params.get("progressToken"))
            if origin and origin.progress_token is not None:
                origin.send(notification(method, {**params, "progressToken": origin.progress_token}))
        elif event := event_from_wire(method, params):
            self._on_event(event)
        elif (origin := self.audience.addressee()) and self._concerns(origin, method, params):
            origin.send(notification(method, params))
        else:
            logger.debug("%s said %s: %s", self.launch.server, method, params)

    @staticmethod
    def _concerns(origin: Origin, method: str, params: Any) -> bool:
        if method == "notifications/message":
            return origin.wants_log(params.get("level"))
        return not origin.is_modern and method != "notifications/cancelled"
