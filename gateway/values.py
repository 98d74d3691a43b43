"""JSON values, and the few things that every floor does with them."""

import hashlib
from typing import Any

import msgspec

Json = dict[str, Any]


def compact(value: object) -> str:
    return msgspec.json.encode(value).decode()


def digest(value: object) -> str:
    """A hash of a JSON value in which the order of keys makes no difference."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def error_result(message: str) -> Json:
    """A failed tool call, in the form that reaches the model."""
    return {"content": [text_block(message)], "isError": True}


def is_deeper_than(value: object, levels: int) -> bool:
    layer = [value]
    for _ in range(levels):
        layer = [
            child
            for parent in layer
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not layer:
            return False
    return True
