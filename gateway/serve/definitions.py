"""Tool definitions as clients get them."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from gateway.catalog import Shelf, Tool
from gateway.core.results import READ_RESULT_TOOL
from gateway.serve.acceptance import acceptable
from gateway.serve.portability import portable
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
    READ_RESULT_TOOL,
]

_namespaced: WeakKeyDictionary[Shelf, dict[bool, list[Json]]] = WeakKeyDictionary()


def under_own_name(tool: Tool) -> Json:
    definition = {**tool.definition, "inputSchema": tool.input_schema}
    return definition | {"description": tool.description} if tool.description else definition


def _under_namespaced_name(tool: Tool) -> Json:
    """With the marks that hosts read when they defer and search by themselves."""
    definition = portable(under_own_name(tool)) | {"name": tool.name}
    marks: Json = {} if tool.deferred else {"anthropic/alwaysLoad": True}
    if tool.keywords:
        definition["description"] = f"{tool.description}\nKeywords: {', '.join(tool.keywords)}".lstrip()
        marks["anthropic/searchHint"] = " ".join(tool.keywords)
    if marks:
        definition["_meta"] = (meta if isinstance(meta := definition.get("_meta"), dict) else {}) | marks
    if definition.get("execution") == {"taskSupport": "required"}:
        definition["execution"] = {"taskSupport": "optional"}  # the gateway runs the task, and waits for it
    return definition


def namespaced(tools: Iterable[Tool], is_modern: bool) -> list[Json]:
    return acceptable("tools", [_under_namespaced_name(tool) for tool in tools], is_modern)


def of_shelf(shelf: Shelf, is_modern: bool) -> list[Json]:
    by_era = _namespaced.setdefault(shelf, {})
    if is_modern not in by_era:
        by_era[is_modern] = namespaced(shelf.tools.values(), is_modern)
    return by_era[is_modern]
