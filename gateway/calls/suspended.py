"""Relays to a modern client the questions of a call that stays open: a legacy server's, or a script.

The server holds its call open while it waits for an answer, but the client can only be asked by
ending its request. So the call is suspended under a random handle, and resumed when the client retries.

A call has these states:

    running    -> suspended   the server asks; the client gets `input_required` and the handle
    running    -> done        the server replies; the client gets the reply
    running    -> abandoned   the client cancels its request
    suspended  -> running     the client retries the same request with the handle, which is valid once
    suspended  -> abandoned   QUESTION_SECONDS pass, or its team has too many suspended calls

Abandoning a call cancels it at the server, and fails its open questions.
"""

import asyncio
from collections.abc import Callable, Coroutine
from secrets import token_urlsafe
from typing import Any

import msgspec
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, INVALID_REQUEST
from mcp_types.methods import INPUT_REQUIRED_METHODS
from msgspec.structs import replace

from gateway.calls.client import CAPABILITY_FOR, QUESTION_SECONDS, Client, nobody
from gateway.errors import NotDelivered
from gateway.util.values import Json

Relay = Callable[[str, Json, Client], Coroutine[Any, Any, Json]]


class SuspendedCall:
    """A call that runs in a task of its own, so that it can outlive the client's request."""

    def __init__(self, relay: Relay, method: str, params: Json, client: Client) -> None:
        self._method = method
        self.questions: dict[str, tuple[Json, asyncio.Future[Json]]] = {}
        self.size = 0
        """The bytes of its request and questions when it was last suspended."""
        self._params = params
        self._on_wake: Callable[[], None] | None = None
        self._questions_asked = 0
        self._waiter: asyncio.Future[None] | None = None
        self._client = client
        client.ask = self._ask
        self._loop = asyncio.get_running_loop()
        self.task = self._loop.create_task(relay(method, params, client))
        self.task.add_done_callback(self._on_done)

    @property
    def is_suspended(self) -> bool:
        return self._on_wake is not None

    def is_repeated_by(self, method: str, params: Json) -> bool:
        return _identity_of(method, params) == _identity_of(self._method, self._params)

    def suspend(self, on_wake: Callable[[], None]) -> Json:
        """Return the open questions. `on_wake` is called when the call is resumed or abandoned."""
        requests = {key: request for key, (request, _) in self.questions.items()}
        self.size = len(msgspec.json.encode([self._params, requests]))
        self._on_wake = on_wake
        return requests

    def resume(self, answers: Any, client: Client) -> None:
        """Attach the call to the client's new request, and pass its answers to the server."""
        self._wake()
        self._client.send = client.send
        self._client.progress_token = client.progress_token
        self._client.log_level = client.log_level
        if not isinstance(answers, dict):
            return
        for key, answer in answers.items():
            if key in self.questions and isinstance(answer, dict):
                _, awaited = self.questions.pop(key)
                if not awaited.done():
                    awaited.set_result(answer)

    def abandon(self) -> None:
        self._wake()
        self.task.cancel()
        for _, awaited in self.questions.values():
            if not awaited.done():
                awaited.set_exception(MCPError(INVALID_REQUEST, "The client left without an answer."))

    async def until_asked_or_done(self) -> None:
        try:
            while not self.questions and not self.task.done():
                self._waiter = self._loop.create_future()
                await self._waiter
        except asyncio.CancelledError:
            self.abandon()
            raise
        self._client.send = lambda message: None  # this request is over, and the next one brings its own stream

    def _wake(self) -> None:
        if self._on_wake:
            self._on_wake()
        self._on_wake = None

    async def _ask(self, method: str, params: Json) -> Json:
        self._questions_asked += 1
        key = f"question-{self._questions_asked}"
        answer = self._loop.create_future()
        shown = {name: value for name, value in params.items() if name not in ("elicitationId", "_meta")}
        self.questions[key] = ({"method": method, "params": shown}, answer)
        self._tell_waiter()
        try:
            result: Json = await answer
            return result
        finally:
            self.questions.pop(key, None)

    def _tell_waiter(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _on_done(self, task: asyncio.Task[Json]) -> None:
        self._client.ask = nobody  # or the cycle would keep the result, however large, until the next collection
        self._tell_waiter()
        if not task.cancelled():
            task.exception()  # the client may never come back for it


class SuspendedCalls:
    """The suspended calls of one session, or the suspended scripts of one caller, by handle."""

    def __init__(self) -> None:
        self._calls: dict[str, SuspendedCall] = {}

    def __len__(self) -> int:
        return len(self._calls)

    def get(self, handle: object) -> SuspendedCall | None:
        return self._calls.get(handle) if isinstance(handle, str) else None

    async def request(self, relay: Relay, method: str, params: Json, client: Client) -> Json:
        """Start or resume a call, and return its result or its questions."""
        handle = params.get("requestState")
        answers = params.get("inputResponses")
        if "requestState" in params or answers is not None:
            params = {key: value for key, value in params.items() if key not in ("requestState", "inputResponses")}
        if handle is not None:
            call = self._find(handle, method, params)
            call.resume(answers, client)
        elif method in INPUT_REQUIRED_METHODS and not client.capabilities.keys().isdisjoint(CAPABILITY_FOR.values()):
            call = SuspendedCall(relay, method, params, client)
        else:
            if client.capabilities:
                client = replace(client, capabilities={})  # it cannot be asked during this request
            return await relay(method, params, client)
        await call.until_asked_or_done()
        # Questions come first even if this call is done: they may be for another call of the same client.
        if call.questions:
            return self._suspend(call)
        if handle is not None and isinstance(call.task.exception(), NotDelivered):
            # It was asked only for its roots, and never sent. The client's retry starts it anew.
            return {"resultType": "input_required", "requestState": None}
        try:
            return call.task.result()
        finally:
            del call  # a failure would be in a cycle with this frame

    def _suspend(self, call: SuspendedCall) -> Json:
        def forget() -> None:
            del self._calls[handle]
            expiry.cancel()

        handle = token_urlsafe(24)
        expiry = asyncio.get_running_loop().call_later(QUESTION_SECONDS, call.abandon)
        self._calls[handle] = call
        return {"resultType": "input_required", "inputRequests": call.suspend(forget), "requestState": handle}

    def _find(self, handle: object, method: str, params: Json) -> SuspendedCall:
        call = self.get(handle)
        if call is None or not call.is_repeated_by(method, params):
            raise MCPError(INVALID_PARAMS, "Invalid or expired requestState. The call may have run in part.")
        return call


def _identity_of(method: str, params: Json) -> tuple[Any, ...]:
    """Return the parts of a request that its retry must repeat."""
    return method, params.get("name"), params.get("uri"), params.get("arguments") or {}
