"""The gateway's tools as objects that the `anthropic` package's tool runner can run."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from anthropic.lib.tools import BetaAsyncBuiltinFunctionTool, BetaBuiltinFunctionTool, ToolError

from gateway.adapters.history import inline_definitions
from gateway.library.values import as_json
from gateway.util.values import Json

AddTools = Callable[[Iterable[Json]], None]
"""Gives a runner the definitions that an inline search has found."""


def runnables(definitions: Iterable[Any], runnable: Callable[[Json], object]) -> list[Any]:
    """Make each definition runnable. A hosted search tool is the API's to run, and stays as it is."""
    return [runnable(definition) if "input_schema" in definition else definition for definition in definitions]


@dataclass(eq=False)
class Runnable(BetaBuiltinFunctionTool):
    definition: Json
    ask: Callable[[object], Json]
    add_tools: AddTools | None = None

    def to_dict(self) -> Any:
        return self.definition

    def call(self, input: object) -> Any:
        return _content_of(self.ask(_message(self.name, input)), self.add_tools)


@dataclass(eq=False)
class AsyncRunnable(BetaAsyncBuiltinFunctionTool):
    definition: Json
    ask: Callable[[object], Awaitable[Json]]
    add_tools: AddTools | None = None

    def to_dict(self) -> Any:
        return self.definition

    async def call(self, input: object) -> Any:
        return _content_of(await self.ask(_message(self.name, input)), self.add_tools)


def inline_runner(client: Any, kind: Any, definitions: Iterable[Any], ask: object, params: Json) -> Any:
    """Make a runner to which each search adds its hits. `kind` is `Runnable` or `AsyncRunnable`."""

    def add_tools(found: Iterable[Json]) -> None:
        runner.add_tools(*(kind(definition, ask, add_tools) for definition in found))

    own = list(params.get("tools", ()))
    messages = list(params.get("messages", ()))
    tools = [*own, *(kind(definition, ask, add_tools) for definition in definitions)]
    own_names = {tool.get("name") if isinstance(tool, dict) else getattr(tool, "name", None) for tool in own}
    history = as_json(messages)
    # The model may call earlier hits without another search, and a runner runs only what it has defined itself.
    earlier = [
        one for name, one in inline_definitions(history).items() if name not in own_names and "input_schema" in one
    ]
    last = list(inline_definitions(history[-1:]).values())
    if last and len(last) == len(history[-1]["content"]) and all(one in earlier for one in last):
        del messages[-1]  # the runner's own system message takes its place
    runner = client.beta.messages.tool_runner(**params | {"tools": tools, "messages": messages})
    add_tools(earlier)
    return runner


def _message(name: str, arguments: object) -> Json:
    return {"role": "assistant", "content": [{"type": "tool_use", "id": "toolu_0", "name": name, "input": arguments}]}


def _content_of(answer: Json, add_tools: AddTools | None) -> Any:
    if add_tools:
        if not answer["messages"]:
            raise ToolError("There is no such tool any more.")
        add_tools(inline_definitions(answer["messages"]).values())
        answer = answer["messages"][0]
    result = answer["content"][0]
    if result.get("is_error"):
        raise ToolError(result["content"])
    return result["content"]
