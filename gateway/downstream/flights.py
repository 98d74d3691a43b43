"""The requests in flight on one connection, and their deadlines."""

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


@dataclass(slots=True)
class Flight:
    token: int
    origin: Origin | None
    """None for the gateway's own requests."""
    task: asyncio.Task[Any]
    heard_at: float
    has_deadline: bool
    is_overdue: bool = False


class Flights:
    """One timer watches all deadlines, which costs a call far less than a timer of its own."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.heard_at = monotonic()
        self.asked: list[Origin] = []
        """Those who have yet to answer a question of the server's."""
        self._flights: dict[int, Flight] = {}
        self._tokens = count(1)
        self._timer: asyncio.TimerHandle | None = None

    def __len__(self) -> int:
        return len(self._flights)

    def __contains__(self, flight: Flight) -> bool:
        return self._flights.get(flight.token) is flight

    @property
    def origins(self) -> list[Origin]:
        return [flight.origin for flight in self._flights.values() if flight.origin]

    def begin(self, origin: Origin | None, has_deadline: bool = True) -> Flight:
        if len(self._flights) >= MAX_FLIGHTS:
            raise Overloaded(f"The server already has {MAX_FLIGHTS:,} calls in flight. Try again shortly.")
        flight = Flight(next(self._tokens), origin, asyncio.current_task(), monotonic(), has_deadline)  # type: ignore[arg-type]
        self._flights[flight.token] = flight
        if self._timer is None:
            self._check()
        return flight

    def end(self, flight: Flight, is_answered: bool) -> None:
        del self._flights[flight.token]
        if is_answered:
            self.heard_at = monotonic()

    def progressed(self, token: Any) -> Origin | None:
        if isinstance(token, str) and token.isdecimal() and len(token) < 20:
            token = int(token)
        if not isinstance(token, int) or not (flight := self._flights.get(token)):
            return None
        flight.heard_at = self.heard_at = monotonic()
        return flight.origin

    @contextmanager
    def waiting_for(self, origin: Origin) -> Iterator[None]:
        """While a person thinks about the server's question, that client's calls are not late."""
        self.asked.append(origin)
        try:
            yield
        finally:
            self.asked.remove(origin)

    def _check(self) -> None:
        now, thinking = monotonic(), {origin.client for origin in self.asked}
        for flight in self._flights.values():
            if flight.origin and flight.origin.client in thinking:
                flight.heard_at = now
            elif now - flight.heard_at > self.seconds and flight.has_deadline and not flight.is_overdue:
                flight.is_overdue = True
                flight.task.cancel()
        pause = min(self.seconds / 10, 1)
        self._timer = asyncio.get_running_loop().call_later(pause, self._check) if self._flights else None
