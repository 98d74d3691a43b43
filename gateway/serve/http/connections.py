"""Shares the server's open files and memory among clients' connections.

A connection is in one of three states:

    anonymous   It has brought no team's request, or holds a large request that is not yet known to be one.
    busy        A team's request is being answered on it.
    idle        That request is over.

Room is made by closing anonymous and idle connections, oldest first. Busy ones are limited by refusing requests.
"""

import logging
from collections import Counter, OrderedDict, defaultdict
from typing import Protocol

from starlette.exceptions import HTTPException

from gateway.serve.budget import Charge, MemoryBudget
from gateway.util.failures import Cooldown

logger = logging.getLogger(__name__)

CONNECTION_BYTES = 8 * 2**10
ANONYMOUS_BYTES = 64 * 2**20
"""For all anonymous connections together, with the requests that they hold."""
ANONYMOUS_SHARE = 1 / 8
"""The part of the capacity that is kept for new connections, so that each has time to show its token."""
BUSY_FACTOR = 4
"""A team may keep this many times as many connections busy as are left. So one team never takes the last of them."""
WARNING_SECONDS = 60
NO_TEAM = ""


class Connection(Protocol):
    progress_at: float
    """When the client was last seen to read."""

    def abort(self) -> None: ...


class Connections:
    def __init__(self, capacity: int, budget: MemoryBudget) -> None:
        self._capacity = capacity
        self._budget = budget
        self._anonymous = OrderedDict[Connection, int]()
        """The bytes that each holds."""
        self._anonymous_bytes = 0
        self._teams: dict[Connection, str] = {}
        """The team of each busy or idle connection."""
        self._idle = defaultdict[str, OrderedDict[Connection, None]](OrderedDict)
        self._busy = Counter[str]()
        self._all_busy = 0
        self._unread = defaultdict[str, dict[Connection, Charge]](dict)
        self._quiet = defaultdict[str, Cooldown](Cooldown)

    def set_anonymous(self, connection: Connection, request_bytes: int = 0) -> None:
        """Count a connection and its request as no team's, and close others to make room for them."""
        if connection not in self._anonymous:
            self._unlist(connection)
        size = CONNECTION_BYTES + request_bytes
        self._anonymous_bytes += size - self._anonymous.get(connection, 0)
        self._anonymous[connection] = size
        while self._anonymous_bytes > ANONYMOUS_BYTES:
            self._close(next(iter(self._anonymous)))
        if len(self._anonymous) + len(self._teams) > self._capacity:
            self._warn(
                f"Clients hold all {self._capacity:,} connections, so unused ones are closed early. "
                "A higher limit on open files allows more."
            )
            self._close(self._least_needed())

    def set_busy(self, connection: Connection, team: str) -> None:
        """Give a connection to a team's request, or refuse the request."""
        left = self._capacity * (1 - ANONYMOUS_SHARE) - self._all_busy
        if self._busy[team] >= BUSY_FACTOR * left:
            message = f"The team is at its limit of {self._busy[team]:,} open requests and streams. Close some."
            raise HTTPException(429, message, {"Retry-After": "1"})
        if self._unlist(connection):
            self._teams[connection] = team
            self._busy[team] += 1
            self._all_busy += 1

    def set_idle(self, connection: Connection) -> None:
        """Note that a connection's reply is complete."""
        if (team := self._teams.get(connection)) is not None:
            idle = self._idle[team]
            if connection in idle:
                idle.move_to_end(connection)
            else:
                idle[connection] = None
                self._busy[team] -= 1
                self._all_busy -= 1
        elif connection in self._anonymous:
            self._anonymous.move_to_end(connection)
            self.set_anonymous(connection)

    def remove(self, connection: Connection) -> None:
        self.release_unread(connection)
        self._unlist(connection)

    def charge_unread(self, connection: Connection, size: int) -> None:
        """Charge a connection's unread replies to its team. Past the budget, close its slowest other readers."""
        team = self._teams.get(connection, NO_TEAM)
        charges = self._unread[team]
        charge = charges.setdefault(connection, Charge(self._budget, team))
        charge.set(max(charge.size, size))  # a buffer is freed only when all of it has been read
        while not self._budget.has_room(team, 0) and len(charges) > 1:
            if sum(each.size for each in charges.values()) <= self._budget.limit_of(team) / 2:
                break  # requests hold most of the budget
            self._warn(f"Replies to team `{team}` were dropped: unread, they exceeded `limits.http_megabytes`.")
            self._close(min(charges.keys() - {connection}, key=lambda other: other.progress_at))

    def release_unread(self, connection: Connection) -> None:
        for charges in self._unread.values():
            if charge := charges.pop(connection, None):
                charge.release()

    def _least_needed(self) -> Connection:
        idle = max(self._idle.values(), key=len, default=None)
        if idle and len(self._anonymous) <= self._capacity * ANONYMOUS_SHARE:
            oldest = next(iter(idle))
            unread = self._unread[self._teams[oldest]]
            return next((connection for connection in idle if connection not in unread), oldest)
        return next(iter(self._anonymous))

    def _close(self, connection: Connection) -> None:
        self.remove(connection)
        connection.abort()

    def _unlist(self, connection: Connection) -> bool:
        """Take a connection out of its state. Return False if it was in none, because it is closed."""
        if (team := self._teams.pop(connection, None)) is None:
            size = self._anonymous.pop(connection, 0)
            self._anonymous_bytes -= size
            return size > 0
        if connection in self._idle[team]:
            del self._idle[team][connection]
        else:
            self._busy[team] -= 1
            self._all_busy -= 1
        return True

    def _warn(self, message: str) -> None:
        if not self._quiet[message].is_active:
            self._quiet[message].start(WARNING_SECONDS)
            logger.warning("%s", message)
