"""A JSON Schema of the config, for editors. It comes from the models, widened to the ways people write them."""

import ast
import inspect
import json
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from gateway.config.models import oauth
from gateway.config.models.base import REMARKS, Section
from gateway.config.models.servers import SPELLINGS, ServerConfig
from gateway.config.models.settings import Settings

ANYTHING: JsonSchemaValue = {}
SCALARS = ["string", "number", "boolean"]
VARIABLE = {"type": "string", "pattern": r"\$\{"}
NUMBER_AS_TEXT = {"type": "string", "pattern": r"\$\{|^[-+0-9._eE]+$"}
BOOLEAN_AS_TEXT = {"type": "string", "pattern": r"\$\{|^(true|false|True|False|TRUE|FALSE|yes|no|on|off|0|1)$"}
HOSTS_KEYS: dict[type, tuple[str, ...]] = {
    ServerConfig: (
        *SPELLINGS,
        *("excludeTools", "enabled", "timeout", "oauth", "disabledTools", "includeTools", "tools", "alwaysLoad"),
    ),
    oauth.OAuthConfig: (*oauth.HOSTS_SPELLINGS, "callbackPort"),
}
"""Hosts' keys that a section's `normalize` understands. Editors accept them, and suggest ours."""
REMARK = f"^({'|'.join(REMARKS).replace('$', '[$]')})"


class _Lenient(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        """Accept a number or a boolean for any text. It is read as it was typed, also in a secret or a path."""
        inner = super().generate_inner(schema)
        if inner.get("type") != "string" or "enum" in inner:
            return inner
        text = {key: value for key, value in inner.items() if key != "format"} | {"type": SCALARS}
        return _either(text, VARIABLE) if "pattern" in text else text

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        return _either({"enum": [True, False]}, BOOLEAN_AS_TEXT)

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        return _either(super().int_schema(schema), NUMBER_AS_TEXT)

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return _either(super().float_schema(schema), NUMBER_AS_TEXT)

    def literal_schema(self, schema: Any) -> JsonSchemaValue:
        return _either(super().literal_schema(schema), VARIABLE)

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        """Accept one piece of text for a value that is rewritten before validation. That is its short form."""
        full = super().function_before_schema(schema)
        is_section = schema["schema"]["type"] == "model-fields"
        return full if is_section else _either(full, {"type": [*SCALARS, "null"]})

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """Accept null, since a key without a value counts as left out."""
        default = schema.get("default")
        shown = {"default": default} if isinstance(default, str | int | float) and default != "" else {}
        return _or_null(self.generate_inner(schema["schema"])) | shown

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        section = super().model_schema(schema)
        for key, words in _descriptions(schema["cls"]).items():
            if key in section["properties"]:
                section["properties"][key]["description"] = words
        theirs = [*sorted(getattr(schema["cls"], "foreign_keys", ())), *HOSTS_KEYS.get(schema["cls"], ())]
        ignored = [REMARK, *(f"^{key}$" for key in theirs)]
        return section | {"type": ["object", "null"], "patternProperties": {"|".join(ignored): ANYTHING}}

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return _or_null(self.generate_inner(schema["schema"]))

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _descriptions(section: type) -> dict[str, str]:
    """Read the docstring under each key. Pydantic can do so too, but only at every start, which costs 70 ms."""
    found = {}
    for part in (base for base in reversed(section.__mro__) if issubclass(base, Section)):
        for pair in pairwise(ast.iter_child_nodes(ast.parse(inspect.getsource(part)).body[0])):
            match pair:
                case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(words))):
                    found[key] = inspect.cleandoc(words)
    return found


def _or_null(schema: JsonSchemaValue) -> JsonSchemaValue:
    """Make a schema accept null. `anyOf` is avoided, since an editor can then point at the very fault."""
    if "type" in schema:
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return schema | {"type": list(dict.fromkeys([*types, "null"]))}
    return schema if "$ref" in schema else _either(schema, {"type": "null"})


def _either(*choices: JsonSchemaValue) -> JsonSchemaValue:
    flat: list[JsonSchemaValue] = []
    for choice in choices:
        flat += choice["anyOf"] if list(choice) == ["anyOf"] else [choice]
    return {"anyOf": [choice for index, choice in enumerate(flat) if choice not in flat[:index]]}


@cache
def json_schema() -> str:
    schema = Settings.model_json_schema(schema_generator=_Lenient)
    keys = schema["properties"]
    server = schema["$defs"][ServerConfig.__name__]
    keys["teams"]["type"].append("string")
    keys["servers"]["patternProperties"] = {"^(_|//)": ANYTHING}
    keys["mcpServers"] = {"$ref": "#/properties/servers", "description": "The hosts' name for `servers`."}
    server["properties"]["type"]["anyOf"].append(
        {"type": "string", "pattern": "^([sS]treamable.?[hH]ttp|local|remote)$"}
    )
    # A host's own file has other keys beside `mcpServers`.
    del schema["additionalProperties"]
    own_keys = {"anyOf": [{"enum": [*keys, "inputs"]}, {"pattern": REMARK}]}
    schema |= {"title": "toolsift", "if": {"required": ["mcpServers"]}, "else": {"propertyNames": own_keys}}
    return json.dumps({"$schema": _Lenient.schema_dialect} | schema, indent=2) + "\n"
