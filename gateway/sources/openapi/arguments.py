"""Reads an operation's parameters and body, in Swagger 2 or OpenAPI 3, as the arguments of a tool."""

import re
from collections.abc import Collection
from typing import Any

from gateway.sources.openapi.document import BadOperation, Document, is_true, text_in
from gateway.sources.openapi.operations import READING_METHODS, Body, Encoding, Parameter
from gateway.sources.openapi.schemas import Schemas
from gateway.sources.openapi.slashes import takes_slashes
from gateway.util.text import numbered
from gateway.util.values import Json, mapping, sequence

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
MEDIA_TYPE = re.compile(r"[\w.+*-]+/[\w.+*-]+(?: *;[ -~]{1,200})?", re.ASCII)
RESERVED_HEADER = re.compile(
    r"accept(-encoding)?|authorization|connection|content-(type|length|encoding)|cookie|expect|host|te|trailer|upgrade"
    r"|transfer-encoding|forwarded|proxy-.*|x-forwarded-.*|x-(http-)?method(-override)?|x-(original|rewrite)-ur[il]"
)
"""Headers that the gateway sets, or that would give a request another target or method."""
STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
"""For each place, with the default first."""
COLLECTION_FORMATS = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
FILE_HINT = "A file: its text, or an object with `text` or `base64`. It is never a path."
FILE: Json = {
    "type": ["object", "string"],
    "properties": {key: {"type": "string"} for key in ("text", "base64", "filename", "content_type")},
    "additionalProperties": False,
}

Declared = dict[tuple[str, str], Json]
"""An operation's parameters, by their place and name."""


class Arguments:
    """The arguments of one operation. A body's properties stand beside the parameters, unless a name clashes."""

    def __init__(
        self,
        document: Document,
        schemas: Schemas,
        configured: Collection[tuple[str, str]],
        allow_slashes: Collection[str] | None,
    ) -> None:
        """`configured` are the places and names, in lower case, of the parameters that the config sets."""
        self.parameters: dict[str, Parameter] = {}
        self.body: Body | None = None
        self._document = document
        self._schemas = schemas
        self._configured = configured
        self._allow_slashes = allow_slashes
        self._properties: Json = {}
        self._required: list[str] = []
        self._takes_others = False
        self._remark = ""
        """Which of the body's properties go together, if it is a union."""

    def read(self, method: str, path: str, declared: Declared, operation: Json) -> None:
        for name in dict.fromkeys(PLACEHOLDER.findall(path)):
            parameter = declared.get(("path", name), {"schema": {"type": "string"}})
            schema = self._document.resolve(parameter.get("schema", parameter))
            has_slashes = takes_slashes(name, path, parameter, schema, self._allow_slashes)
            self._add_parameter("path", name, parameter, has_slashes)
        for (place, name), parameter in declared.items():
            if place not in (*STYLES, "body", "formData") or not (name or place == "body"):
                raise BadOperation("one of its parameters has no `name`, or no known `in`")
            if place in ("query", "header", "cookie") and not self._is_reserved(place, name):
                self._add_parameter(place, name, parameter)
        if "requestBody" in operation:
            self._add_body(method, self._document.resolve(operation["requestBody"]))
        elif body := self._swagger_body(operation, declared):
            self._add_body(method, body)

    def input_schema(self) -> Json:
        required_first = dict.fromkeys(self._required, True) | self._properties
        schema = self._schemas.input_schema(required_first, self._required, self._remark)
        if self._takes_others:
            schema["additionalProperties"] = True
        return schema

    def _is_reserved(self, place: str, name: str) -> bool:
        if place != "query" and not TOKEN.fullmatch(name):
            raise BadOperation(f"`{name[:100]}` cannot be the name of a {place}")
        is_reserved_header = place == "header" and RESERVED_HEADER.fullmatch(name.lower())
        return bool(is_reserved_header) or (place, name.lower()) in self._configured

    def _add(self, name: str, schema: Any, is_required: bool, prefix: str) -> str:
        """Add an argument, and return its name. That has the prefix if the plain name is taken."""
        if name in self._properties:
            name = next(one for one in numbered(f"{prefix}_{name}", "_") if one not in self._properties)
        self._properties[name] = schema
        if is_required:
            self._required.append(name)
        return name

    def _add_parameter(self, place: str, name: str, parameter: Json, has_slashes: bool = False) -> None:
        is_required = place == "path" or is_true(parameter, "required")
        style, explode = _style_of(parameter, place, self._document.is_swagger)
        schema = parameter.get("schema", parameter)
        for media_type, content in mapping(parameter.get("content")).items():
            schema = mapping(content).get("schema")
            style = "json" if is_json(media_type) else style
        argument = self._add(name, self._schemas.described(schema, parameter), is_required, place)
        self.parameters[argument] = Parameter(name, place, style, explode, is_required, takes_slashes=has_slashes)

    def _swagger_body(self, operation: Json, declared: Declared) -> Json | None:
        """Rewrite Swagger's `body` or `formData` parameters as OpenAPI 3's `requestBody`."""
        consumes = list(map(str, sequence(operation.get("consumes", self._document.content.get("consumes")))))
        for (place, _), parameter in declared.items():
            if place == "body":
                return parameter | {"content": dict.fromkeys(consumes or ["application/json"], parameter)}
        fields = {name: parameter for (place, name), parameter in declared.items() if place == "formData"}
        if not fields:
            return None
        has_file = any(field.get("type") == "file" for field in fields.values())
        is_multipart = has_file or (MULTIPART in consumes and FORM not in consumes)
        required = [name for name, field in fields.items() if is_true(field, "required")]
        content = {"schema": {"properties": fields, "required": required}, "encoding": fields}
        return {"content": {MULTIPART if is_multipart else FORM: content}}

    def _add_body(self, method: str, body: Json) -> None:
        contents = {name: mapping(one) for name, one in mapping(body.get("content")).items() if _is_media_type(name)}
        if not contents:
            return
        preferred = min(contents, key=_rank)
        schema = contents[preferred].get("schema")
        encoding = "raw" if self._is_file(schema) and _rank(preferred) > 0 else _encoding_of(preferred)
        whole = {} if encoding == "raw" else self._schemas.as_object(schema)
        properties = dict(whole.get("properties", {}))
        is_required = is_true(body, "required")
        if method in READING_METHODS and not properties and not is_required:
            return
        fields = self._form_fields(properties, contents[preferred], encoding) if encoding != "json" else {}
        argument = None
        if properties and properties.keys().isdisjoint(self._properties):
            self._properties |= properties
            self._required += [name for name in whole.get("required", ()) if name in properties]
            self._takes_others = whole.get("additionalProperties", False) is not False
            self._remark = whole.get("description", "")[:500]
            is_required = is_required or method in ("POST", "PUT", "PATCH")
        else:
            if encoding == "raw":
                schema = self._raw_schema(preferred, schema, body)
            else:
                schema = self._schemas.described(whole | {"properties": properties} if fields else schema, body)
            argument = self._add("body", schema, is_required, "request")
        media_types = _alternatives(preferred, contents, encoding)
        choice = None
        if len(media_types) > 1:
            choices = {"type": "string", "enum": media_types, "default": media_types[0]}
            choice = self._add("content_type", choices | {"description": "The body's media type."}, False, "request")
        self.body = Body(encoding, tuple(media_types), argument, choice, fields, is_required)

    def _form_fields(self, properties: Json, content: Json, encoding: Encoding) -> dict[str, Parameter]:
        """Read how each field of a form is sent, and give the files among `properties` the schema of a file."""
        fields = {}
        for name, inner in properties.items():
            schema = self._document.resolve(inner)
            declared = mapping(mapping(content.get("encoding")).get(name))
            media_type = text_in(declared, "contentType").partition(",")[0]
            media_type = media_type if _is_media_type(media_type) and "*" not in media_type else ""
            has_files = self._is_file(schema.get("items"))
            if encoding == "multipart" and (has_files or self._is_file(schema)):
                file = FILE | {"description": f"{FILE_HINT} {text_in(schema, 'description')}"}
                properties[name] = {"type": "array", "items": file} if has_files else file
                fields[name] = Parameter(name, "form", "file", media_type=media_type)
            elif declared.keys() & {"style", "explode", "in"}:
                fields[name] = Parameter(name, "form", *_style_of(declared, "query", self._document.is_swagger))
            elif media_type:
                fields[name] = Parameter(
                    name, "form", "json" if is_json(media_type) else "form", True, False, media_type
                )
        return fields

    def _raw_schema(self, media_type: str, schema: Any, body: Json) -> Json:
        about = text_in(body, "description") or text_in(self._document.resolve(schema), "description")
        if re.search(r"^text/|xml|yaml|json", media_type) and not self._is_file(schema):
            return {"type": "string", "description": f"The body, as {media_type}. {about}"}
        return FILE | {"description": f"{FILE_HINT} {about}"}

    def _is_file(self, schema: Any) -> bool:
        resolved = self._document.resolve(schema)
        for variant in map(self._document.resolve, [resolved, *sequence(resolved.get("anyOf"))]):
            has_bytes = "contentMediaType" in variant and "contentEncoding" not in variant
            if has_bytes or variant.get("type") == "file" or variant.get("format") == "binary":
                return True
        return False


def is_json(media_type: str) -> bool:
    return _essence(media_type).endswith(("/json", "+json"))


def _is_media_type(text: str) -> bool:
    return MEDIA_TYPE.fullmatch(text) is not None


def _essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def _encoding_of(media_type: str) -> Encoding:
    essence = _essence(media_type)
    if is_json(essence) or essence == "*/*":
        return "json"
    if essence.startswith("multipart/"):
        return "multipart"
    return "form" if essence == FORM else "raw"


def _rank(media_type: str) -> int:
    """Order a body's media types by how well a model can write them."""
    essence = _essence(media_type)
    usual = ["application/json", "application/merge-patch+json"]
    if essence in usual:
        return usual.index(essence)
    return len(usual) + ["json", "form", "multipart", "raw"].index(_encoding_of(essence))


def _alternatives(preferred: str, contents: dict[str, Json], encoding: Encoding) -> list[str]:
    """List the media types that the same argument can be sent as, such as the kinds of patch."""
    if "*" in preferred:
        return [{"json": "application/json", "multipart": MULTIPART}.get(encoding, "application/octet-stream")]
    if _rank(preferred) == 0 or encoding in ("form", "multipart"):
        return [preferred]
    schema = contents[preferred].get("schema")
    alike = [name for name, content in contents.items() if content.get("schema") == schema and "*" not in name]
    return list(dict.fromkeys([preferred, *(name for name in alike if _encoding_of(name) == encoding)]))


def _style_of(parameter: Json, place: str, is_swagger: bool) -> tuple[str, bool]:
    """Return a parameter's style, and whether it is exploded."""
    if is_swagger:
        written = text_in(parameter, "collectionFormat")
        return COLLECTION_FORMATS.get(written, STYLES[place][0]), written == "multi"
    style = parameter["style"] if parameter.get("style") in STYLES[place] else STYLES[place][0]
    return style, is_true(parameter, "explode") if "explode" in parameter else style == "form"
