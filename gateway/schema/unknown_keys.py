"""Finding the keys of a call's arguments that the tool's schema does not have.

Most servers ignore such a key, so a guessed `dry_run` for `dryRun` would do the very thing that it was meant to
prevent. A key counts as known if any schema that may apply names it, whichever branch of a union that is in.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gateway.schema.coerce import STARTS_LIKE_JSON
from gateway.schema.walk import Resolver, UnusableSchema
from gateway.util.text import bare_spelling
from gateway.util.values import Json, mapping, sequence

MAX_UNKNOWN = 5
MAX_PLAIN_ARGUMENTS = 50

_Place = tuple[Any, Resolver]


@dataclass(frozen=True)
class UnknownKey:
    key: str
    parent: str
    """The path of the object that has it, such as `edits[0]`. Empty for the arguments themselves."""
    known: Collection[str]
    is_misplaced: bool = False
    """Whether it is one of the tool's arguments, put inside another."""


def argument_names(schema: Json) -> list[str]:
    return list(_Shape([(schema, Resolver(schema))]).names)


def takes_any_argument(schema: Json) -> bool:
    """Whether a schema admits other keys than those that it names, or names none."""
    return not _Shape([(schema, Resolver(schema))]).refuses("", is_root=True)


class KnownKeys:
    """The keys that one tool's arguments may have. It keeps what it has read of the schema for the next call."""

    def __init__(self, schema: Json) -> None:
        self._root = _Shape([(schema, Resolver(schema))])
        properties = mapping(schema.get("properties")).items()
        self._flags = {name for name, inner in properties if mapping(inner).get("type") == "boolean"}
        self._texts = {name for name, inner in properties if mapping(inner).get("type") == "string"}
        self._names = self._root.names

    def are_plain(self, arguments: Json) -> bool:
        """Whether the arguments are a few known scalars, of which none could be JSON sent as text. Most are."""
        if len(arguments) > MAX_PLAIN_ARGUMENTS:
            return False
        for key, value in arguments.items():
            kind = type(value)
            if kind is dict or kind is list or (self._names and key not in self._names):
                return False
            if kind is str and key not in self._texts and STARTS_LIKE_JSON.match(value):
                return False
        return True

    def unknown_in(self, arguments: Json) -> list[UnknownKey]:
        """List the arguments that the schema does not name, unless it admits other keys or names none.

        Inner objects often hold more than their schema lists. There a key is unknown only if the schema forbids other
        keys, has the same name in another spelling, or has it as a flag of the whole call.
        """
        unknown: list[UnknownKey] = []
        queue: list[tuple[Any, _Shape, str]] = [(arguments, self._root, "")] if self._root.names else []
        for value, shape, path in queue:
            if len(unknown) >= MAX_UNKNOWN:
                break
            if not shape.schemas:
                continue
            if isinstance(value, list):
                inner = ((index, item) for index, item in enumerate(value) if isinstance(item, (dict, list)))
                queue += [(item, shape.of_items, f"{path}[{index}]") for index, item in inner]
                continue
            for key, item in value.items():
                if key in shape.names:
                    if isinstance(item, (dict, list)):
                        queue.append((item, shape.of_property(key), f"{path}.{key}" if path else key))
                elif shape.refuses(key, is_root=value is arguments):
                    unknown.append(UnknownKey(key, path, shape.names))
                elif key in self._flags and key not in arguments and shape.refuses(key, is_root=True):
                    unknown.append(UnknownKey(key, path, (), is_misplaced=True))
        return unknown[:MAX_UNKNOWN]


class _Shape:
    """All the schemas that may describe one value, through references, unions and conditions."""

    def __init__(self, places: list[_Place]) -> None:
        self._places: list[tuple[Json, Resolver]] = []
        self._is_complete = True
        self._properties: dict[str, _Shape] = {}
        seen = set()
        for schema, outer in places:
            if isinstance(schema, dict) and id(schema) not in seen:
                seen.add(id(schema))
                resolver = outer.enter(schema)
                self._places.append((schema, resolver))
                places += self._in_place(schema, resolver)
        self.schemas = [schema for schema, _ in self._places]

    def refuses(self, key: str, is_root: bool) -> bool:
        """Whether a key that is not among `names` is a mistake."""
        if not self.names or self._admits_others:
            return False
        return is_root or self._forbids_others or bare_spelling(key) in self._spellings

    @cached_property
    def names(self) -> dict[str, None]:
        declared = [name for schema in self.schemas for name in mapping(schema.get("properties"))]
        required = [name for schema in self.schemas for name in sequence(schema.get("required"))]
        return dict.fromkeys(name for name in [*declared, *required] if isinstance(name, str)) if declared else {}

    def of_property(self, key: str) -> "_Shape":
        if key not in self._properties:
            places = [(mapping(schema.get("properties")).get(key), resolver) for schema, resolver in self._places]
            self._properties[key] = _Shape(places)
        return self._properties[key]

    @cached_property
    def of_items(self) -> "_Shape":
        """The shape of an array's items. A tuple's differ, and are not looked into."""
        return _Shape([(one.get("items"), resolver) for one, resolver in self._places if "prefixItems" not in one])

    @cached_property
    def _admits_others(self) -> bool:
        return not self._is_complete or any(
            schema.get("additionalProperties", False) is not False
            or schema.get("unevaluatedProperties", False) is not False
            or schema.get("patternProperties")
            for schema in self.schemas
        )

    @cached_property
    def _forbids_others(self) -> bool:
        objects = [schema for schema in self.schemas if "properties" in schema or schema.get("type") == "object"]
        return all(schema.get("additionalProperties") is False for schema in objects)

    @cached_property
    def _spellings(self) -> set[str]:
        return set(map(bare_spelling, self.names))

    def _in_place(self, schema: Json, resolver: Resolver) -> list[_Place]:
        inside = [branch for keyword in ("allOf", "anyOf", "oneOf") for branch in sequence(schema.get(keyword))]
        inside += [schema.get(keyword) for keyword in ("if", "then", "else")]
        inside += [*mapping(schema.get("dependentSchemas")).values(), *mapping(schema.get("dependencies")).values()]
        places = [(inner, resolver) for inner in inside]
        for keyword in schema.keys() & {"$ref", "$dynamicRef", "$recursiveRef"}:
            try:
                places.append(resolver.lookup(schema[keyword]))
            except UnusableSchema:
                self._is_complete = False
        return places
