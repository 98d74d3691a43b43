"""`run_script` and `run_read_script`."""

from msgspec.structs import replace

from gateway.calls.client import Client
from gateway.calls.records import MAX_FAILURE, new_id
from gateway.calls.types import CallRequest
from gateway.core import CallerView
from gateway.errors import CallError
from gateway.metatools.base import MetaCall, MetaTool
from gateway.metatools.script_calls import ScriptCalls
from gateway.metatools.script_report import report
from gateway.results.failures import result_of
from gateway.scripts.deadline import Deadline
from gateway.util.values import Json

_GUIDE = """\
Run Python that calls tools, so that data need not pass through you. Use it to move data between tools, to filter or \
count a large result, or for many calls. For one or two small calls, call the tool itself.
`await call_tool(name, arguments)` gives a tool's structured content, else its text, decoded if that is JSON or a \
Python literal. {shapes}A failed call raises. asyncio.gather runs calls side by side.
You get only what it prints and its last expression. It can import json, re, csv, io, datetime and the like, but \
has no files or network, and keeps no variables."""
_SCHEMA = {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}


class RunScript(MetaTool):
    """Runs a script. It is one request, and each of its calls is another, which names it."""

    name = method = "run_script"
    annotations = {"readOnlyHint": False, "destructiveHint": True}
    require_read_only = False

    def __init__(self, description: str, is_for_full_surface: bool = False) -> None:
        self._description = description
        self._is_for_full_surface = is_for_full_surface

    def definition(self, overview: str) -> Json:
        return {
            "name": self.name,
            "description": self._description,
            "inputSchema": _SCHEMA,
            "annotations": self.annotations,
        }

    def obstacle(self, view: CallerView) -> str | None:
        if self._is_for_full_surface and not view.scripts.settings.full_surface:
            return "scripts are off on the full surface (`scripts.full_surface`)"
        return view.scripts.obstacle(self.name)

    async def call(self, view: CallerView, request: CallRequest) -> Json:
        """Start a script, or go on with the one whose question a modern client has come back to answer."""
        request = replace(request, script=new_id())
        if not request.client.is_modern:
            return await super().call(view, request)

        async def start(method: str, params: Json, client: Client) -> Json:
            running = MetaTool.call(self, view, replace(request, client=client))
            return await view.tasks.start(result_of(running))  # so that it ends with the gateway

        params = {**request.params, "name": self.name, "arguments": request.arguments}
        return await view.scripts.suspended.request(start, "tools/call", params, request.client)

    async def run(self, call: MetaCall) -> Json:
        if obstacle := self.obstacle(call.view):
            call.record.guard = "scripts"
            raise CallError(f"{self.name} is not available, because {obstacle}. Call the tools one by one.")
        code = call.request.arguments.get("code")
        if not isinstance(code, str) or not code.strip():
            raise CallError("Give `code`: the script, as Python source text.")
        scripts = call.view.scripts
        deadline = Deadline(scripts.settings.timeout_seconds)
        calls = ScriptCalls(call.view, replace(call.request, require_read_only=self.require_read_only), deadline)
        with call.view.quota.running_script():
            try:
                outcome = await scripts.runner.run(code, calls.function_named, scripts.settings, deadline)
                if outcome.failure:
                    call.record.outcome = "error"
                    place = f"Line {outcome.failure.line}: " if outcome.failure.line else ""
                    call.record.failure = (place + outcome.failure.error)[:MAX_FAILURE]
                    await calls.let_finish()
            finally:
                await calls.aclose()
        return await report(call.view, outcome, calls.made, calls.approvals, calls.notices.values())


class RunReadScript(RunScript):
    """Runs a script that calls only read-only tools, so that a host can allow it without asking."""

    name = method = "run_read_script"
    annotations = {"readOnlyHint": True, "openWorldHint": False}
    require_read_only = True


GUIDE = _GUIDE.format(shapes="")
GUIDE_WITH_DESCRIBE = _GUIDE.format(shapes="If a hit has no `returns`, describe_tools may know the shape. ")
READ_GUIDE = "As run_script, but only for read-only tools. Prefer this for those: it may need no approval."
