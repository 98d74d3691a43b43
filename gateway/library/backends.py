"""What the client needs of a gateway, and the client of one that runs elsewhere."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, Protocol, TypeVar

import httpx2
import msgspec

from gateway.adapters.failures import failure_from
from gateway.adapters.history import Load
from gateway.adapters.options import Api, Options, ToolsetOptions
from gateway.calls.types import ToolCall
from gateway.errors import ConfigError, Interrupted, ToolsiftError, Unavailable
from gateway.jsonrpc.codec import MAX_MESSAGE_BYTES, decode, encode
from gateway.urls import HEALTH, TEAM_REQUIRED, Address
from gateway.util.values import Json, mapping

T = TypeVar("T")

PROBE_SECONDS = 30
"""How often a gateway that has not answered yet is asked for a sign of life, and how long it has to give one."""
MAX_FAILED_PROBES = 20
"""In a row. A gateway that is shutting down takes no connection, and still finishes its calls."""
NOT_A_GATEWAY = "The answer is not a toolsift gateway's. Check the `url`."

Functions = Mapping[str, Iterable[Callable[..., Any]] | Mapping[str, Any]]
"""A program's own tools. Each key acts as a server of that name, and has functions or `FunctionsConfig`'s keys."""
Confirm = Callable[[ToolCall], bool | Awaitable[bool]]


class Backend(Protocol):
    async def tools(self, options: Options, snapshot_id: str | None, partial: bool) -> Json: ...

    async def answer(self, api: Api, message: Any, snapshot_id: str | None, held: Load) -> Json: ...

    async def toolset(self, options: ToolsetOptions) -> Json: ...

    async def search(self, arguments: Json) -> Json: ...

    async def call(self, name: str, arguments: Json) -> Json: ...


@asynccontextmanager
async def over_http(url: str, token: str | None, team: str | None) -> AsyncIterator["RestClient"]:
    root = Address.parse(url, team).root_for_all_servers()
    if token and not (token.isascii() and token.strip().isprintable()):
        raise ConfigError("The `token` must be one line of ASCII.")
    headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
    timeout = httpx2.Timeout(None, connect=10)  # the gateway times each call, and is probed meanwhile
    limits = httpx2.Limits(max_connections=None, keepalive_expiry=2)
    try:
        http = httpx2.AsyncClient(base_url=f"{root}/v1/", headers=headers, timeout=timeout, limits=limits)
    except httpx2.InvalidURL as error:
        raise ConfigError(f"The `url` cannot be read: {error}") from None
    async with http:
        yield RestClient(http)


class RestClient:
    def __init__(self, http: httpx2.AsyncClient) -> None:
        self._http = http
        self.address = str(http.base_url)

    async def tools(self, options: Options, snapshot_id: str | None, partial: bool) -> Json:
        defaults = msgspec.structs.asdict(type(options)())  # an older gateway refuses an option that it lacks
        chosen = {name: value for name, value in msgspec.structs.asdict(options).items() if value != defaults[name]}
        query = {**chosen, "snapshot": snapshot_id, "partial": partial}
        return await self._ask(f"{options.api}/tools", query)

    async def answer(self, api: Api, message: Any, snapshot_id: str | None, held: Load) -> Json:
        body = {"message" if api == "anthropic" else "response": message, "history": held}
        return await self._ask(f"{api}/tool_results", {"snapshot": snapshot_id}, encode(body))

    async def toolset(self, options: ToolsetOptions) -> Json:
        return await self._ask("toolset", msgspec.structs.asdict(options))

    async def search(self, arguments: Json) -> Json:
        return await self._ask("search", {}, encode(arguments))

    async def call(self, name: str, arguments: Json) -> Json:
        return await self._ask("call", {}, encode({"name": name, "arguments": arguments}))

    async def catalog(self, known_digest: str | None, partial: bool) -> Json:
        return await self._ask("catalog", {"digest": known_digest, "partial": partial})

    async def _ask(self, path: str, query: Json, body: bytes | None = None) -> Json:
        given = {name: value for name, value in query.items() if value is not None}
        where = self._http.base_url.netloc.decode()
        try:
            request = self._http.build_request("POST" if body else "GET", path, params=given, content=body)
            response, content = await self._while_alive(self._send(request))
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise Unavailable(f"Cannot reach {where}: {error}. Is `toolsift serve --http` running?") from None
        except httpx2.RequestError as error:
            raise Interrupted(f"{where} gave no answer ({type(error).__name__}). Its calls may have run.") from None
        try:
            reply = decode(content)
        except ValueError:
            reply = None
        if not response.is_success or not isinstance(reply, dict):
            raise _reworded(failure_from(response.status_code, reply), response, reply)
        return reply

    async def _send(self, request: httpx2.Request) -> tuple[httpx2.Response, bytes]:
        content = bytearray()
        response = await self._http.send(request, stream=True)
        async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                content += chunk
                if len(content) > MAX_MESSAGE_BYTES:
                    raise Interrupted(f"The answer is over {MAX_MESSAGE_BYTES >> 20} MB. Its calls may have run.")
        return response, bytes(content)

    async def _while_alive(self, exchange: Coroutine[Any, Any, T]) -> T:
        """Wait for an exchange as long as the gateway shows signs of life. A call may rightly take any time."""
        task = asyncio.create_task(exchange)
        failures = 0
        try:
            while not (await asyncio.wait([task], timeout=PROBE_SECONDS))[0]:
                try:
                    await self._http.head(self._http.base_url.join(f"..{HEALTH}"), timeout=PROBE_SECONDS)
                    failures = 0
                except httpx2.RequestError as error:
                    failures += 1
                    is_gone = isinstance(error, httpx2.TimeoutException) or failures == MAX_FAILED_PROBES
                    if is_gone and not task.done():
                        raise httpx2.ReadTimeout("No sign of life.") from error
            return task.result()
        finally:
            if task.cancel():
                await asyncio.wait([task])


def _reworded(said: ToolsiftError, response: httpx2.Response, reply: object) -> ToolsiftError:
    """Reword an error about paths and headers in terms of `url=`, `token=` and `team=`."""
    url = response.url.copy_with(query=None)
    match response.status_code, said:
        case 401 | 403, _:
            cause = "refused this `token`" if "authorization" in response.request.headers else "needs a `token`"
            return ConfigError(f"{url.netloc.decode()} {cause}. Pass one of your team's as `token=`. ({said})")
        case 404, ConfigError():
            return ConfigError(f"There is nothing at {url}. Pass the gateway's base address as `url=`. ({said})")
        case 400, ConfigError() if mapping(mapping(reply).get("error")).get("type") == TEAM_REQUIRED:
            return ConfigError(f"The gateway has several teams for you. Pass one as `team=`. ({said})")
    return said
