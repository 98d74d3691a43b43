"""Turns a tool's arguments into an HTTP request. No value can change its host, or leave its place in the path."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from gateway.sources.openapi.arguments import PLACEHOLDER
from gateway.sources.openapi.bodies import BadArguments, write_body
from gateway.sources.openapi.operations import Api, Body, Operation, Parameter
from gateway.sources.openapi.styles import (
    as_pairs,
    cookie_names,
    has_dot_segment,
    in_path,
    joined,
    percent_encoded,
    query_names,
)
from gateway.util.values import Json

MAX_URL_BYTES = 60_000
METHOD_OVERRIDE = "_method"
"""The key with which many frameworks let a query change the method."""


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes


def write_request(api: Api, tool: str, arguments: Json, configured: Mapping[str, str]) -> Request:
    """Raises `BadArguments`. `configured` are the server's `headers`, which the client adds."""
    operation = api.operations[tool]
    headers = {} if "accept" in configured else {"accept": operation.accept}
    segments: dict[str, str] = {}
    query = [operation.query] if operation.query else []
    cookies = []
    for argument, parameter in operation.parameters.items():
        value = arguments.get(argument)
        if value is None:
            if parameter.is_required:
                raise BadArguments(f"`{argument}` is required")
        elif parameter.place == "path":
            segments[parameter.name] = _path_value(argument, parameter, value)
        elif parameter.place == "header":
            headers[parameter.name.lower()] = _header_value(argument, parameter, value)
        elif parameter.place == "query":
            query += _pairs(operation, parameter, value, configured)
        else:
            cookies += _pairs(operation, parameter, value, configured)
    if cookies:
        headers["cookie"] = "; ".join(filter(None, [configured.get("cookie"), *cookies]))
    path = PLACEHOLDER.sub(lambda found: segments[found[1]], operation.path)
    if has_dot_segment(unquote(path)):
        raise BadArguments("its arguments would put `.` or `..` in the path")
    if segments and api.routes.leads_elsewhere(operation.method, operation.path, path):
        raise BadArguments("its arguments would make the path that of another operation. Search for that one")
    url = f"{operation.base}{path}?{'&'.join(query)}" if query else operation.base + path
    if len(url) > MAX_URL_BYTES:
        raise BadArguments(f"its address would be longer than the limit of {MAX_URL_BYTES:,} characters. Send less")
    others = {name: value for name, value in arguments.items() if name not in operation.parameters}
    body = _body(operation.body, others, headers)
    if not body and operation.method in ("POST", "PUT", "PATCH"):
        headers["content-length"] = "0"  # some servers insist on it
    return Request(operation.method, url, headers, body)


def _path_value(argument: str, parameter: Parameter, value: Any) -> str:
    """Write a value for the path. Some servers decode a path before they resolve it, and some do so twice."""
    text = in_path(parameter, value)
    decoded = unquote(unquote(text))
    if not decoded.strip("/\\") or has_dot_segment(decoded):
        raise BadArguments(f"`{argument}` goes into the path, so it cannot be empty or have a segment `.` or `..`")
    if not parameter.takes_slashes and ("/" in decoded or "\\" in decoded):
        raise BadArguments(
            f"`{argument}` goes into the path, where a slash could lead to another route. If this API takes one there, "
            f"the user can add `{parameter.name}` to the server's `allow_slashes` in toolsift's config"
        )
    return text


def _header_value(argument: str, parameter: Parameter, value: Any) -> str:
    text = joined(parameter, value, str).strip()
    if not (text.isascii() and text.isprintable()):
        raise BadArguments(f"`{argument}` is sent as a header, so it must be one line of ASCII")
    return text


def _pairs(operation: Operation, parameter: Parameter, value: Any, configured: Mapping[str, str]) -> list[str]:
    """Write `name=value` pairs. An object's keys cannot stand in for another parameter, which may be guarded."""
    pairs = as_pairs(parameter, value)
    if isinstance(value, dict):
        names = [other.name for other in operation.parameters.values() if other is not parameter]
        taken = set(map(str.lower, [*names, *query_names(operation.query), *cookie_names(configured), METHOD_OVERRIDE]))
        for name, _ in pairs:
            if name.lower() in taken:
                raise BadArguments(f"`{parameter.name}` cannot have the key `{name}`, which is set elsewhere")
    return [f"{percent_encoded(name)}={text}" for name, text in pairs]


def _body(body: Body | None, others: Json, headers: dict[str, str]) -> bytes:
    """Write the body from the arguments that are no parameters, and add its type to `headers`."""
    if body is None:
        _refuse_unknown(others)
        return b""
    chosen = others.pop(body.media_type_argument, None) if body.media_type_argument else None
    media_type = chosen or body.media_types[0]
    if media_type not in body.media_types:
        raise BadArguments(f"`{body.media_type_argument}` must be one of {', '.join(body.media_types)}")
    if body.argument is None:
        value = others if others or body.is_required else None
    else:
        value = others.pop(body.argument, None)
        _refuse_unknown(others)
    if value is None:
        if body.is_required:
            raise BadArguments(f"`{body.argument}` is required")
        return b""
    content, headers["content-type"] = write_body(body, media_type, value)
    return content


def _refuse_unknown(others: Json) -> None:
    if others:
        raise BadArguments(f"the operation has no place for `{next(iter(others))[:100]}`")
