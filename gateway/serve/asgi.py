"""Reads bodies and sends JSON, without the cost of a `Request` and a `Response` for each call."""

from collections.abc import Iterable
from typing import Protocol

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from gateway.jsonrpc.bulk import Bulky, encode_in_slices
from gateway.jsonrpc.codec import encode
from gateway.serve.budget import Charge
from gateway.util.json_limits import check_limits, count_values
from gateway.util.pacing import next_slice
from gateway.util.values import Json

MAX_BODY_BYTES = 64 * 2**20
MAX_UNREAD_BYTES = 16 * 2**20
"""A client that is further behind loses notifications."""
CHUNK_BYTES = 2**14
REQUEST_BYTES = 64 * 2**10
"""The memory of an open request or stream, apart from a large body."""
COPIES = 3
"""A body is in memory as it came, as values, and on its way to a server."""
VALUE_BYTES = 100
SMALL_BODY_BYTES = 2**12
"""A body up to this size is covered by what each request is charged anyway."""
CONNECTION = "toolsift.connection"
"""The key of a request's `HttpConnection` in its scope."""
CHARGE = "toolsift.charge"
"""The key of a team's request's `Charge` in its scope."""
Header = tuple[bytes, bytes]


class PendingReply(Protocol):
    def on_second(self) -> None: ...

    def on_disconnect(self) -> None: ...


class HttpConnection(Protocol):
    @property
    def unread_bytes(self) -> int:
        """The bytes that were sent and wait for the client to read."""

    def claim(self, team: str) -> None: ...

    def watch(self, reply: PendingReply) -> None: ...


def headers_of(scope: Scope) -> dict[str, str]:
    """Return a request's headers. Repeated ones are joined, and so match nothing that a single one would."""
    raw = scope["headers"]
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in raw}
    if len(headers) < len(raw):
        headers = {}
        for name, value in ((name.decode("latin-1"), value.decode("latin-1")) for name, value in raw):
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


async def read_body(scope: Scope, receive: Receive) -> bytearray:
    """Read a team's JSON body, and charge the memory that decoding it will take. Raises `TooComplex`."""
    charge: Charge = scope[CHARGE]
    reserved = _reserve(charge, _declared_length(scope), SMALL_BODY_BYTES)
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        body += message.get("body", b"")
        reserved = _reserve(charge, len(body), reserved)
        if not message.get("more_body"):
            break
    if len(body) <= SMALL_BODY_BYTES:
        check_limits(body)
    else:
        charge.add(VALUE_BYTES * await count_values(body))
    return body


def _declared_length(scope: Scope) -> int:
    for name, value in scope["headers"]:
        if name == b"content-length":
            return int(value.lstrip(b"0") or b"0")  # `int` refuses thousands of digits, even zeros
    return 0


def _reserve(charge: Charge, length: int, reserved: int) -> int:
    """Charge for a body of `length` bytes, of which `reserved` are paid for. Return how many then are."""
    if length <= reserved:
        return reserved
    if length > MAX_BODY_BYTES:
        raise HTTPException(413, f"The request is larger than the limit of {MAX_BODY_BYTES // 2**20} MB.")
    charge.add(COPIES * (length - reserved))
    return length


def memory_of_body(scope: Scope) -> int:
    """Estimate the memory that a request's body takes, once `read_body` has read it."""
    charge: Charge = scope[CHARGE]
    return charge.size - REQUEST_BYTES + SMALL_BODY_BYTES


def refusal_body(refusal: HTTPException) -> Json:
    """Put an HTTP error in a form that JSON-RPC clients, REST clients and people can read."""
    return {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": refusal.detail}}


def replaying(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that first gives a body which has already been read."""
    pending: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay


async def send_json(send: Send, status: int, message: Json, headers: Iterable[Header] = ()) -> None:
    head = [(b"content-type", b"application/json"), *headers]
    if type(message.get("result")) is Bulky:
        await send({"type": "http.response.start", "status": status, "headers": head})
        return await _stream(send, encode_in_slices(message))
    body = encode(message)
    head.append((b"content-length", b"%d" % len(body)))
    await send({"type": "http.response.start", "status": status, "headers": head})
    return await send({"type": "http.response.body", "body": body})


async def _stream(send: Send, parts: Iterable[bytes]) -> None:
    unsent = b""
    for part in parts:
        unsent += part
        if len(unsent) > CHUNK_BYTES:
            await send({"type": "http.response.body", "body": unsent, "more_body": True})
            await next_slice()
            unsent = b""
    await send({"type": "http.response.body", "body": unsent})
