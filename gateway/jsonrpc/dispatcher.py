"""A `Dispatcher` that moves plain dicts: no models, no streams between tasks, no span for each message."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import count
from typing import Any, cast

import anyio
from anyio.abc import TaskStatus
from mcp.shared.dispatcher import (
    CallOptions,
    OnNotify,
    OnNotifyIntercept,
    OnRequest,
    coerce_request_id,
    run_notify_intercept,
)
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params, handler_exception_to_error_data
from mcp.shared.transport_context import TransportContext
from mcp_types import CONNECTION_CLOSED, INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR, RequestId

from gateway.errors import Interrupted
from gateway.jsonrpc.bulk import BULK_BYTES, Bulky, decode_within
from gateway.util.json_limits import FROM_CLIENT, Limits
from gateway.util.tasks import Tasks
from gateway.util.values import Json

logger = logging.getLogger(__name__)

Send = Callable[[Json], None]
Params = Mapping[str, Any] | None
REQUEST_CANCELLED = -32800
MAX_HANDLING = 20_000
"""The most requests of one peer that are handled at once."""


class LeanDispatcher:
    """Pairs requests with replies. A transport pushes messages into `receive`, and is handed ours through `send`."""

    def __init__(self, send: Send, *, has_room: asyncio.Event | None = None, limits: Limits = FROM_CLIENT) -> None:
        self.send = send
        self._has_room = has_room  # our requests wait while it is clear
        self._limits = limits
        self.closed = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._ids = count(1)
        self._awaited: dict[RequestId, asyncio.Future[Json | bytes | bytearray]] = {}
        self._handling: dict[Exchange, asyncio.Task[Any]] = {}
        self._by_id: dict[str, set[Exchange]] = {}
        self._notifications = Tasks()
        self._early: list[Any] | None = []

    async def run(
        self,
        on_request: OnRequest,
        on_notify: OnNotify,
        on_notify_intercept: OnNotifyIntercept | None = None,
        *,
        task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED,
    ) -> None:
        self.start(on_request, on_notify, on_notify_intercept)
        task_status.started()
        try:
            await self.closed.wait()
        finally:
            self.stop()
            await self._notifications.aclose()

    def start(self, on_request: OnRequest, on_notify: OnNotify, intercept: OnNotifyIntercept | None = None) -> None:
        """Pass messages to these handlers, beginning with those that have come already."""
        self._on_request = on_request
        self._on_notify = on_notify
        self._intercept = intercept
        early = self._early or []
        self._early = None
        for message in early:
            self.receive(message)

    def stop(self) -> None:
        """Cancel the requests that are being handled, close, and let go of the handlers, which refer back to this."""
        for exchange in list(self._handling):
            self.cancel(exchange)
        self.close()  # only now, or a request that waits for the peer's answer would fail before it is cancelled
        self._on_request = _refuse
        self._on_notify = _ignore
        self._intercept = None

    def close(self) -> None:
        self.closed.set()
        if self._has_room:
            self._has_room.set()
        for reply in self._awaited.values():
            if not reply.done():
                reply.set_exception(connection_closed())

    @property
    def is_busy(self) -> bool:
        return bool(self._handling)

    # Sending

    async def send_raw_request(
        self, method: str, params: Params, opts: CallOptions | None = None, *, via: Send | None = None
    ) -> Json:
        while self._has_room and not self._has_room.is_set() and not self.closed.is_set():
            await self._has_room.wait()
        if self.closed.is_set():
            raise connection_closed()
        send = via or self.send
        request_id = next(self._ids)
        reply: asyncio.Future[Json | bytes | bytearray] = self._loop.create_future()
        self._awaited[request_id] = reply
        try:
            send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params or {}})
            message = await reply
        except asyncio.CancelledError:
            if not self.closed.is_set() and (not opts or opts.get("cancel_on_abandon", True)):
                send(notification("notifications/cancelled", {"requestId": request_id}))
            raise
        finally:
            del self._awaited[request_id], reply  # a failed future would be in a cycle with this frame
        return _result_of(message) if isinstance(message, dict) else await _result_of_line(message, self._limits)

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        self.send(notification(method, params))

    # Receiving

    def receive(self, message: Any) -> bool:
        """Handle an incoming message. Return False if it is not JSON-RPC."""
        if type(message) is not dict:
            return False
        if self._early is not None:
            self._early.append(message)
            return True
        if "method" not in message:
            return self._on_reply(message)
        method, params, request_id = message["method"], message.get("params"), message.get("id")
        if type(method) is not str or not (params is None or type(params) is dict):
            return self.reject(message, "is not a JSON-RPC request", INVALID_REQUEST)
        if request_id is None:
            self._on_notification(method, params)
        elif type(request_id) not in (int, str):
            self.send(failure(None, INVALID_REQUEST, "A request's id must be a string or an integer."))
        elif len(self._handling) >= MAX_HANDLING:
            self.reject(message, f"is past the limit of {MAX_HANDLING:,} open requests", INVALID_REQUEST)
        else:
            exchange = Exchange(self, request_id, self.send)
            self._track(exchange, self._loop.create_task(self._reply(exchange, method, params)))
        return True

    def reject(self, message: Json, fault: str, code: int = PARSE_ERROR) -> bool:
        """Tell whoever waits for an unusable message, if anyone can be found."""
        request_id: Any = message.get("id")
        if type(request_id) not in (int, str):
            return False
        if "method" in message:
            self.send(failure(request_id, code, f"The request {fault}."))
        elif (reply := self._awaited.get(coerce_request_id(request_id))) and not reply.done():
            reply.set_exception(Interrupted(f"its reply {fault}"))
        return True

    def hand_over(self, outline: Json, line: bytes | bytearray) -> bool:
        """Give a large reply, unread, to the request that waits for it. False if it is no such reply."""
        if "result" not in outline or not (reply := self._awaited.get(outline["id"])) or reply.done():
            return False
        reply.set_result(line)
        return True

    async def answer(self, exchange: "Exchange", method: str, params: Params) -> Json:
        """Handle a request in the calling task, and return its reply."""
        if exchange not in self._handling:
            self._track(exchange, cast(asyncio.Task[Any], asyncio.current_task(self._loop)))
        try:
            if not exchange.is_cancelled:
                return {
                    "jsonrpc": "2.0",
                    "id": exchange.request_id,
                    "result": await self._on_request(exchange, method, params),
                }
        except asyncio.CancelledError:
            if not exchange.is_cancelled or self._handling[exchange].uncancel():
                raise
        except Exception as error:
            return failure_of(exchange.request_id, error)
        finally:
            self._untrack(exchange)
        return failure(exchange.request_id, REQUEST_CANCELLED, "Request cancelled")

    def cancel(self, exchange: "Exchange") -> None:
        if (task := self._handling.get(exchange)) and not exchange.is_cancelled:
            exchange.is_cancelled = True
            # A task cancelled before its first step would skip its own clean-up.
            self._loop.call_soon(lambda: exchange in self._handling and task.cancel())

    def _track(self, exchange: "Exchange", task: asyncio.Task[Any]) -> None:
        self._handling[exchange] = task
        self._by_id.setdefault(str(exchange.request_id), set()).add(exchange)

    def _untrack(self, exchange: "Exchange") -> None:
        del self._handling[exchange]
        key = str(exchange.request_id)
        if exchanges := self._by_id.get(key):
            exchanges.discard(exchange)
            if not exchanges:
                del self._by_id[key]

    async def _reply(self, exchange: "Exchange", method: str, params: Params) -> None:
        reply = await self.answer(exchange, method, params)
        if not exchange.is_cancelled:
            try:
                self.send(reply)
            except RecursionError:
                self.send(failure(exchange.request_id, INTERNAL_ERROR, "The reply is nested too deeply."))

    def _on_reply(self, message: Json) -> bool:
        request_id: Any = message.get("id")
        if type(request_id) not in (int, str) or not ("result" in message or "error" in message):
            return False
        reply = self._awaited.get(request_id) or self._awaited.get(coerce_request_id(request_id))
        if reply and not reply.done():
            reply.set_result(message)
        return True

    def _on_notification(self, method: str, params: Params) -> None:
        if method == "notifications/cancelled" and (cancelled := cancelled_request_id_from_params(params)) is not None:
            for exchange in self._by_id.pop(str(cancelled), ()):
                self.cancel(exchange)
        elif not run_notify_intercept(self._intercept, method, params):
            self._notifications.start(self._deliver(method, params))

    async def _deliver(self, method: str, params: Params) -> None:
        await self._on_notify(Exchange(self, None, self.send), method, params)


class Exchange:
    """One incoming message and the way back to its sender: the SDK's `DispatchContext`."""

    transport = TransportContext(kind="jsonrpc", can_send_request=True)
    can_send_request = True
    message_metadata = None
    is_cancelled = False

    def __init__(self, dispatcher: LeanDispatcher, request_id: RequestId | None, send: Send) -> None:
        self._dispatcher = dispatcher
        self.request_id = request_id
        self.send = send

    async def send_raw_request(self, method: str, params: Params, opts: CallOptions | None = None) -> Json:
        return await self._dispatcher.send_raw_request(method, params, opts, via=self.send)

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        self.send(notification(method, params))

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        """Do nothing. The gateway has no progress of its own, and relays a server's as a notification."""

    @cached_property
    def cancel_requested(self) -> anyio.Event:
        """An event that is never set: cancellation interrupts the handler instead."""
        return anyio.Event()


async def _refuse(context: object, method: str, params: Params) -> Json:
    raise connection_closed()


async def _ignore(context: object, method: str, params: Params) -> None:
    pass


def connection_closed() -> ConnectionClosedError:
    return ConnectionClosedError(CONNECTION_CLOSED, "Connection closed")


def notification(method: str, params: Params = None) -> Json:
    return {"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {})


def failure(request_id: RequestId | None, code: int, message: str, data: Any = None) -> Json:
    error = {"code": code, "message": message} | ({} if data is None else {"data": data})
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def failure_of(request_id: RequestId | None, error: Exception) -> Json:
    if known := handler_exception_to_error_data(error):
        return failure(request_id, known.code, known.message, known.data)
    logger.error("A request crashed", exc_info=error)
    return failure(request_id, INTERNAL_ERROR, "Internal server error")


def _result_of(reply: Json) -> Json:
    result, error = reply.get("result"), reply.get("error")
    if error is None and type(result) is dict:
        return result
    match error:
        case None if result is None:
            return {}
        case None:
            raise Interrupted("its reply is not a JSON object")
        case {"code": int(code), "message": str(message)}:
            raise MCPError(code, message, error.get("data"))
        case _:
            raise MCPError(INTERNAL_ERROR, str(error))


async def _result_of_line(line: bytes | bytearray, limits: Limits) -> Json:
    try:
        result = _result_of(await decode_within(line, limits))
    except ValueError as fault:
        raise Interrupted(f"its reply {fault}") from None
    return Bulky(result) if len(line) >= BULK_BYTES else result
