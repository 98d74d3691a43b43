"""Large messages, read and written in slices so that other calls go on in between.

A thread would not help: the JSON library holds the GIL for as long as it works.
"""

import asyncio
from typing import Any

import msgspec
from msgspec import Raw

from gateway.wire.codec import decode, encode

BULK_BYTES = 4_000_000
SLICE = 250_000
MAX_LEVELS = 8
"""Each level costs another scan of the bytes, so what lies deeper is handled whole."""
LONGEST_ESCAPE = len(r"\ud83d\ude00")


class Bulky(dict[str, Any]):
    """A result that came in a large message."""


async def decode_in_slices(data: bytearray) -> Any:
    """The same value that `decode` gives."""
    try:
        return await _decode(Raw(data), MAX_LEVELS)
    except (ValueError, RecursionError):
        return decode(bytes(data))


async def encode_in_slices(value: Any, levels: int = MAX_LEVELS) -> list[bytes]:
    """Parts that join to what `encode` gives."""
    if isinstance(value, str) and len(value) > SLICE:
        parts = []
        for start in range(0, len(value), SLICE):
            parts.append(encode(value[start : start + SLICE])[1:-1])
            await asyncio.sleep(0)
        return [b'"', *parts, b'"']
    if not levels or not isinstance(value, dict | list) or not value:
        return [encode(value)]
    parts = []
    if len(value) > 100:  # many rows, which are taken to be small
        for start in range(0, len(rows := list(value.items()) if isinstance(value, dict) else value), 1000):
            parts += [b",", encode(type(value)(rows[start : start + 1000]))[1:-1]]
            await asyncio.sleep(0)
    elif isinstance(value, dict):
        for key, item in value.items():
            parts += [b",", encode(key) + b":", *await encode_in_slices(item, levels - 1)]
    else:
        for item in value:
            parts += [b",", *await encode_in_slices(item, levels - 1)]
    opening, closing = (b"{", b"}") if isinstance(value, dict) else (b"[", b"]")
    return [opening, *parts[1:], closing]


async def _decode(raw: Raw, levels: int) -> Any:
    view = memoryview(raw)
    if len(view) <= SLICE or not levels or view[0] not in b'"{[':
        return msgspec.json.decode(raw)
    await asyncio.sleep(0.002)  # long enough for a whole call to pass
    if view[0] == ord('"'):
        return await _text(view[1:-1])
    if view[0] == ord("["):
        return await _each(msgspec.json.decode(raw, type=list[Raw]), levels - 1)
    members = msgspec.json.decode(raw, type=dict[str, Raw])
    return dict(zip(members, await _each(list(members.values()), levels - 1), strict=True))


async def _each(items: list[Raw], levels: int) -> list[Any]:
    values, unbroken = [], 0
    for item in items:
        values.append(await _decode(item, levels) if len(item) > SLICE else msgspec.json.decode(item))
        if (unbroken := unbroken + len(item) + 100) > SLICE:
            unbroken = 0
            await asyncio.sleep(0)
    return values


async def _text(spelled: memoryview) -> str:
    text = ""
    while spelled:
        piece, length = _first_slice(spelled)
        text += piece  # it grows in place, where joining would copy all of it at once
        spelled = spelled[length:]
        await asyncio.sleep(0)
    return text


def _first_slice(spelled: memoryview) -> tuple[str, int]:
    """A cut inside a character or an escape leaves no valid text, so it moves back until it does."""
    for length in range(SLICE, SLICE - LONGEST_ESCAPE, -1):
        try:
            return msgspec.json.decode(b"".join([b'"', spelled[:length], b'"'])), length
        except ValueError:
            continue
    raise ValueError("not a JSON string")
