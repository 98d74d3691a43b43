"""The table of legacy clients' sessions. It binds each to its caller, and keeps each team's within a budget."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from gateway.identity import Caller
from gateway.serve.budget import Charge, MemoryBudget
from gateway.serve.mcp.session import HttpSession
from gateway.serve.mcp.surfaces import Surface
from gateway.util.tasks import repeating
from gateway.util.values import digest, mapping

IDLE_SECONDS = 30 * 60
SWEEP_SECONDS = 60
SESSION_BYTES = 60 * 2**10
"""What a session counts for. That is more than its memory, since each also lengthens the collector's pauses."""
KEPT_METHODS = ("initialize", "resources/subscribe", "resources/unsubscribe")


class HttpSessions:
    """The open sessions. A team that is at its budget loses those that have been idle longest."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._by_id: dict[str, HttpSession] = {}
        self._by_team = defaultdict[str, OrderedDict[HttpSession, None]](OrderedDict)
        """In the order of their last use."""

    def find(self, session_id: str, surface: Surface) -> HttpSession | None:
        """Look a session up. Only the caller and the path that opened it find it."""
        session = self._by_id.get(session_id)
        if session is None:
            return None
        own = session.surface
        if (own.view, type(own), own.server) != (surface.view, type(surface), surface.server):
            return None
        self._by_team[session.charge.team].move_to_end(session)
        return session

    def open(self, surface: Surface) -> HttpSession:
        charge = Charge(self._budget, surface.view.caller.team)
        self._reserve(charge, SESSION_BYTES)
        session = HttpSession(surface, charge, self._remove)
        self._by_id[session.id] = session
        self._by_team[charge.team][session] = None
        return session

    def charge(self, session: HttpSession, message: Any, size: int) -> None:
        """Charge for what a session keeps of a message that takes `size` bytes, or refuse the message."""
        method = mapping(message).get("method")
        if method not in KEPT_METHODS or session.dispatcher.closed.is_set():
            return
        key = method if method == "initialize" else digest(mapping(message.get("params")).get("uri"))
        if method == "resources/unsubscribe":
            session.charge.set(session.charge.size - session.kept.pop(key, 0))
        elif size > session.kept.get(key, 0):
            self._reserve(session.charge, size - session.kept.get(key, 0))
            session.kept[key] = size

    def end(self, is_over: Callable[[Caller], bool]) -> None:
        for session in list(self._by_id.values()):
            if is_over(session.surface.view.caller):
                session.close()

    def end_all(self) -> None:
        self.end(lambda caller: True)

    def expiring(self) -> AbstractAsyncContextManager[None]:
        """End the sessions that have been idle too long, while the block runs."""
        return repeating(self._end_idle, SWEEP_SECONDS)

    async def _end_idle(self) -> None:
        for session in list(self._by_id.values()):
            if session.idle_seconds > IDLE_SECONDS:
                session.close()

    def _reserve(self, charge: Charge, size: int) -> None:
        while not charge.can_add(size):
            idle = next((session for session in self._by_team[charge.team] if not session.is_in_use), None)
            if idle is None:
                break
            idle.close()
        charge.add(size)

    def _remove(self, session: HttpSession) -> None:
        session.charge.release()
        self._by_id.pop(session.id, None)
        self._by_team[session.charge.team].pop(session, None)
