"""The tools that a host keeps from its model. Its rules stop matching once a server is behind the gateway."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from gateway.catalog.names import namespaced
from gateway.catalog.policy import resolve
from gateway.config.hosts import Host
from gateway.config.reading import read_text
from gateway.config.rules import Rules
from gateway.hosts.json_text import JsonText, names_in


@dataclass(frozen=True)
class Denials:
    denied: frozenset[str] = frozenset()
    """Names or globs."""
    allowed: frozenset[str] | None = None
    """If given, every other tool is denied."""
    sweeping: frozenset[str] = frozenset()
    """Those of `denied` that were meant for many servers, so that this one may have no such tool."""

    def __or__(self, other: "Denials") -> "Denials":
        lists = [one.allowed for one in (self, other) if one.allowed is not None]
        allowed = frozenset.intersection(*lists) if lists else None
        return Denials(self.denied | other.denied, allowed, self.sweeping | other.sweeping)

    def key_for(self, tool: str) -> str:
        """In `configs`, `nam[e]` fits what `name` does, but is not taken for a typo where it fits nothing."""
        return re.sub(r"^([^\[]*)([^\W_])([_*?]*)$", r"\1[\2]\3", tool) if tool in self.sweeping else tool

    def cover(self, *spellings: str) -> bool:
        """Whether the tool that goes by one of these names is denied."""
        is_unlisted = self.allowed is not None and self.allowed.isdisjoint(spellings)
        return is_unlisted or any(fnmatchcase(name, glob) for name in spellings for glob in self.denied)

    def unmet_by(self, layers: Sequence[Rules], prefix: str) -> list[str]:
        """What these layers would offer all the same. No server is started, so a glob stands for the tools it fits."""
        opened = (key for layer in layers for key, rule in layer.configs.items() if rule.enabled)
        suspects = {name for name in (*opened, "*") if self.cover(name, name.removeprefix(f"{prefix}_"))} | self.denied
        return sorted(name for name in suspects if resolve(layers, prefix, namespaced(prefix, [name]))[name].enabled)


def deny_rules(host: Host, project: Path | None = None) -> list[str]:
    """Claude Code keeps them apart from its servers."""
    if host.name != "claude-code":
        return []
    own = host.file.parent / ".claude" if host.file.parent == Path.home() else host.file.parent
    paths = [own / "settings.json", *(project.glob(".claude/settings*.json") if project else ())]
    texts = (JsonText(path, host.section, read_text(path)) for path in paths if path.exists())
    return [rule for text in texts for rule in names_in(text.at("permissions", "deny"))]


def denied_by(rules: Iterable[str], server: str) -> Denials:
    """A rule is `mcp__SERVER` or `mcp__SERVER__TOOL`, and either part may be a glob."""
    own = f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', server)}"
    readings = (
        (rule[: cut.start()], rule[cut.start() + 2 :]) for rule in rules for cut in re.finditer("(?=__)|$", rule)
    )
    fitting = [(servers, tool or "*") for servers, tool in readings if fnmatchcase(own, servers)]
    sweeping = frozenset(tool for servers, tool in fitting if servers != own)
    return Denials(frozenset(tool for _, tool in fitting), sweeping=sweeping)
