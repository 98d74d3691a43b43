"""The requests in flight on one connection: their deadlines, and whom a server's stray message concerns."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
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
    is_overdue: bool = False


class Flights:
    """One timer watches all deadlines, which costs a call far less than a timer of its own."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.heard_at = monotonic()
        self._flights: dict[int, Flight] = {}
        self._tokens = count(1)
        self._timer: asyncio.TimerHandle | None = None
        self._questions: list[object] = []
        self._given_up: dict[object, float] = {}
        self._only_visitor: Origin | None = None
        self._has_had_several = False

    def __len__(self) -> int:
        return len(self._flights)

    def begin(self, origin: Origin | None) -> Flight:
        if len(self._flights) >= MAX_FLIGHTS:
            raise Overloaded(f"The server already has {MAX_FLIGHTS:,} calls in flight. Try again shortly.")
        flight = Flight(next(self._tokens), origin, asyncio.current_task(), monotonic())  # type: ignore[arg-type]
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
        if not isinstance(token, int | str) or not (
            flight := self._flights.get(int(token) if str(token).isdecimal() else 0)
        ):
            return None
        flight.heard_at = self.heard_at = monotonic()
        return flight.origin

    def addressee(self) -> Origin | None:
        """The one client that a message which names no call can concern. None if there could be several."""
        origins = [flight.origin for flight in self._flights.values() if flight.origin]
        if not origins:
            return None if self._has_had_several or not self._only_visitor else self._only_visitor.standing
        recently = {client for client, when in self._given_up.items() if monotonic() - when < ECHO_SECONDS}
        return origins[-1] if len({origin.client for origin in origins} | recently) == 1 else None

    @contextmanager
    def waiting_for(self, client: object) -> Iterator[None]:
        """While a person thinks about the server's question, that client's calls are not late."""
        self._questions.append(client)
        try:
            yield
        finally:
            self._questions.remove(client)

    def _meet(self, origin: Origin) -> None:
        self._has_had_several = self._only_visitor is not None and self._only_visitor.client != origin.client
        self._only_visitor = None if self._has_had_several else origin

    def _check(self) -> None:
        now = monotonic()
        for flight in self._flights.values():
            if flight.origin and flight.origin.client in self._questions:
                flight.heard_at = now
            elif now - flight.heard_at > self.seconds and not flight.is_overdue:
                flight.is_overdue = True
                flight.task.cancel()
        self._given_up = {client: when for client, when in self._given_up.items() if now - when < ECHO_SECONDS}
        pause = min(self.seconds / 10, 1)
        self._timer = asyncio.get_running_loop().call_later(pause, self._check) if self._flights else None
