"""The functions that a script can await. Each call of a tool is an ordinary request through the caller's view."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from mcp.shared.exceptions import MCPError

from gateway.calls.types import CallRequest
from gateway.catalog import Tool
from gateway.catalog.names import MAX_NAME
from gateway.core import CallerView
from gateway.core.binding import ServerBinding
from gateway.errors import CallError, Interrupted, NeedsApproval, ToolsiftError
from gateway.metatools.base import MetaTool
from gateway.metatools.describe import DescribeTools
from gateway.metatools.read_result import ReadWholeResult
from gateway.metatools.script_client import ScriptClient
from gateway.metatools.search import SearchTools
from gateway.results.decoding import json_of, own_blocks
from gateway.results.failures import failure_result
from gateway.scripts.deadline import Deadline
from gateway.scripts.types import HostFunction
from gateway.search.render import clip
from gateway.util.content import HEADERS_META_KEY, NOTICE_META_KEY, blocks_of, text_of
from gateway.util.tasks import Tasks
from gateway.util.values import Json, compact, has_more_values_than, mapping, parse_if_json

FINISH_SECONDS = 1
"""How long the calls in flight get when their script has failed, so that it is known whether they ran."""
MAX_ARGUMENTS_KEPT = 300
MAX_ERROR = 4000
LONG_TEXT = 50_000
MANY_VALUES = 2000
"""A result with a longer text or more values is decoded off the event loop."""
HEADERS_HINT = "(To read these in a script: `body, headers = await call_with_headers(name, arguments)`.)"

_OWN_TOOLS: dict[str, tuple[MetaTool, str]] = {
    tool.name: (tool, first_argument)
    for tool, first_argument in [(SearchTools(), "query"), (DescribeTools(), "names"), (ReadWholeResult(), "id")]
}
Status = Literal["succeeded", "failed", "did not run", "may have run"]


@dataclass(slots=True)
class MadeCall:
    """A script's call of a server's tool."""

    tool: str
    arguments: str
    """The beginning of their JSON."""
    status: Status = "may have run"


class ScriptCalls:
    """The calls of one script."""

    def __init__(self, view: CallerView, script: CallRequest, deadline: Deadline) -> None:
        self.made: list[MadeCall] = []
        self.approvals: list[str] = []
        """For each call that waits for a person, how to have it approved."""
        self.notices: dict[str, str] = {}
        """What the gateway has said about the calls, which the model must hear even if the script drops it.

        Each is its own key. The notice of a REST API's response is under the tool's name, so only the last is kept.
        """
        self._view = view
        self._script = script
        self._deadline = deadline
        self._client = ScriptClient(script.client, deadline)
        self._tasks = Tasks()
        self._has_ended = False

    def function_named(self, name: str) -> HostFunction | None:
        """Look up a name that a script reads. Any name with a server's prefix counts: that may be yet to start."""
        if name in ("call_tool", "call_read_tool"):
            return partial(self._call_by_name, name == "call_read_tool")
        if name == "call_with_headers":
            return self._call_with_headers
        if name in _OWN_TOOLS:
            return partial(self._call_own_function, name)
        if self._bindings_for(name):
            return partial(self._call_function, name)
        return None

    async def let_finish(self) -> None:
        """Wait a moment for the calls that have been sent, and send no more."""
        self._has_ended = True
        with suppress(TimeoutError):
            async with asyncio.timeout(FINISH_SECONDS):
                await self._tasks.finish()

    async def aclose(self) -> None:
        await self._tasks.aclose()

    async def _call_by_name(self, require_read_only: bool, args: list[Any], kwargs: Json) -> str:
        name, arguments = _name_and_arguments_in(args, kwargs)
        if name in _OWN_TOOLS:
            return await self._call_own_function(name, [], arguments)
        return await self._json_of(name, await self._call(name, arguments, require_read_only))

    async def _call_with_headers(self, args: list[Any], kwargs: Json) -> str:
        name, arguments = _name_and_arguments_in(args, kwargs)
        result = await self._call(name, arguments)
        body = await self._json_of(name, result, reads_headers=True)
        headers = mapping(mapping(result.get("_meta")).get(HEADERS_META_KEY))
        return f"[{body},{compact(headers)}]"

    async def _call_function(self, identifier: str, args: list[Any], kwargs: Json) -> str:
        name = await self._name_for(identifier)
        return await self._json_of(name, await self._call(name, _arguments_in(identifier, args, kwargs)))

    async def _call_own_function(self, name: str, args: list[Any], kwargs: Json) -> str:
        tool, first_argument = _OWN_TOOLS[name]
        if name == SearchTools.name and args and isinstance(args[0], list):
            first_argument = "queries"
        if args and not isinstance(args[0], dict):
            args = [{first_argument: args[0]}, *args[1:]]
        request = self._request(name, _arguments_in(name, args, kwargs))
        await self._view.quota.wait_for_slot()
        return await self._json_of(name, await tool.call(self._view, request))

    async def _call(self, name: str, arguments: Json, require_read_only: bool = False) -> Json:
        tool = await self._tool_named(name)
        request = self._request(name, arguments, require_read_only)
        if tool and tool.needs_user:
            with self._deadline.paused():
                return await self._send(request)
        return await asyncio.shield(self._tasks.start(self._send(request)))  # see `let_finish`

    async def _send(self, request: CallRequest) -> Json:
        """Make a call, note what became of it, and return its result or its failure."""
        await self._view.quota.wait_for_slot()
        if self._has_ended:
            raise asyncio.CancelledError
        made = MadeCall(request.name[:100], clip(compact(request.arguments), MAX_ARGUMENTS_KEPT))
        self.made.append(made)
        if len(self.made) > 1:
            self._client.report_progress(f"Call {len(self.made):,}: {made.tool}")
        try:
            result = await self._call_unless_guarded(request)
        except MCPError as error:
            result = failure_result(error)
        except ToolsiftError as error:
            made.status = "may have run" if isinstance(error, Interrupted) else "did not run"
            if isinstance(error, NeedsApproval):
                self.approvals.append(str(error))
            return failure_result(error)
        made.status = "failed" if result.get("isError") else "succeeded"
        return result

    async def _call_unless_guarded(self, request: CallRequest) -> Json:
        view = self._view
        client_id = request.client.id
        async with view.request("tools/call", request.name, request.arguments, client_id, request.script) as record:
            if obstacle := view.scripts.host_obstacle(self._script.name, request.name):
                record.guard = "host_rules"
                raise CallError(f"{request.name} was not called, because {obstacle}. Call it outside a script.")
            return await view.call_within(record, request)

    def _request(self, name: str, arguments: Json, require_read_only: bool = False) -> CallRequest:
        script = self._script
        is_read_only = require_read_only or script.require_read_only
        return CallRequest(name, arguments, self._client.client, require_read_only=is_read_only, script=script.script)

    def _keep_notices(self, name: str, meta: Json, reads_headers: bool) -> None:
        notices = str(meta.get(NOTICE_META_KEY) or "")
        if HEADERS_META_KEY in meta:
            response, _, notices = notices.partition("\n")
            hint = f" {HEADERS_HINT}" if meta[HEADERS_META_KEY] else ""
            if not reads_headers:
                self.notices[name] = f"{name} last answered {clip(response, 400)}{hint}"
        if notices:
            notice = f"{name}: {clip(notices, 400)}"
            self.notices[notice] = notice

    async def _json_of(self, name: str, result: Json, reads_headers: bool = False) -> str:
        self._keep_notices(name, mapping(result.get("_meta")), reads_headers)
        if result.get("isError"):
            said = "\n".join(filter(None, map(text_of, own_blocks(result)))) or json_of(result)
            raise CallError(clip(said if said.startswith(name) else f"{name} failed: {said}", MAX_ERROR))
        return await asyncio.to_thread(json_of, result) if _is_large(result) else json_of(result)

    async def _tool_named(self, name: str) -> Tool | None:
        binding = self._view.binding_named_in(name)
        if binding is None:
            return None
        await self._view.wait_for_tools(None, [binding])
        return (await binding.catalog()).tools.get(name)

    async def _name_for(self, identifier: str) -> str:
        """Return the name of the tool that is written so in Python, with `_` for each `-`."""
        if await self._tool_named(identifier):
            return identifier
        bindings = self._bindings_for(identifier)
        await self._view.wait_for_tools(None, bindings)
        catalogs = [await binding.catalog() for binding in bindings]
        names = [name for catalog in catalogs for name in catalog.tools if _identifier(name) == identifier]
        if len(names) > 1:
            raise CallError(f"{identifier} may be {' or '.join(names)}. Name the one that you mean with call_tool.")
        return names[0] if names else identifier

    def _bindings_for(self, identifier: str) -> list[ServerBinding]:
        """Return the servers whose prefix a Python name may start with."""
        words = identifier[:MAX_NAME].split("_")
        bindings = (self._view.binding_named_in("-".join(words[:count])) for count in range(1, len(words)))
        return [binding for binding in bindings if binding]


def _identifier(name: str) -> str:
    return name.replace("-", "_")


def _name_and_arguments_in(args: list[Any], kwargs: Json) -> tuple[str, Json]:
    name, *rest = args or [kwargs.pop("name", None)]
    if not isinstance(name, str):
        raise CallError('Call a tool as `await call_tool("name", {"argument": value})`.')
    if not rest and kwargs.keys() == {"arguments"}:
        rest = [kwargs.pop("arguments")]
    return name, _arguments_in(name, rest, kwargs)


def _arguments_in(name: str, args: list[Any], kwargs: Json) -> Json:
    """Read a call's arguments, which come as one dict, as keywords, or both."""
    given = parse_if_json(args[0]) if args and args[0] is not None else {}
    if len(args) > 1 or not isinstance(given, dict):
        raise CallError(f"{name[:100]} was not called. Give its arguments by name, or as one dict.")
    return given | kwargs


def _is_large(result: Json) -> bool:
    return has_more_values_than(result, MANY_VALUES) or any(
        len(text_of(block) or "") > LONG_TEXT for block in blocks_of(result)
    )
