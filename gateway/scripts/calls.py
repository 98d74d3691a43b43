"""The calls that one script makes to its host."""

import asyncio
from collections.abc import Callable, Mapping

from gateway.config.models.scripts import ScriptsConfig
from gateway.errors import ToolsiftError
from gateway.scripts.types import Failure, HostFunction
from gateway.util.json_limits import TooComplex, count_values
from gateway.util.values import parse


class HostCalls:
    """Runs a script's calls within its limits, and ends them with the script."""

    def __init__(self, functions: Mapping[str, HostFunction], limits: ScriptsConfig, stop: Callable[[], None]) -> None:
        self._stop = stop
        self._functions = functions
        self._limits = limits
        self._slots = asyncio.Semaphore(limits.parallel_calls)
        self._running: dict[asyncio.Task[object], int] = {}
        self._failed_lines: dict[str, int] = {}
        self._count = 0
        self._pending_size = 0
        self._closed = False
        self.exceeded: Failure | None = None
        """The limit that the calls reached. Like a crash, it stops the script from outside, so none can catch it."""
        self.crash: Exception | None = None

    async def call(self, name: str, line: int, arguments: str) -> str:
        """Call a function with `[args, kwargs]` in JSON, and return JSON.

        The sandbox runs this in a task of its own, which it never cancels.
        """
        if self._closed:
            raise asyncio.CancelledError
        self._count += 1
        self.exceeded = self.exceeded or self._limit_reached(len(arguments), line or None)
        task = asyncio.current_task()
        assert task
        self._running[task] = line
        self._pending_size += len(arguments)
        try:
            if self.exceeded or self.crash:
                return await self._stop_script()
            async with self._slots:
                data = arguments.encode()
                await count_values(data)
                args, kwargs = parse(data)
                return await self._functions[name](args, kwargs)
        except TooComplex as error:
            raise ValueError(f"The call {error}.") from None
        except ToolsiftError as error:
            self._failed_lines.setdefault(f"RuntimeError: {error}", line)
            raise RuntimeError(str(error)) from None
        except Exception as error:
            self.crash = error
            return await self._stop_script()
        finally:
            self._pending_size -= len(arguments)
            del self._running[task]

    def line_that_raised(self, error: str) -> int | None:
        """Return the line of the first call that failed with this error, as a traceback ends."""
        return self._failed_lines.get(error) or None

    def line_that_waits(self) -> int | None:
        """Return the line of the oldest call that has not finished."""
        return next(iter(self._running.values()), None) or None

    async def aclose(self) -> None:
        self._closed = True
        for task in self._running:
            task.cancel()
        if self._running:
            await asyncio.wait(self._running)

    async def _stop_script(self) -> str:
        """Stop the script, and wait for `aclose` to cancel this call."""
        self._stop()
        return await asyncio.Future[str]()

    def _limit_reached(self, size: int, line: int | None) -> Failure | None:
        if self._count > self._limits.max_calls:
            return Failure(
                f"The script reached the limit of {self._limits.max_calls:,} calls.",
                line,
                hint="Pass several items in one call, or do the rest in another script (`scripts.max_calls`).",
            )
        if self._pending_size + size > self._limits.memory_megabytes * 2**20:
            return Failure(
                f"The arguments of unfinished calls reached the limit of {self._limits.memory_megabytes:,} MB.",
                line,
                hint="Await these calls one after another (`scripts.memory_megabytes`).",
            )
        return None
