"""One message a line, over a pair of pipes.

A short message is handled as it arrives. A long one, a batch, noise, and whatever does not fit in one turn of the event
loop are handled in order by a task that lets other work in. The pipe is not read further while that task is behind.
"""

from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Protocol

from gateway.jsonrpc.codec import MAX_MESSAGE_BYTES
from gateway.jsonrpc.dispatcher import LeanDispatcher
from gateway.jsonrpc.inbox import EDGE, TURN_SECONDS, Ends, Inbox, Line
from gateway.jsonrpc.outbox import Outbox, Output
from gateway.util.json_limits import Limits
from gateway.util.tasks import Tasks


class Pipes(Output, Protocol):
    def pause_reading(self) -> None: ...

    def resume_reading(self) -> None: ...


class Lines:
    """Joins a dispatcher to a peer's pipes. A bad line costs only itself, and its end is passed to `on_noise`."""

    def __init__(self, pipes: Pipes, peer: str, limits: Limits, on_noise: Callable[[bytes], object]) -> None:
        self.outbox = Outbox(pipes, peer)
        self.dispatcher = LeanDispatcher(self.outbox.put, has_room=self.outbox.has_room, limits=limits)
        self._pipes = pipes
        self._inbox = Inbox(self.dispatcher, limits, on_noise, self.outbox.wait_while_overrun)
        self._unfinished = bytearray()
        self._is_too_large = False
        self._unread: deque[Line] = deque()
        self._tasks = Tasks()
        self._is_behind = False
        self._is_paused = False

    def feed(self, data: bytes) -> None:
        self._split(data)
        if self._is_behind:
            if not self._is_paused:
                self._is_paused = True
                self._pipes.pause_reading()
            return
        turn_ends = monotonic() + TURN_SECONDS
        while self._unread:
            if self.outbox.is_overrun or monotonic() > turn_ends or not self._inbox.read_at_once(self._unread[0]):
                self._is_behind = True
                self._tasks.start(self._catch_up())
                return
            self._unread.popleft()

    async def finish(self) -> None:
        """Handle all that is left at the end of the input."""
        self.feed(b"\n")
        await self._tasks.finish()

    async def aclose(self) -> None:
        await self._tasks.aclose()
        self._unfinished.clear()
        self._unread.clear()

    def _split(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        if lines and self._unfinished:
            self._hold(lines.pop(0))
            self._unread.append(Ends(self._unfinished) if self._is_too_large else self._unfinished)
            self._unfinished = bytearray()
            self._is_too_large = False
        self._unread += filter(None, lines)
        if rest:
            self._hold(rest)

    def _hold(self, part: bytes) -> None:
        self._unfinished += part
        if self._is_too_large or len(self._unfinished) > MAX_MESSAGE_BYTES:
            self._is_too_large = True
            del self._unfinished[EDGE:-EDGE]

    async def _catch_up(self) -> None:
        try:
            while self._unread:
                await self._inbox.take_turns()
                await self._inbox.read(self._unread.popleft())
        finally:
            self._is_behind = False
            if self._is_paused:
                self._is_paused = False
                self._pipes.resume_reading()
