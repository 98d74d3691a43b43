"""Decides which requests take the fast path around the SDK's pipeline: those in which it could find no fault."""

from functools import lru_cache
from typing import Any

from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    CLIENT_INFO_META_KEY,
    LOG_LEVEL_META_KEY,
    PROTOCOL_VERSION_META_KEY,
)
from mcp_types.methods import validate_client_request
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from gateway.jsonrpc.codec import decode, encode
from gateway.util.values import Json

_KEYS = {"name", "arguments", "_meta"}
_ENVELOPE = (PROTOCOL_VERSION_META_KEY, CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, LOG_LEVEL_META_KEY)


def is_fast_legacy_call(params: Any) -> bool:
    return _is_well_formed(params) and PROTOCOL_VERSION_META_KEY not in params.get("_meta", ())


def is_fast_modern_call(params: Any) -> bool:
    return _is_well_formed(params) and _is_valid_envelope(params.get("_meta", {}))


def is_fast_modern_list(params: Json) -> bool:
    return params.keys() == {"_meta"} and _is_well_formed_meta(params["_meta"]) and _is_valid_envelope(params["_meta"])


def _is_valid_envelope(meta: Json) -> bool:
    if meta.get(PROTOCOL_VERSION_META_KEY) not in MODERN_PROTOCOL_VERSIONS or CLIENT_CAPABILITIES_META_KEY not in meta:
        return False
    envelope = encode({key: meta[key] for key in _ENVELOPE if key in meta})
    return len(envelope) < 10_000 and _is_valid(envelope)


def _is_well_formed(params: Any) -> bool:
    if type(params) is not dict or type(params.get("name")) is not str or not params.keys() <= _KEYS:
        return False
    arguments = params.get("arguments")
    return _is_well_formed_meta(params.get("_meta", {})) and (arguments is None or type(arguments) is dict)


def _is_well_formed_meta(meta: Any) -> bool:
    return type(meta) is dict and type(meta.get("progressToken", 0)) in (int, str)


@lru_cache(256)
def _is_valid(envelope: bytes) -> bool:
    """Whether the SDK accepts an envelope. The answer is cached, since a client sends the same one every time."""
    meta = decode(envelope)
    try:
        validate_client_request("tools/call", meta[PROTOCOL_VERSION_META_KEY], {"name": "", "_meta": meta})
    except ValueError:
        return False
    return True
