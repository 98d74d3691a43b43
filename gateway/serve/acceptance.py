"""Clients reject a whole list for one field that their era does not allow, so such a field is left out."""

from contextlib import suppress
from copy import deepcopy
from typing import Any

from mcp_types.methods import SERVER_RESULTS
from mcp_types.version import LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION
from pydantic import ValidationError

from gateway.downstream.session import LIST_METHODS
from gateway.values import Json

_CACHE_HINTS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
_NEVER_NULL = {
    *("title", "description", "annotations", "icons", "_meta", "outputSchema", "execution", "arguments", "mimeType"),
    *("size", "properties", "required", "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"),
    *("audience", "priority", "lastModified", "taskSupport", "sizes", "theme"),
}
_PARTS = ("inputSchema", "outputSchema", "annotations", "execution", "arguments", "icons")


def acceptable(kind: str, entries: list[Json], is_modern: bool) -> list[Json]:
    """The entries of a list, changed only where a client would refuse them."""
    model: Any = SERVER_RESULTS[LIST_METHODS[kind], LATEST_MODERN_VERSION if is_modern else LATEST_HANDSHAKE_VERSION]
    try:
        model.model_validate({kind: entries, **_CACHE_HINTS}, by_name=False, strict=True)
    except ValidationError as error:
        faults: list[tuple[Any, ...]] = [fault["loc"][1:] for fault in error.errors()]
        entries = list(entries)
        for index in {fault[0] for fault in faults}:
            entries[index] = deepcopy(entries[index])
        for index, *path in faults:
            _mend(entries[index], path)
    return entries


def without_nulls(part: Any) -> Any:
    """For a list that several servers share: the TypeScript SDK rejects null in the protocol's own fields."""
    if isinstance(part, list):
        return [without_nulls(item) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        key: without_nulls(value) if key in _PARTS else value
        for key, value in part.items()
        if value is not None or key not in _NEVER_NULL
    }


def _mend(entry: Json, path: list[Any]) -> None:
    with suppress(KeyError, TypeError):
        match path:
            case ["name"]:
                entry["name"] = entry.get("uri") or entry["uriTemplate"]
            case ["inputSchema" | "outputSchema" as schema, "properties", name, *_]:
                entry[schema]["properties"][name] = {}
            case ["inputSchema" | "annotations" as part, key, *_]:
                del entry[part][key]
            case [key, *_]:
                del entry[key]
