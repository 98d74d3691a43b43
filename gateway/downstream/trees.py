"""The process trees of one gateway."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from itertools import count
from secrets import token_hex
from time import monotonic

from gateway.downstream import reaper

APART_FROM_CONSOLE = 0x08000200
"""CREATE_NO_WINDOW and CREATE_NEW_PROCESS_GROUP, so that Ctrl-C does not end the reaper too."""


class Trees:
    def __init__(self) -> None:
        self._mark = token_hex(8)
        self._numbers = count(1)
        self._reaper: subprocess.Popen[bytes] | None = None
        self._next_census: asyncio.Task[list[tuple[int, int, str]]] | None = None

    def new_mark(self) -> str:
        return f"{self._mark}.{next(self._numbers)}."

    def adopt(self, leader: int) -> None:
        self._reaper = self._reaper or subprocess.Popen(
            [sys.executable, "-P", reaper.__file__, self._mark],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=os.environ.copy(),  # inheriting fails at random while a thread imports numpy, which sets variables
            start_new_session=True,
            creationflags=APART_FROM_CONSOLE if sys.platform == "win32" else 0,
        )
        self._tell_reaper(f"+{leader}\n")

    async def end(self, leader: int, mark: str) -> None:
        """Ask, wait, then insist. It also runs after a clean exit, which may leave workers behind."""
        started, asked = monotonic(), set[int]()
        while (left := reaper.members(await self._census(), mark, {leader})) and monotonic() - started < 10:
            is_late = monotonic() - started > reaper.GRACE_SECONDS
            reaper.signal_all([pid for pid in left if is_late or pid not in asked], forcibly=is_late)
            asked.update(left)
        self._tell_reaper(f"-{leader}\n")

    async def aclose(self) -> None:
        if self._reaper:
            await asyncio.to_thread(self._reaper.communicate)

    def _tell_reaper(self, line: str) -> None:
        if self._reaper and self._reaper.stdin:
            with suppress(OSError):
                self._reaper.stdin.write(line.encode())

    async def _census(self) -> list[tuple[int, int, str]]:
        """Trees that end at the same time share one look at the process table."""
        self._next_census = self._next_census or asyncio.create_task(self._take_census())
        return await asyncio.shield(self._next_census)

    async def _take_census(self) -> list[tuple[int, int, str]]:
        await asyncio.sleep(0.02)
        self._next_census = None
        return await asyncio.to_thread(reaper.census)
