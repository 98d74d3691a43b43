"""Calling a program's functions, and turning their values and exceptions into MCP results."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import anyio.to_thread
from mcp.shared.exceptions import MCPError
from mcp_types import METHOD_NOT_FOUND
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from gateway.calls.client import Client
from gateway.catalog import Listing
from gateway.config.models.functions import FunctionsConfig
from gateway.errors import CallError, ConfigError, Interrupted
from gateway.jsonrpc.codec import as_valid_json
from gateway.sources.base import ToolSource
from gateway.sources.functions.signature import Function, Signature, is_async, name_of
from gateway.sources.functions.threads import run_in_calling_thread
from gateway.util.values import Json, compact, error_result, text_block

logger = logging.getLogger(__name__)

MAX_THREADS = 64
"""For each key. They are not the event loop's own, which a few slow functions would take from search."""
MAX_ITEMS = 100_000
"""Of a generator, which may have no end."""

Pending = Awaitable[Any] | AsyncIterator[Any]


class FunctionSource(ToolSource):
    def __init__(self, key: str, config: FunctionsConfig) -> None:
        self._tools: dict[str, tuple[Function, Signature]] = {}
        for name, function in _named(config.functions):
            if name in self._tools:
                raise ConfigError(f"`{key}` has two functions called {name}. Rename one, or give it another key.")
            self._tools[name] = function, Signature(name, function)
        definitions = as_valid_json([signature.definition for _, signature in self._tools.values()])
        self._listing = Listing.from_entries({}, definitions)
        self._timeout = config.timeout_seconds
        self._run_blocking: Callable[[Callable[[], Any]], Awaitable[Any]] = run_in_calling_thread
        if config.threads:
            limiter = anyio.CapacityLimiter(MAX_THREADS)
            self._run_blocking = partial(anyio.to_thread.run_sync, abandon_on_cancel=True, limiter=limiter)

    @property
    def listing(self) -> Listing:
        return self._listing

    async def send(self, method: str, params: Json, client: Client) -> Json:
        if method != "tools/call":
            raise MCPError(METHOD_NOT_FOUND, "Method not found", method)
        name = params["name"]
        try:
            async with asyncio.timeout(self._timeout):
                return await self._call(name, params["arguments"])
        except TimeoutError:
            limit = f"{self._timeout:g} s (`timeout_seconds`)"
            raise Interrupted(f"{name} did not return within {limit}. It may still be running.") from None

    async def _call(self, name: str, arguments: Json) -> Json:
        function, signature = self._tools[name]
        try:
            args, keywords = signature.bind(arguments)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:10]]
            return error_result(as_valid_json(f"{name} was not called. {'; '.join(faults)}"))
        except Exception as error:  # a validator is the user's code too
            return _failure(name, error)
        call = partial(function, *args, **keywords)
        try:
            outcome = call() if is_async(function) else await self._run_blocking(partial(_run_plain, call))
            return outcome if isinstance(outcome, dict) else await _finish(outcome)
        except (Exception, SystemExit) as error:  # the function is the user's, and may fail in any way
            return _failure(name, error)
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return _failure(name, error)  # what it awaited was cancelled, and not this call


def _named(functions: Mapping[str, Function] | Iterable[Function]) -> Iterator[tuple[str, Function]]:
    if isinstance(functions, Mapping):
        yield from functions.items()
        return
    for function in functions:
        if not name_of(function).isidentifier():
            raise ConfigError(
                f"A tool must be a function with a name, and {function!r:.80} is not. "
                "Write it with def, or give `functions` as a dict by name."
            )
        yield name_of(function), function


def _run_plain(call: Callable[[], Any]) -> Json | Pending:
    """Call a function that is not known to be async, and return its result. A decorator may hide an async one."""
    try:
        value = call()
        return value if isinstance(value, Awaitable | AsyncIterator) else _result_for(value)
    except (SystemExit, StopIteration) as error:  # neither can pass through a future
        raise RuntimeError(f"The function raised {error!r}.") from error


async def _finish(pending: Pending) -> Json:
    value = await (_collect_async(pending) if isinstance(pending, AsyncIterator) else pending)
    return _result_for(value) if isinstance(value, str | int | None) else await asyncio.to_thread(_result_for, value)


def _collect(values: Iterator[Any]) -> list[Any]:
    items: list[Any] = []
    for item in values:
        _add(item, items)
    return items


async def _collect_async(values: AsyncIterator[Any]) -> list[Any]:
    items: list[Any] = []
    async for item in values:
        _add(item, items)
    return items


def _add(item: Any, items: list[Any]) -> None:
    if len(items) == MAX_ITEMS:
        raise CallError(f"The function yields more than the limit of {MAX_ITEMS:,} items. Ask it for less.")
    items.append(item)


def _failure(name: str, error: BaseException) -> Json:
    logger.debug("%s failed", name, exc_info=error)
    return error_result(as_valid_json(f"{type(error).__name__}: {error}"))


def _result_for(value: Any) -> Json:
    """Make a result of a value. Text stays text, and all else becomes JSON, both as text and structured."""
    if isinstance(value, str):
        return {"content": [text_block(as_valid_json(value))]}
    if isinstance(value, Iterator):
        value = _collect(value)
    plain = as_valid_json(to_jsonable_python(value, fallback=_plain_form, bytes_mode="base64"))
    structured = plain if isinstance(plain, dict) else {"result": plain}
    return {"content": [text_block(compact(plain))], "structuredContent": structured}


def _plain_form(value: Any) -> Any:
    """Convert what pydantic does not know. `str` would give only an address for a row or a query, and cut an array."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):
        return dict(value)
    return _collect(iter(value)) if isinstance(value, Iterable) else str(value)
