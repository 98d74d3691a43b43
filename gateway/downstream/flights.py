"""The requests in flight on one connection: their deadlines, and whom a server's stray message concerns."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count
from time import monotonic
from typing import Any

from gateway.downstream.origin import Origin
from gateway.errors import Overloaded

MAX_FLIGHTS = 10_000
ECHO_SECONDS = 10
"""A server may go on with a call that was given up. For so long, what it says may still belong to that call."""


@dataclass(slots=True)
class Flight:
    token: int
    origin: Origin | None
    """None for the gateway's own requests."""
    task: asyncio.Task[Any]
    heard_at: float
    has_deadline: bool
    is_overdue: bool = False


streaming_flight: ContextVar[Flight | None] = ContextVar("streaming_flight", default=None)
"""Over HTTP, what a server sends on a request's stream is handled in that request's context, and so names it."""


class Flights:
    """One timer watches all deadlines, which costs a call far less than a timer of its own."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.heard_at = monotonic()
        self._flights: dict[int, Flight] = {}
        self._tokens = count(1)
        self._timer: asyncio.TimerHandle | None = None
        self._asked: list[Origin] = []
        self._given_up: dict[object, float] = {}
        self._only_visitor: Origin | None = None
        self._has_had_several = False

    def __len__(self) -> int:
        return len(self._flights)

    def begin(self, origin: Origin | None, has_deadline: bool = True) -> Flight:
        if len(self._flights) >= MAX_FLIGHTS:
            raise Overloaded(f"The server already has {MAX_FLIGHTS:,} calls in flight. Try again shortly.")
        flight = Flight(next(self._tokens), origin, asyncio.current_task(), monotonic(), has_deadline)  # type: ignore[arg-type]
        self._flights[flight.token] = flight
        if origin and not self._has_had_several:
            self._meet(origin)
        if self._timer is None:
            self._check()
        return flight

    def end(self, flight: Flight, is_answered: bool) -> None:
        del self._flights[flight.token]
        if is_answered:
            self.heard_at = monotonic()
        elif flight.origin:
            self._given_up[flight.origin.client] = monotonic()

    def progressed(self, token: Any) -> Origin | None:
        if isinstance(token, str) and token.isdecimal() and len(token) < 20:
            token = int(token)
        if not isinstance(token, int) or not (flight := self._flights.get(token)):
            return None
        flight.heard_at = self.heard_at = monotonic()
        return flight.origin

    def addressee(self) -> Origin | None:
        """The one client that a server's question or log line can concern. None if there could be several."""
        if named := streaming_flight.get():
            return named.origin if self._flights.get(named.token) is named else None
        origins = [flight.origin for flight in self._flights.values() if flight.origin]
        if not origins:
            return self._only_visitor and self._only_visitor.standing
        if not self.has_only(origins[0].client):
            return None
        # A call that already waits for an answer may have no open request on which to ask.
        return next((origin for origin in reversed(origins) if origin not in self._asked), origins[-1])

    def has_only(self, client: object) -> bool:
        """Whether the server can be at work for no other client."""
        recently = [other for other, when in self._given_up.items() if monotonic() - when < ECHO_SECONDS]
        return {client, *recently, *(one.origin.client for one in self._flights.values() if one.origin)} == {client}

    @contextmanager
    def waiting_for(self, origin: Origin) -> Iterator[None]:
        """While a person thinks about the server's question, that client's calls are not late."""
        self._asked.append(origin)
        try:
            yield
        finally:
            self._asked.remove(origin)

    def _meet(self, origin: Origin) -> None:
        self._has_had_several = self._only_visitor is not None and self._only_visitor.client != origin.client
        self._only_visitor = None if self._has_had_several else origin

    def _check(self) -> None:
        now, thinking = monotonic(), {origin.client for origin in self._asked}
        for flight in self._flights.values():
            if flight.origin and flight.origin.client in thinking:
                flight.heard_at = now
            elif now - flight.heard_at > self.seconds and flight.has_deadline and not flight.is_overdue:
                flight.is_overdue = True
                flight.task.cancel()
        self._given_up = {client: when for client, when in self._given_up.items() if now - when < ECHO_SECONDS}
        pause = min(self.seconds / 10, 1)
        self._timer = asyncio.get_running_loop().call_later(pause, self._check) if self._flights else None
