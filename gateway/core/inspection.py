"""For commands that must not trust the cache."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from gateway.core.link import Link
from gateway.core.team import Team
from gateway.downstream.turns import STARTS_AT_ONCE
from gateway.errors import CallError


async def read_afresh(teams: Iterable[Team]) -> dict[str, str]:
    """Start each distinct server of these teams, a few at a time. The answer says why some did not."""
    links = {link.pool: link for team in teams for link in team.links.values()}.values()
    turns = asyncio.Semaphore(STARTS_AT_ONCE)

    async def start(link: Link) -> None:
        async with turns:
            await link.pool.settled.wait()
            with suppress(CallError):
                await link.server().ready()

    await asyncio.gather(*map(start, links))
    return {link.key: str(link.failure) for link in links if link.failure}
