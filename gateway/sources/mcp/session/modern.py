"""A session with a server of the stateless era: each request has an envelope, and questions come back as results."""

import asyncio
from collections.abc import Callable
from secrets import token_hex
from time import monotonic
from typing import Any

import msgspec
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import (
    MCP_METHOD_HEADER,
    MCP_NAME_HEADER,
    MCP_PROTOCOL_VERSION_HEADER,
    NAME_BEARING_METHODS,
    X_MCP_HEADER_KEY,
    encode_header_value,
    find_invalid_x_mcp_header,
    mcp_param_headers,
    x_mcp_header_map,
)
from mcp.shared.subscriptions import ServerEvent
from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    CLIENT_INFO_META_KEY,
    INVALID_PARAMS,
    LOG_LEVEL_META_KEY,
    METHOD_NOT_FOUND,
    PROTOCOL_VERSION_META_KEY,
    SERVER_INFO_META_KEY,
)
from msgspec.structs import replace

from gateway.calls.client import MAX_QUESTIONS, QUESTION_SECONDS, Client
from gateway.catalog import widgets
from gateway.config import ServerSpec
from gateway.errors import RESOURCE_NOT_FOUND, CallError, Interrupted
from gateway.jsonrpc.dispatcher import Params
from gateway.redaction import ServerRedactor
from gateway.sources.mcp.session.base import Session, Transport, not_retryable
from gateway.util.pacing import paced
from gateway.util.tasks import wait_for
from gateway.util.values import Json, compact, mapping
from gateway.version import IMPLEMENTATION

MAX_ROUNDS = 25
MAX_PAUSE_SECONDS = 30


class Question(msgspec.Struct):
    method: str
    params: Json | None = None


def envelope(version: str, capabilities: Json) -> Json:
    """Return the `_meta` entries that every request of this era carries."""
    return {
        PROTOCOL_VERSION_META_KEY: version,
        CLIENT_CAPABILITIES_META_KEY: capabilities,
        CLIENT_INFO_META_KEY: IMPLEMENTATION,
    }


def routing_headers(version: str, method: str, params: Json) -> dict[str, str]:
    """Return the HTTP headers that repeat a request's version, method and name."""
    headers = {MCP_PROTOCOL_VERSION_HEADER: version, MCP_METHOD_HEADER: method}
    name = params.get(NAME_BEARING_METHODS.get(method, "taskId"))
    if isinstance(name, str):
        headers[MCP_NAME_HEADER] = encode_header_value(name)
    return headers


class ModernSession(Session):
    def __init__(
        self,
        spec: ServerSpec,
        transport: Transport,
        server_info: Json,
        on_event: Callable[[ServerEvent], None],
        call_seconds: float,
        redactor: ServerRedactor,
    ) -> None:
        super().__init__(spec, transport, server_info, on_event, call_seconds, redactor)
        self._version: str = server_info["protocolVersion"]
        self._header_maps: dict[str, dict[tuple[str, ...], str]] = {}
        self._streams: dict[str | None, asyncio.Task[None]] = {}
        """The subscription streams, by resource URI. The stream for list changes has the key None."""
        self._unacknowledged: dict[str | None, asyncio.Event] = {}

    async def begin(self) -> None:
        kinds = [kind for kind in ("tools", "prompts", "resources") if self.offers(kind, "listChanged")]
        if kinds:
            await self._listen(None, {f"{kind}ListChanged": True for kind in kinds})

    async def subscribe(self, uri: str) -> None:
        await self._listen(uri, {"resourceSubscriptions": [uri]})

    async def unsubscribe(self, uri: str) -> None:
        if listening := self._streams.pop(uri, None):
            listening.cancel()

    async def ping(self) -> None:
        await self.request("server/discover", {})

    async def request(self, method: str, params: Json, client: Client | None = None) -> Json:
        result = await self._round(method, params, client)
        rounds = 1
        while result.get("resultType") == "input_required" and not (client and client.is_modern):
            rounds += 1
            if rounds > MAX_ROUNDS:
                raise Interrupted(f"it asked for more input {MAX_ROUNDS} times")
            params = {key: value for key, value in params.items() if key not in ("inputResponses", "requestState")}
            params |= await self._gather_input(result, client or Client())
            with not_retryable():
                result = await self._round(method, params, client)
        return result

    def on_notification(self, method: str, params: Params) -> None:
        if method == "notifications/subscriptions/acknowledged":
            self._acknowledge((params or {}).get("notifications"))
        else:
            super().on_notification(method, params)

    async def _round(self, method: str, params: Json, client: Client | None) -> Json:
        """Send one request with its envelope, and return the result in the client's era."""
        meta = {**params.get("_meta", {}), **envelope(self._version, self._capabilities_of(client))}
        if client and (client.log_level or client.session):
            meta[LOG_LEVEL_META_KEY] = client.log_level or "debug"
        try:
            result = await self._send(method, {**params, "_meta": meta}, client, self._options(method, params))
        except MCPError as error:
            if method == "resources/read" and error.code == INVALID_PARAMS:
                raise MCPError(RESOURCE_NOT_FOUND, error.message, error.data) from None
            raise
        return result if client and client.is_modern else _without_envelope(result)

    def _capabilities_of(self, client: Client | None) -> Json:
        declared = client.capabilities if client else widgets.CAPABILITY
        withheld = ("tasks",) if self.spec.roots else ("tasks", "roots")
        return {name: value for name, value in declared.items() if name not in withheld}

    def _options(self, method: str, params: Json) -> CallOptions | None:
        if not self.transport.is_http:
            return None
        headers = routing_headers(self._version, method, params)
        if method == "tools/call" and (header_map := self._header_maps.get(params["name"])):
            headers |= mcp_param_headers(header_map, params.get("arguments") or {})
        return {"headers": headers}

    async def _gather_input(self, result: Json, client: Client) -> Json:
        """Send a server's questions to a legacy client as requests, and return the parameters for the retry."""
        client = replace(client, capabilities=self._capabilities_of(client))
        answers = {}
        for key, question in _questions_in(result).items():
            method, params = question.method, self._redactor.for_data.in_json(question.params or {})
            if not client.can_answer(method, params):
                raise Interrupted(f"it needs an answer to {method}, which this client cannot give")
            if params.get("mode") == "url":
                params = {"elicitationId": token_hex(16), **params}
            try:
                async with asyncio.timeout(QUESTION_SECONDS):
                    answers[key] = await client.ask(method, params)
            except TimeoutError:
                raise Interrupted("its question was not answered in time") from None
        if not answers:
            await asyncio.sleep(0.2)  # the server only wants to be asked again
        state = {"requestState": result["requestState"]} if "requestState" in result else {}
        return {"inputResponses": answers, **state} if answers else state

    async def _listen(self, uri: str | None, wanted: Json) -> None:
        """Open a subscription stream, and wait briefly for the server to acknowledge it."""
        self._streams[uri] = self.tasks.start(self._keep_stream_open(wanted))
        await wait_for(self._unacknowledged.setdefault(uri, asyncio.Event()), 2)
        self._unacknowledged.pop(uri, None)

    def _acknowledge(self, wanted: Any) -> None:
        uris = wanted.get("resourceSubscriptions") if isinstance(wanted, dict) else None
        uri = str(uris[0]) if uris and isinstance(uris, list) else None
        if waiting := self._unacknowledged.get(uri):
            waiting.set()

    async def _keep_stream_open(self, wanted: Json) -> None:
        """Keep a subscription stream open, reopening it with backoff whenever it drops."""
        method = "subscriptions/listen"
        params = {"notifications": wanted, "_meta": envelope(self._version, {})}
        pause = 0.5
        while not self.transport.ended.is_set():
            opened_at = monotonic()
            try:
                await self.transport.dispatcher.send_raw_request(method, params, self._options(method, params))
            except (MCPError, CallError) as error:
                if isinstance(error, MCPError) and error.code in (METHOD_NOT_FOUND, INVALID_PARAMS):
                    self._acknowledge(wanted)  # a refusal, not a dropped stream
                    return
            pause = 1 if monotonic() - opened_at > MAX_PAUSE_SECONDS else min(2 * pause, MAX_PAUSE_SECONDS)
            await asyncio.sleep(pause)
            self.tasks.start(self._catch_up(wanted))

    async def _catch_up(self, wanted: Json) -> None:
        """Report everything that a dropped stream followed as changed, since missed events are not replayed."""
        try:
            await self.ping()
        except (CallError, MCPError):
            return
        for kind in ("tools", "prompts", "resources"):
            if f"{kind}ListChanged" in wanted:
                self.on_notification(f"notifications/{kind}/list_changed", None)
        for uri in wanted.get("resourceSubscriptions", ()):
            self.on_notification("notifications/resources/updated", {"uri": uri})

    def _faults_in(self, entries: list[Any]) -> dict[str, str]:
        """Also note which arguments must travel in HTTP headers, and find the tools that declare this wrongly."""
        faults = super()._faults_in(entries)
        if not self.transport.is_http:
            return faults
        annotated = [tool for tool in paced(entries) if isinstance(tool, dict) and X_MCP_HEADER_KEY in compact(tool)]
        schemas = {str(tool.get("name")): tool.get("inputSchema") for tool in annotated}
        self._header_maps = {name: x_mcp_header_map(schema) for name, schema in schemas.items()}
        return faults | {
            name: fault for name, schema in schemas.items() if (fault := find_invalid_x_mcp_header(schema))
        }


def _questions_in(result: Json) -> dict[str, Question]:
    if len(mapping(result.get("inputRequests"))) > MAX_QUESTIONS:
        raise Interrupted(f"it asked more than the limit of {MAX_QUESTIONS} questions at once")
    try:
        return msgspec.convert(result.get("inputRequests") or {}, dict[str, Question])
    except msgspec.ValidationError as error:
        raise Interrupted(f"its request for input is malformed ({error})") from None


def _without_envelope(result: Json) -> Json:
    """Remove from a result, in place, the fields that only this era has."""
    if result.get("resultType") == "complete":
        del result["resultType"]
    result.pop("ttlMs", None)
    result.pop("cacheScope", None)
    meta = result.get("_meta")
    if isinstance(meta, dict):
        server_info = meta.pop(SERVER_INFO_META_KEY, None)
        if server_info and not meta:
            del result["_meta"]
    return result
