"""A tool call before and after its name is looked up, and the middleware around it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct, field

from gateway.calls.client import Client
from gateway.calls.records import RequestRecord
from gateway.catalog import Tool
from gateway.identity import Caller
from gateway.util.values import Json


class CallRequest(Struct):
    """A request to call a tool by name, as it arrives from MCP, REST, the library or a command."""

    name: str
    arguments: Json
    client: Client = field(default_factory=Client)
    params: Json = {}
    """The request's other params, which go to the server as they are."""
    require_read_only: bool = False
    lists: Callable[[Tool], bool] | None = None
    """If an MCP client calls the tool itself, this says whether a tool is in that client's list."""
    is_from_widget: bool = False
    """Whether it comes by a name that a widget uses, and so may be for one of the widget's own tools."""
    server: str | None = None
    """Makes the call transparent: `name` is this server's own, and nothing is repaired or explained."""
    script: str | None = None
    """The id of the script that this request is, or that makes it."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call of a tool that the caller may use. Middleware passes on a changed copy: see `dataclasses.replace`."""

    caller: Caller
    client: Client
    tool: Tool
    arguments: Json
    params: Json
    record: RequestRecord
    is_direct: bool = False
    """Whether an MCP client calls the tool itself, as it would without the gateway, and answers for the arguments."""
    is_listed: bool = False
    """Whether that client also has the tool's definition, and so could act on its marks."""

    @property
    def name(self) -> str:
        """The tool's namespaced name."""
        return self.tool.name


CallNext = Callable[[ToolCall], Awaitable[Json]]
"""Runs the rest of the chain, and returns the MCP result."""
Middleware = Callable[[ToolCall, CallNext], Awaitable[Json]]
"""One step around a call. It may change the call or the result, or raise `CallError` to refuse."""
AskPerson = Callable[[ToolCall], Awaitable[bool]]
"""Asks a program's user whether a call may run."""

Send = Callable[[str, Json, Client], Awaitable[Json]]
"""Sends a request to one server: the method, its params, and the client on whose behalf."""


def chain(middleware: Sequence[Middleware], last: CallNext) -> CallNext:
    """Wrap `last` in the middleware, of which the first is outermost."""
    for step in reversed(middleware):
        last = _bind(step, last)
    return last


def _bind(step: Middleware, call_next: CallNext) -> CallNext:
    return lambda call: step(call, call_next)
