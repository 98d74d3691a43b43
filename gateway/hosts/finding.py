"""The servers that hosts have, each one once."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from gateway.config.prefixes import prefix_of
from gateway.config.section import REMARKS
from gateway.errors import ConfigError
from gateway.hosts.entries import CannotCarry, Entry, convert, identity, is_toolsift
from gateway.hosts.files import HostFile
from gateway.hosts.json_text import JsonText
from gateway.hosts.known import Host
from gateway.hosts.receipts import Receipt
from gateway.values import Json


@dataclass
class Findings:
    files: list[tuple[Host, Path, int]] = field(default_factory=list)
    """Each with its number of servers."""
    left: list[str] = field(default_factory=list)
    """A sentence for each server that stays with its host."""
    _entries: dict[str, Entry] = field(default_factory=dict)

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def add(self, host: Host, path: Path, servers: Json, project: Path | None = None, off: Sequence[str] = ()) -> None:
        servers = {
            name: written
            for name, written in servers.items()
            if not is_toolsift(name, written) and (isinstance(written, dict) or not name.startswith(REMARKS))
        }
        self.files.append((host, path, len(servers)))
        rules = _deny_rules(host, project) if host.name == "claude-code" else []
        for name, written in servers.items():
            try:
                entry = convert(name, written, host, project)
            except CannotCarry as reason:
                self.left.append(f"{name} stays in {host.title}: {reason}.")
                continue
            prefix = f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', name)}"
            entry.denied |= {rule[len(prefix) + 2 :] or "*" for rule in rules if f"{rule}__".startswith(f"{prefix}__")}
            if name in off:
                entry.server = entry.server.model_copy(update={"disabled": True})
            self._merge(entry, host)

    def _merge(self, entry: Entry, host: Host) -> None:
        if twin := self._entries.get(identity(entry.server)):
            twin.absorb(entry)
            return
        prefixes = {prefix_of(other.name) for other in self._entries.values()}
        if prefix_of(entry.name) in prefixes:
            names = (f"{entry.name}-{host.name}{f'-{number}' * (number > 1)}" for number in count(1))
            entry.notes.append(f"{host.title} calls it {entry.name}, but another server has that name.")
            entry.name = next(name for name in names if prefix_of(name) not in prefixes)
        self._entries[identity(entry.server)] = entry


def find_servers(hosts: Iterable[Host], projects: Sequence[Path]) -> Findings:
    findings = Findings()
    for host in hosts:
        try:
            _search(host, projects, findings)
        except ConfigError as error:
            raise ConfigError(
                f"{error}\nNothing was written. Mend that file, or choose other hosts with --from."
            ) from None
    return findings


def _search(host: Host, projects: Sequence[Path], findings: Findings) -> None:
    file = HostFile.read(host.file, host.section)
    if file.data is not None:
        # What `install` took out still counts, or a second `init` would find nothing.
        findings.add(host, host.file, (Receipt.of(host) or Receipt()).put_back(file.content).servers)
    own_settings = _project_settings(file) if host.name == "claude-code" else {}
    for project in projects:
        settings = own_settings.pop(project, {})
        off = [*(settings.get("disabledMcpServers") or ()), *(settings.get("disabledMcpjsonServers") or ())]
        if isinstance(servers := settings.get("mcpServers"), dict) and servers:
            findings.add(host, host.file, servers, project, off)
        if host.project_file and (path := project / host.project_file).exists() and path != host.file:
            findings.add(host, path, HostFile.read(path, host.section).content.servers, project, off)
    for project, settings in own_settings.items():
        if isinstance(servers := settings.get("mcpServers"), dict) and servers:
            findings.left.append(
                f"{', '.join(servers)}: only for the project {project}. Name it with --project to import."
            )


def _project_settings(file: HostFile) -> dict[Path, Json]:
    projects = file.content.loosely().get("projects") if isinstance(file.content, JsonText) else None
    found = projects.items() if isinstance(projects, dict) else ()
    return {Path(folder): settings for folder, settings in found if isinstance(settings, dict)}


def _deny_rules(host: Host, project: Path | None) -> list[str]:
    """Claude Code's rules name a tool by its server, so they would no longer match it behind the gateway."""
    own = host.file.parent / ".claude" if host.file.parent == Path.home() else host.file.parent
    files = [own / "settings.json", *(project.glob(".claude/settings*.json") if project else ())]
    denied = (HostFile.read(file, "permissions").content.servers.get("deny") or () for file in files)
    return [rule for rules in denied for rule in rules if isinstance(rule, str)]
