"""A script is no way round a host's rule on `call_tool`, or on a tool."""

import pytest

from gateway.config import load_config
from gateway.hosts import stdio
from gateway.hosts.installation import VARIABLE
from tests.hosts.test_policy import installed, names, started, write
from tests.support.harness import fake, text_of, toolsift, write_config

CALL = "mcp__toolsift__call_tool"
SETTINGS = ".claude/settings.json"


def hook(matcher, command, event="PreToolUse"):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}}


def host_policy(home, monkeypatch, host, is_full):
    monkeypatch.setenv(VARIABLE, f'{{"host": "{host}"}}')
    monkeypatch.chdir(home.path)
    return stdio.adapt(load_config(write_config(home.path, {"db": fake()})), "default", is_full).host_policy


@pytest.mark.parametrize(
    ("host", "file", "content", "offered"),
    [
        ("claude-code", SETTINGS, {"permissions": {"allow": ["mcp__toolsift"], "deny": ["mcp__db__wipe"]}}, 2),
        ("claude-code", SETTINGS, {"permissions": {"ask": ["mcp__toolsift"]}}, 2),
        ("claude-code", SETTINGS, {"permissions": {"deny": [CALL]}}, 1),
        ("claude-code", SETTINGS, {"permissions": {"ask": [CALL], "allow": ["mcp__toolsift"]}}, 1),
        ("claude-code", SETTINGS, {"permissions": {"ask": [CALL, "mcp__toolsift__run_script"]}}, 2),
        ("claude-code", SETTINGS, {"permissions": {"deny": [f"{CALL}(name:db_wipe)"]}}, 1),
        ("claude-code", SETTINGS, {"permissions": {"allow": ["mcp__toolsift__run_*"]}}, 0),
        ("claude-code", SETTINGS, hook(CALL, "check"), 1),
        ("claude-code", SETTINGS, hook("mcp__.*", "check --behind toolsift"), 0),
        ("claude-code", SETTINGS, hook("mcp__.*", "check --behind toolsift --also run_script"), 2),
        ("claude-code", SETTINGS, hook("mcp__.*", "log", "PostToolUse"), 2),
        ("claude-code", SETTINGS, hook("Bash", "check"), 2),
        ("codex", ".codex/config.toml", '[mcp_servers.toolsift]\ndisabled_tools = ["call_tool"]', 1),
        ("codex", ".codex/config.toml", '[mcp_servers.toolsift.tools.call_tool]\napproval_mode = "prompt"', 1),
        ("gemini", ".gemini/settings.json", {"mcpServers": {"toolsift": {"excludeTools": ["call_tool"]}}}, 1),
        ("opencode", ".config/opencode/opencode.json", {"permission": {"toolsift_call_tool": "ask"}}, 1),
    ],
)
def test_a_kind_of_script_is_withheld_if_a_rule_would_miss_it(home, monkeypatch, host, file, content, offered):
    write(home, file, content)
    rules = host_policy(home, monkeypatch, host, is_full=False)
    kinds = ["run_read_script", "run_script"]
    assert [kind for kind in kinds if not rules.script_obstacle(kind)] == kinds[:offered]


@pytest.mark.anyio
async def test_on_the_full_surface_a_script_cannot_call_what_a_rule_names(home):
    installed(home, "claude-code", {"db": fake()})
    home.config.write_text(home.config.read_text() + "scripts: {full_surface: true}\n")
    write(home, SETTINGS, {"permissions": {"ask": ["mcp__toolsift__db_note"], "deny": ["mcp__db__crash"]}})
    async with started(home, "claude-code") as client:
        assert "run_script" in await names(client)
        echo, note, crash = [
            text_of(await client.call_tool("run_script", {"code": f"await db_{tool}()"}))
            for tool in ("echo", "note", "crash")
        ]
    assert echo == "{}"
    assert "db_note was not called, because an ask rule" in note
    assert "Unknown tool" in crash


@pytest.mark.parametrize("has_scripts", [True, False])
def test_a_server_stays_if_a_gateway_elsewhere_has_scripts_that_a_hook_would_miss(home, has_scripts):
    home.write("claude-code", {"db": fake()})
    write(home, SETTINGS, hook("mcp__.*", "check --behind toolsift"))
    config = write_config(home.path, {"db": fake()}, scripts=has_scripts)
    options = ["--url", "https://tools.example.com", "--surface", "search", "--no-start", "-c", config]
    done = toolsift("install", "claude-code", *options)
    assert done.returncode == 0, done.stderr
    assert ("db" in home.servers("claude-code")) == ("run_script" in done.stdout + done.stderr) == has_scripts
