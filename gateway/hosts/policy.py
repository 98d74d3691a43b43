"""Keeping a host's rules in force while it runs the gateway.

A host starts the gateway in the project's folder, so the gateway reads the rules that hold there, also in a project
that `install` never saw. It enforces a denial itself, has the host ask where it can, and withholds any other tool
that a rule can no longer see.
"""

import logging
import os
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from gateway.config import Config, config_path
from gateway.config.hosts import OWN_NAME, Host, known_hosts
from gateway.config.loading import environment_of, variables_from_outside
from gateway.config.models.servers import ServerConfig
from gateway.config.projects import project_folders
from gateway.config.resolved import Restriction
from gateway.config.variables import Variables
from gateway.errors import ConfigError
from gateway.hosts.convert import NotImportable, convert, expand, take_approvals, take_denials
from gateway.hosts.duplicates import identity, redundant_servers
from gateway.hosts.files.host_file import HostFile
from gateway.hosts.installation import Installation
from gateway.hosts.records import InstallRecord
from gateway.hosts.renaming import Renaming
from gateway.hosts.rules import HostRules, ToolRule, read_rules
from gateway.hosts.scripts import OwnEntry, ScriptRules
from gateway.hosts.server_lists import ServerList, local_list, project_lists, user_lists
from gateway.urls import SURFACES
from gateway.util.values import mapping

logger = logging.getLogger(__name__)

_DEFINING_KEYS = {"command", "url", "httpUrl", "serverUrl", "transport"}


class Policy:
    """Says for each tool what the host's rules mean for it."""

    def __init__(
        self,
        rules: list[ToolRule],
        names: dict[str, list[str]],
        similar: dict[str, list[str]],
        renaming: Renaming,
        command: str,
        scripts: ScriptRules,
    ) -> None:
        self._rules = rules
        self._names = names
        self._similar = similar
        self._renaming = renaming
        self._command = command
        self._scripts = scripts
        self._warn = cache(lambda notice: logger.warning("%s", notice))  # many tools share one notice
        self.restriction = cache(self._restriction)

    def script_obstacle(self, script: str, tool: str | None = None) -> str | None:
        obstacle = self._scripts.obstacle(script, tool)
        if obstacle and not tool:
            self._warn(f"{script} is withheld, because {obstacle}. Make that rule cover {script} too.")
        return obstacle

    def _restriction(self, server: str, own_name: str, name: str) -> Restriction | None:
        found = [
            self._substitute_for(rule, host_name, self._renaming.needs_full_surface(rule, host_name, own_name, name))
            for host_name in self._names[server]
            for rule in self._rules
            if self._renaming.is_lost(rule, host_name, own_name, name)
        ]
        found += [
            self._substitute_for_similar(rule, server, host_name)
            for host_name in self._similar.get(server, ())
            for rule in self._rules
            if rule.restricts and self._renaming.is_lost(rule, host_name, own_name, name)
        ]
        strictest = min(found, key=lambda one: ["withhold", "ask", None].index(one.action), default=None)
        if strictest and strictest.notice:
            self._warn(strictest.notice)
        return strictest

    def _substitute_for(self, rule: ToolRule, server: str, needs_full_surface: bool = False) -> Restriction:
        """Choose what the gateway does in place of a rule that no longer matches."""
        if rule.effect == "deny":
            return Restriction("withhold")
        if rule.effect == "ask" and self._renaming.can_ask:
            return Restriction("ask")
        if not rule.restricts:
            notice = (
                f"The tools of {server} have new names, which {rule} lacks. Run `{self._command}` here to mend that."
            )
            return Restriction(None, notice)
        notice = (
            f"Tools of {server} are withheld, because {rule} cannot see them through toolsift. "
            f"`{self._command} --keep {shlex.quote(server)}` gives the server back to {self._renaming.host.title}."
        )
        if needs_full_surface:
            notice += " With `--surface full` in place of `--keep`, it stays with toolsift and the rule holds."
        return Restriction("withhold", notice)

    def _substitute_for_similar(self, rule: ToolRule, server: str, similar: str) -> Restriction:
        restriction = self._substitute_for(rule, similar)
        if not restriction.notice:
            return restriction
        return restriction._replace(
            notice=f"Tools of {server} are withheld: it runs like {similar}, which {rule} guards."
        )


def under_host_rules(config: Config, installation: Installation, team: str, is_full: bool) -> Config:
    """Adapt a config to the current project and the rules of the host that has started the gateway."""
    host = known_hosts()[installation.host]
    folder = _open_folder(host)
    config = with_host_defaults(config, host, installation.forwarded).in_project(folder)
    rules = read_rules(host, folder)
    names = {key: installation.names_of(key, config) for key in config.settings.servers}
    redundant = redundant_servers(config, team, known=installation.names)
    for key, offered in redundant.items():
        if offered not in installation.names:  # then a rule may call it by either key
            names[offered] += names[key]
    entries = list(_own_entries(host, folder, rules))
    withheld = {
        *redundant,
        *installation.withheld,
        *_guarded_servers(config, rules, names, {name for name, _ in entries}),
    }
    withheld |= _copies_of(entries, config, host) - installation.names.keys()
    for key, server in config.settings.servers.items():
        if any(rules.blocking(name, server) for name in installation.similar.get(key, ())):
            withheld.add(key)
    command = _install_command(config, host, team, is_full)
    if installation.only_these:
        for key in config.teams[team].servers.keys() - installation.names.keys() - withheld:
            withheld.add(key)
            logger.warning(
                "%s is withheld, because %s would run its tools unasked. Run `%s` again.", key, host.title, command
            )
    server_files = [host.file, *(one / name for one in host.folders_read_in(folder) for name in host.project_files)]
    scripts = ScriptRules(host, is_full, rules.on_tools, list(_entries_for_toolsift(host, server_files)))
    return replace(
        config.without_servers(withheld),
        host_policy=Policy(rules.on_tools, names, installation.similar, Renaming(host, is_full), command, scripts),
        files=tuple(dict.fromkeys([*config.files, *server_files, *rules.paths])),
        visible_files=frozenset(rules.paths).difference(config.files, server_files, rules.private_paths),
    )


def with_host_defaults(config: Config, host: Host, also_forwarded: Collection[str] = ()) -> Config:
    """Give the config the host's timeout for calls, and hide the variables that the host would not pass on."""
    servers = dict(config.settings.servers)
    for key, server in servers.items():
        if "timeout_seconds" not in server.model_fields_set:
            servers[key] = server.model_copy(update={"timeout_seconds": host.call_seconds})
    # Our entry forwards these for the servers that name them. The others must not inherit them.
    forwarded = [*forwarded_variables(config, host), *also_forwarded] if host.forward_key else []
    return replace(
        config,
        settings=config.settings.model_copy(update={"servers": servers}),
        private_variables=config.private_variables.union(forwarded),
    )


def forwarded_variables(config: Config, host: Host) -> list[str]:
    """The variables that the config needs, and that the host passes on only if our entry asks for them."""
    if host.environment == "all":
        return []
    names = set(variables_from_outside(config.path))
    for server in config.settings.active_servers.values():
        names.update(server.inherit_env if isinstance(server.inherit_env, tuple) else ())
    return sorted(names)


def _open_folder(host: Host) -> Path:
    named = os.environ.get(host.project_variable or "", "").split(",")[0]
    return Path(named or Path.cwd()).resolve()


def _guarded_servers(config: Config, rules: HostRules, names: dict[str, list[str]], present: set[str]) -> set[str]:
    """Find the servers that the host blocks, or has an entry for. Our copy would be a way round its rules."""
    return {
        key
        for key, server in config.settings.servers.items()
        for name in names[key]
        if name in present or rules.blocking(name, server)
    }


def _copies_of(entries: list[tuple[str, ServerList]], config: Config, host: Host) -> set[str]:
    """Find the servers that run the same as one of the host's own entries, under whatever name."""
    if not entries:
        return set()
    variables = Variables(environment_of(config.path))
    identities = set()
    for name, listed in entries:
        written = dict(listed.servers[name])
        written.pop("envFile", None)  # a cloned project must not make the gateway open whatever it names
        with suppress(NotImportable):
            entry = convert(name, written, host, listed.project)
            identities.add(identity(expand(entry.server, variables)))
    return {key for key, server in config.settings.servers.items() if identity(server) in identities}


def _own_entries(host: Host, folder: Path, rules: HostRules) -> Iterator[tuple[str, ServerList]]:
    """Yield the name and the list of each server that the host itself has in this folder."""
    for listed in _lists_in_force(host, folder):
        is_in_project_file = listed.project is not None and listed.scope is None
        for name, written in listed.servers.items():
            # A project's entry that the user has rejected leaves the user's own server of that name in place.
            is_rejected = is_in_project_file and rules.blocking(name, ServerConfig.model_construct(projects=(folder,)))
            is_defined = not _DEFINING_KEYS.isdisjoint(mapping(written))
            is_turned_off = mapping(written).get("enabled") == "false"  # the editors read every scalar as text
            if (is_defined or is_turned_off) and not is_rejected:
                yield name, listed


def _entries_for_toolsift(host: Host, files: list[Path]) -> Iterator[OwnEntry]:
    for path in filter(os.path.isfile, files):
        with suppress(ConfigError, ValueError):  # the host skips a broken file too
            written = dict(mapping(HostFile.read(path, host.section).content.servers.get(OWN_NAME)))
            yield OwnEntry(path, take_denials(written), take_approvals(written))


def _lists_in_force(host: Host, folder: Path) -> list[ServerList]:
    file = HostFile.read(host.file, host.section)
    root = project_folders(folder)[-1]
    lists = list(user_lists(host, file, InstallRecord()))
    projects = {scope: settings for scope, settings in file.projects(host).items() if Path(scope) in (folder, root)}
    lists += [local_list(host, file, InstallRecord(), scope) for scope in projects]
    if host.trust_key is None or any(mapping(one).get(host.trust_key) == "trusted" for one in projects.values()):
        for project in host.folders_read_in(folder):
            with suppress(ConfigError):  # the host skips a broken file too
                lists += project_lists(host, project)
    return lists


def _install_command(config: Config, host: Host, team: str, is_full: bool) -> str:
    words = ["toolsift", "install", host.name]
    if config.path != config_path():
        words += ["-c", str(config.path)]
    if len(config.teams) > 1:
        words += ["--team", team]
    surface = "full" if is_full else "search"
    if SURFACES[surface] != host.surface:
        words += ["--surface", surface]
    return shlex.join(words)
