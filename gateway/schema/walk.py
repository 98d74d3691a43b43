"""Walking a schema of any draft, and resolving its references.

`referencing` is imported on first use, since most schemas have no reference.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from gateway.errors import ToolsiftError
from gateway.util.values import Json, mapping, sequence

DEFINITIONS = "#/$defs/"
UNIONS = frozenset({"allOf", "anyOf", "oneOf"})

_BY_NAME = frozenset({"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"})
"""Keywords that map names to schemas."""
_DIRECT = frozenset(
    {*UNIONS, "not", "if", "then", "else", "contentSchema"}
    | {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
    | {"additionalProperties", "unevaluatedProperties", "propertyNames"}
)
"""Keywords that hold a schema, or a list of schemas."""
_ALL = _BY_NAME | _DIRECT


class UnusableSchema(ToolsiftError):
    """A schema that cannot be repaired. The message completes "The tool is left out: ..."."""


def subschemas(root: Any, keywords: Collection[str] = _ALL) -> Iterator[Json]:
    """Yield a schema and every schema inside it, outermost first, entering only the given keywords."""
    queue = [root]
    for schema in queue:
        if isinstance(schema, list):
            queue += schema
        elif isinstance(schema, dict):
            yield schema
            queue += _children(schema, keywords)


def map_children(schema: Json, change: Callable[[Any], Any]) -> Json:
    """Return a copy in which `change` has been applied to each schema directly inside."""
    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in _BY_NAME and isinstance(value, dict):
            copy[keyword] = {name: change(child) for name, child in value.items()}
        elif keyword in _DIRECT:
            copy[keyword] = [change(child) for child in value] if isinstance(value, list) else change(value)
    return copy


def choices_of(schema: Json) -> list[Any]:
    """Return the values that a schema's `const` or `enum` allows, or none if it has neither."""
    return [schema["const"]] if "const" in schema else sequence(schema.get("enum"))


def _children(schema: Json, keywords: Collection[str]) -> list[Any]:
    children: list[Any] = []
    for keyword, value in schema.items():
        if keyword in keywords:
            children += mapping(value).values() if keyword in _BY_NAME else [value]
    return children


class Resolver:
    """Resolves the references in one part of a schema, relative to the nearest `$id`. It never fetches anything."""

    __slots__ = ("_root", "_scope")

    def __init__(self, root: Json, scope: Any = None) -> None:
        self._root = root
        self._scope = scope

    def enter(self, schema: Json) -> "Resolver":
        """Return the resolver for a subschema, which is another one if the subschema has an `$id`."""
        if schema is self._root or not isinstance(schema.get("$id"), str):
            return self
        try:
            return Resolver(self._root, self._current_scope().in_subresource(self._resource(schema)))
        except (ValueError, AttributeError):  # an `$id` that is no URI names nothing
            return self

    def lookup(self, reference: Any) -> tuple[Any, "Resolver"]:
        """Return a reference's target, and the resolver for the references inside it. Raises `UnusableSchema`."""
        try:
            target = self._current_scope().lookup(reference)
        except Exception:  # `referencing` assumes a valid schema, and fails in many ways on another
            raise UnusableSchema(f"its schema refers to {str(reference)[:100]}, which it does not contain") from None
        return target.contents, Resolver(self._root, target.resolver)

    def _current_scope(self) -> Any:
        if self._scope is None:
            from referencing import Registry

            self._scope = Registry().resolver_with_root(self._resource(self._root))
        return self._scope

    def _resource(self, schema: Json) -> Any:
        from referencing.jsonschema import DRAFT202012, specification_with

        return specification_with(str(self._root.get("$schema")), default=DRAFT202012).create_resource(schema)


def reachable_schemas(root: Json) -> Iterator[Json]:
    """Yield every subschema and all that references lead to, once each. Raises `UnusableSchema` at a dangling one."""
    seen = set()
    queue: list[tuple[Any, Resolver]] = [(root, Resolver(root))]
    for schema, outer in queue:
        if isinstance(schema, list):
            queue += [(child, outer) for child in schema]
        elif isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            resolver = outer.enter(schema)
            queue += [(child, resolver) for child in _children(schema, _ALL)]
            if "$ref" in schema:
                target, inner = resolver.lookup(schema["$ref"])
                if not isinstance(target, dict | bool):
                    raise UnusableSchema(f"its schema refers to {schema['$ref'][:100]}, which is no schema")
                queue.append((target, inner))


# The functions below take a schema from `upgrade`: valid 2020-12, whose references all point into the root's `$defs`.


def definition_of(schema: Json, root: Json) -> Any:
    """Return the definition that a schema's `$ref` names."""
    return root["$defs"][schema["$ref"].removeprefix(DEFINITIONS)]


def schemas_in_place(schema: Json, root: Json) -> list[Any]:
    """Return the schemas directly inside that describe the same value: unions, conditions and the reference."""
    inside = [branch for keyword in ("allOf", "anyOf", "oneOf") for branch in schema.get(keyword, ())]
    inside += [schema[keyword] for keyword in ("if", "then", "else", "not") if keyword in schema]
    inside += schema.get("dependentSchemas", {}).values()
    if "$ref" in schema:
        inside.append(definition_of(schema, root))
    return inside


def schemas_for_other_keys(schema: Json) -> list[Any]:
    """Return the schemas that may describe a property that `properties` lacks. Patterns are not run to tell which."""
    rest = [schema[keyword] for keyword in ("additionalProperties", "unevaluatedProperties") if keyword in schema]
    return [*schema.get("patternProperties", {}).values(), *rest]


def schemas_for_item(schema: Json, index: int) -> list[Any]:
    """Return the schemas that may describe one item of an array."""
    if index < len(schema.get("prefixItems", ())):
        return [schema["prefixItems"][index]]
    return [schema[keyword] for keyword in ("items", "contains", "unevaluatedItems") if keyword in schema]
