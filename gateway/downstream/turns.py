"""A bound on how many servers start at once."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

STARTS_AT_ONCE = 8
TURN_SECONDS = 2
"""After this long a start gives up its turn, so that silent servers cannot hold up the rest."""


class Turns:
    def __init__(self) -> None:
        self._free = asyncio.Semaphore(STARTS_AT_ONCE)

    @asynccontextmanager
    async def take(self, go: asyncio.Event) -> AsyncIterator[Callable[[], object]]:
        """Wait until few others are starting, or someone sets `go`. Yields a function that ends the turn."""

        async def hold() -> None:
            async with self._free:
                go.set()
                await asyncio.sleep(TURN_SECONDS)

        holding = asyncio.create_task(hold())
        try:
            await go.wait()
            yield holding.cancel
        finally:
            holding.cancel()
