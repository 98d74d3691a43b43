"""Turns a whole document into tools. An operation that cannot be one is reported, and costs only itself."""

import re
import threading
import unicodedata
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from gateway.catalog import Listing
from gateway.catalog.tool import SUMMARY_KEY
from gateway.config import ServerSpec
from gateway.jsonrpc.codec import encode
from gateway.schema.walk import UnusableSchema
from gateway.sources.base import MAX_ITEMS, MAX_LIST_BYTES
from gateway.sources.openapi.addresses import Addresses, servers_of
from gateway.sources.openapi.arguments import MEDIA_TYPE, PLACEHOLDER, Arguments, Declared, is_json
from gateway.sources.openapi.document import BadOperation, Document, is_true, shortened, text_in
from gateway.sources.openapi.operations import READING_METHODS, Api, Operation
from gateway.sources.openapi.parsing import ABANDONED, BadDocument, parse_document
from gateway.sources.openapi.paths import read_template
from gateway.sources.openapi.schemas import Schemas
from gateway.sources.openapi.styles import cookie_names, query_names
from gateway.util.pacing import paced
from gateway.util.text import printable
from gateway.util.values import Json, digest, mapping, sequence

METHODS = (*READING_METHODS, "POST", "PUT", "PATCH", "DELETE")
UNSENT_METHODS = ("TRACE", "QUERY")
"""A TRACE is answered with the request's credentials, and the HTTP client has no QUERY."""
MAX_NAME = 120
MAX_SUMMARY = 300
MAX_SHORT_SUMMARY = 120
MAX_DESCRIPTION = 1000


class _Entry(NamedTuple):
    """An operation, where the document has it."""

    method: str
    path: str
    path_item: Json
    operation: Json

    @property
    def servers(self) -> list[str]:
        return servers_of(self.operation) or servers_of(self.path_item)


def read_api(data: bytes, spec: ServerSpec, key: str, is_abandoned: threading.Event) -> Api:
    """Convert a document. Raises `Unavailable` if none of it can be used. This is long work, for a thread."""
    document = Document(parse_document(data, is_abandoned))
    left_out: list[str] = []
    entries = _entries_of(document, left_out)
    addresses = Addresses(document, spec, [entry.servers for entry in entries])
    converter = _Converter(document, addresses, spec)
    tools, operations, size = [], {}, 0
    for entry, name in paced(zip(entries, _names_for(entries), strict=True)):
        if is_abandoned.is_set():
            raise BadDocument(ABANDONED)
        try:
            tool, operations[name] = converter.convert(entry, name)
        except (BadOperation, UnusableSchema) as error:
            left_out.append(printable(f"{entry.method} {entry.path[:200]}: {error}"))
            continue
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            left_out.append(printable(f"{entry.method} {entry.path[:200]}: its definition is malformed"))
            continue
        tools.append(tool)
        size += len(encode(tool))
        if size > MAX_LIST_BYTES:
            raise BadDocument(f"gives tools that are larger than the limit of {MAX_LIST_BYTES // 2**20} MB. Split it")
    parameters = (parameter for operation in operations.values() for parameter in operation.parameters.values())
    uses_etags = any(parameter.name.lower() == "if-match" for parameter in parameters)
    return Api(Listing.from_entries(_hello_of(document), tools, left_out), operations, addresses.base, uses_etags, key)


def _entries_of(document: Document, left_out: list[str]) -> list[_Entry]:
    entries = []
    paths = mapping(document.content.get("paths"))
    if "$ref" in paths:
        raise BadDocument("has its `paths` in another place. Bundle it into one file")
    for path in paced(path for path in paths if not path.startswith("x-")):
        try:
            item = document.resolve(paths[path])
        except BadOperation as error:
            left_out.append(printable(f"{path[:200]}: {error}"))
            continue
        methods = [key for key in item if key.upper() in METHODS + UNSENT_METHODS]
        entries += [_Entry(key.upper(), path, item, mapping(item[key])) for key in methods]
        if len(entries) > MAX_ITEMS:
            raise BadDocument(f"has more than the limit of {MAX_ITEMS:,} operations. Split it")
    return entries


def _hello_of(document: Document) -> Json:
    info = mapping(document.content.get("info"))
    return {
        "protocolVersion": f"OpenAPI {document.version}",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": text_in(info, "title")[:200] or "API", "version": str(info.get("version", ""))[:100]},
        "instructions": shortened(text_in(info, "description"), MAX_SUMMARY),
    }


def _names_for(entries: list[_Entry]) -> list[str]:
    """Name each operation by its `operationId`, or else by its method and path.

    All that share a name lose it. If one kept it, the name and its policy could pass to another operation.
    """
    names = [_name_from_id(entry) or _name_from_path(entry) for entry in entries]
    claims = Counter(names)
    names = [name if claims[name] == 1 else _name_from_path(entry) for name, entry in zip(names, entries, strict=True)]
    claims = Counter(names)
    return [
        name if claims[name] == 1 else f"{name}_{digest([entry.method, entry.path])[:6]}"
        for name, entry in zip(names, entries, strict=True)
    ]


def _name_from_id(entry: _Entry) -> str:
    generated = re.sub(r"\W", "_", f"{entry.path}_{entry.method.lower()}")  # FastAPI appends this
    return _identifier(text_in(entry.operation, "operationId").removesuffix(generated))


def _name_from_path(entry: _Entry) -> str:
    return _identifier(entry.method.lower() + "/" + PLACEHOLDER.sub(r"by_\1", entry.path))


def _identifier(text: str) -> str:
    """Join a text's words with `_`, without their accents."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).replace("ß", "ss")
    return "_".join(re.findall(r"[A-Za-z0-9]+", letters))[:MAX_NAME]


class _Converter:
    def __init__(self, document: Document, addresses: Addresses, spec: ServerSpec) -> None:
        self._document = document
        self._addresses = addresses
        self._schemas = Schemas(document)
        self._allow_slashes = spec.allow_slashes
        self._configured = {("header", name) for name, _ in spec.headers} | _query_keys(addresses.query)
        self._configured |= {("cookie", name.lower()) for name in cookie_names(dict(spec.headers))}

    def convert(self, entry: _Entry, name: str) -> tuple[Json, Operation]:
        """Return a tool's definition, and what its calls need."""
        if entry.method in UNSENT_METHODS:
            raise BadOperation("toolsift does not send this method")
        entry = entry._replace(operation=self._document.resolve(entry.operation))
        if not entry.operation:
            raise BadOperation("its definition is empty, or no mapping")
        path, own_query, declared = read_template(entry.path, self._parameters_of(entry))
        configured = self._configured | _query_keys(own_query)
        arguments = Arguments(self._document, self._schemas, configured, self._allow_slashes)
        arguments.read(entry.method, path, declared, entry.operation)
        query = "&".join(filter(None, [self._addresses.query, own_query]))
        base = self._addresses.base_for(entry.servers)
        accept = self._accept_of(entry.operation)
        operation = Operation(entry.method, base, path, query, arguments.parameters, arguments.body, accept)
        definition: Json = {
            "name": name,
            "description": _description_of(entry),
            "inputSchema": arguments.input_schema(),
            "annotations": _annotations_of(entry.method),
        }
        first_sentence, *rest = re.split(r"\. |\n", definition["description"], maxsplit=1)
        if rest and len(first_sentence) <= MAX_SHORT_SUMMARY:
            definition["_meta"] = {SUMMARY_KEY: first_sentence}
        return definition, operation

    def _parameters_of(self, entry: _Entry) -> Declared:
        written = [*sequence(entry.path_item.get("parameters")), *sequence(entry.operation.get("parameters"))]
        return {(text_in(one, "in"), str(one.get("name", ""))): one for one in map(self._document.resolve, written)}

    def _accept_of(self, operation: Json) -> str:
        """Write the `Accept` header: JSON where the operation offers it, and anything else second."""
        offered = list(sequence(operation.get("produces", self._document.content.get("produces"))))
        for status, response in mapping(operation.get("responses")).items():
            if status.startswith("2"):
                with suppress(BadOperation):
                    offered += mapping(self._document.resolve(response).get("content"))
        offered = [name for name in map(str, offered) if MEDIA_TYPE.fullmatch(name) and "*" not in name]
        if not offered or "application/json" in offered:
            return "application/json, */*;q=0.5"
        return f"{next(filter(is_json, offered), offered[0])}, */*;q=0.5"


def _query_keys(query: str) -> set[tuple[str, str]]:
    return {("query", name.lower()) for name in query_names(query)}


def _description_of(entry: _Entry) -> str:
    """Describe an operation. The method and the path come last, and so `review` notices when they change."""
    summary = shortened(text_in(entry.operation, "summary") or text_in(entry.path_item, "summary"), MAX_SUMMARY)
    details = shortened(text_in(entry.operation, "description"), MAX_DESCRIPTION)
    if details.startswith(summary):
        summary = ""
    deprecation = "Deprecated." if is_true(entry.operation, "deprecated") else ""
    return "\n\n".join(filter(None, [summary, details, deprecation, f"{entry.method} {entry.path}"]))


def _annotations_of(method: str) -> Json:
    if method in READING_METHODS:
        return {"readOnlyHint": True}
    return {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": method in ("PUT", "DELETE")}
