"""Telling a changed definition from the same one, written again."""

import re
from collections.abc import Sequence
from difflib import unified_diff
from fnmatch import fnmatchcase
from typing import Any

from gateway.jsonrpc.masking import dumps
from gateway.util.text import printable
from gateway.util.values import Json, compact, digest

UNORDERED = ("required", "enum", "type")
LIST_IN_TEXT = re.compile(r"[\w.*-]+(,[\w.*-]+)+")


def fingerprint(definition: Json, ignored: Sequence[str] = ()) -> str:
    """Hash a definition, without the order of keys and sets, and the fields whose dotted path matches `ignored`."""
    return digest(_normalized(definition, definition["name"], ignored))


def difference(before: Json | None, after: Json | None) -> list[str]:
    """The lines of a diff. Characters that would hide text from a reader appear as escapes."""
    return list(unified_diff(_lines(before), _lines(after), n=2, lineterm=""))[2:]


def _normalized(value: Any, path: str, ignored: Sequence[str]) -> Any:
    key = path.rpartition(".")[2]
    if isinstance(value, dict):
        paths = {name: f"{path}.{name}" for name in value}
        return {
            name: _normalized(value[name], inner, ignored)
            for name, inner in paths.items()
            if inner == f"{value.get('name')}.name" or not any(fnmatchcase(inner, glob) for glob in ignored)
        }
    if isinstance(value, list):
        items = [_normalized(item, f"{path}.{index}", ignored) for index, item in enumerate(value)]
        return sorted(items, key=compact) if key in UNORDERED else items
    if key == "default" and isinstance(value, str) and LIST_IN_TEXT.fullmatch(value):
        return ",".join(sorted(value.split(",")))  # some servers join a set, in another order at each start
    return value


def _lines(definition: Json | None) -> list[str]:
    if definition is None:
        return []
    text = dumps(_normalized(definition, "", ()), indent=2, sort_keys=True, ensure_ascii=False)
    # A long run of blanks would push what follows it off the screen.
    return [
        re.sub(r"(?<=\S) {8,}", lambda run: f"<{len(run[0])} spaces>", printable(line)) for line in text.split("\n")
    ]
