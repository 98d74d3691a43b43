"""MCP on this process's standard input and output."""

import asyncio
import logging
import os
import stat
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO, cast

from mcp.os.win32.utilities import rebind_std_handle_to_fd

from gateway.jsonrpc.lines import Lines
from gateway.serve.mcp.connection import ClientConnection
from gateway.serve.mcp.surfaces import Surface
from gateway.util.json_limits import FROM_CLIENT

logger = logging.getLogger(__name__)

LAST_CALLS_SECONDS = 2
"""After the input closes, requests in flight get this long: a script may pipe its requests in."""
MAX_WARNINGS = 10


async def serve_stdio(surface: Surface) -> None:
    """Serve until the client closes the input."""
    pipes = _StandardPipes(*_take_standard_streams())
    noise = count()

    def on_noise(line: bytes) -> None:
        if next(noise) < MAX_WARNINGS:
            logger.warning("Ignored a line that is not JSON-RPC.")

    lines = Lines(pipes, "The client", FROM_CLIENT, on_noise)
    connection = ClientConnection(surface, lines.dispatcher)
    try:
        await pipes.open(lines.feed)
        await pipes.ended.wait()
        await lines.finish()
        with suppress(TimeoutError):
            async with asyncio.timeout(LAST_CALLS_SECONDS):
                while lines.dispatcher.is_busy or lines.outbox.unsent_bytes:
                    await asyncio.sleep(0.01)
    finally:
        connection.close()
        await lines.aclose()


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Move the client's input and output to descriptors that no library knows.

    What a library prints must not reach the client. And on Windows, loading a DLL such as numpy's inspects the
    standard input, which blocks for as long as a read of it is pending.
    """
    requests = os.fdopen(os.dup(0), "rb", buffering=0)
    output = os.fdopen(os.dup(1), "wb", buffering=0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    rebind_std_handle_to_fd(0)
    rebind_std_handle_to_fd(1)
    return requests, output


class _StandardPipes(asyncio.Protocol):
    """The client's two streams. Threads read and write those that the event loop cannot watch."""

    def __init__(self, requests: BinaryIO, output: BinaryIO) -> None:
        self.ended = asyncio.Event()
        self._requests = requests
        self._output = output
        self._reader: asyncio.ReadTransport | _ThreadReader
        self._writer: asyncio.WriteTransport | _ThreadWriter

    async def open(self, feed: Callable[[bytes], None]) -> None:
        loop = asyncio.get_running_loop()
        self._feed = feed
        if _is_pipe(self._output):
            self._writer, _ = await loop.connect_write_pipe(asyncio.Protocol, self._output)
        else:
            self._writer = _ThreadWriter(self._output)
        if _is_pipe(self._requests):
            await loop.connect_read_pipe(lambda: self, self._requests)
        else:
            self._reader = _ThreadReader(self._requests, self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._reader = cast(asyncio.ReadTransport, transport)

    def data_received(self, data: bytes) -> None:
        self._feed(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set()

    def write(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    def unsent_bytes(self) -> int:
        return 0 if self._writer.is_closing() else self._writer.get_write_buffer_size()

    def pause_reading(self) -> None:
        if not self.ended.is_set():
            self._reader.pause_reading()

    def resume_reading(self) -> None:
        if not self.ended.is_set():
            self._reader.resume_reading()


def _is_pipe(file: BinaryIO) -> bool:
    """Whether the event loop may watch `file`. It cannot watch files or Windows' handles, nor unblock a terminal."""
    mode = os.fstat(file.fileno()).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


class _ThreadReader:
    """Reads a file for a protocol, one chunk at a time."""

    def __init__(self, file: BinaryIO, protocol: asyncio.Protocol) -> None:
        self._file = file
        self._protocol = protocol
        self._loop = asyncio.get_running_loop()
        self._is_paused = False
        self._wants_more = threading.Event()
        threading.Thread(target=self._pump, daemon=True).start()

    def pause_reading(self) -> None:
        self._is_paused = True

    def resume_reading(self) -> None:
        self._is_paused = False
        self._wants_more.set()

    def _pump(self) -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError):
                while data := os.read(self._file.fileno(), 2**16):
                    self._wants_more.clear()
                    self._loop.call_soon_threadsafe(self._deliver, data)
                    self._wants_more.wait()
            self._loop.call_soon_threadsafe(self._protocol.connection_lost, None)

    def _deliver(self, data: bytes) -> None:
        self._protocol.data_received(data)
        if not self._is_paused:
            self._wants_more.set()


class _ThreadWriter:
    """Writes to a file without blocking the caller. Its thread finishes its work before the process exits."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._thread = ThreadPoolExecutor(1, "stdout")
        self._given_bytes = 0
        self._written_bytes = 0  # only the thread changes it

    def write(self, data: bytes) -> None:
        self._given_bytes += len(data)
        self._thread.submit(self._write, data)

    def get_write_buffer_size(self) -> int:
        return self._given_bytes - self._written_bytes

    def is_closing(self) -> bool:
        return False

    def _write(self, data: bytes) -> None:
        with suppress(OSError):
            self._file.write(data)
        self._written_bytes += len(data)
