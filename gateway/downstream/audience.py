"""Whom a server's question or log line concerns. On most connections, it does not name the call that caused it."""

from collections import OrderedDict
from contextvars import ContextVar
from time import monotonic

from gateway.downstream.flights import Flight, Flights
from gateway.downstream.origin import Origin

ECHO_SECONDS = 10
"""A server may go on with a call that was given up. For so long, what it says may still belong to that call."""

streaming_flight: ContextVar[Flight | None] = ContextVar("streaming_flight", default=None)
"""Over HTTP, what a server sends on a request's stream is handled in that request's context, and so names it."""


class Audience:
    def __init__(self, flights: Flights) -> None:
        self._flights = flights
        self._given_up = OrderedDict[object, float]()
        """When each client last gave up a call, the earliest first."""
        self._only_visitor: Origin | None = None
        self._has_had_several = False

    def meet(self, origin: Origin) -> None:
        if not self._has_had_several:
            self._has_had_several = self._only_visitor is not None and self._only_visitor.client != origin.client
            self._only_visitor = None if self._has_had_several else origin

    def gave_up(self, origin: Origin) -> None:
        self._forget_old_echoes()
        self._given_up[origin.client] = monotonic()
        self._given_up.move_to_end(origin.client)

    def addressee(self) -> Origin | None:
        """The one client that a stray message can concern. None if there could be several."""
        if named := streaming_flight.get():
            return named.origin if named in self._flights else None
        if not (origins := self._flights.origins):
            return self._only_visitor and self._only_visitor.standing
        if not self.is_only(origins[0].client):
            return None
        # A call that already waits for an answer may have no open request on which to ask.
        return next((origin for origin in reversed(origins) if origin not in self._flights.asked), origins[-1])

    def is_only(self, client: object) -> bool:
        """Whether the server can be at work for no other client."""
        self._forget_old_echoes()
        return {client, *self._given_up, *(origin.client for origin in self._flights.origins)} == {client}

    def _forget_old_echoes(self) -> None:
        while self._given_up and monotonic() - next(iter(self._given_up.values())) > ECHO_SECONDS:
            self._given_up.popitem(last=False)
