"""Running the searches and calls of one message of a model, before they are put in any API's format."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

from gateway.adapters.arguments import ArgumentReader
from gateway.adapters.budget import RequestBudget
from gateway.adapters.content import ALL_MEDIA, Media, Part, is_plain_text, parts_of
from gateway.adapters.definitions import ApiTool
from gateway.adapters.options import BadRequest, Options
from gateway.adapters.snapshot_view import SnapshotView
from gateway.calls.client import Client
from gateway.core import CallerView, CallRequest
from gateway.metatools import registry
from gateway.metatools.dispatch import answer_model
from gateway.search import SearchError, SearchResult
from gateway.search.replies import WEAK
from gateway.util.values import Json

T = TypeVar("T")
MAX_CALLS = 1000
MAX_CALLS_AT_ONCE = 64
"""Of one message. A result is held whole until it has been fitted to the request."""


class Outcome(NamedTuple):
    parts: Sequence[Part]
    is_error: bool = False

    @property
    def marked_parts(self) -> Sequence[Part]:
        """The parts for a format that has no mark for a failure, so that it is said in words."""
        return ["Error:", *self.parts] if self.is_error else self.parts

    @property
    def text(self) -> str:
        return "\n".join(part if isinstance(part, str) else "[An image follows.]" for part in self.marked_parts)


def not_run(cause: str) -> str:
    """Return the words for a call that is not run, because its message was cut off or declined."""
    return f"This call was not made, since {cause}. If it is still needed, send it again."


class Hits(NamedTuple):
    tools: list[ApiTool]
    note: str = ""
    """A note in the gateway's words alone, since it may have to stand outside the tool's result."""
    details: str = ""
    """Details that may quote the model or a server, and so belong inside the tool's result."""
    is_error: bool = False


@dataclass(frozen=True)
class Turn:
    view: CallerView
    options: Options
    known: SnapshotView
    other_names: Container[str]
    """The names that are the gateway's to answer, besides those of the known tools."""
    budget: RequestBudget
    own_tools: registry.MetaTools
    """The gateway's tools that the conversation may have."""
    certain_names: Container[str]
    """Those of them that it is known to have."""
    _arguments: ArgumentReader = field(default_factory=ArgumentReader, init=False)

    def owns(self, name: object) -> bool:
        """Whether a call is for the gateway. Every other tool is the agent's own."""
        return isinstance(name, str) and (name in self.known.tools or name in self.other_names)

    async def call(self, name: str, given: Any, media: Container[str] = ALL_MEDIA) -> Outcome:
        """Call a tool, and fit its result to the next request. `media` are the kinds of file that it may hold."""
        outcome = await self._run(name, given)
        parts = [_note_if_unsupported(part, media) for part in outcome.parts]
        return Outcome(await self.budget.fit(parts), outcome.is_error)

    async def _run(self, name: str, given: Any) -> Outcome:
        try:
            arguments = await self._arguments.read(given)
        except ValueError as error:
            return Outcome([f"{error} {name} was not called."], is_error=True)
        tool = self.known.tools.get(name)
        if tool and tool.own_keys:
            arguments = await asyncio.to_thread(tool.own_arguments, arguments)
        request = CallRequest(name, arguments, agent_client(self.view))
        own_tools = {own: tool for own, tool in self.own_tools.items() if own == name or own in self.certain_names}
        result = await answer_model(self.view, own_tools, request)
        if name in own_tools and own_tools[name].is_text_complete:
            result = {key: value for key, value in result.items() if key != "structuredContent"}
        parts = parts_of(result) if is_plain_text(result) else await asyncio.to_thread(parts_of, result)
        return Outcome(parts, bool(result.get("isError")))

    async def search(self, given: Any, take_room: Callable[[ApiTool], bool]) -> Hits:
        """Search the tools that the conversation knows and that the team may still use.

        `take_room` takes what a hit needs of the next request, and tells whether there was enough.
        """
        try:
            arguments = await self._arguments.read(given)
        except ValueError as error:
            return Hits([], "The tool search failed: invalid_tool_input.", str(error), is_error=True)
        bindings = [binding for key, binding in self.view.bindings.items() if key in self.known.servers]
        catalog = await self.known.part_of(await self.view.catalog(waiting_for=bindings))
        request = CallRequest(registry.SEARCH.name, arguments, agent_client(self.view))
        try:
            found = await registry.SEARCH.find(self.view, request, catalog)
        except SearchError as error:
            return Hits([], f"The tool search failed: {error.code}.", str(error), is_error=True)
        tools = (self.known.tools[hit.tool.name] for hit in found.hits)
        hits = list(takewhile(take_room, tools))
        notes = []
        if len(hits) < len(found.hits):
            notes.append("More tools match, but the API's limits on size leave no room for them.")
        elif found.total > len(hits):
            notes.append("More tools match; a higher `limit` loads them.")
        if hits:
            notes += _notes_on_weak_hits(found)
        if found.unavailable:
            notes.append(f"Unavailable just now: {', '.join(found.unavailable)}.")
        details = [] if found.hits else [f"No tool matches. Try other words. Servers: {catalog.overview}"]
        details += [f"{server}: {reason[:300]}" for server, reason in found.unavailable.items()]
        if hits or not details:
            return Hits(hits, " ".join(notes))
        return Hits([], " ".join(notes), await self.budget.fit_text("\n".join(details)))


def _notes_on_weak_hits(found: SearchResult) -> list[str]:
    """Say what a search has probably not found. Queries go by their numbers, since a note quotes no one."""
    if found.is_weak:
        return [WEAK]
    numbers = [str(number) for number, ranking in enumerate(found.rankings, 1) if ranking.is_weak]
    return [f"These of the queries have no hits, or only weak ones: number {', '.join(numbers)}."] if numbers else []


def _note_if_unsupported(part: Part, media: Container[str]) -> Part:
    if isinstance(part, Media) and part.kind not in media:
        return part.left_out("this conversation cannot hold such a file")
    return part


def agent_client(view: CallerView) -> Client:
    """Return the client of a caller's agent, which cannot be asked anything."""
    return Client(("agent", view.caller))


async def answer_concurrently(answer: Callable[[Json], Awaitable[T]], requests: list[Json], id_key: str) -> list[T]:
    """Answer requests whose answers are matched by id. Nothing runs unless all can be answered."""
    if not all(isinstance(request.get(id_key), str) for request in requests):
        raise BadRequest(f"A call has no `{id_key}`. Send the model's message unchanged.")
    if len({request[id_key] for request in requests}) < len(requests):
        raise BadRequest(f"Two calls have the same `{id_key}`. Send one message of the model, unchanged.")
    return await run_concurrently(answer, requests)


async def run_concurrently(answer: Callable[[Json], Awaitable[T]], requests: list[Json]) -> list[T]:
    """Answer the requests at the same time, and keep their order."""
    if len(requests) > MAX_CALLS:
        raise BadRequest(f"The message has {len(requests):,} calls. The limit is {MAX_CALLS:,}.")
    if len(requests) == 1:
        return [await answer(requests[0])]  # without the cost of a task
    slots = asyncio.Semaphore(MAX_CALLS_AT_ONCE)

    async def answer_in_turn(request: Json) -> T:
        async with slots:
            return await answer(request)

    return await asyncio.gather(*map(answer_in_turn, requests))


def objects_in(message: Any, key: str, noun: str) -> list[Json]:
    """Return the list under `key`, which may also come bare."""
    items = message.get(key) if isinstance(message, dict) else message
    if isinstance(items, str) and isinstance(message, dict):
        return []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise BadRequest(f"Send the model's {noun}: a JSON object with a list of objects as its `{key}`.")
    return items
