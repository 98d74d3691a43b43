"""A tool's arguments in one line: `(owner: string, state?: "open"|"closed", …3 more)`."""

from typing import Any

from gateway.schema.walk import choices_of
from gateway.util.values import Json, compact, mapping, sequence

WIDTH = 200
"""Optional arguments beyond this many characters are only counted. Required ones are always shown."""
MAX_CHOICES = 60


def signature(schema: Json) -> str:
    properties = mapping(schema.get("properties"))
    required = dict.fromkeys(name for name in sequence(schema.get("required")) if isinstance(name, str))
    shown = [f"{name}: {_type_of(properties.get(name))}" for name in required]
    optional = [name for name in properties if name not in required]
    room = WIDTH - sum(map(len, shown))
    for count, name in enumerate(optional):
        argument = f"{name}?: {_type_of(properties[name])}"
        room -= len(argument)
        if room < 0:
            shown.append(f"…{len(optional) - count} more")
            break
        shown.append(argument)
    if schema.keys() & {"anyOf", "oneOf", "allOf", "$ref"}:
        shown.append("…")
    return f"({', '.join(shown)})"


def _type_of(value: Any) -> str:
    schema = mapping(value)
    if choices := choices_of(schema):
        spelled = "|".join(map(compact, choices))
        return spelled if len(spelled) <= MAX_CHOICES else f"{compact(choices[0])[:MAX_CHOICES]}|…"
    if options := sequence(schema.get("anyOf") or schema.get("oneOf")):
        kinds = [kind for kind in dict.fromkeys(map(_type_of, options)) if kind != "null"]
        return "|".join(kinds if len(kinds) <= 3 else [*kinds[:3], "…"]) or "null"
    match schema.get("type"):
        case "array":
            item = _type_of(schema.get("items"))
            return f"({item})[]" if "|" in item else f"{item}[]"
        case "object":
            return "{…}"
        case str(kind):
            return kind[:MAX_CHOICES]
        case list(kinds):
            return "|".join(str(kind) for kind in kinds if kind != "null")[:MAX_CHOICES] or "null"
    return "…" if "$ref" in schema or "allOf" in schema else "any"
