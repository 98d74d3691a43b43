"""The limits on a message's values and nesting, checked on its bytes.

Decoding takes memory and time for each value, so the size of a message alone says little about its cost.
"""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from gateway.util.pacing import next_slice

SLICE = 2**16
SLICES_AT_ONCE = 4

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
"""Maps each bracket to the change of depth, as a signed byte."""


class TooComplex(ValueError):
    """A message has too many values or levels. The text goes on from a subject, such as "The request"."""


@dataclass(frozen=True, slots=True)
class Limits:
    values: int
    """The items of all arrays and the members of all objects. An empty array or object counts as having one."""
    levels: int


FROM_CLIENT = Limits(values=1_000_000, levels=190)
"""The SDK refuses JSON that is nested about 200 levels deep."""
FROM_SERVER = Limits(values=4_000_000, levels=240)
"""The SDK cannot write JSON that is nested about 255 levels deep."""


def check_limits(data: bytes | bytearray, limits: Limits = FROM_CLIENT) -> None:
    """Raise `TooComplex` if JSON exceeds the limits. This takes a few nanoseconds a byte, and next to no memory."""
    if len(data) <= limits.levels:
        return
    if len(data) <= SLICE <= limits.values and data.count(b"{") + data.count(b"[") <= limits.levels:
        return
    for _ in check_in_slices(data, limits):
        pass


async def count_values(data: bytes | bytearray, limits: Limits = FROM_CLIENT) -> int:
    """Do as `check_limits` does, yielding to the event loop in between, and return the number of values."""
    values = 0
    for slices, so_far in enumerate(check_in_slices(data, limits), 1):
        values = so_far
        if slices % SLICES_AT_ONCE == 0:
            await next_slice()
    return values


def check_in_slices(data: bytes | bytearray, limits: Limits) -> Iterator[int]:
    """Do as `check_limits` does, and yield the values so far after each slice, so that other work can come in."""
    values = 0
    depth = 0
    for marks in _structure(data):
        steps = marks.translate(_STEPS, b",")
        opened = steps.count(1)
        values += marks.count(b",") + opened
        if values > limits.values:
            raise TooComplex(f"has more than the limit of {limits.values:,} values. Send the data in parts, or as text")
        if depth + opened > limits.levels and max(accumulate(array("b", steps), initial=depth)) > limits.levels:
            raise TooComplex(f"is nested too deeply: the limit is {limits.levels} levels")
        depth += opened - (len(steps) - opened)
        yield values


def _structure(data: bytes | bytearray) -> Iterator[bytes]:
    """Yield each slice's brackets and commas that are outside strings."""
    in_string = False
    start = 0
    while start < len(data):
        part = data[start : start + SLICE]
        start += SLICE
        if in_string and b'"' not in part and not part.endswith(b"\\"):
            yield b""
            continue
        if b"\\" in part:
            part = part.replace(b"\\\\", b"__").replace(b'\\"', b"__")
            if part.endswith(b"\\"):
                start += 1  # past the character that it escapes
        pieces = part.translate(None, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')
        yield b"".join(pieces[1::2] if in_string else pieces[::2])
        if len(pieces) % 2 == 0:
            in_string = not in_string
