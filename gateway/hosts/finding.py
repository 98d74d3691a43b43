"""The servers that hosts have, each one once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from gateway.config.hosts import Host
from gateway.config.prefixes import prefix_of
from gateway.config.section import REMARKS
from gateway.errors import ConfigError
from gateway.hosts.denials import deny_rules
from gateway.hosts.entries import CannotCarry, Entry, convert, identity, is_toolsift, paired
from gateway.hosts.files import HostFile
from gateway.hosts.json_text import JsonText, names_in
from gateway.hosts.receipts import Receipt
from gateway.values import Json


@dataclass
class Findings:
    files: list[tuple[Host, Path, Path | None, int]] = field(default_factory=list)
    """Each with its project, if any, and its number of servers."""
    left: list[str] = field(default_factory=list)
    """A sentence for each server that stays with its host."""
    _entries: dict[str, Entry] = field(default_factory=dict)
    """By their tools' prefix."""

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def add(self, host: Host, path: Path, servers: Json, project: Path | None = None, off: Sequence[str] = ()) -> None:
        servers = {
            name: written
            for name, written in servers.items()
            if not is_toolsift(name, written) and (isinstance(written, dict) or not name.startswith(REMARKS))
        }
        self.files.append((host, path, project, len(servers)))
        rules, entries = deny_rules(host, project), []
        for name, written in servers.items():
            try:
                entry = convert(name, written, host, rules, project)
            except CannotCarry as reason:
                self.left.append(f"{name} stays in {host.title}: {reason}.")
                continue
            if name in off:
                entry.server = entry.server.model_copy(update={"disabled": True})
            entries.append(entry)
        twins = paired(_identities(entries), _identities(self.entries))
        for entry in entries:
            if entry.name in twins:
                self._entries[prefix_of(twins[entry.name])].absorb(entry)
            else:
                self._admit(entry, host)

    def _admit(self, entry: Entry, host: Host) -> None:
        if prefix_of(entry.name) in self._entries:
            names = (f"{entry.name}-{host.name}{f'-{number}' * (number > 1)}" for number in count(1))
            entry.notes.append(f"{host.title} calls it {entry.name}, but another server has that name.")
            entry.name = next(name for name in names if prefix_of(name) not in self._entries)
        self._entries[prefix_of(entry.name)] = entry


def _identities(entries: list[Entry]) -> dict[str, str]:
    """Those that are on come first, and so are paired first."""
    return {entry.name: identity(entry.server) for entry in sorted(entries, key=lambda entry: entry.server.disabled)}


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
        findings.add(host, host.file, (Receipt.of(host) or Receipt()).all_servers(file.content))
    own_settings = _project_settings(file, projects) if host.name == "claude-code" else {}
    for project in projects:
        settings = own_settings.pop(project, {})
        off = names_in(settings.get("disabledMcpServers")) + names_in(settings.get("disabledMcpjsonServers"))
        if isinstance(servers := settings.get("mcpServers"), dict) and servers:
            findings.add(host, host.file, servers, project, off)
        if host.project_file and (path := project / host.project_file).exists() and path != host.file:
            findings.add(host, path, HostFile.read(path, host.section).content.servers, project, off)
    for project, settings in own_settings.items():
        if isinstance(servers := settings.get("mcpServers"), dict) and servers:
            findings.left.append(
                f"{', '.join(servers)}: only for the project {project}. Name it with --project to import."
            )


def _project_settings(file: HostFile, wanted: Sequence[Path]) -> dict[Path, Json]:
    """Only the servers that are wanted are checked: a fault in another project must not stop the import."""
    content, found = file.content, {}
    if isinstance(content, JsonText) and isinstance(projects := content.loosely().get("projects"), dict):
        for folder, settings in projects.items():
            if isinstance(settings, dict):
                checked = {"mcpServers": content.at("projects", folder, "mcpServers")} if Path(folder) in wanted else {}
                found[Path(folder)] = settings | checked
    return found
