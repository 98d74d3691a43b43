"""Limits on what teams keep open at servers: connections, and calls that wait for an answer."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from weakref import WeakSet

from gateway.calls.suspended import SuspendedCall
from gateway.errors import Interrupted, Overloaded
from gateway.sources.mcp.supervisor import Supervisor
from gateway.util.open_files import open_files_limit

logger = logging.getLogger(__name__)

USER_IDLE_SECONDS = 30 * 60
FILES_FOR_A_CONNECTION = 3
MAX_SUSPENDED_BYTES = 64 * 2**20


class Connections:
    """The open connections of all teams. Room for a new one is made by closing the one that was idle longest.

    Together they get half of the process's open files, and a reserve of another sixth when none is idle. The team
    that holds most is the first to lose idle connections, and cannot draw on the reserve.
    """

    def __init__(self, extra_files: int) -> None:
        self._capacity = open_files_limit() // 2 // (FILES_FOR_A_CONNECTION + extra_files)
        self._of_team: defaultdict[str, dict[Supervisor, bool]] = defaultdict(dict)
        """Each team's connections, and whether each is a named user's own."""

    def make_room(self, team: str, user_limit: int | None, is_users_own: bool) -> Supervisor | None:
        """Make room for one more connection, or raise `Overloaded`. Returns the one that was closed for it, if any."""
        self._forget_stopped()
        of_users = [supervisor for supervisor, is_own in self._of_team[team].items() if is_own]
        if not (is_users_own and user_limit and len(of_users) >= user_limit):
            return self._make_room_in_files(team)
        if closed := _close_longest_idle(of_users):
            return closed
        raise Overloaded(
            f"All {user_limit} connections of the team's users are in use (`limits.user_connections`). "
            "Try again shortly."
        )

    def add(self, team: str, supervisor: Supervisor, is_users_own: bool) -> None:
        """Count a connection until it stops."""
        self._of_team[team][supervisor] = is_users_own

    def close_idle(self, team: str) -> Supervisor | None:
        """Close an idle connection for this team's sake, but never one of a team that holds fewer."""
        self._forget_stopped()
        for held in sorted(self._of_team.values(), key=len, reverse=True):
            if len(held) >= len(self._of_team[team]) and (closed := _close_longest_idle(held)):
                return closed
        return None

    def _make_room_in_files(self, team: str) -> Supervisor | None:
        counts = [len(held) for held in self._of_team.values()]
        if sum(counts) < self._capacity:
            return None
        if closed := self.close_idle(team):
            return closed
        count = len(self._of_team[team])
        if count == max(counts) or sum(counts) >= self._capacity * 4 / 3:
            raise Overloaded(
                f"The gateway has no open files left for another connection, and the team's {count} are all in use. "
                "Try again shortly, or have its limit raised (`ulimit -Hn`)."
            )
        return None

    def _forget_stopped(self) -> None:
        for held in self._of_team.values():
            for supervisor in [each for each in held if not each.is_active]:
                del held[supervisor]


class WaitingCalls:
    """One team's calls that stay open at a server until a modern client comes back with an answer.

    They are counted apart from running calls, or a team at its limit could not send the answers.
    """

    def __init__(self) -> None:
        self._suspended = WeakSet[SuspendedCall]()

    def admit(self, call: SuspendedCall, max_calls: int | None) -> None:
        """Count a call that has just been suspended. One too many raises `Interrupted`, and must be abandoned."""
        self._suspended.add(call)
        waiting = [each for each in self._suspended if each.is_suspended]
        if max_calls and len(waiting) > max_calls:
            limit = f"{max_calls} calls (`limits.concurrent_calls`)"
        elif sum(each.size for each in waiting) > MAX_SUSPENDED_BYTES:
            limit = f"{MAX_SUSPENDED_BYTES // 2**20} MB of calls"
        else:
            return
        raise Interrupted(
            f"The server asked a question, but the team is at its limit of {limit} that wait for an answer. "
            "The call was cancelled, and may have run in part. Answer the open questions, or let them expire."
        )


def _close_longest_idle(supervisors: Iterable[Supervisor]) -> Supervisor | None:
    for supervisor in sorted(supervisors, key=attrgetter("used_at")):
        if supervisor.can_make_room:
            logger.info("An idle connection to %s is closed to make room for another", supervisor.spec.server)
            supervisor.stop()
            return supervisor
    return None
