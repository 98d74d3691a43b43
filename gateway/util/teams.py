"""Threads, time and slots of which each team has its own, so that one team's load never makes another wait."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from time import monotonic
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

current_team: ContextVar[str] = ContextVar("current_team", default="")
"""The team that the running work is charged to. Tasks inherit it. Empty for the gateway's own work."""


class TeamActivity:
    """Knows which teams are using this process."""

    RECENT_SECONDS = 1
    QUIET_SECONDS = 0.05

    def __init__(self) -> None:
        self.last_request_at: dict[str, float] = {}

    def has_others_than(self, team: str) -> bool:
        since = monotonic() - self.RECENT_SECONDS
        recent = [other for other, at in list(self.last_request_at.items()) if at > since]
        return len(recent) > 1 or (bool(team) and recent not in ([], [team]))

    @property
    def is_quiet(self) -> bool:
        """Whether only one team has ever made requests, and none just now."""
        times = list(self.last_request_at.values())
        return len(times) == 1 and times[0] < monotonic() - self.QUIET_SECONDS


activity = TeamActivity()


class TeamExecutor(ThreadPoolExecutor):
    """Runs work on the threads of the current team, which has `threads` of them. They start on first use."""

    def __init__(self, threads: int, name: str) -> None:
        super().__init__(threads, name)  # an event loop takes no other class as its default executor
        self._new_pool = partial(ThreadPoolExecutor, threads, name)
        self._pools: dict[str, ThreadPoolExecutor] = {}

    def submit(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        team = current_team.get()
        if team not in self._pools:
            self._pools[team] = self._new_pool()
        return self._pools[team].submit(work, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for pool in list(self._pools.values()):
            pool.shutdown(wait, cancel_futures=cancel_futures)


class TeamTime:
    """Counts the seconds that each team spends on some work. It may spend `burst` at once, then `share` of all time."""

    def __init__(self, burst: float, share: float) -> None:
        self._burst = burst
        self._share = share
        self._repaid_at: dict[str, float] = {}

    def seconds_to_wait(self, team: str) -> float:
        return max(self._repaid_at.get(team, 0) - self._burst / self._share - monotonic(), 0)

    def charge(self, team: str, seconds: float) -> None:
        self._repaid_at[team] = max(self._repaid_at.get(team, 0), monotonic()) + seconds / self._share


class RationedExecutor(TeamExecutor):
    """Gives each team one thread for work that a caller can make slow, and a tenth of all time on it.

    Past that, work fails with `refusal(seconds_to_wait)`.
    """

    def __init__(self, name: str, burst_seconds: float, refusal: Callable[[float], Exception]) -> None:
        super().__init__(1, name)
        self._time = TeamTime(burst_seconds, share=0.1)
        self._refusal = refusal

    def submit(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return super().submit(self._run, current_team.get(), partial(work, *args, **kwargs))

    def _run(self, team: str, work: Callable[[], T]) -> T:
        if wait := self._time.seconds_to_wait(team):
            raise self._refusal(wait)
        started = monotonic()
        try:
            return work()
        finally:
            self._time.charge(team, monotonic() - started)


class TeamSlots:
    """Counts what each team has under way, and raises `refusal()` for a team that already has `limit`."""

    def __init__(self, limit: int, refusal: Callable[[], Exception]) -> None:
        self._limit = limit
        self._refusal = refusal
        self._taken = Counter[str]()

    @contextmanager
    def take(self) -> Iterator[None]:
        """Hold one of the current team's slots while the block runs."""
        team = self.acquire()
        try:
            yield
        finally:
            self.release(team)

    def acquire(self, amount: int = 1) -> str:
        """Take slots of the current team, and return the team."""
        team = current_team.get()
        taken = self._taken[team] + amount
        if taken > self._limit:
            raise self._refusal()
        self._taken[team] = taken
        return team

    def release(self, team: str, amount: int = 1) -> None:
        self._taken[team] -= amount
