"""Claude Code's permissions and lists of servers."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from gateway.config.hosts import RuleFiles, claude_plugin_files
from gateway.config.models.servers import ServerConfig
from gateway.config.projects import project_folders
from gateway.hosts.files.json_editor import names_in
from gateway.hosts.rules.hooks import read_hooks, rules_of_hooks
from gateway.hosts.rules.rule import Effect, Rule, RuleFile, ServerRule, items_in
from gateway.util.values import Json, mapping


def read_own_settings(file: RuleFile) -> Iterator[Rule]:
    """Read settings that are the user's alone, so that `install` may add to their allow list."""
    return _read_settings(file, "allow")


def read_settings(file: RuleFile) -> Iterator[Rule]:
    return _read_settings(file, "need")


def read_state(file: RuleFile) -> Iterator[Rule]:
    """Read the servers that the user has turned off for the project, which `.claude.json` remembers."""
    root = project_folders(file.project)[-1]
    for folder, settings in mapping(file.content.get("projects")).items():
        if Path(folder) in (root, file.project):
            yield from _turned_off(file, mapping(settings))


def read_plugin_list(file: RuleFile) -> Iterator[Rule]:
    """Read where the plugins are installed, which may be outside the cache."""
    for installs in mapping(file.content.get("plugins")).values():
        for install in items_in(installs) or [mapping(installs)]:
            for folder in names_in(install.get("installPath")):
                yield from claude_plugin_files(Path(folder))


def read_plugin_manifest(file: RuleFile) -> Iterator[Rule]:
    """Read a plugin's `hooks`: the hooks themselves, paths of files that hold them, or a list of either."""
    hooks = file.content.get("hooks")
    yield RuleFiles("claude settings", file.path.parent.parent, tuple(names_in(hooks)))
    for inline in items_in(hooks) or [mapping(hooks)]:
        yield from rules_of_hooks(file, mapping(inline.get("hooks")) or inline)


def read_managed_servers(file: RuleFile) -> Iterator[Rule]:
    """Read an administrator's list of servers, beside which no others run."""
    yield ServerRule("the list of servers", file.path, lambda name, server: True)


def _read_settings(file: RuleFile, allow_effect: Effect) -> Iterator[Rule]:
    permissions = mapping(file.content.get("permissions"))
    # Claude Code skips an allow rule with a glob for its server.
    allowed = [rule for rule in _mcp_rules(permissions, "allow") if "*" not in "__".join(rule.split("__")[:2])]
    yield file.rule_for("deny", "a deny rule", _mcp_rules(permissions, "deny"))
    yield file.rule_for("ask", "an ask rule", _mcp_rules(permissions, "ask"))
    yield file.rule_for(allow_effect, "an allow rule", allowed)
    yield from _rules_on_arguments(file, permissions)
    yield from read_hooks(file)
    yield from _turned_off(file, file.content)
    if denied := items_in(file.content.get("deniedMcpServers")):
        yield ServerRule("`deniedMcpServers`", file.path, lambda name, server: _is_listed(name, server, denied))
    if isinstance(file.content.get("allowedMcpServers"), list):
        listed = items_in(file.content["allowedMcpServers"])
        yield ServerRule("`allowedMcpServers`", file.path, lambda name, server: not _is_allowed(name, server, listed))


def _mcp_rules(permissions: Json, key: str) -> list[str]:
    return [rule for rule in names_in(permissions.get(key)) if rule.startswith(("mcp", "*")) and "(" not in rule]


def _rules_on_arguments(file: RuleFile, permissions: Json) -> Iterator[Rule]:
    """Read the rules like `mcp__db__query(table:users)`, which only the host can judge."""
    rules = names_in(permissions.get("deny")) + names_in(permissions.get("ask"))
    names = [rule.partition("(")[0] for rule in rules if rule.startswith("mcp") and "(" in rule]
    yield file.rule_for("check", "a rule on arguments", names)


def _turned_off(file: RuleFile, settings: Json) -> Iterator[Rule]:
    if off := names_in(settings.get("disabledMcpServers")):
        yield ServerRule("`disabledMcpServers`", file.path, lambda name, server: name in off)
    if rejected := names_in(settings.get("disabledMcpjsonServers")):
        kind = "`disabledMcpjsonServers`"
        yield ServerRule(kind, file.path, lambda name, server: name in rejected and bool(server.projects))


def _is_allowed(name: str, server: ServerConfig, listed: list[Json]) -> bool:
    """Whether a list admits a server. Once it has a command, a name no longer admits one. Addresses are alike."""
    key = "serverCommand" if server.command else "serverUrl"
    return _is_listed(name, server, [item for item in listed if key in item] or listed)


def _is_listed(name: str, server: ServerConfig, listed: list[Json]) -> bool:
    for item in listed:
        is_its_address = server.url and fnmatchcase(server.url, str(item.get("serverUrl")))
        is_its_command = item.get("serverCommand") == [server.command, *server.args]
        if is_its_address or is_its_command or item.get("serverName") == name:
            return True
    return False
