"""The messages on their way to a peer, and what happens when the peer does not read them.

The outbox is backed up while more than `BACKLOG_BYTES` are unsent. Then:

- Our requests wait for `has_room`, within their own deadlines.
- Progress and log lines are dropped. Other notifications go out up to `SPARE_NOTIFICATION_BYTES`.
- Replies go out up to `SPARE_REPLY_BYTES`. After that, an error takes the place of each large one.
- After `SPARE_REPLIES` the outbox is overrun, and the peer's messages are left unread. Stopping any sooner would
  deadlock with a peer that finishes writing before it reads.
"""

import asyncio
import logging
from typing import Protocol

from mcp_types import INTERNAL_ERROR

from gateway.jsonrpc.codec import MAX_MESSAGE_BYTES, encode
from gateway.jsonrpc.dispatcher import failure
from gateway.util.values import Json

logger = logging.getLogger(__name__)

BACKLOG_BYTES = 16 * 2**20
LARGE_BYTES = 2**20
SPARE_NOTIFICATION_BYTES = 2**20
SPARE_REPLY_BYTES = MAX_MESSAGE_BYTES
SPARE_REPLIES = 1000
SMALL_REPLY_BYTES = 1000
POLL_SECONDS = 0.02
EXPENDABLE = ("notifications/progress", "notifications/message")


class Output(Protocol):
    def write(self, data: bytes) -> None:
        """Send bytes, without blocking."""

    def unsent_bytes(self) -> int: ...


class Outbox:
    def __init__(self, output: Output, peer: str) -> None:
        self.has_room = asyncio.Event()
        self.has_room.set()
        self.is_overrun = False
        self._output = output
        self._peer = peer
        self._loop = asyncio.get_running_loop()
        self._queued: list[bytes] = []
        self._queued_bytes = 0
        self._messages_this_turn = 0
        self._last_came_alone = True
        self._has_warned = False
        # What has been queued since it backed up:
        self._replies = 0
        self._reply_bytes = 0
        self._notification_bytes = 0

    @property
    def unsent_bytes(self) -> int:
        return self._queued_bytes + self._output.unsent_bytes()

    def put(self, message: Json) -> None:
        """Send a message. Those of one turn share a system call. After one that came alone, the next does not wait."""
        line = encode(message) if self.has_room.is_set() else self._ration(message)
        if not line:
            return
        self._messages_this_turn += 1
        if len(line) > LARGE_BYTES:  # joining would copy it
            self.flush()
            self._write(line)
            line = b""
        self._queued += (line, b"\n")
        self._queued_bytes += len(line) + 1
        if self._messages_this_turn == 1:
            self._loop.call_soon(self._end_turn)
            if self._last_came_alone:
                self.flush()
        elif self._queued_bytes > LARGE_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._queued:
            data = b"".join(self._queued)
            self._queued = []
            self._queued_bytes = 0
            self._write(data)

    async def wait_while_overrun(self) -> None:
        if self.is_overrun:
            await self.has_room.wait()

    def _end_turn(self) -> None:
        self._last_came_alone = self._messages_this_turn == 1
        self._messages_this_turn = 0
        self.flush()

    def _write(self, data: bytes) -> None:
        self._output.write(data)
        if self._output.unsent_bytes() > BACKLOG_BYTES and self.has_room.is_set():
            self.has_room.clear()
            self._poll()

    def _poll(self) -> None:
        if self.unsent_bytes > BACKLOG_BYTES:
            self._loop.call_later(POLL_SECONDS, self._poll)
            return
        self._replies = self._reply_bytes = self._notification_bytes = 0
        self.is_overrun = False
        self.has_room.set()

    def _ration(self, message: Json) -> bytes:
        """Return what is sent of a message while the outbox is backed up, which may be nothing."""
        if "method" not in message:
            return self._ration_reply(message)
        if message["method"] in EXPENDABLE or self._notification_bytes > SPARE_NOTIFICATION_BYTES:
            self._warn()
            return b""
        line = encode(message)
        self._notification_bytes += len(line)
        return line

    def _ration_reply(self, reply: Json) -> bytes:
        line = encode(reply)
        if len(line) > SMALL_REPLY_BYTES and self._reply_bytes + len(line) > SPARE_REPLY_BYTES:
            self._warn()
            reason = (
                f"The request has run, but its reply was dropped: over {SPARE_REPLY_BYTES // 2**20} MB of replies "
                "would be waiting. Read replies as they come, or send fewer requests at once."
            )
            line = encode(failure(reply["id"], INTERNAL_ERROR, reason))
        self._reply_bytes += len(line)
        self._replies += 1
        self.is_overrun = self._replies >= SPARE_REPLIES
        return line

    def _warn(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning("%s is slow to read its input. Some messages to it are dropped.", self._peer)
