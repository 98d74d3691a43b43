"""The requests in flight on one connection, and their deadlines."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from time import monotonic
from typing import Any

from msgspec import Struct

from gateway.calls.client import Client
from gateway.errors import Overloaded
from gateway.util.teams import TeamSlots

MAX_IN_FLIGHT = 10_000
"""For each team on one connection."""
TOO_MANY = f"The team already has {MAX_IN_FLIGHT:,} calls in flight at this server. Try again shortly."
MAX_CALL_SECONDS = 24 * 3600
"""How far progress and questions can stretch a shorter deadline."""


class InFlightRequest(Struct, eq=False):
    token: int
    client: Client | None
    """None for the gateway's own requests."""
    task: asyncio.Task[Any] | None
    """None once it has ended. A task that fails keeps its frames, so the two would be a cycle that holds the call."""
    sent_at: float
    heard_at: float
    """When the request was sent, or last made progress. Its deadline counts from here."""
    team: str
    missed_deadline: str | None = None
    """Which deadline it has passed, in words."""
    notice: str | None = None
    """What the gateway told the server in the client's place, which the reply must mention."""


class InFlightRequests:
    """Tracks the open requests of a connection, and cancels the task of each that passes its deadline.

    One timer checks all deadlines, which costs far less than a timer for each request.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.heard_at = monotonic()
        """When the server last replied or reported progress."""
        self.asked = Counter[Client]()
        """How many of the server's questions each client has yet to answer."""
        self.by_client: dict[object, dict[int, InFlightRequest]] = {}
        """The requests of each client id that has any, the oldest first."""
        self._slots = TeamSlots(MAX_IN_FLIGHT, lambda: Overloaded(TOO_MANY))
        self._requests: dict[int, InFlightRequest] = {}
        self._tokens = count(1)
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None

    def __len__(self) -> int:
        return len(self._requests)

    def __contains__(self, request: InFlightRequest) -> bool:
        return self._requests.get(request.token) is request

    def begin(self, client: Client | None) -> InFlightRequest:
        """Register a request of the current task."""
        team = self._slots.acquire()
        now = monotonic()
        request = InFlightRequest(next(self._tokens), client, asyncio.current_task(self._loop), now, now, team)
        self._requests[request.token] = request
        if client:
            self.by_client.setdefault(client.id, {})[request.token] = request
        if self._timer is None:
            self._check_deadlines()
        return request

    def end(self, request: InFlightRequest, is_answered: bool) -> None:
        del self._requests[request.token]
        request.task = None
        self._slots.release(request.team)
        if request.client:
            others = self.by_client[request.client.id]
            del others[request.token]
            if not others:
                del self.by_client[request.client.id]
        if is_answered:
            self.heard_at = monotonic()

    def note_progress(self, token: Any) -> Client | None:
        """Restart the deadline of the request with this progress token, and return its client."""
        if isinstance(token, str) and token.isdecimal() and len(token) < 20:
            token = int(token)
        request = self._requests.get(token) if isinstance(token, int) else None
        if request is None or request.client is None:
            return None
        request.heard_at = self.heard_at = monotonic()
        return request.client

    @contextmanager
    def waiting_for(self, client: Client) -> Iterator[None]:
        """Pause the deadlines of a client's requests while it answers a question from the server."""
        self.asked[client] += 1
        try:
            yield
        finally:
            self.asked[client] -= 1
            if not self.asked[client]:
                del self.asked[client]

    def _check_deadlines(self) -> None:
        now = monotonic()
        answering = {client.id for client in self.asked}
        for request in self._requests.values():
            if request.client and request.client.id in answering:
                request.heard_at = now
            if request.task and not request.missed_deadline and (missed := self._missed_deadline(request, now)):
                request.missed_deadline = missed
                request.task.cancel()
        interval = min(self.seconds / 10, 1)
        self._timer = self._loop.call_later(interval, self._check_deadlines) if self._requests else None

    def _missed_deadline(self, request: InFlightRequest, now: float) -> str | None:
        if now - request.heard_at > self.seconds:
            return f"it gave no reply or progress for {self.seconds:g} s"
        if now - request.sent_at > max(self.seconds, MAX_CALL_SECONDS):
            return f"it ran past both `timeout_seconds` and the limit of {MAX_CALL_SECONDS // 3600} hours"
        return None
