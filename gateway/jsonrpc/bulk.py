"""Large messages, read and written in slices so that other calls go on in between.

A thread helps less: the JSON library holds the GIL except while it calls Python. It is used where slicing cannot be.
"""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
from msgspec import Raw

from gateway.jsonrpc.codec import decode, encode
from gateway.util.json_limits import Limits, count_values
from gateway.util.pacing import next_slice
from gateway.util.teams import activity
from gateway.util.values import parse

BULK_BYTES = 4_000_000
BULK_VALUES = 20_000
SLICE = 250_000
MAX_LEVELS = 8
"""The depth to which values are sliced. Each level costs another scan of the bytes."""
LONGEST_ESCAPE = len(r"\ud83d\ude00")


class Bulky(dict[str, Any]):
    """A result that is large enough to be encoded in slices."""


async def decode_within(data: bytes | bytearray, limits: Limits) -> Any:
    """Decode a message of any size without holding up other calls. Raises `ValueError`, also past the limits.

    Slicing a long text takes nearly twice the time, which is saved where nobody else is likely to wait.
    """
    if await count_values(data, limits) < BULK_VALUES and (len(data) < BULK_BYTES or activity.is_quiet):
        with suppress(ValueError):
            return parse(data)
    return await decode_in_slices(data)


async def decode_in_slices(data: bytes | bytearray) -> Any:
    """Decode to the same value as `decode`, yielding to the event loop in between."""
    try:
        return await _decode(Raw(memoryview(data)[: _length_without_line_end(data)]), MAX_LEVELS)
    except (ValueError, RecursionError):
        return decode(data) if len(data) <= SLICE else await asyncio.to_thread(decode, data)


def encode_in_slices(value: Any, levels: int = MAX_LEVELS) -> Iterator[bytes]:
    """Yield parts that join to what `encode` gives. Each is made when it is asked for."""
    if isinstance(value, str) and len(value) > SLICE:
        yield b'"'
        yield from (encode(value[start : start + SLICE])[1:-1] for start in range(0, len(value), SLICE))
        yield b'"'
    elif levels and isinstance(value, dict | list) and value:
        before = b"{" if isinstance(value, dict) else b"["
        for member in _members(value, levels - 1):
            yield before
            yield from member
            before = b","
        yield b"}" if isinstance(value, dict) else b"]"
    else:
        yield encode(value)


def _length_without_line_end(data: bytes | bytearray) -> int:
    end = data[-2:]
    return len(data) - len(end) + len(end.rstrip(b"\r\n"))


def _members(value: dict[str, Any] | list[Any], levels: int) -> Iterator[Iterable[bytes]]:
    if len(value) > 100:  # many rows, which are taken to be small
        rows = list(value.items()) if isinstance(value, dict) else value
        return ([encode(type(value)(rows[start : start + 1000]))[1:-1]] for start in range(0, len(rows), 1000))
    if isinstance(value, dict):
        return (chain([encode(key) + b":"], encode_in_slices(item, levels)) for key, item in value.items())
    return (encode_in_slices(item, levels) for item in value)


async def _decode(raw: Raw, levels: int) -> Any:
    view = memoryview(raw)
    if len(view) <= SLICE:
        return parse(raw)
    if not levels or bytes((view[0], view[-1])) not in (b'""', b"[]", b"{}"):
        return await asyncio.to_thread(parse, raw)
    await asyncio.sleep(0.002)  # long enough for a whole call to pass
    if view[0] == ord('"'):
        return await _text(view[1:-1])
    if view[0] == ord("["):
        return await _each(msgspec.json.decode(raw, type=list[Raw]), levels - 1)
    members = msgspec.json.decode(raw, type=dict[str, Raw])
    return dict(zip(members, await _each(list(members.values()), levels - 1), strict=True))


async def _each(items: list[Any], levels: int) -> list[Any]:
    """Replace each `Raw` by its value. That is done in place, so that the two are not all in memory at once."""
    since_pause = 0
    for index, item in enumerate(items):
        items[index] = await _decode(item, levels) if len(item) > SLICE else parse(item)
        since_pause += len(item) + 100
        if since_pause > SLICE:
            since_pause = 0
            await next_slice()
    return items


async def _text(escaped: memoryview) -> str:
    text = ""
    while escaped:
        piece, length = _first_slice(escaped)
        text += piece  # it grows in place, where joining would copy all of it at once
        escaped = escaped[length:]
        await next_slice()
    return text


def _first_slice(escaped: memoryview) -> tuple[str, int]:
    """Decode the first slice, and return it with its length in bytes. A cut inside a character moves back."""
    for length in range(SLICE, SLICE - LONGEST_ESCAPE, -1):
        try:
            return msgspec.json.decode(b"".join([b'"', escaped[:length], b'"'])), length
        except ValueError:
            continue
    raise ValueError("not a JSON string")
