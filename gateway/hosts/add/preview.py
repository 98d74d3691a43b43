"""What `--dry-run` shows of a change.

The config was loaded without its secrets, so its redactor lacks some, such as the teams' tokens. They are found here
by where they stand in the file.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from difflib import unified_diff
from pathlib import Path
from typing import Any

from gateway.config.parsing import decode
from gateway.config.variables import REFERENCE
from gateway.hosts.add.change import Change
from gateway.hosts.files.config_file import ConfigFile, Keys
from gateway.hosts.files.config_tree import parse_tree
from gateway.redaction import Redactor
from gateway.util.secrets import credentials_in, is_plain, random_parts, secrets_in_value

PLACEHOLDER = "<secret>"
_COMMENT = re.compile(r"(?<!\S)(?:#|//|/\*).*")


def preview(change: Change, redactor: Redactor) -> str:
    """Return a diff of each file without its secrets, and the names that the env file would get."""
    parts = [redactor.redact(_diff_of(file)) for file in change.files]
    if names := [line.partition("=")[0].lstrip("# ") for line in change.env_lines]:
        parts.append(f"The env file would get {', '.join(names)}.")
    return "\n".join(parts)


def _diff_of(file: ConfigFile) -> str:
    versions = [decode(file.data or b"", file.path), file.text]
    secrets = defaultdict[str, set[str]](set)
    for text in versions:  # both, because an anchor's value may be in use in only one
        for keys, value in _values_in(parse_tree(text, file.path).data()):
            secrets[value].update(_written_secrets(keys, value))
    before, after = (_masked(text, file.path, secrets).splitlines() for text in versions)
    return "\n".join(unified_diff(before, after, str(file.path), str(file.path), n=0, lineterm=""))


def _values_in(data: Any, keys: Keys = ()) -> Iterator[tuple[Keys, str]]:
    """Yield each text with the keys that lead to it. A flag counts as the key of the argument after it."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _values_in(value, (*keys, key))
    elif isinstance(data, list):
        for previous, item in zip(["", *map(str, data)], data, strict=False):
            follows_flag = keys[-1] == "args" and re.fullmatch(r"-[\w-]+", previous)
            yield from _values_in(item, (*keys, previous) if follows_flag else keys)
    elif data:
        yield keys, data


def _written_secrets(keys: Keys, value: str) -> list[str]:
    """Find the secrets that a value spells out, also beside a reference or as its default."""
    defaults = [(found["name"], found["default"]) for found in REFERENCE.finditer(value) if found["default"]]
    secrets = [secret for name, default in defaults for secret in credentials_in(name, default)]
    if _secrets_at(keys, REFERENCE.sub(lambda found: found["default"] or "x", value)):
        parts = REFERENCE.sub(lambda found: f"\0{found['default'] or ''}\0", value).split("\0")
        secrets += [secret for part in [value, *parts] for secret in _secrets_at(keys, part)]
    return [secret for secret in secrets if secret.strip() and not REFERENCE.search(secret)]


def _secrets_at(keys: Keys, text: str) -> list[str]:
    match keys:
        case [*_, "env" | "headers", name]:
            return [*credentials_in(name, text), *(one for one in secrets_in_value(name, text) if not is_plain(one))]
        case [*_, "tokens"] | [*_, "tokens", "token" | "sha256"] | ["state", "encryption_key"]:
            return [text]
    return credentials_in(keys[-1], text)


def _masked(text: str, path: Path, secrets: Mapping[str, set[str]]) -> str:
    """Replace the secrets that are given for each value, and what looks like one in a comment."""
    for node in reversed(list(parse_tree(text, path).walk())):
        if node.kind != "scalar" or not secrets.get(node.text):
            continue
        written = text[node.start : node.end]
        shown = _without(secrets[node.text], node.text)
        if node.text in written:
            shown = written.replace(node.text, shown)
        else:  # it has escapes, or spans lines
            shown = json.dumps(shown, ensure_ascii=False) + "\n" * written.count("\n")
        text = text[: node.start] + shown + text[node.end :]
    return _COMMENT.sub(
        lambda found: _without({*credentials_in("", found[0]), *random_parts(found[0])}, found[0]), text
    )


def _without(secrets: set[str], text: str) -> str:
    pattern = "|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))
    return re.sub(pattern, PLACEHOLDER, text) if pattern else text
