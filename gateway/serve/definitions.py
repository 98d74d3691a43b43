"""Tool definitions as clients get them."""

from contextlib import suppress
from copy import deepcopy
from typing import Any
from weakref import WeakKeyDictionary

from mcp_types.methods import SERVER_RESULTS
from mcp_types.version import LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION
from pydantic import ValidationError

from gateway.catalog import Shelf, Tool
from gateway.values import Json

_CALL_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The name that search_tools gave"},
        "arguments": {"type": "object", "additionalProperties": True},
    },
    "required": ["name"],
}

HELPER_TOOLS: list[Json] = [
    {
        "name": "describe_tools",
        "description": "Get tools' whole definitions, when a search hit shows too little to call it.",
        "inputSchema": {
            "type": "object",
            "properties": {"names": {"type": "array", "items": {"type": "string"}}},
            "required": ["names"],
        },
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": "call_read_tool",
        "description": "Call a tool that search marked read-only. Prefer this for those: it may need no approval.",
        "inputSchema": _CALL_SCHEMA,
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
    },
    {
        "name": "call_tool",
        "description": "Call any tool that search_tools found, with arguments that fit its schema.",
        "inputSchema": _CALL_SCHEMA,
        "annotations": {"readOnlyHint": False, "destructiveHint": True},
    },
    {
        "name": "read_result",
        "description": "Read more of a result that was cut: a page from an offset, or the lines that match a pattern.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "id": {"type": "string"},
                "offset": {"type": "integer", "minimum": 0},
                "pattern": {"type": "string", "description": "A case-insensitive Python regex"},
            },
            "required": ["id"],
        },
        "annotations": {"readOnlyHint": True},
    },
]

_CACHE_HINTS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
_namespaced: WeakKeyDictionary[Shelf, dict[bool, list[Json]]] = WeakKeyDictionary()


def under_own_name(tool: Tool) -> Json:
    definition = {**tool.definition, "inputSchema": tool.input_schema}
    return definition | {"description": tool.description} if tool.description else definition


def under_namespaced_name(tool: Tool) -> Json:
    """With the marks that hosts read when they defer and search by themselves."""
    definition = under_own_name(tool) | {"name": tool.name}
    marks: Json = {} if tool.deferred else {"anthropic/alwaysLoad": True}
    if tool.keywords:
        definition["description"] = f"{tool.description}\nKeywords: {', '.join(tool.keywords)}".lstrip()
        marks["anthropic/searchHint"] = " ".join(tool.keywords)
    if marks:
        definition["_meta"] = (meta if isinstance(meta := definition.get("_meta"), dict) else {}) | marks
    if definition.get("execution") == {"taskSupport": "required"}:
        definition["execution"] = {"taskSupport": "optional"}  # the gateway runs the task, and waits for it
    return definition


def of_shelf(shelf: Shelf, is_modern: bool) -> list[Json]:
    by_era = _namespaced.setdefault(shelf, {})
    if is_modern not in by_era:
        by_era[is_modern] = acceptable([under_namespaced_name(tool) for tool in shelf.tools.values()], is_modern)
    return by_era[is_modern]


def acceptable(definitions: list[Json], is_modern: bool) -> list[Json]:
    """Clients reject a whole list for one field that their era does not allow, so such a field is left out."""
    model: Any = SERVER_RESULTS["tools/list", LATEST_MODERN_VERSION if is_modern else LATEST_HANDSHAKE_VERSION]
    try:
        model.model_validate({"tools": definitions, **_CACHE_HINTS}, by_name=False, strict=True)
    except ValidationError as error:
        faults: list[tuple[Any, ...]] = [fault["loc"][1:] for fault in error.errors()]
        definitions = list(definitions)
        for index in {fault[0] for fault in faults}:
            definitions[index] = deepcopy(definitions[index])
        for index, *path in faults:
            _leave_out(definitions[index], path)
    return definitions


def _leave_out(definition: Json, path: list[Any]) -> None:
    with suppress(KeyError, TypeError):
        match path:
            case ["inputSchema" | "outputSchema" as schema, "properties", name, *_]:
                definition[schema]["properties"][name] = {}
            case ["inputSchema" | "annotations" as part, key, *_]:
                del definition[part][key]
            case [key, *_]:
                del definition[key]
