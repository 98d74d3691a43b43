"""Unpacking JSON that a model sent as a string, such as "5" for an integer. Nothing here ever refuses a call.

A string is unpacked only where the schema rules a string out and accepts the type that it spells, so arguments that
fit their schema never change. To tell, the references and unions that apply to a value are expanded into
alternatives. A value has to fit one alternative, and to fit that, every node in it.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from gateway.schema.walk import Resolver, UnusableSchema, choices_of
from gateway.util.json_limits import FROM_CLIENT, check_in_slices
from gateway.util.numbers import ExactNumber
from gateway.util.values import Json, mapping, parse_if_json, sequence

MAX_ALTERNATIVES = 64
"""A schema that has more is taken to accept anything."""

_JSON_TYPES = {dict: "object", list: "array", bool: "boolean", int: "integer", str: "string"}
_JSON_TYPES |= {float: "number", ExactNumber: "number"}
STARTS_LIKE_JSON = re.compile(r"\s*(?:[-0-9{\[]|true|false)")


@dataclass(frozen=True, eq=False, slots=True)
class _Node:
    """A schema, of which only its own keywords count, and not its references or unions."""

    schema: Json
    resolver: Resolver


_Alternative = frozenset[_Node]
_Alternatives = frozenset[_Alternative]
_ANYTHING: _Alternatives = frozenset({frozenset()})
_NOTHING: _Alternatives = frozenset()


def coerce(value: Any, schema: Any) -> Any:
    """Return the value with its strings unpacked wherever the schema calls for that. The value is not changed."""
    try:
        if not isinstance(schema, dict) or not _may_change(value, schema):
            return value
        coercer = _Coercer()
        return coercer.coerce(value, coercer.expand(schema, Resolver(schema)))
    except RecursionError:
        return value


def _may_change(value: Any, schema: Any) -> bool:
    """Whether a string looks like JSON and is not plainly declared a string. Most calls end with this check."""
    if type(value) is str:
        return STARTS_LIKE_JSON.match(value) is not None and not _declares_string(schema)
    if type(value) is dict:
        properties = mapping(mapping(schema).get("properties"))
        for key, item in value.items():
            if _may_change(item, properties.get(key)):
                return True
    elif type(value) is list:
        items = None if "prefixItems" in mapping(schema) else mapping(schema).get("items")
        for item in value:
            if _may_change(item, items):
                return True
    return False


def _declares_string(schema: Any) -> bool:
    """Whether a schema is plainly a string, or an optional one."""
    match schema:
        case {"type": list(types)}:
            return "string" in types
        case {"type": "string"} | {"anyOf": [{"type": "string"}, {"type": "null"}]}:
            return True
    return False


class _Coercer:
    """Coerces one value. It expands each subschema once, however many references or items lead to it."""

    def __init__(self) -> None:
        self._expanded: dict[int, _Alternatives] = {}
        self._values_left = FROM_CLIENT.values

    def coerce(self, value: Any, alternatives: _Alternatives) -> Any:
        if frozenset() in alternatives:
            return value
        if type(value) is str and not _accepts_type(alternatives, value):
            parsed = self._unpack(value)
            if parsed is not None and _accepts_type(alternatives, parsed):
                value = parsed
        if type(value) is dict:
            likely = _narrow(alternatives, value)
            return {key: self._coerce_child(item, key, likely) for key, item in value.items()}
        if type(value) is list:
            likely = _narrow(alternatives, value)
            return [self._coerce_child(item, index, likely) for index, item in enumerate(value)]
        return value

    def expand(self, schema: Any, outer: Resolver) -> _Alternatives:
        if not isinstance(schema, dict):
            return _NOTHING if schema is False else _ANYTHING
        if id(schema) not in self._expanded:
            self._expanded[id(schema)] = _ANYTHING  # for a reference back to this schema
            self._expanded[id(schema)] = self._expand_once(schema, outer.enter(schema))
        return self._expanded[id(schema)]

    def _unpack(self, text: str) -> Any:
        """Parse a string, unless the strings so far hold more values than one message may."""
        try:
            values = max(check_in_slices(text.encode(), replace(FROM_CLIENT, values=self._values_left)), default=0)
        except ValueError:
            return text
        self._values_left -= values
        return parse_if_json(text)

    def _expand_once(self, schema: Json, resolver: Resolver) -> _Alternatives:
        parts = [frozenset({frozenset({_Node(schema, resolver)})})]
        if "$ref" in schema:
            with suppress(UnusableSchema):
                parts.append(self.expand(*resolver.lookup(schema["$ref"])))
        parts += [self.expand(part, resolver) for part in sequence(schema.get("allOf"))]
        unions = [sequence(schema.get("anyOf")), sequence(schema.get("oneOf"))]
        if "if" in schema:
            unions.append([schema.get("then"), schema.get("else")])
        parts += [self._expand_any(branches, resolver) for branches in unions if branches]
        return _all_of(parts)

    def _expand_any(self, schemas: list[Any], resolver: Resolver) -> _Alternatives:
        return _any_of([self.expand(schema, resolver) for schema in schemas])

    def _coerce_child(self, child: Any, place: str | int, parents: _Alternatives) -> Any:
        if not _may_change(child, None):
            return child
        options = [
            _all_of([self._expand_any(_schemas_at(node.schema, place), node.resolver) for node in parent])
            for parent in parents
        ]
        return self.coerce(child, _any_of(options))


def _any_of(options: list[_Alternatives]) -> _Alternatives:
    alternatives = _NOTHING.union(*options)
    return alternatives if len(alternatives) <= MAX_ALTERNATIVES else _ANYTHING


def _all_of(parts: list[_Alternatives]) -> _Alternatives:
    alternatives = _ANYTHING
    for part in parts:
        if len(alternatives) * len(part) <= MAX_ALTERNATIVES:
            alternatives = frozenset(left | right for left in alternatives for right in part)
    return alternatives


def _schemas_at(schema: Json, place: str | int) -> list[Any]:
    """Return schemas of which a property or an item has to fit at least one. None stands for no constraint."""
    if isinstance(place, str):
        if place in mapping(schema.get("properties")):
            return [schema["properties"][place]]
        # A server's patterns could run for ever, so any of them is taken to match.
        return [*mapping(schema.get("patternProperties")).values(), schema.get("additionalProperties")]
    if isinstance(schema.get("items"), list):  # a tuple before 2020-12
        first, rest = schema["items"], schema.get("additionalItems")
    else:
        first, rest = sequence(schema.get("prefixItems")), schema.get("items")
    return [first[place] if place < len(first) else rest]


def _narrow(alternatives: _Alternatives, value: Any) -> _Alternatives:
    """Keep the alternatives that an object or an array may be meant for, or all if it fits none."""
    likely = frozenset(nodes for nodes in alternatives if all(_may_fit(node.schema, value) for node in nodes))
    return likely or alternatives


def _may_fit(schema: Json, value: Any) -> bool:
    """Whether the type, the required keys and the tags of a tagged union allow the value."""
    if not _allows_type(schema, value):
        return False
    if type(value) is not dict:
        return True
    if any(isinstance(key, str) and key not in value for key in sequence(schema.get("required"))):
        return False
    for key, inner in mapping(schema.get("properties")).items():
        choices = choices_of(mapping(inner))
        if choices and key in value and value[key] not in choices and not _may_change(value[key], None):
            return False
    return True


def _accepts_type(alternatives: _Alternatives, value: Any) -> bool:
    return any(all(_allows_type(node.schema, value) for node in nodes) for nodes in alternatives)


def _allows_type(schema: Json, value: Any) -> bool:
    declared = schema.get("type")
    types = [declared] if isinstance(declared, str) else sequence(declared)
    types = types or [_JSON_TYPES.get(type(choice)) for choice in choices_of(schema)]
    kind = _JSON_TYPES.get(type(value))
    return not types or kind in types or (kind == "integer" and "number" in types)
