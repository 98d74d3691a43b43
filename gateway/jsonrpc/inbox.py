"""Decodes what a peer sends, within the limits, and hands it to a dispatcher."""

from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any

from gateway.jsonrpc.bulk import decode_within
from gateway.jsonrpc.codec import TOO_LARGE, outline
from gateway.jsonrpc.dispatcher import LeanDispatcher
from gateway.util.json_limits import Limits, check_limits
from gateway.util.pacing import next_slice
from gateway.util.values import Json, parse

EDGE = 300
"""The bytes at each end of a line in which its id is looked for."""
SHORT_BYTES = 2**17
NOISE_BYTES = 2**16
TURN_SECONDS = 0.002

Line = bytes | bytearray
"""What should be one message: a line of a pipe, an HTTP body, or the data of an event."""


class Ends(bytes):
    """The two ends of a line that was too large to keep."""


class Inbox:
    """Reads a peer's messages. A bad one costs only itself, and its end is passed to `on_noise`."""

    def __init__(
        self,
        dispatcher: LeanDispatcher,
        limits: Limits,
        on_noise: Callable[[bytes], object],
        wait_for_room: Callable[[], Awaitable[None]],
    ) -> None:
        self._dispatcher = dispatcher
        self._limits = limits
        self._on_noise = on_noise
        self._wait_for_room = wait_for_room
        self._turn_ends = 0.0

    def read_at_once(self, line: Line) -> bool:
        """Handle a line if it is one short, sound message."""
        if len(line) > SHORT_BYTES or not line.startswith(b"{") or type(line) is Ends:
            return False
        try:
            if len(line) > 2 * self._limits.levels:
                check_limits(line, self._limits)
            message = parse(line)
        except ValueError:
            return False
        return self._dispatcher.receive(message)

    async def take_turns(self) -> None:
        """Wait while the peer is behind with what we send, and let other work in now and then."""
        await self._wait_for_room()
        if monotonic() > self._turn_ends:
            await next_slice()
            self._turn_ends = monotonic() + TURN_SECONDS

    async def read(self, line: Line) -> None:
        """Handle anything else: a long message, a batch, or noise."""
        if type(line) is Ends:
            return self._reject(line, TOO_LARGE)
        if len(line) > SHORT_BYTES and self._dispatcher.hand_over(_outline_of(line), line):
            return None
        if not line[:EDGE].lstrip().startswith(b"{") and b'"jsonrpc"' not in line:
            return self._note_noise(line)
        try:
            message = await decode_within(line, self._limits)
        except ValueError as fault:
            # A print without a line end lands in front of the next message.
            start = line.find(b'{"')
            if start <= 0 or b'"jsonrpc"' not in line:
                return self._reject(line, str(fault))
            self._note_noise(line[:start])
            return await self.read(line[start:])
        if not await self._receive_all(message if isinstance(message, list) else [message]):
            self._note_noise(line)
        return None

    async def _receive_all(self, batch: list[Any]) -> bool:
        """Handle each message of a batch, and return whether all were JSON-RPC."""
        are_sound = True
        for message in batch:
            await self.take_turns()
            are_sound &= self._dispatcher.receive(message)
        return are_sound

    def _reject(self, line: Line, fault: str) -> None:
        if not self._dispatcher.reject(_outline_of(line), fault):
            self._note_noise(line)

    def _note_noise(self, line: Line) -> None:
        if not line.isspace():
            self._on_noise(bytes(line[-NOISE_BYTES:]))


def _outline_of(line: Line) -> Json:
    return outline(bytes(line[:EDGE]), bytes(line[-EDGE:]))
