"""An operator's rule on an argument: a JSON Schema, read so that no mistake and no odd value lets a call pass.

JSON Schema ignores a keyword that it does not know, and one that is meant for another type: `pattern` accepts every
list. Here the first is an error, and the second refuses the value. The validator is imported on first use.
"""

import re
from typing import Any

from gateway.schema.coerce import coerce
from gateway.schema.validate import MAX_PATTERN_BYTES, is_linear, metaschema_error
from gateway.schema.walk import UNIONS, Resolver, UnusableSchema, map_children, subschemas
from gateway.util.text import did_you_mean
from gateway.util.values import Json, compact, mapping, sequence, texts_in

MAX_BACKTRACKED_CHARACTERS = 20_000
"""The longest text that is given to a pattern with lookaround, whose time can grow faster than the text."""
MAX_UNANCHORED_CHARACTERS = 1000
"""The same for such a pattern without a leading `^`, which is tried again at each character."""
MAX_REFERENCES = 10
"""How many references and unions are followed to find a declared type. They may form a cycle."""

_KEYWORDS_BY_TYPE = {
    "string": ["pattern", "minLength", "maxLength", "format"],
    "number": ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
    "array": ["items", "prefixItems", "contains", "minContains", "maxContains", "minItems", "maxItems", "uniqueItems"],
    "object": [
        *("properties", "patternProperties", "additionalProperties", "propertyNames", "required"),
        *("minProperties", "maxProperties", "dependentRequired", "dependentSchemas"),
    ],
}
_TRUTH_BY_WORD = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_NEGATING = ("not", "if", "oneOf", "contains", "patternProperties")
"""Keywords under which a pattern that gives up would count in the value's favour."""
_KEYWORDS = [
    *("type", "enum", "const", "not", "if", "then", "else", *sorted(UNIONS)),
    *("description", "title", "examples", "default", "$comment"),
    *(keyword for keywords in _KEYWORDS_BY_TYPE.values() for keyword in keywords),
]


def mistake_in(rule: Json) -> str | None:
    """Say why a schema cannot be a rule, if so."""
    for schema in subschemas(rule):
        for keyword in schema:
            if keyword not in _KEYWORDS:
                return f"`{keyword}` is no keyword of a rule. {did_you_mean(keyword, _KEYWORDS)}"
    if error := metaschema_error(rule):
        return f"this is no JSON Schema: {error}."
    if any(re.search(r"[\0-\x08]", pattern) for pattern in _patterns_in(rule)):
        return "a pattern holds a control character, as `\\b` is in double quotes. Use single quotes."
    try:
        Rule(rule)
    except ValueError as error:
        return f"{str(error).splitlines()[0]}."
    negated = [{key: schema[key] for key in _NEGATING if key in schema} for schema in subschemas(rule)]
    if not all(is_linear(pattern) for schema in negated for pattern in _patterns_in(schema)):
        return "a pattern with lookaround or a backreference cannot stand under `not`, `if`, `oneOf` or `contains`."
    return None


class Rule:
    """A compiled rule. `declared` is the tool's own schema for the argument, whose types the value must have too."""

    def __init__(self, schema: Json, declared: Any = None) -> None:
        import jsonschema_rs

        backtracking = [pattern for pattern in _patterns_in(schema) if not is_linear(pattern)]
        self._max_characters = min(map(_longest_text_for, backtracking), default=None)
        engine = jsonschema_rs.FancyRegexOptions if backtracking else jsonschema_rs.RegexOptions
        types = _types_of(declared)
        self._validator = jsonschema_rs.validator_for(
            {"allOf": [_with_types(schema), {"type": types} if types else True]},
            validate_formats=True,
            ignore_unknown_formats=False,
            offline=True,
            pattern_options=engine(size_limit=10 * MAX_PATTERN_BYTES),
        )

    def fault_in(self, value: Any) -> str | None:
        """Say how a value breaks the rule, if it does or if that cannot be told."""
        if self._max_characters and sum(map(len, texts_in(value))) > self._max_characters:
            return f"it is longer than the {self._max_characters:,} characters that this rule can check"
        try:
            if self._validator.is_valid(value):
                return None
            return next((error.message[-300:] for error in self._validator.iter_errors(value)), "it does not fit")
        except ValueError:
            return "it cannot be checked"


def narrowed(schema: Json, rules: Json, hidden: set[str]) -> Json:
    """Return a tool's input schema as the model is to see it: with the rules, and without the hidden arguments."""
    properties = dict(mapping(schema.get("properties")))
    for name, rule in rules.items():
        declared = {key: value for key, value in mapping(properties.get(name)).items() if key != "default"}
        properties[name] = declared | rule
        if "description" in declared and "description" in rule:
            properties[name]["description"] = f"{declared['description']} {rule['description']}"
    if rules:
        required = sequence(schema.get("required"))
        schema = schema | {"properties": properties, "required": [*required, *(n for n in rules if n not in required)]}
    return _without(schema, hidden) if hidden else schema


def declared_properties(declared: Any, root: Json) -> Json:
    """Return the properties of a part of a tool's schema, also if it is optional or a reference."""
    return mapping(_resolved(declared, root).get("properties"))


def as_declared(value: Any, declared: Any, root: Json) -> Any:
    """Give a config's value the type that a tool declares. There `7` may be meant as text, and `yes` as true."""
    declared = _resolved(declared, root)
    types = _types_of(declared)
    if isinstance(value, list):
        return [as_declared(item, declared.get("items"), root) for item in value]
    if isinstance(value, int | float) and set(types) - {"null"} == {"string"}:
        return compact(value)
    if isinstance(value, str) and "boolean" in types and "string" not in types:
        return _TRUTH_BY_WORD.get(value.lower(), value)
    return coerce(value, declared)


def with_declared_constants(rule: Any, declared: Any, root: Json) -> Any:
    """Give a rule's constants the types that a tool declares. Otherwise `not: {const: 7}` would let `"7"` pass."""
    if isinstance(rule, list):
        return [with_declared_constants(branch, declared, root) for branch in rule]
    if not isinstance(rule, dict):
        return rule
    typed = dict(rule)
    for keyword, inner in rule.items():
        if keyword == "const":
            typed[keyword] = as_declared(inner, declared, root)
        elif keyword == "enum":
            typed[keyword] = [as_declared(value, declared, root) for value in inner]
        elif keyword in (*UNIONS, "not", "if", "then", "else"):
            typed[keyword] = with_declared_constants(inner, declared, root)
        elif keyword in ("items", "contains"):
            typed[keyword] = with_declared_constants(inner, _resolved(declared, root).get("items"), root)
        elif keyword == "properties":
            properties = declared_properties(declared, root)
            typed[keyword] = {
                name: with_declared_constants(one, properties.get(name), root) for name, one in inner.items()
            }
    return typed


def both(first: Json, second: Json) -> Json:
    """Return a rule that demands what each of two does."""
    return first if first == second else first | {"allOf": [*first.get("allOf", ()), second]}


def _without(schema: Any, names: set[str]) -> Any:
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    if isinstance(schema.get("properties"), dict):
        copy["properties"] = {name: inner for name, inner in schema["properties"].items() if name not in names}
    if isinstance(schema.get("required"), list):
        copy["required"] = [name for name in schema["required"] if not (isinstance(name, str) and name in names)]
    for keyword in UNIONS & schema.keys():
        copy[keyword] = [_without(branch, names) for branch in sequence(schema[keyword])]
    match str(schema.get("$ref")).split("/"):
        case ["#", section, name] if name in mapping(schema.get(section)):
            copy[section] = schema[section] | {name: _without(schema[section][name], names)}
    return copy


def _with_types(schema: Any) -> Any:
    """Demand the types that a schema's keywords are meant for. A condition stays as it is, since that is stricter."""
    if not isinstance(schema, dict):
        return schema
    typed = map_children(schema, _with_types) | {key: schema[key] for key in ("not", "if", "oneOf") if key in schema}
    if "oneOf" in schema:  # a branch for another type would be the one that fits
        typed["allOf"] = [*typed.get("allOf", ()), {"anyOf": [_with_types(branch) for branch in schema["oneOf"]]}]
    types = [kind for kind, keywords in _KEYWORDS_BY_TYPE.items() if not schema.keys().isdisjoint(keywords)]
    return {"type": types} | typed if types else typed


def _resolved(declared: Any, root: Json) -> Json:
    """Merge into a schema the target of its reference, or the only branch of its union that is not null."""
    schema = dict(mapping(declared))
    for _ in range(MAX_REFERENCES):
        branches = [mapping(branch) for keyword in UNIONS for branch in sequence(schema.get(keyword))]
        branches = [branch for branch in branches if branch.get("type") != "null"]
        if "$ref" in schema:
            try:
                target, _resolver = Resolver(root).lookup(schema.pop("$ref"))
            except UnusableSchema:
                break
            schema = mapping(target) | schema
        elif len(branches) == 1:
            schema = branches[0] | {keyword: value for keyword, value in schema.items() if keyword not in UNIONS}
        else:
            break
    return schema


def _types_of(declared: Any) -> list[str]:
    """Return the types that a tool's schema plainly allows, or none if it is not plain."""
    branches = [mapping(branch) for branch in sequence(mapping(declared).get("anyOf")) or [declared]]
    types = [kind for branch in branches for kind in sequence(branch.get("type")) or [branch.get("type")]]
    known = ("string", "number", "integer", "boolean", "array", "object", "null")
    return sorted(set(types)) if all(kind in known for kind in types) else []


def _longest_text_for(pattern: str) -> int:
    return MAX_BACKTRACKED_CHARACTERS if pattern.startswith("^") else MAX_UNANCHORED_CHARACTERS


def _patterns_in(rule: Json) -> list[str]:
    patterns = [schema["pattern"] for schema in subschemas(rule) if "pattern" in schema]
    return [*patterns, *(key for schema in subschemas(rule) for key in schema.get("patternProperties", ()))]
