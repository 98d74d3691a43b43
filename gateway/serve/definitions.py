"""Tool definitions as clients get them."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from gateway.catalog import Shelf, Tool
from gateway.serve.acceptance import acceptable
from gateway.serve.portability import portable
from gateway.values import Json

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
