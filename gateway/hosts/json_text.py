"""A host's JSON file, edited by splicing, so that all else stays byte for byte."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import yaml

from gateway.config import jsonc
from gateway.config.document import pairs_of
from gateway.config.jsonc import Member
from gateway.config.reading import json_nodes, strict_json
from gateway.errors import ConfigError
from gateway.values import Json

TOKENS = re.compile(rf"{jsonc.COMMENT}|,")
"""All that can stand between two members, besides space."""


@dataclass(frozen=True)
class JsonText:
    path: Path
    section: str
    text: str

    @cached_property
    def servers(self) -> Json:
        """With numbers and booleans as the text that was typed."""
        start = self._opening
        return {} if start is None else dict(self._value(json_nodes(self._plain, self.path, start)))

    def loosely(self) -> Json:
        """The whole file, without the checks that the servers get."""
        return dict(jsonc.DECODER.raw_decode(self._plain, self._root)[0]) if self.text.strip() else {}

    def source_of(self, name: str) -> str:
        """A server's entry, behind the comment that stands above it, if there is one."""
        start = self._section_start
        for member in jsonc.members(self._plain, start):
            if member.key == name:
                above = [token for token in TOKENS.findall(self.text, start, member.start) if token != ","]
                return "\n".join([*above[-1:], self.text[member.start : member.end]])
            start = member.end
        raise KeyError(name)

    def without(self, name: str) -> Self:
        members = list(jsonc.members(self._plain, self._section_start))
        index = [member.key for member in members].index(name)
        member = members[index]
        # A last entry without a comma of its own takes the one before it along.
        comma = self._comma_after(member) or (self._comma_after(members[index - 1]) if index else None)
        text, start, end = self.text, member.start, member.end
        if comma:
            text = text[:comma] + text[comma + 1 :]
            start, end = (start - 1, end - 1) if comma < start else (start, end)
        before, after = text[:start].rstrip(" \t"), text[end:]
        if before.endswith("\n") and (rest_of_line := re.match(r"[ \t]*\r?\n", after)):
            return replace(self, text=before + after[rest_of_line.end() :])
        return replace(self, text=text[:start] + after.lstrip(" \t"))

    def with_entry(self, name: str, entry: Json) -> Self:
        source = json.dumps({name: entry}, indent=self._indent, ensure_ascii=False)[1:-1].strip()
        return self.with_source(name, source.replace("\n", self._newline + self._indent))

    def with_source(self, name: str, source: str) -> Self:
        """Back under its comment if that is still there, else last."""
        if not self.text.strip():
            return replace(self, text="{}\n").with_source(name, source)
        if (start := self._opening) is None:
            return self._insert(self._root, f'"{self.section}": {{}}', 1).with_source(name, source)
        comment = found[0] if (found := re.match(jsonc.COMMENT, source)) else None
        return self._insert(start, source.removeprefix(comment or "").lstrip(), 2, comment)

    def _insert(self, start: int, source: str, level: int, below: str | None = None) -> Self:
        members = list(jsonc.members(self._plain, start))
        ends = [start + 1, *(member.end for member in members)]
        tokens = (token for end in ends for token in TOKENS.finditer(self.text, end, jsonc.skip(self._plain, end)))
        close = jsonc.skip(self._plain, ends[-1])
        at = next((token.end() for token in tokens if token[0] == below), len(self.text[:close].rstrip()))
        head, tail = self.text[:at], self.text[at:]
        earlier = [member for member in members if member.end <= at]
        comma = self._comma_after(earlier[-1]) if earlier else None
        if earlier and not (comma and comma < at):
            head = f"{head[: earlier[-1].end]},{head[earlier[-1].end :]}"
        needs_comma = len(earlier) < len(members) and not (comma and comma > at)
        closing = self._newline + self._indent * (level - 1) if at == close else ""
        line = self._newline + self._indent * level + source + "," * needs_comma + closing
        return replace(self, text=head + line + tail)

    def _comma_after(self, member: Member) -> int | None:
        tokens = TOKENS.finditer(self.text, member.end, jsonc.skip(self._plain, member.end))
        return next((token.start() for token in tokens if token[0] == ","), None)

    @cached_property
    def _opening(self) -> int | None:
        """Where the section's object opens."""
        members = jsonc.members(self._plain, self._root) if self.text.strip() else ()
        found = [member for member in members if member.key == self.section]
        if len(found) > 1:
            line = self._line(found[0].start)
            raise self._error(found[1].start, f"`{self.section}` is already given on line {line}. Keep one.")
        if found and self._plain[found[0].value_start] != "{":
            raise self._error(found[0].start, f"`{self.section}` must be an object. Write {{}}, or remove it.")
        return found[0].value_start if found else None

    def _value(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return {name: self._value(value) for name, (_, value) in pairs_of(node, self.path).items()}
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item) for item in node.value]
        return None if node.tag == "null" else node.value

    @cached_property
    def _plain(self) -> str:
        return strict_json(self.text, self.path)

    @property
    def _root(self) -> int:
        if self._plain[start := jsonc.skip(self._plain)] != "{":
            raise self._error(start, "the file must hold one object, in { }.")
        return start

    @property
    def _section_start(self) -> int:
        return self._opening or self._root

    @property
    def _indent(self) -> str:
        found = re.search(r'^([ \t]+)"', self.text, re.MULTILINE)
        return found[1] if found else "  "

    @property
    def _newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    def _line(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1

    def _error(self, at: int, message: str) -> ConfigError:
        return ConfigError(f"{self.path}:{self._line(at)}: {message}")
