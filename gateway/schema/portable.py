"""Reducing a schema to the few keywords that every Chat Completions server takes.

Gemini refuses a request over a keyword that it does not know, a value without a `type`, an object without properties,
or an `enum` of anything but strings. Ollama drops most keywords, and the chat templates of vLLM's models read one
`type` for each value. So a value that needs more is asked for as JSON in a string, which `coerce` unpacks.
"""

from typing import Any

from gateway.schema.edit import add_remark
from gateway.schema.walk import choices_of, definition_of
from gateway.util.values import Json, compact, mapping

MAX_DEPTH = 6
MAX_CONTAINERS = 200
"""References are written out, which could go on without end. Objects and arrays beyond either limit are JSON text."""

_IN_WORDS = (
    "format",
    "pattern",
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "default",
)
_TYPE_OF = {str: "string", bool: "boolean", int: "integer", list: "array", dict: "object", type(None): "null"}


def portable_schema(root: Json) -> Json | None:
    """Reduce a schema from `ApiSchema`. Return None if it names no argument."""
    return _Reducer(root).reduce(root, 0) if _properties_of(root) else None


class _Reducer:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._containers = 0

    def reduce(self, given: Any, depth: int) -> Json:
        schema = self._resolve(mapping(given))
        kinds = _types_of(schema)
        if kinds == {"integer", "number"}:
            kinds = {"number"}
        if not kinds or "string" in kinds:
            return _with_words({"type": "string"}, schema)
        if len(kinds) == 1 and not kinds & {"object", "array"}:
            return _with_words({"type": kinds.pop()}, schema)
        self._containers += 1
        has_room = depth < MAX_DEPTH and self._containers <= MAX_CONTAINERS
        if has_room and kinds == {"object"} and _properties_of(schema):
            return _with_words(self._object(schema, depth), schema)
        if has_room and kinds == {"array"} and "prefixItems" not in schema and schema.get("items"):
            return _with_words({"type": "array", "items": self.reduce(schema["items"], depth + 1)}, schema)
        return add_remark(_with_words({"type": "string"}, schema), f"A JSON {' or '.join(sorted(kinds))}, as text.")

    def _object(self, schema: Json, depth: int) -> Json:
        properties = {key: self.reduce(value, depth + 1) for key, value in _properties_of(schema).items()}
        required = [key for key in schema.get("required", ()) if key in properties]
        reduced = {"type": "object", "properties": properties}
        return reduced | {"required": required} if required else reduced

    def _resolve(self, schema: Json, depth: int = 0) -> Json:
        """Merge a reference or a union into its schema. Of several branches, only their types are kept."""
        if depth == MAX_DEPTH:
            return {}
        inside = [*schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
        if "$ref" in schema:
            inside.append(definition_of(schema, self._root))
        branches = [branch for branch in map(mapping, inside) if branch.get("type") != "null"]
        if len(branches) == 1:
            return self._resolve(branches[0], depth + 1) | schema
        if not branches:
            return schema
        shallow = [mapping(definition_of(one, self._root)) if "$ref" in one else one for one in branches]
        merged: Json = {"type": sorted(set().union(*map(_types_of, shallow)))}
        if "allOf" not in schema and all(map(choices_of, shallow)):
            merged["enum"] = [choice for branch in shallow for choice in choices_of(branch)]
        return merged | schema


def _properties_of(schema: Json) -> Json:
    return {key: value for key, value in schema.get("properties", {}).items() if value is not False}


def _types_of(schema: Json) -> set[str]:
    """Return the types that a schema declares or implies, but for null. It is empty if any type will do."""
    declared = schema.get("type") or [_TYPE_OF.get(type(choice), "number") for choice in choices_of(schema)]
    if not declared and "properties" in schema:
        declared = "object"
    return ({declared} if isinstance(declared, str) else set(declared)) - {"null"}


def _with_words(reduced: Json, schema: Json) -> Json:
    """Add a schema's description and choices. The rules that have no portable keyword join the description."""
    rules = [f"{keyword}: {compact(schema[keyword])}" for keyword in _IN_WORDS if schema.get(keyword) is not None]
    choices = [choice for choice in choices_of(schema) if choice is not None]
    if choices and all(isinstance(choice, str) and choice for choice in choices):
        reduced["enum"] = choices
    elif choices:
        rules.insert(0, f"one of: {compact(choices)}")
    if schema.get("description"):
        reduced["description"] = schema["description"]
    return add_remark(reduced, f"({', '.join(rules)})") if rules else reduced
