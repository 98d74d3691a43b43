"""Long work, on a thread or in slices, that does not keep the event loop waiting."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar
from weakref import WeakValueDictionary

from gateway.util.teams import activity, current_team

T = TypeVar("T")
SLICE_SECONDS = 0.001
PAUSE_SECONDS = 0.004


_queues: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], asyncio.Lock] = WeakValueDictionary()


async def next_slice() -> None:
    """Wait before the next slice of long work on the event loop. All of a team's such work gets one slice a turn.

    A call takes about ten turns of the loop. If twenty large messages each had a slice in every turn, it would wait
    for two hundred. While other teams make requests, the slices are also spaced out, so that those find the loop free.
    """
    team = current_team.get()
    async with _queues.setdefault((asyncio.get_running_loop(), team), asyncio.Lock()):
        await asyncio.sleep(PAUSE_SECONDS if activity.has_others_than(team) else 0)


def paced(items: Iterable[T]) -> Iterator[T]:
    """Yield the items, releasing the GIL every millisecond. Otherwise the loop waits 5 ms after each system call."""
    slice_ends_at = time.monotonic() + SLICE_SECONDS
    for item in items:
        yield item
        if time.monotonic() > slice_ends_at:
            time.sleep(0)
            slice_ends_at = time.monotonic() + SLICE_SECONDS
