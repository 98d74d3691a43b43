"""A session with a server of the handshake era, which keeps state and asks questions by sending requests."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.shared.subscriptions import ServerEvent
from mcp_types import (
    INTERNAL_ERROR,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    URL_ELICITATION_REQUIRED,
)

from gateway.calls.client import CAPABILITY_FOR, LOG_LEVELS, MAX_QUESTIONS, QUESTION_SECONDS, Client
from gateway.calls.suspended import SuspendedCall, SuspendedCalls
from gateway.catalog import Listing, widgets
from gateway.config import ServerSpec
from gateway.errors import CallError
from gateway.redaction import ServerRedactor
from gateway.sources.http.refusals import Refused
from gateway.sources.mcp.session.base import Session, Transport, not_retryable
from gateway.sources.mcp.session.roots import Roots
from gateway.util.failures import LogOnce
from gateway.util.values import Json

logger = logging.getLogger(__name__)

MAX_QUESTION_BYTES = 128 * 2**20
"""For all open questions of one connection."""
UNROUTED = (
    "The server asked a question, and the gateway could not tell which client's call it was for. "
    "The gateway declined it; the user was not asked. "
    "If this call needed the answer, repeat it once no other call to this server is running."
)
UNSUPPORTED = "The server sent {}, which this client does not support. The gateway refused it; the user was not asked."
TOO_MANY = "The server has too many questions open. The gateway refused another; the user was not asked."
UNANSWERED = (
    f"The server's question had no answer after {QUESTION_SECONDS // 60} minutes. The gateway gave it an error."
)


def client_capabilities(spec: ServerSpec) -> Json:
    """Return the capabilities that the gateway declares to a server.

    They are fixed for the session, so they cover any client. What one client lacks is refused when the server asks.
    """
    roots = {"roots": {"listChanged": True}} if spec.roots else {}
    return {"elicitation": {"form": {}, "url": {}}, "sampling": {}, **roots, **widgets.CAPABILITY}


class LegacySession(Session):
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
        self._suspended = SuspendedCalls()
        self._task_only_tools: set[str] = set()
        self._log_levels_served: set[str | None] = {None}
        """The levels that need no `logging/setLevel` first."""
        if not self.offers("logging"):
            self._log_levels_served.update(LOG_LEVELS)
        self._roots = Roots(self, self._ask)
        self._question_bytes = 0
        self._refusals = LogOnce(logger)

    async def begin(self) -> None:
        headers = {MCP_PROTOCOL_VERSION_HEADER: self.server_info["protocolVersion"]}
        await self.transport.dispatcher.notify("notifications/initialized", None, {"headers": headers})

    async def subscribe(self, uri: str) -> None:
        await self.request("resources/subscribe", {"uri": uri})

    async def unsubscribe(self, uri: str) -> None:
        await self.request("resources/unsubscribe", {"uri": uri})

    async def ping(self) -> None:
        await self.request("ping", {})

    @property
    def is_busy(self) -> bool:
        return super().is_busy or bool(self._suspended)

    def suspended_call(self, handle: object) -> SuspendedCall | None:
        return self._suspended.get(handle)

    async def listing(self) -> Listing:
        listing = await super().listing()
        required = [tool for tool in listing.tools if tool.get("execution") == {"taskSupport": "required"}]
        self._task_only_tools = {tool["name"] for tool in required if self.offers("tasks")}
        return listing

    def request(self, method: str, params: Json, client: Client | None = None) -> Awaitable[Json]:
        if client is None:
            return self._send(method, params, None)
        if client.is_modern:
            return self._relay_for_modern(method, params, client)
        return self._relay(method, params, client)

    async def _relay_for_modern(self, method: str, params: Json, client: Client) -> Json:
        try:
            return await self._suspended.request(self._relay, method, params, client)
        except MCPError as error:
            if error.code != URL_ELICITATION_REQUIRED:
                raise
            return _url_elicitation_result(error, params, client)

    async def _relay(self, method: str, params: Json, client: Client) -> Json:
        if client.log_level not in self._log_levels_served:
            await self._lower_log_level(client.log_level)
        if self.spec.roots:
            await self._roots.prepare(client)
        if method == "tools/call" and params["name"] in self._task_only_tools and "task" not in params:
            return await self._call_as_task(params, client)
        return await self._send(method, params, client)

    async def _call_as_task(self, params: Json, client: Client) -> Json:
        """Start a tool that the server runs only as a task, and wait for its result on behalf of the client."""
        started = await self._send("tools/call", {**params, "task": {}}, client)
        if not isinstance(started.get("task"), dict):
            return started
        task = {"taskId": started["task"].get("taskId")}
        try:
            with not_retryable():
                return await self._send("tasks/result", task, client)
        except (asyncio.CancelledError, CallError):
            self.tasks.start(self._cancel_task(task))
            raise

    async def _cancel_task(self, task: Json) -> None:
        with suppress(CallError, MCPError):
            await self.request("tasks/cancel", task)

    async def _lower_log_level(self, level: str | None) -> None:
        """Lower the server's log level, which all clients share. Messages are filtered for each client later."""
        if level in LOG_LEVELS:
            self._log_levels_served.update(LOG_LEVELS[LOG_LEVELS.index(level) :])
            with suppress(MCPError, Refused):
                await self.request("logging/setLevel", {"level": level})

    def roots_changed(self, client: object) -> None:
        self._roots.note_change(client)

    async def on_request(self, method: str, params: Json) -> Json:
        if CAPABILITY_FOR.get(method) not in client_capabilities(self.spec):
            return await super().on_request(method, params)
        if method == "roots/list":
            return await self._roots.answer(params)
        client = await self.router.route_question_patiently()
        if client is None:
            self._report_refusal(None, UNROUTED)
            if method == "elicitation/create":
                return {"action": "decline"}  # a server may take an error for a client that cannot ask, and go on
            raise MCPError(INVALID_REQUEST, "Declined: the gateway cannot tell which client this request is for.")
        if not client.can_answer(method, params):
            self._report_refusal(client, UNSUPPORTED.format(method))
            raise _unsupported(method, client)
        return await self._ask(client, method, params)

    async def _ask(self, client: Client, method: str, params: Json) -> Json:
        """Forward a server's question to a client."""
        params = self._redactor.for_data.in_json(params)
        size = len(msgspec.json.encode(params))
        if self.in_flight.asked[client] >= MAX_QUESTIONS or self._question_bytes + size > MAX_QUESTION_BYTES:
            self._report_refusal(client, TOO_MANY)
            raise MCPError(INVALID_REQUEST, "Too many questions are open. Wait for their answers.")
        self._question_bytes += size
        try:
            with self.in_flight.waiting_for(client):
                async with asyncio.timeout(QUESTION_SECONDS):
                    return await client.ask(method, params)
        except TimeoutError:
            self._report_refusal(client, UNANSWERED)
            raise MCPError(INVALID_REQUEST, "The client did not answer in time.") from None
        finally:
            self._question_bytes -= size

    def _report_refusal(self, client: Client | None, notice: str) -> None:
        """Say, in the log and in the replies of the calls concerned, that the gateway answered in a user's place."""
        self._refusals.log(f"{self.spec.server}: {notice}")
        self.router.add_notice(client, notice)


def _url_elicitation_result(error: MCPError, params: Json, client: Client) -> Json:
    """Turn a legacy server's error that sends the user to a web page into an `input_required` result."""
    entries = error.data.get("elicitations") if isinstance(error.data, dict) else None
    if not isinstance(entries, list):
        entries = []
    pages = [
        {"mode": "url", "url": str(page["url"]), "message": str(page.get("message", error.message))}
        for page in entries
        if isinstance(page, dict) and "url" in page
    ]
    answers = params.get("inputResponses") or {}
    is_refused = any(key.startswith("visit-") and answers[key].get("action") != "accept" for key in answers)
    if is_refused or not pages or not client.can_answer("elicitation/create", pages[0]):
        raise MCPError(INTERNAL_ERROR, " ".join([error.message, *(page["url"] for page in pages)]))
    requests = {f"visit-{n}": {"method": "elicitation/create", "params": page} for n, page in enumerate(pages, 1)}
    return {"resultType": "input_required", "inputRequests": requests}


def _unsupported(method: str, client: Client) -> MCPError:
    """Make the error for a question that the client has not declared.

    Servers often fail the call with this same error, so it is worded for the client's era.
    """
    message = f"This client does not support {method}."
    if client.is_modern:
        required: Json = {"requiredCapabilities": {CAPABILITY_FOR[method]: {}}}
        return MCPError(MISSING_REQUIRED_CLIENT_CAPABILITY, message, required)
    return MCPError(METHOD_NOT_FOUND, message)
