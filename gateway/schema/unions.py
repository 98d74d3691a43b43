"""Merging the unions and references at a schema's root into one plain object, which model APIs require."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from gateway.schema.edit import add_remark
from gateway.schema.walk import UNIONS, UnusableSchema, definition_of
from gateway.util.values import Json, digest

MAX_BRANCHES = 500

_COMPOSING = UNIONS | {"$ref"}
_REFUSED = _COMPOSING | {"not", "enum", "const"}
_ABOUT_KEYS = frozenset(
    {"properties", "required", "additionalProperties", "patternProperties", "dependentSchemas", "if", "then", "else"}
)


@dataclass
class _Shape:
    """What holds for every object that a schema takes."""

    properties: Json
    required: list[str]
    remarks: list[str]
    is_closed: bool = False
    """Whether the object has no other keys than `properties`."""


def flatten_root(root: Json) -> Json:
    if "$ref" in root and _is_bare_reference(root):
        root = _inline(root)
    plain = {keyword: value for keyword, value in root.items() if keyword not in _REFUSED} | {"type": "object"}
    if not root.keys() & _COMPOSING:
        return plain
    shape = _shape_of(root, root, iter(range(MAX_BRANCHES)))
    plain.pop("unevaluatedProperties", None)
    plain["properties"] = shape.properties
    if shape.required:
        plain["required"] = shape.required
    return add_remark(plain, " ".join(shape.remarks)) if shape.remarks else plain


def _is_bare_reference(root: Json) -> bool:
    """Whether the root only refers to a definition, as generators write a named model. That is inlined whole."""
    target = definition_of(root, root)
    says_more = root.keys() & (_ABOUT_KEYS | UNIONS)
    return isinstance(target, dict) and "$ref" not in target and not says_more


def _inline(root: Json) -> Json:
    return {**definition_of(root, root), **{keyword: value for keyword, value in root.items() if keyword != "$ref"}}


def _shape_of(schema: Any, root: Json, budget: Iterator[int]) -> _Shape:
    if next(budget, None) is None:
        raise UnusableSchema(f"its schema's root is a union that contains itself, or has over {MAX_BRANCHES} branches")
    if not isinstance(schema, dict):
        return _Shape({}, [], [])
    parts = list(schema.get("allOf", ()))
    if "$ref" in schema:
        parts.append(definition_of(schema, root))
    is_closed = schema.get("additionalProperties") is False and not schema.get("patternProperties")
    shapes = [_Shape(schema.get("properties", {}), schema.get("required", []), [], is_closed)]
    shapes += [_shape_of(part, root, budget) for part in parts]
    for keyword in ("anyOf", "oneOf"):
        if branches := [branch for branch in schema.get(keyword, ()) if _may_be_an_object(branch)]:
            shapes.append(_merge_branches([_shape_of(branch, root, budget) for branch in branches], keyword))
    required = list(dict.fromkeys(key for shape in shapes for key in shape.required))
    properties = _merge_properties((pair for shape in shapes for pair in shape.properties.items()), "allOf")
    remarks = [remark for shape in shapes for remark in shape.remarks]
    return _Shape(properties, required, remarks, any(shape.is_closed for shape in shapes))


def _merge_branches(shapes: list[_Shape], keyword: str) -> _Shape:
    """Merge the branches of a union. An open branch accepts any value for a key that it does not name."""
    if len(shapes) == 1:
        return shapes[0]
    required = [key for key in shapes[0].required if all(key in shape.required for shape in shapes)]
    forms = "; ".join(dict.fromkeys(map(_describe, shapes)))
    remark = f"The arguments must fit {'exactly' if keyword == 'oneOf' else 'at least'} one of: {forms}."
    named = [(key, schema) for shape in shapes for key, schema in shape.properties.items() if schema is not False]
    open_shapes = [shape for shape in shapes if not shape.is_closed]
    free: Json = {key: {} for key in dict(named) if any(key not in shape.properties for shape in open_shapes)}
    return _Shape(_merge_properties([*named, *free.items()], "anyOf"), required, [remark], is_closed=not open_shapes)


def _merge_properties(properties: Iterable[tuple[str, Any]], keyword: str) -> Json:
    variants: dict[str, dict[str, Any]] = {}
    for key, schema in properties:
        variants.setdefault(key, {})[digest(schema)] = schema
    merged: Json = {}
    for key, by_digest in variants.items():
        schemas = list(by_digest.values())
        merged[key] = schemas[0] if len(schemas) == 1 else {keyword: schemas}
    return merged


def _may_be_an_object(schema: Any) -> bool:
    return "object" in schema.get("type", "object") if isinstance(schema, dict) else bool(schema)


def _describe(shape: _Shape) -> str:
    def argument(key: str) -> str:
        name = key if key in shape.required else f"{key}?"
        match shape.properties.get(key):
            case {"const": value} | {"enum": [value]}:
                return f"{name}={value}"
            case False:
                return f"no {key}"
            case _:
                return name

    return f"({', '.join(map(argument, dict.fromkeys([*shape.required, *shape.properties])))})"
