"""Counts the memory that each team's HTTP clients make the gateway hold."""

import asyncio
import gc
from collections import defaultdict
from collections.abc import Callable

from starlette.exceptions import HTTPException

LARGEST_SHARE = 0.75
"""One charge counts for at most this part of a budget. So any legal message fits, and leaves room for small ones."""
COLLECT_AFTER_BYTES = 128 * 2**20


class MemoryBudget:
    """The bytes that each team holds in `contents`, against `limit_of(team)`."""

    def __init__(self, contents: str, limit_of: Callable[[str], int]) -> None:
        self.limit_of = limit_of
        self.used = defaultdict[str, int](int)
        self._contents = contents

    def has_room(self, team: str, size: int) -> bool:
        return self.used[team] + size <= self.limit_of(team)

    def refusal(self, team: str) -> HTTPException:
        message = (
            f"The team is at its limit of {self.limit_of(team) / 2**20:g} MB for {self._contents}. "
            "Try again, or have the operator raise `limits.http_megabytes`."
        )
        return HTTPException(429, message, {"Retry-After": "1"})


class Charge:
    """The part of a team's budget that one request, connection or session holds."""

    __slots__ = ("_budget", "_most", "size", "team")

    def __init__(self, budget: MemoryBudget, team: str) -> None:
        self.team = team
        self.size = 0
        self._budget = budget
        self._most = int(budget.limit_of(team) * LARGEST_SHARE)

    def can_add(self, size: int) -> bool:
        return self._budget.has_room(self.team, self._growth_to(self.size + size))

    def add(self, size: int) -> None:
        """Reserve more memory, or raise the budget's refusal."""
        growth = self._growth_to(self.size + size)
        if not self._budget.has_room(self.team, growth):
            raise self._budget.refusal(self.team)
        self._budget.used[self.team] += growth
        self.size += size

    def set(self, size: int) -> None:
        """Count memory that is already in use, whether or not it fits."""
        self._budget.used[self.team] += self._growth_to(size)
        self.size = size

    def release(self) -> None:
        self._budget.used[self.team] -= min(self.size, self._most)
        self.size = 0

    def _growth_to(self, size: int) -> int:
        if size <= self._most and self.size <= self._most:
            return size - self.size
        return min(size, self._most) - min(self.size, self._most)


class Garbage:
    """Runs the collector once enough memory was left in reference cycles.

    The SDK keeps a client's capabilities in one. Python counts objects and not bytes, so it would let them pile up.
    """

    def __init__(self) -> None:
        self._bytes = 0

    def add(self, size: int) -> None:
        self._bytes += size
        if self._bytes > COLLECT_AFTER_BYTES:
            self._bytes = 0
            asyncio.get_running_loop().call_soon(gc.collect)
