"""A YAML or JSON file as plain data that remembers its lines.

Scalars stay the text that was typed, so `yes`, `007` and `1.10` reach a server unharmed;
the models turn them into numbers and booleans where they want those.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from gateway.errors import ConfigError

Where = tuple[str | int, ...]

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 1_000_000

VERBATIM = ("args", "env", "headers")
JSON_TOKENS = re.compile(r'"(?:[^"\\\n]|\\.)*"|(?<![\w:/*])(?://[^\n]*|/\*.*?\*/)|\t', re.DOTALL)
HINTS = {
    r"^\s*\t": "Indent with spaces, not tabs.",
    r"[“”‘’]": "Use straight quotes.",
    r'"[^"]*\\': "Inside double quotes, write each backslash twice.",
    r"(^|[\s\[{,])[*@]": "Put a glob or a name that starts with * or @ in quotes.",
    r"[\[{].*[^\"']\$\{": "Inside [ ] or { }, put ${VARIABLE} in quotes.",
    r": .*: ": "Put a text that holds a colon in quotes.",
    r"": "Check the indentation, quotes, commas and brackets on this line and the one before.",
}


@dataclass
class Document:
    """One or more files, read into one tree."""

    places: dict[Where, str] = field(default_factory=dict)
    _values: int = 0

    def read(self, path: Path, at: Where = ()) -> dict[str, Any]:
        """The file's content, which is to stand at `at` in the tree."""
        self.places[at] = f"{path}:1"
        text = _without_json_extras(read_text(path))
        try:
            _check_depth(text, path)
            root = yaml.compose(text, yaml.CSafeLoader)
            content = self._value(root, at, path) if root else None
        except yaml.MarkedYAMLError as error:
            raise ConfigError(_explain(error, text, path)) from None
        except yaml.YAMLError:
            raise ConfigError(f"{path}: holds control characters. Save it as plain text.") from None
        if not isinstance(content, dict | None):
            raise self.error(at, "the file must hold `key: value` pairs.")
        return content or {}

    def describe(self, at: Where, message: str) -> str:
        """The message behind the file, line and key nearest to `at`."""
        place = next(self.places[at[:end]] for end in range(len(at), -1, -1) if at[:end] in self.places)
        return ": ".join(filter(None, (place, ".".join(map(str, at)), message)))

    def error(self, at: Where, message: str) -> ConfigError:
        return ConfigError(self.describe(at, message))

    def _value(self, node: yaml.Node, at: Where, path: Path) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(at) > MAX_DEPTH:
            raise ConfigError(f"{path}: its aliases expand past {MAX_VALUES:,} values or {MAX_DEPTH} levels.")
        if isinstance(node, yaml.SequenceNode):
            return [self._placed(item, item, (*at, index), path) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            pairs = _pairs(node, path).items()
            return {name: self._placed(key, value, (*at, _spelled(name, at)), path) for name, (key, value) in pairs}
        return self._scalar(node, at)

    def _placed(self, marked: yaml.Node, node: yaml.Node, at: Where, path: Path) -> Any:
        self.places[at] = f"{path}:{marked.start_mark.line + 1}"
        return self._value(node, at, path)

    def _scalar(self, node: yaml.Node, at: Where) -> Any:
        kind = node.tag.rpartition(":")[2]
        if "input_examples" in at:
            return _as_json(node.value) if kind in ("null", "bool", "int", "float") else node.value
        if node.tag.startswith("!"):
            raise self.error(at, "YAML takes a leading ! for a tag. Put the value in quotes.")
        if re.match(r"[A-Za-z]:[\a\b\t\n\v\f\r\x1b\0]", node.value):
            raise self.error(at, "a backslash here was read as an escape. Write each one twice.")
        if kind != "null":
            return node.value
        if len(at) > 3 and at[-2] in VERBATIM:
            if node.value.lower() == "null":
                raise self.error(at, 'null is ambiguous here. Write "null" or "" in quotes, or remove it.')
            return node.value
        return None


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MB.")
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: this is not UTF-8. Save the file as UTF-8.") from None


def _without_json_extras(text: str) -> str:
    """JSON is YAML, but for tabs, escaped surrogates, and the comments that editors allow. Lines keep their numbers."""

    def plain(token: re.Match[str]) -> str:
        if not token[0].startswith('"'):
            return " " + "\n" * token[0].count("\n")
        return re.sub(r"(?<!\\)\\ud[89ab]\w\w\\ud\w{3}", lambda pair: json.loads(f'"{pair[0]}"'), token[0], flags=re.I)

    return JSON_TOKENS.sub(plain, text) if text.lstrip().startswith(("{", "//", "/*")) else text


def _check_depth(text: str, path: Path) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH and event.start_mark:
            raise ConfigError(f"{path}:{event.start_mark.line + 1}: nested more than {MAX_DEPTH} levels deep.")


def _pairs(node: yaml.MappingNode, path: Path) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    lines: dict[str, int] = {}
    for key, _ in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise ConfigError(f"{path}:{line}: a key must be plain text. Put a value that starts with {{ in quotes.")
        if key.value in lines and key.value != "<<":
            raise ConfigError(f"{path}:{line}: `{key.value}` is already given on line {lines[key.value]}. Keep one.")
        lines[key.value] = line
    merged = yaml.MappingNode(node.tag, list(node.value))
    yaml.constructor.SafeConstructor().flatten_mapping(merged)
    node.value = list({key.value: (key, value) for key, value in merged.value}.values())
    return {key.value: (key, value) for key, value in node.value}


def _spelled(key: str, at: Where) -> str:
    return "servers" if key == "mcpServers" and not at else key


def _as_json(text: str) -> Any:
    """Only JSON's own spellings count as numbers and booleans: the country `no` stays text."""
    try:
        return json.loads(text.lower() if text.strip("~") else "null")
    except ValueError:
        return text


def _explain(error: yaml.MarkedYAMLError, text: str, path: Path) -> str:
    """The parser's own message quotes the line, which may hold a secret."""
    number = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.splitlines()[number : number + 1])
    hint = next(hint for pattern, hint in HINTS.items() if re.search(pattern, line))
    return f"{path}:{number + 1}: {error.problem}. {hint}"
