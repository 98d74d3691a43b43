"""The rules that a host keeps apart from its servers: permissions, hooks, subagents and lists of servers.

They name a tool by its server, so they stop matching once that server is behind the gateway.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

from gateway.config.hosts import Host, RuleFiles
from gateway.config.models.servers import ServerConfig
from gateway.errors import ConfigError
from gateway.hosts.rules import claude_code, codex, editors, front_matter, gemini, hooks, opencode
from gateway.hosts.rules.globbing import find_files
from gateway.hosts.rules.rule import ParsedFile, Rule, RuleFile, ServerRule, ToolRule

__all__ = ["HostRules", "RuleReader", "ServerRule", "ToolRule", "read_rules"]

READERS: dict[str, Callable[[RuleFile], Iterable[Rule]]] = {
    "claude state": claude_code.read_state,
    "claude own settings": claude_code.read_own_settings,
    "claude settings": claude_code.read_settings,
    "claude plugin list": claude_code.read_plugin_list,
    "claude plugin manifest": claude_code.read_plugin_manifest,
    "claude managed servers": claude_code.read_managed_servers,
    "codex hooks": hooks.read_hooks,
    "codex layer": codex.read_layer,
    "codex requirements": codex.read_requirements,
    "cursor": editors.read_cursor,
    "front matter": front_matter.read_front_matter,
    "gemini policy": gemini.read_policy,
    "gemini settings": gemini.read_settings,
    "gemini switches": gemini.read_switches,
    "opencode": opencode.read_config,
    "opencode extension": opencode.read_extension,
    "vscode hooks": editors.read_vscode_hooks,
    "vscode settings": editors.read_vscode_settings,
}


@dataclass
class HostRules:
    """The rules that hold in one project."""

    on_tools: list[ToolRule] = field(default_factory=list)
    on_servers: list[ServerRule] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    """The files that were read, and the places in which new ones would appear."""
    private_paths: set[Path] = field(default_factory=set)
    """Those of `paths` that servers must neither read nor change: the rule files, apart from a project's Markdown."""

    def blocking(self, name: str, server: ServerConfig) -> ServerRule | None:
        """Find a rule that keeps the host from running this server."""
        return next((rule for rule in self.on_servers if rule.blocks(name, server)), None)


def read_rules(host: Host, project: Path | None) -> HostRules:
    """Read the rules that hold while the host has this folder open. Without one, those that hold everywhere."""
    return RuleReader(host).read(project)


class RuleReader:
    """Reads a host's rules for any number of projects. What they share is read once."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._find = cache(find_files)
        self._parsed = cache(ParsedFile)
        self._shared: dict[tuple[Path, str], tuple[list[Rule], list[Path]]] = {}

    def read(self, project: Path | None) -> HostRules:
        rules = HostRules()
        seen = set()
        pending = deque(self._host.rule_files)
        while pending:
            files = pending.popleft()
            for path in self._paths_of(files, project, rules):
                if path in seen:
                    continue
                seen.add(path)
                found, scripts = self._read_file(path, files.format, project)
                rules.paths += [path, *scripts]
                rules.on_servers += [rule for rule in found if isinstance(rule, ServerRule)]
                rules.on_tools += [rule for rule in found if isinstance(rule, ToolRule) and rule.patterns]
                pending += [rule for rule in found if isinstance(rule, RuleFiles)]
        return rules

    def _paths_of(self, files: RuleFiles, project: Path | None, rules: HostRules) -> Iterator[Path]:
        """Yield the files that exist, and note in `rules` where new ones would appear."""
        folders = [files.folder] if files.folder else self._host.folders_read_in(project, files.scope)
        for folder, glob in product(folders, files.globs):
            found = self._find(folder, glob)
            rules.paths += found.watched
            is_projects_markdown = files.folder is None and glob.endswith(".md")
            if not is_projects_markdown:
                rules.private_paths.update(found.files)
            if "*" not in glob and not os.path.exists(folder / glob):  # noqa: PTH110 - never raises
                rules.private_paths.add(folder / glob)  # so that it is hidden as soon as it is made
            yield from found.files

    def _read_file(self, path: Path, file_format: str, project: Path | None) -> tuple[list[Rule], list[Path]]:
        """Return a file's rules, and the scripts that they were read from."""
        if shared := self._shared.get((path, file_format)):
            return shared
        file = RuleFile(self._parsed(path), self._host, project or Path(os.sep))
        try:
            found = list(READERS[file_format](file))
        except (ConfigError, ValueError, RecursionError):
            found = _fall_back_on_names(file)
        if not file.depends_on_project:
            self._shared[path, file_format] = (found, file.scripts)
        return found, file.scripts


def _fall_back_on_names(file: RuleFile) -> list[Rule]:
    """Count each tool that a file names as guarded. The host may make sense of a file that we cannot parse."""
    try:
        text = file.path.read_text("utf-8", errors="replace")
    except OSError:  # then the host cannot read it either
        return []
    return [hooks.mention_rule(file, text, "a rule that cannot be parsed")]
