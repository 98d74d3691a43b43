"""Translating requests, results and errors for a client's protocol era."""

from mcp.shared.exceptions import MCPError
from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    CLIENT_INFO_META_KEY,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    LOG_LEVEL_META_KEY,
    PROTOCOL_VERSION_META_KEY,
    SERVER_INFO_META_KEY,
)
from mcp_types.methods import CACHEABLE_METHODS

from gateway.calls.records import id_notice
from gateway.errors import RESOURCE_NOT_FOUND, CallError, NotFound
from gateway.util.values import Json, compact, text_block
from gateway.version import IMPLEMENTATION

_HOP_BY_HOP_KEYS = frozenset(
    {PROTOCOL_VERSION_META_KEY, CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, LOG_LEVEL_META_KEY, "progressToken"}
)
_SERVER_INFO = {SERVER_INFO_META_KEY: IMPLEMENTATION}


def without_envelope(params: Json) -> Json:
    """Return params without the `_meta` keys of the client's connection. A server's connection adds its own."""
    relayed = dict(params)
    meta = relayed.pop("_meta", None)
    if meta and not _HOP_BY_HOP_KEYS.issuperset(meta):
        relayed["_meta"] = {key: value for key, value in meta.items() if key not in _HOP_BY_HOP_KEYS}
    return relayed


def modern_result(method: str, result: Json) -> Json:
    if result.setdefault("resultType", "complete") == "complete":
        _ensure_content(method, result)
        if method in CACHEABLE_METHODS:
            result.setdefault("ttlMs", 0)
            result["cacheScope"] = "private"  # what a caller sees depends on who it is
    meta = result.get("_meta")
    result["_meta"] = {**_SERVER_INFO, **meta} if isinstance(meta, dict) else _SERVER_INFO
    return result


def legacy_result(method: str, result: Json) -> Json:
    if not isinstance(result.get("structuredContent", result), dict):  # this era takes only objects there
        value = result.pop("structuredContent")
        if value is not None:
            result["structuredContent"] = {"result": value}
            result["content"] = result.get("content") or [text_block(compact(value))]
    _ensure_content(method, result)
    return result


def error_for(method: str, error: CallError | MCPError, is_modern: bool) -> MCPError:
    """Return the error as a client gets it. The gateway's own shows its call's id, and a server's stays as it is."""
    notice = id_notice(error)
    suffix = f" [toolsift: {notice}]" if notice else ""
    if isinstance(error, NotFound):
        error = MCPError(RESOURCE_NOT_FOUND if method.startswith("resources/") else INVALID_PARAMS, f"{error}{suffix}")
    elif isinstance(error, CallError):
        error = MCPError(INTERNAL_ERROR, f"{error}{suffix}")
    is_outdated = is_modern and error.code == RESOURCE_NOT_FOUND
    return MCPError(INVALID_PARAMS, error.message, error.data) if is_outdated else error


def _ensure_content(method: str, result: Json) -> None:
    """Give a tool's result an empty `content` if it has none, since clients would reject it."""
    if method == "tools/call" and result.get("content") is None and "task" not in result:
        result["content"] = []
