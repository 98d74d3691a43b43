"""The async client."""

import asyncio
import logging
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack, overload

from gateway.adapters.history import History, Load, prompt_tokens, reply_in
from gateway.adapters.options import (
    BadRequest,
    ChatOptions,
    ClaudeOptions,
    ClaudeSearch,
    FrameworkOptions,
    HostedSearch,
    OpenAIOptions,
    OpenAISearch,
    Options,
    ToolsetOptions,
    read_options,
)
from gateway.calls.types import Middleware
from gateway.errors import ConfigError, ToolsiftError
from gateway.library.backends import NOT_A_GATEWAY, Backend, Confirm, Functions, over_http
from gateway.library.kits import (
    Ask,
    AsyncChatKit,
    AsyncClaudeKit,
    AsyncFrameworkKit,
    AsyncInlineClaudeKit,
    AsyncOpenAIKit,
)
from gateway.library.values import as_json, plain
from gateway.util.text import printable
from gateway.util.values import Json

logger = logging.getLogger(__name__)

NOT_OPEN = "Use the client, and its kits, inside its `with` block."


class ClaudeChoices(TypedDict, total=False):
    """The options of `anthropic` that have no bearing on the kind of kit."""

    snapshot: str | None
    cache: bool
    read_result: bool
    run_script: bool
    partial: bool


class AsyncToolsift:
    """A team's tools, for use in `async with`.

    With a `config` (a file, a dict, or nothing for the user's own file), the gateway runs in this process and its
    servers end with the block. Each key of `tools` then acts as a server whose tools are those functions, and each
    `async def hook(call, call_next)` of `middleware` wraps every call. `confirm(call)`, plain or async, is asked
    before each call that needs a person's approval, and returns True to let it run.

    With a `url`, and a `token` if it asks for one, it is a gateway that runs elsewhere. With `tools` as well, one
    search covers its tools and the functions.
    """

    def __init__(
        self,
        config: str | Path | Json | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        team: str | None = None,
        tools: Functions | None = None,
        middleware: Sequence[Middleware] = (),
        confirm: Confirm | None = None,
    ) -> None:
        if str(config).startswith(("http://", "https://")) or (config is not None and url) or (token and not url):
            raise ConfigError("Give either a config file, or `url=` and `token=` for a gateway that runs elsewhere.")
        if url is not None and not tools and (middleware or confirm):
            raise ConfigError("`middleware=` and `confirm=` need a gateway in this process, or `tools=` beside `url=`.")
        if confirm is not None and not callable(confirm):
            raise ConfigError("Give `confirm` as a function that takes a call, and returns True if it may run.")
        self._config = config
        self._url = url
        self._token = token
        self._team = team
        self._tools = _checked_tools(tools or {})
        self._middleware = _checked_hooks(middleware)
        self._confirm = confirm
        self._stack = AsyncExitStack()
        self._opened: Backend | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            self._opened = await self._open(stack)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._opened = None
        await self._stack.aclose()

    async def _open(self, stack: AsyncExitStack) -> Backend:
        """Connect or start. A gateway's modules are imported only if one is to run here."""
        remote = None
        if self._url is not None:
            remote = await stack.enter_async_context(over_http(self._url, self._token, self._team))
            if not self._tools:
                return remote
        from gateway.library.combined import combined
        from gateway.library.embedded import Program, in_process

        program = await Program.read(self._tools, self._middleware, self._confirm)
        if remote:
            return await stack.enter_async_context(combined(remote, program))
        return await stack.enter_async_context(in_process(self._config, self._team, program))

    @overload
    async def anthropic(self, *, inline: Literal[True], **options: Unpack[ClaudeChoices]) -> AsyncInlineClaudeKit: ...

    @overload
    async def anthropic(
        self, search: ClaudeSearch = ..., *, inline: Literal[False] = ..., **options: Unpack[ClaudeChoices]
    ) -> AsyncClaudeKit: ...

    async def anthropic(
        self,
        search: ClaudeSearch = "toolsift",
        *,
        snapshot: str | None = None,
        cache: bool = True,
        read_result: bool = False,
        run_script: bool = False,
        partial: bool = True,
        inline: bool = False,
    ) -> AsyncClaudeKit | AsyncInlineClaudeKit:
        """Make a kit for the Claude API: with the current tools, or those of an earlier kit's `snapshot`.

        `search` is the gateway's own tool, or one or both of Anthropic's. `cache` ends the loaded tools in a cache
        breakpoint. `read_result` cuts long results and adds a tool for the rest. `run_script` adds that tool. Unless
        `partial`, it fails if a server's tools are missing. With `inline`, a request carries only what was found.
        """
        given = {"cache": cache, "read_result": read_result, "run_script": run_script, "inline": inline}
        options = read_options(ClaudeOptions, {"search": search, **given})
        kind = AsyncInlineClaudeKit if options.inline else AsyncClaudeKit
        return kind(*await self._kit(options, snapshot, partial))

    async def openai(
        self,
        search: OpenAISearch = "hosted",
        *,
        snapshot: str | None = None,
        read_result: bool = False,
        run_script: bool = False,
        partial: bool = True,
    ) -> AsyncOpenAIKit:
        """Make a kit for the Responses API. OpenAI searches its tools, or the gateway does as the `client`."""
        options = read_options(OpenAIOptions, {"search": search, "read_result": read_result, "run_script": run_script})
        return AsyncOpenAIKit(*await self._kit(options, snapshot, partial))

    async def chat(self, *, snapshot: str | None = None, images: bool = False, partial: bool = True) -> AsyncChatKit:
        """Make a kit for any Chat Completions API. `images` passes on the images of results, to a model that sees."""
        return AsyncChatKit(*await self._kit(read_options(ChatOptions, {"images": images}), snapshot, partial))

    async def framework(
        self, *, snapshot: str | None = None, read_result: bool = False, run_script: bool = False, partial: bool = True
    ) -> AsyncFrameworkKit:
        """Make a kit for a framework that defers tools itself, and takes a function to search them."""
        options = read_options(FrameworkOptions, {"read_result": read_result, "run_script": run_script})
        return AsyncFrameworkKit(*await self._kit(options, snapshot, partial))

    async def toolset(
        self,
        url: str | None = None,
        *,
        token: str,
        search: HostedSearch = "bm25",
        per_server: bool = False,
        pin: bool = False,
        partial: bool = False,
        beta: str | None = None,
    ) -> Json:
        """Return arguments for `beta.messages.create`, with which the API itself calls the gateway at `url`."""
        given = {"url": url, "search": search, "per_server": per_server, "pin": pin, "partial": partial}
        options = read_options(ToolsetOptions, given)
        request = await self._backend.toolset(options)
        servers = [server | {"authorization_token": token} for server in request["mcp_servers"]]
        return request | {"mcp_servers": servers, "betas": [beta or options.beta]}

    async def search(
        self,
        query: str | None = None,
        *,
        queries: list[str] | None = None,
        pattern: str | None = None,
        server: str | None = None,
        limit: int = 5,
    ) -> Json:
        """Search, and return what `search_tools` answers over MCP: `tools`, best first, and `tool_references`.

        `queries` finds the tools for several steps at once. `limit` then counts for each.
        """
        arguments = {"query": query, "queries": queries, "pattern": pattern, "server": server, "limit": limit}
        return plain(await self._backend.search(as_json(arguments)))

    async def call(self, name: str, arguments: Json | None = None) -> Json:
        """Call a tool by its namespaced name, and return its MCP result. A failure is a result with `isError`."""
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            raise BadRequest('Give a tool\'s name and a dict, as in call("time_now", {"zone": "UTC"}).')
        return plain(await self._backend.call(*as_json([name, arguments or {}])))

    @property
    def _backend(self) -> Backend:
        if self._opened is None:
            raise ToolsiftError(NOT_OPEN)
        return self._opened

    async def _kit(
        self, options: Options, snapshot: str | None, partial: bool
    ) -> tuple[list[Any], str, str, Json, Json, Ask[Awaitable[Json]]]:
        reply = await self._backend.tools(options, snapshot, partial)
        if "snapshot" not in reply:
            raise ToolsiftError(NOT_A_GATEWAY)
        kit = await asyncio.to_thread(plain, reply)
        for name, reason in (kit["left_out"] | kit["unavailable"]).items():
            logger.warning("toolsift: %s", printable(f"{name}: {reason}"))

        async def ask(message: object, history: History | Sequence[object]) -> Json:
            model_reply = reply_in(as_json(message))
            if not isinstance(history, History):
                held = await asyncio.to_thread(lambda: Load.of(as_json(list(history)))) if history else Load()
                return plain(await self._backend.answer(options.api, model_reply, kit["snapshot"], held))
            tokens = prompt_tokens(model_reply)
            answer = plain(
                await self._backend.answer(options.api, model_reply, kit["snapshot"], history.load_before(tokens))
            )
            history.add(tokens, Load.of(answer))
            return answer

        return kit["tools"], kit["system"], kit["snapshot"], kit["left_out"], kit["unavailable"], ask


def _checked_tools(tools: Functions) -> Functions:
    is_mapping = isinstance(tools, Mapping) and all(isinstance(key, str) and key for key in tools)
    if not is_mapping or not all(isinstance(functions, Iterable) for functions in tools.values()):
        raise ConfigError('Give `tools` as lists of functions by a name, as in {"billing": [approve_invoice]}.')
    return {key: functions if isinstance(functions, Mapping) else list(functions) for key, functions in tools.items()}


def _checked_hooks(middleware: Sequence[Middleware]) -> list[Middleware]:
    if not isinstance(middleware, Sequence) or not all(map(callable, middleware)):
        raise ConfigError("Give `middleware` as a list of functions like `async def hook(call, call_next)`.")
    return list(middleware)
