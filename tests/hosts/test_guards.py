"""Rules that must outlast duplicates, edits and a server's way back. The gateway's config is adapted in process."""

import json
import os
import tomllib

import pytest
import tomlkit

from gateway.config import load_config
from gateway.config.hosts import known_hosts
from gateway.hosts import stdio
from gateway.hosts.installation import VARIABLE
from gateway.hosts.rules import read_rules

DB = {"command": "x", "args": ["db"]}
SETTINGS = ".claude/settings.json"


def write(home, path, content):
    file = home.path / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))
    return file


def hook(matcher, command="exit 2", event="PreToolUse"):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}}


def write_codex(home, **servers):
    home.write("codex", tomlkit.dumps({"mcp_servers": servers}))


@pytest.fixture
def adapted(home, monkeypatch):
    """The config as it holds in the gateway that a host starts in a folder."""

    def adapt(host, folder=None):
        entry = home.servers(host)["toolsift"]
        with monkeypatch.context() as patch:
            patch.chdir(folder or home.path)
            patch.setenv(VARIABLE, entry["env"][VARIABLE])
            return stdio.adapt(load_config(home.config), "default", is_full="--full" in entry["args"])

    return adapt


def offered(config):
    return list(config.teams["default"].servers)


def action(config, key, tool="wipe"):
    restriction = config.host_policy.restriction(key, tool, f"{key}_{tool}")
    return restriction and restriction.action


@pytest.fixture
def project(home):
    """Claude Code has `db` for this project, and Codex has the same for all."""
    project = home.path / "p"
    project.mkdir()
    home.write("claude-code", json.dumps({"projects": {str(project): {"mcpServers": {"db": DB}}}}))
    write_codex(home, db=DB | {"tools": {"query": {"approval_mode": "approve"}}})
    home.run("init")
    return project


def test_a_projects_duplicate_is_offered_once_under_the_name_that_the_hosts_approvals_use(home, project, adapted):
    write(home, "p/.claude/settings.local.json", {"permissions": {"allow": ["mcp__db"], "ask": ["mcp__db__wipe"]}})
    claude = home.report("install", "claude-code")
    codex = home.report("install", "codex")
    assert "mcp__toolsift__db-p_*" in next(iter(claude["allow_rules"].values()))
    assert list(codex["entry"]["tools"]) == ["db_query"]
    assert (claude["gained"], codex["gained"]) == (["db"], [])
    assert offered(adapted("claude-code", project)) == ["db-p"]
    assert action(adapted("claude-code", project), "db-p") == "ask"
    assert offered(adapted("claude-code")) == offered(adapted("codex", project)) == ["db"]


def test_without_a_host_the_projects_duplicate_is_offered(home, project, monkeypatch):
    monkeypatch.chdir(project)
    assert offered(stdio.adapt(load_config(home.config), "default", is_full=False)) == ["db-p"]


def test_keep_and_take_accept_the_configs_key(home, project, adapted):
    shown = home.run("install", "claude-code")
    assert f"- db of {project}\n" in shown
    assert "Claude Code gains servers that it did not have: db.\n" in shown
    assert "missing from the first conversation" in shown
    assert f"+ db of {project}\n" in home.run("install", "claude-code", "--keep", "db-p")
    assert offered(adapted("claude-code", project)) == []
    assert home.report("install", "claude-code", "--take", "db")["removed"] == ["db"]


def test_a_server_that_a_project_has_under_another_name_is_not_offered_too(home, adapted):
    write_codex(home, db=DB)
    home.run("init")
    home.run("install", "claude-code")
    file = write(home, "app/.mcp.json", {"mcpServers": {"store": DB}})
    assert offered(adapted("claude-code", file.parent)) == []


def test_the_way_to_move_a_server_of_a_projects_file_is_named(home, monkeypatch):
    file = write(home, "app/.gemini/settings.json", {"mcpServers": {"db": DB}})
    monkeypatch.chdir(file.parents[1])
    assert f"Not imported from {file}: db. Add `--force --project .`" in home.run("init")
    assert f"init --force --project '{file.parents[1]}'" in home.report("install", "gemini")["kept"]["db"]
    assert home.report("init", "--force", "--project", ".")["notes"] == []
    assert "delete it there" in home.report("install", "gemini")["kept"]["db"]


def test_taking_a_server_that_the_gateway_lacks_is_warned_of(home):
    home.run("init")
    home.write("cursor", {"db": DB})
    assert "db will run nowhere" in home.run("install", "cursor", "--take", "db")


def test_a_list_of_definitions_is_named_when_it_is_dropped(home):
    home.write("cursor", {"db": DB | {"tools": [{"name": "query"}]}})
    assert home.report("init")["notes"] == ["db: `tools` of Cursor was not carried over."]


def test_a_rule_covers_another_hosts_similar_server_but_not_the_hosts_own(home, adapted):
    home.write("claude-code", {"db": DB, "staging": DB | {"env": {"STAGE": "a"}}})
    write_codex(home, db=DB | {"env": {"STAGE": "b"}})
    home.run("init")
    write(home, SETTINGS, {"permissions": {"deny": ["mcp__db__wipe"], "allow": ["mcp__db"]}})
    assert "db-codex" not in json.dumps(home.report("install", "claude-code")["allow_rules"])
    config = adapted("claude-code")
    assert {key: action(config, key) for key in offered(config)} == {
        "db": "withhold",
        "staging": None,
        "db-codex": "withhold",
    }
    assert action(config, "db-codex", "query") is None


@pytest.mark.parametrize("settings", [{"enabled": False}, {"disabled_tools": ["wipe"]}, {"environment_id": "far"}])
def test_a_similar_server_is_no_way_round_an_entrys_settings(home, adapted, settings):
    home.write("claude-code", {"database": DB | {"env": {"STAGE": "a"}}})
    write_codex(home, db=DB | settings)
    home.run("init")
    assert "database is withheld" in home.run("install", "codex")
    assert "database" not in offered(adapted("codex"))


def test_a_similar_server_whose_key_is_the_hosts_name_for_its_own_is_withheld_too(home, adapted):
    home.write("claude-code", {"db": DB | {"env": {"STAGE": "a"}}})
    write_codex(home, db=DB | {"disabled_tools": ["wipe"]})
    home.run("init")
    home.run("install", "codex")
    assert offered(adapted("codex")) == ["db-codex"]


def test_rules_follow_a_server_that_is_edited_in_the_config(home):
    home.write("claude-code", {"db": DB})
    write(home, SETTINGS, {"permissions": {"allow": ["mcp__db"]}})
    home.run("init")
    first = home.report("install", "claude-code")
    home.config.write_text(home.config.read_text().replace("args: [db]", "args: [db, --verbose]"))
    second = home.report("install", "claude-code")
    assert (second["changed"], second["allow_rules"]) == (False, first["allow_rules"])
    write(home, ".claude/settings.local.json", hook("mcp__db__wipe"))
    assert home.report("install", "claude-code")["added"] == ["db"]


def test_a_hook_for_all_tools_needs_the_full_surface(home):
    home.write("gemini", json.dumps({"mcpServers": {"db": DB}} | hook("mcp_.*", event="BeforeTool")))
    home.run("init")
    assert "--surface full" in home.report("install", "gemini")["kept"]["db"]
    assert home.report("install", "gemini", "--surface", "full")["removed"] == ["db"]


@pytest.mark.parametrize("folder", [".claude/plugins/cache/market/guard/1.0", "elsewhere"])
@pytest.mark.parametrize("hooks", [hook("mcp__db__wipe")["hooks"], hook("mcp__db__wipe"), "./own.json", ["./own.json"]])
def test_hooks_in_a_plugins_manifest_are_read(home, folder, hooks):
    write(home, f"{folder}/.claude-plugin/plugin.json", {"hooks": hooks})
    write(home, f"{folder}/own.json", hook("mcp__db__wipe"))
    installed = {"guard@market": [{"installPath": str(home.path / "elsewhere")}]}
    write(home, ".claude/plugins/installed_plugins.json", {"plugins": installed})
    assert any(rule.matches("mcp__db__wipe") for rule in read_rules(known_hosts()["claude-code"], None).on_tools)


def test_links_are_followed_and_every_source_of_rules_is_watched(home):
    agent = write(home, "dotfiles/a.md", "---\ndisallowedTools: mcp__db__wipe\n---\n")
    (home.path / ".claude/agents/empty").mkdir(parents=True)
    (home.path / ".claude/agents/team").symlink_to(agent.parent)
    (agent.parent / "cycle").symlink_to(home.path / ".claude/agents")
    script = write(home, "guard.sh", "a" * 500_000)
    write(home, SETTINGS, hook("Bash", "sh $HOME/guard.sh"))
    rules = read_rules(known_hosts()["claude-code"], None)
    assert [rule.file.name for rule in rules.on_tools if rule.matches("mcp__db__wipe")] == ["a.md"]
    assert {script, home.path / ".claude/agents/empty"} <= set(rules.paths)


def test_the_settings_of_a_folder_above_the_project_do_not_count(home):
    write(home, f"work/{SETTINGS}", {"permissions": {"deny": ["mcp__db"]}})
    (home.path / "work/app/.git").mkdir(parents=True)
    assert read_rules(known_hosts()["claude-code"], home.path / "work/app").on_tools == []


def test_a_policy_path_of_an_unknown_user_is_skipped(home):
    write(home, "mine/a.toml", '[[rule]]\ntoolName = "mcp_db_wipe"\ndecision = "deny"')
    home.write("gemini", json.dumps({"policyPaths": ["~no-such-user/p", "~/mine"]}))
    assert [rule.effect for rule in read_rules(known_hosts()["gemini"], None).on_tools] == ["deny"]


def test_a_rule_on_the_new_names_is_not_lost_silently(home):
    home.write("claude-code", {"db": DB})
    home.run("init")
    home.run("install", "claude-code")
    settings = write(home, SETTINGS, {"permissions": {"deny": ["mcp__toolsift__db_wipe"]}})
    write(home, ".claude/agents/a.md", "---\ntools: mcp__db__query\n---\n")
    assert "db was not given back" in home.run("install", "claude-code")
    assert "db" not in home.servers("claude-code")
    assert f"escape a deny rule in {settings}" in home.run("install", "claude-code", "--undo", "--dry-run")
    assert f"db escapes a deny rule in {settings}" in home.run("install", "claude-code", "--keep", "db")
    assert "db" in home.servers("claude-code")


def test_what_the_user_tightens_on_our_entry_is_not_loosened(home):
    write_codex(home, db=DB | {"tools": {name: {"approval_mode": "approve"} for name in ("query", "wipe", "drop")}})
    home.run("init")
    home.run("install", "codex")
    content = tomllib.loads(home.file("codex").read_text())
    tools = content["mcp_servers"]["toolsift"]["tools"]
    tools["db_wipe"]["approval_mode"] = "prompt"
    del tools["db_drop"]
    home.write("codex", tomlkit.dumps(content))
    home.run("install", "codex")
    modes = {name: one["approval_mode"] for name, one in home.servers("codex")["toolsift"]["tools"].items()}
    assert modes == {"db_query": "approve", "db_wipe": "prompt", "db_drop": "auto"}
    assert "db escapes a setting of the entry `toolsift`" in home.run("install", "codex", "--keep", "db")


def test_gemini_forwards_each_variable_under_a_name_that_no_server_inherits(home, monkeypatch):
    home.write("gemini", {"db": DB | {"env": {"URL": "$DATABASE_URL"}}})
    home.run("init")
    assert home.report("install", "gemini")["entry"]["env"]["TOOLSIFT_FORWARDED_DATABASE_URL"] == "$DATABASE_URL"
    monkeypatch.delenv("DATABASE_URL", raising=False)
    monkeypatch.setenv("TOOLSIFT_FORWARDED_DATABASE_URL", "postgres://db")
    assert home.spec_for("db").env == (("URL", "postgres://db"),)
    assert "DATABASE_URL" not in os.environ


def test_a_variable_that_codex_forwards_stays_private_when_its_server_is_deleted(home, adapted):
    write_codex(home, db=DB | {"env_vars": ["DB_TOKEN"]})
    home.run("init")
    home.run("install", "codex")
    home.config.write_text("servers: {other: {command: y, inherit_env: true}}")
    assert "DB_TOKEN" in adapted("codex").private_variables


def test_undo_loses_nothing_to_a_broken_settings_file_or_a_forgotten_project(home):
    projects = {str(home.path): {"mcpServers": {"local": {"command": "only-here"}}}}
    home.write("claude-code", json.dumps({"mcpServers": {"db": DB}, "projects": projects}))
    write(home, SETTINGS, {"permissions": {"allow": ["mcp__db"]}})
    home.run("init")
    home.run("install", "claude-code")
    write(home, SETTINGS, '{"permissions": {')
    home.write("claude-code", json.dumps(json.loads(home.file("claude-code").read_text()) | {"projects": {}}))
    forgotten, broken, copy = home.report("install", "claude-code", "--undo")["notes"]
    assert list(home.servers("claude-code")) == ["db"]
    assert forgotten.startswith("local was not put back")
    assert SETTINGS in broken
    assert "only-here" in (home.path / copy.partition(" in ")[2].rstrip(".")).read_text()


def test_the_help_lists_every_host(home):
    assert f"Hosts: {', '.join(known_hosts())}" in home.run("install", "--help")
