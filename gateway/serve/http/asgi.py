"""The few ASGI chores of the MCP routes, which are too busy for a `Request` and a `Response` each."""

import asyncio
from collections.abc import Iterable

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from gateway.values import Json
from gateway.wire.bulk import Bulky, encode_in_slices
from gateway.wire.codec import encode

MAX_BODY_BYTES = 64 * 2**20
Header = tuple[bytes, bytes]


def headers_of(scope: Scope) -> dict[str, str]:
    """Repeated headers are joined, as HTTP defines, and so match nothing that a single one would."""
    raw = scope["headers"]
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in raw}
    if len(headers) < len(raw):
        headers = {}
        for name, value in ((name.decode("latin-1"), value.decode("latin-1")) for name, value in raw):
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


async def read_body(receive: Receive) -> bytes:
    parts, size = [], 0
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        parts.append(message.get("body", b""))
        if (size := size + len(parts[-1])) > MAX_BODY_BYTES:
            raise HTTPException(413, f"The request is larger than the limit of {MAX_BODY_BYTES // 2**20} MB.")
        if not message.get("more_body"):
            return b"".join(parts)


def replaying(body: bytes, receive: Receive) -> Receive:
    """For an app that is handed a request whose body has been read."""
    pending: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay


async def send_json(send: Send, status: int, message: Json, headers: Iterable[Header] = ()) -> None:
    parts = await encode_in_slices(message) if type(message.get("result")) is Bulky else [encode(message)]
    head = [(b"content-type", b"application/json"), (b"content-length", b"%d" % sum(map(len, parts))), *headers]
    await send({"type": "http.response.start", "status": status, "headers": head})
    for part in parts[:-1]:
        await send({"type": "http.response.body", "body": part, "more_body": True})
        await asyncio.sleep(0)
    await send({"type": "http.response.body", "body": parts[-1]})
