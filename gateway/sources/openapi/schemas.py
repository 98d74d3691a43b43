"""Turns a document's schemas into a tool's input schema: JSON Schema 2020-12, without references, within a budget.

What is cut only ever makes a schema accept more. The API still checks each call.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from gateway.jsonrpc.codec import encode
from gateway.schema.unions import flatten_root
from gateway.schema.upgrade import upgrade_keywords
from gateway.schema.walk import UNIONS, map_children
from gateway.sources.openapi.document import BadOperation, Document, is_true, shortened, text_in
from gateway.sources.openapi.keywords import allow_null, convert_values, drop_malformed
from gateway.util.values import Json, mapping

MAX_SCHEMA_BYTES = 16_000
MAX_LEVELS = 20
MAX_BRANCHES = 500
MAX_DESCRIPTION = 500
MAX_INNER_DESCRIPTION = 200
SMALL_BYTES = 200
"""A schema up to this size, with no other inside it, is never cut."""
INNER_KEYWORDS = frozenset(
    {"properties", "patternProperties", "additionalProperties", "items", "prefixItems", "allOf", "anyOf"}
)
KEPT_KEYWORDS = INNER_KEYWORDS | frozenset(
    {"type", "enum", "const", "format", "default", "examples", "deprecated", "required", "pattern", "uniqueItems"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"}
    | {"minItems", "maxItems", "minProperties", "maxProperties"}
)
"""Not `not`, `if` or `oneOf`, which would accept less once something inside them is cut."""


@dataclass(slots=True, eq=False)
class _Node:
    """One schema of the document."""

    source: Json
    keywords: Json
    """In 2020-12, but with the schemas inside as the document has them, and without the description."""
    description: str
    outline: Json
    """What stands for it where it is cut."""
    outline_bytes: int
    least_bytes: int = 0
    """What it has been found to take, once it has been tried."""


@dataclass(slots=True)
class _Place:
    """Where a node stands in an input schema."""

    node: _Node
    shown: Json
    ancestors: tuple[_Node, ...]


class Schemas:
    """The schemas of one document. Each is converted once, however many operations use it."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._nodes: dict[int, _Node] = {}
        """By the id of their `source`."""
        self._described: dict[int, tuple[Json, Json]] = {}

    def described(self, schema: Any, owner: Json) -> Json:
        """Return a schema with the description of the parameter or body that it belongs to."""
        description = text_in(owner, "description")
        if schema is owner or not description:
            return mapping(schema)
        if id(owner) not in self._described:
            self._described[id(owner)] = owner, mapping(schema) | {"description": description}
        return self._described[id(owner)][1]

    def as_object(self, schema: Any) -> Json:
        """Merge a body's references and unions into one object, with the properties as the document has them."""
        branches_left = MAX_BRANCHES

        def inline(inner: Any, ancestors: tuple[_Node, ...]) -> Json:
            nonlocal branches_left
            node = self._node(inner)
            branches_left -= 1
            if node in ancestors or len(ancestors) > MAX_LEVELS or branches_left < 0:
                return {}
            unions = [keyword for keyword in node.keywords if keyword in UNIONS]
            path = (*ancestors, node)
            return node.keywords | {key: [inline(branch, path) for branch in node.keywords[key]] for key in unions}

        inlined = inline(schema, ())
        is_object = "object" in inlined.get("type", "object") and branches_left >= 0
        return flatten_root(inlined) if is_object else {}

    def input_schema(self, properties: Json, required: Collection[str], description: str) -> Json:
        """Write the schema of a tool's arguments.

        The budget goes first to the arguments' names, then to their descriptions, then to what is inside them, level by
        level, and last to the descriptions of that. A schema is not repeated inside itself.
        """
        schema: Json = {"type": "object", "properties": {}}
        if description:
            schema["description"] = description
        if required:
            schema["required"] = list(required)
        room = MAX_SCHEMA_BYTES - len(encode(schema)) - len(',"additionalProperties":true')
        arguments = []
        for name, inner in properties.items():
            node = self._node(inner)
            room -= len(encode(name)) + node.outline_bytes + 2
            if room < 0 and name in required:
                raise BadOperation(f"its required arguments alone exceed the limit of {MAX_SCHEMA_BYTES:,} bytes")
            if room < 0:
                schema["additionalProperties"] = True
                break
            arguments.append(_Place(node, dict(node.outline), ()))
            schema["properties"][name] = arguments[-1].shown
        share = min(MAX_DESCRIPTION, max(room * 2 // 3 // max(len(arguments), 1), 80))
        room = _describe(arguments, share, room)
        places = list(arguments)
        for place in places:
            room -= self._expand(place, room, places)
        _describe(places[len(arguments) :], MAX_INNER_DESCRIPTION, room)
        return schema

    def _expand(self, place: _Place, room: int, places: list[_Place]) -> int:
        """Show a node's keywords if they fit, and add the schemas inside it to `places`. Return the bytes taken."""
        node = place.node
        is_whole = node.outline is node.keywords
        if is_whole or node.least_bytes > room or node in place.ancestors or len(place.ancestors) == MAX_LEVELS:
            return 0
        ancestors = (*place.ancestors, node)
        inside: list[_Place] = []

        def outline(schema: Any) -> Any:
            if isinstance(schema, bool):
                return schema
            child = self._node(schema)
            inside.append(_Place(child, dict(child.outline), ancestors))
            return inside[-1].shown

        expanded = map_children(node.keywords, outline)
        node.least_bytes = len(encode(expanded)) - node.outline_bytes + 1
        if node.least_bytes > room:
            return 0
        place.shown.update(expanded)
        places += inside
        return node.least_bytes

    def _node(self, schema: Any) -> _Node:
        if id(schema) in self._nodes:
            return self._nodes[id(schema)]
        source = self._document.resolve(schema)
        if id(source) not in self._nodes:
            keywords = self._keywords_of(source)
            outline = keywords
            if not INNER_KEYWORDS.isdisjoint(keywords) or len(encode(keywords)) > SMALL_BYTES:
                outline = {"type": keywords["type"]} if "type" in keywords else {}
            self._nodes[id(source)] = _Node(source, keywords, _description_of(source), outline, len(encode(outline)))
        return self._nodes[id(source)]

    def _keywords_of(self, source: Json) -> Json:
        is_nullable = is_true(source, "nullable") or is_true(source, "x-nullable")
        upgraded = upgrade_keywords(source | {"nullable": True} if is_nullable else source)
        keywords = {keyword: value for keyword, value in upgraded.items() if keyword in KEPT_KEYWORDS}
        if "oneOf" in upgraded:
            keywords.setdefault("anyOf", upgraded["oneOf"])
        if isinstance(source.get("example"), str | int | float) and len(str(source["example"])) <= 80:
            keywords.setdefault("examples", [source["example"]])
        if "examples" in keywords and len(encode(keywords["examples"])) > SMALL_BYTES // 2:
            del keywords["examples"]
        convert_values(keywords)
        drop_malformed(keywords)
        if is_nullable:
            allow_null(keywords)
        if "properties" in keywords:
            self._drop_read_only(keywords)
        return keywords

    def _drop_read_only(self, keywords: Json) -> None:
        """Remove the properties that only responses have."""
        properties = keywords["properties"].items()
        read_only = {name for name, inner in properties if is_true(self._document.resolve(inner), "readOnly")}
        if read_only:
            keywords["properties"] = {name: inner for name, inner in properties if name not in read_only}
            if required := [name for name in keywords.pop("required", ()) if name not in read_only]:
                keywords["required"] = required


def _description_of(source: Json) -> str:
    """Return the description, or else a long title. A short title only repeats a name."""
    title = text_in(source, "title")
    return text_in(source, "description") or (title if title.count(" ") >= 3 else "")


def _describe(places: list[_Place], limit: int, room: int) -> int:
    """Add the descriptions that fit, and return the bytes that are left."""
    for place in places:
        if place.node.description and room > 0:
            description = shortened(place.node.description, limit)
            size = len(encode(description)) + len(',"description":')
            if size <= room:
                place.shown["description"] = description
                room -= size
    return room
