"""Decides which path parameters may hold a `/`.

It is sent as `%2F`, but some servers decode that before they route. There `7/secrets` as an id would reach a route that
the document leaves out. So by default only a parameter that seems to need a slash may have one.
"""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from gateway.sources.openapi.document import is_true, text_in
from gateway.util.values import Json

MARKS = ("allowReserved", "x-multi-segment", "x-ms-skip-url-encoding")
"""The keys with which a document says that a path parameter holds several segments."""
NOUN_WITH_SLASHES = re.compile(
    r"(?:\w*path|file(?:name)?|dir|directory|folder|page|branch|ref|base|head|basehead|tag|label|package|url|uri)(?:e?s)?"
)
DESCRIPTION_WITH_SLASHES = re.compile(
    r"\b(?:slash|slashes|url.?encoded|branch|ref|git reference|path (?:of|to))\b|%2f", re.IGNORECASE
)
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def takes_slashes(name: str, path: str, parameter: Json, schema: Json, allowed: Collection[str] | None) -> bool:
    """Whether a parameter of a path may hold a `/`. `allowed` is the server's `allow_slashes`."""
    is_rest_of_path = path.endswith(f"{{{name}}}") and name.lower().endswith("path")
    if is_rest_of_path or any(is_true(parameter, mark) for mark in MARKS):
        return True
    if allowed is not None:
        return any(fnmatchcase(name, glob) for glob in allowed)
    if schema.get("type") != "string" or "enum" in schema or "format" in schema:
        return False
    description = text_in(parameter, "description")
    return bool(NOUN_WITH_SLASHES.fullmatch(_noun_of(name, path)) or DESCRIPTION_WITH_SLASHES.search(description))


def _noun_of(name: str, path: str) -> str:
    """Return the word for what a parameter names: `branch` for `{baseBranchName}`, `labels` for `/labels/{name}`."""
    segment_before = path.partition(f"/{{{name}}}")[0].rpartition("/")[2]
    words = [word.lower() for word in WORD.findall(f"{segment_before} {name}")]
    if words[-1:] == ["name"]:
        words.pop()
    return words[-1] if words else ""
