"""A JSON Schema of the config, for editors. It comes from the models, widened to the ways people write them."""

import json
import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from gateway.config.section import REMARKS
from gateway.config.servers import ServerConfig
from gateway.config.settings import Settings

ANYTHING: JsonSchemaValue = {}
VARIABLE = {"type": "string", "pattern": r"\$\{"}
NUMBER_AS_TEXT = {"type": "string", "pattern": r"\$\{|^[-+0-9._eE]+$"}
BOOLEAN_AS_TEXT = {"type": "string", "pattern": r"\$\{|^(true|false|True|False|TRUE|FALSE|yes|no|on|off|0|1)$"}
HOSTS_SPELLINGS = ("serverUrl", "transport", "transportType", "enabled", "timeout")


class _Lenient(GenerateJsonSchema):
    def str_schema(self, schema: Any) -> JsonSchemaValue:
        """A number or a boolean is read as the text that was typed."""
        strict = super().str_schema(schema) | {"type": ["string", "number", "boolean"]}
        return _either(strict, VARIABLE) if "pattern" in strict else strict

    def bool_schema(self, schema: Any) -> JsonSchemaValue:
        return _either({"enum": [True, False]}, BOOLEAN_AS_TEXT)

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        return _either(super().int_schema(schema), NUMBER_AS_TEXT)

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return _either(super().float_schema(schema), NUMBER_AS_TEXT)

    def literal_schema(self, schema: Any) -> JsonSchemaValue:
        return _either(super().literal_schema(schema), VARIABLE)

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        """What is rewritten before validation has a short form: one piece of text."""
        full = super().function_before_schema(schema)
        is_section = schema["schema"]["type"] == "model-fields"
        return full if is_section else _either(full, {"type": ["string", "number", "null"]})

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """A key without a value counts as left out."""
        default = schema.get("default")
        shown = {"default": default} if isinstance(default, str | int | float) and default != "" else {}
        return _either(self.generate_inner(schema["schema"]), {"type": "null"}) | shown

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        section = super().model_schema(schema)
        remarks = f"^({'|'.join(re.escape(start).replace(chr(92) + '-', '-') for start in REMARKS)})"
        ignored = [remarks, *(f"^{key}$" for key in sorted(getattr(schema["cls"], "foreign_keys", ())))]
        return section | {"type": ["object", "null"], "patternProperties": {"|".join(ignored): ANYTHING}}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _either(*choices: JsonSchemaValue) -> JsonSchemaValue:
    flat = [one for choice in choices for one in (choice["anyOf"] if list(choice) == ["anyOf"] else [choice])]
    return {"anyOf": [choice for index, choice in enumerate(flat) if choice not in flat[:index]]}


def json_schema() -> str:
    schema = Settings.model_json_schema(schema_generator=_Lenient)
    keys, server = schema["properties"], schema["$defs"][ServerConfig.__name__]
    keys["teams"]["anyOf"].append({"type": "string"})
    keys["servers"]["anyOf"][0]["patternProperties"] = {"^(_|//)": ANYTHING}
    keys["mcpServers"] = {"$ref": "#/properties/servers", "description": "The hosts' name for `servers`."}
    server["properties"]["type"]["anyOf"].append({"type": "string", "pattern": "^([sS]treamable.?[hH]ttp|local)$"})
    server["patternProperties"][f"^({'|'.join(HOSTS_SPELLINGS)})$"] = ANYTHING
    # A host's own file has other keys beside `mcpServers`.
    del schema["additionalProperties"]
    own_keys = {"anyOf": [{"enum": [*keys, "inputs"]}, {"pattern": next(iter(schema["patternProperties"]))}]}
    schema |= {"title": "toolsift", "if": {"required": ["mcpServers"]}, "else": {"propertyNames": own_keys}}
    return json.dumps({"$schema": _Lenient.schema_dialect} | schema, indent=2) + "\n"
