"""The texts by which a tool can be found."""

from typing import NamedTuple, Self

from gateway.catalog import Tool
from gateway.search.schemas import mapping, sequence, subschemas


class Arguments(NamedTuple):
    """What a tool's arguments say, nested ones included."""

    names: list[str]
    descriptions: list[str]
    choices: list[str]

    @classmethod
    def of(cls, tool: Tool) -> Self:
        names: list[str] = []
        descriptions: list[str] = []
        choices: list[str] = []
        for schema in subschemas(tool.input_schema):
            if "properties" in schema:
                names += mapping(schema["properties"])
            if isinstance(description := schema.get("description"), str):
                descriptions.append(description)
            if "enum" in schema:
                choices += (choice for choice in sequence(schema["enum"]) if isinstance(choice, str))
        return cls(names, descriptions, choices)
