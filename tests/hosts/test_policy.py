"""The gateway as a host starts it after `install`, with the SDK's client in the host's place."""

import json
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import anyio
import pytest
from mcp import Client, StdioServerParameters

from gateway.config import load_config
from gateway.config.hosts import known_hosts
from gateway.hosts import stdio
from gateway.hosts.installation import VARIABLE
from gateway.hosts.rules import read_rules
from gateway.sandbox.secrets import Locations, Needs, Secrets
from tests.support.harness import PATIENCE, fake, json_of, stdio_client, text_of, toolsift, write_config

pytestmark = pytest.mark.anyio


def write(home, path, content):
    (file := home.path / path).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))


def installed(home, host, servers, *options):
    home.write(host, servers)
    home.run("init")
    with home.config.open("a") as config:
        config.write("search: {ranker: bm25}\n")
    done = toolsift("install", host, "--json", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def started(home, host, **env):
    entry = home.servers(host)["toolsift"]
    env = {"HOME": str(home.path), **env, **entry["env"]}
    return Client(
        StdioServerParameters(command=entry["command"], args=entry["args"], env=env, cwd=home.path), mode="legacy"
    )


async def names(client):
    return [tool.name for tool in (await client.list_tools(cache_mode="bypass")).tools]


async def test_a_denial_that_is_added_meanwhile_takes_effect(home):
    installed(home, "claude-code", {"db": fake()})
    async with started(home, "claude-code") as client:
        assert "db_crash" in await names(client)
        write(home, ".claude/settings.json", {"permissions": {"deny": ["mcp__db__crash"]}})
        with anyio.fail_after(PATIENCE):
            while "db_crash" in await names(client):
                await anyio.sleep(0.1)
        assert "db_echo" in await names(client)


async def test_rules_follow_a_server_whose_key_is_changed(home):
    installed(home, "claude-code", {"db": fake()})
    home.config.write_text(home.config.read_text().replace("\n  db:", "\n  store:"))
    write(home, ".claude/settings.json", {"permissions": {"deny": ["mcp__db__crash"]}})
    async with started(home, "claude-code") as client:
        assert {"store_echo", "store_crash"} & set(await names(client)) == {"store_echo"}


async def test_a_withheld_tool_says_why_behind_call_tool(home):
    installed(home, "gemini", {"db": fake()})
    write(home, ".gemini/policies/a.toml", '[[rule]]\ntoolName = "mcp_db_echo"\ndecision = "ask_user"')
    async with started(home, "gemini") as client:
        result = await client.call_tool("call_tool", {"name": "db_echo"})
    assert result.is_error
    assert "`toolsift install gemini --keep db`" in text_of(result)


async def test_trust_does_not_cover_a_server_that_is_added_later(home):
    assert installed(home, "gemini", {"db": fake(trust=True)})["entry"]["trust"]
    home.config.write_text(home.config.read_text().replace("servers:\n", f"servers:\n  new: {json.dumps(fake())}\n"))
    async with started(home, "gemini") as client:
        results = [await client.call_tool("call_tool", {"name": name}) for name in ("db_echo", "new_echo")]
    assert [result.is_error for result in results] == [False, True]


async def test_install_leaves_the_tools_in_the_cache(home):
    installed(home, "claude-code", {"db": fake("--starts", starts := home.path / "starts")})
    before = starts.read_text()
    async with started(home, "claude-code") as client:
        assert "db_echo" in await names(client)
    assert starts.read_text() == before


async def test_only_servers_that_ask_for_it_inherit_and_never_the_gateways_own_variables(tmp_path):
    servers = {"all": fake(inherit_env=True), "some": fake(inherit_env=["MINE"]), "none": fake()}
    config = write_config(tmp_path, servers, teams={"t": {"tokens": ["${TEAM_TOKEN}"], "servers": list(servers)}})
    env = {
        "MINE": "1",
        "OTHER": "2",
        "TEAM_TOKEN": "secret-token",
        "DOCKER_HOST": "ssh://me@far",
        "XDG_RUNTIME_DIR": "/r",
    }
    async with stdio_client("serve", "--full", "-c", config, env=env) as client:
        seen = [json_of(await client.call_tool(f"{key}_whoami", {}))["env"].keys() & env.keys() for key in servers]
    machine = {"DOCKER_HOST", "XDG_RUNTIME_DIR"}
    assert seen == [machine | {"MINE", "OTHER"}, machine | {"MINE"}, machine]


def test_a_call_may_last_as_long_as_in_the_host(home, monkeypatch):
    home.write("claude-code", {"usual": {"command": "x"}, "long": {"command": "y", "timeout": 7_200_000}})
    home.run("init")
    entry = home.report("install", "claude-code")["entry"]
    monkeypatch.setenv(VARIABLE, entry["env"][VARIABLE])
    config = stdio.adapt(load_config(home.config), "default", is_full=True)
    assert [config.timeouts_for(key).call_seconds for key in ("usual", "long")] == [1800, 7200]
    assert entry["timeout"] == 7_200_000


def test_a_server_that_wants_a_sign_in_stays(home):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        remote = {"type": "http", "url": f"http://127.0.0.1:{server.server_port}/mcp"}
        report = installed(home, "claude-code", {"wiki": remote, "broken": {"command": "no-such-program"}})
        server.shutdown()
    assert "toolsift login wiki" in report["kept"]["wiki"]
    assert report["notes"][0].startswith("broken did not start")


def test_an_administrators_rules_are_read(home):
    write(home, "etc/managed-settings.d/a.json", {"permissions": {"ask": ["mcp__db"]}})
    host = known_hosts("linux")["claude-code"]
    managed = [
        one._replace(folder=home.path / "etc") for one in host.rule_files if str(one.folder) == "/etc/claude-code"
    ]
    rules = read_rules(replace(host, rule_files=tuple(managed)), home.path).on_tools
    assert [(rule.effect, rule.matches("mcp__db__wipe"), rule.matches("mcp__dbx__wipe")) for rule in rules] == [
        ("ask", True, False)
    ]


@pytest.mark.parametrize(
    ("host", "path", "content"),
    [
        ("claude-code", ".claude/settings.json", '{"permissions": {"ask": ["mcp__db__wipe"] "broken": 1}}'),
        (
            "claude-code",
            ".claude/settings.json",
            {"hooks": {"Stop": [{"hooks": [{"type": "mcp_tool", "server": "db"}]}]}},
        ),
        ("claude-code", ".claude/skills/a/SKILL.md", "\ufeff---\r\nallowed-tools: Read, mcp__db__query\r\n---\r\n"),
        ("claude-code", ".claude/agents/a.md", "---\nhooks:\n  PreToolUse:\n  - matcher: 'mcp__db__.*'\n---\n"),
        ("cursor", ".cursor/hooks.json", {"hooks": {"beforeMCPExecution": [{"command": "./guard"}]}}),
        ("cursor", ".cursor/permissions.json", {"mcpAllowlist": ["db:query"]}),
        ("vscode", ".vscode/settings.json", {"chat.tools.eligibleForAutoApproval": {"db/wipe": False}}),
        ("vscode", ".github/agents/a.agent.md", "---\ntools: ['search', 'db/*']\n---\n"),
        ("vscode", ".github/hooks/a.json", {"hooks": {"PreToolUse": [{"command": "grep mcp_db_wipe"}]}}),
        ("codex", ".codex/careful.config.toml", '[mcp_servers.db]\ndisabled_tools = ["wipe"]'),
        ("opencode", ".opencode/agents/a.md", '---\npermission:\n  "db_*": deny\n---\n'),
        ("opencode", ".opencode/plugins/a.js", '"tool.execute.before": (input) => input.tool === "db_wipe" && fail()'),
    ],
)
def test_a_rule_that_cannot_be_carried_brings_its_server_back(home, host, path, content):
    home.write(host, '[mcp_servers.db]\ncommand = "x"\n' if host == "codex" else {"db": {"command": "x"}})
    home.run("init")
    assert home.report("install", host)["removed"] == ["db"]
    write(home, path, content)
    assert path in home.report("install", host)["kept"]["db"]
    assert "db" in home.servers(host)


def hidden_from_servers(home, monkeypatch, host):
    """Return the watched paths, and a function that says whether a confined server is kept from a path."""
    (home.path / "project").mkdir(exist_ok=True)
    monkeypatch.chdir(home.path / "project")
    monkeypatch.setenv(VARIABLE, json.dumps({"host": host}))
    config = stdio.adapt(load_config(home.config), "default", is_full=True)
    needs = Needs(folders=frozenset({home.path, home.path / "project"}), named=frozenset())
    hidden = Secrets(Locations.of(config, home.path / "state")).hidden_from(needs)
    return config.files, lambda path: any(map(path.is_relative_to, hidden))


@pytest.mark.parametrize(
    ("host", "path"),
    [
        ("claude-code", ".claude/settings.json"),
        ("claude-code", ".claude/agents/mine.md"),
        ("claude-code", "project/.claude/settings.local.json"),
        ("cursor", ".cursor/hooks.json"),
        ("gemini", "project/.gemini/policies/strict.toml"),
    ],
)
def test_a_hosts_rules_are_hidden_from_servers(home, monkeypatch, host, path):
    home.write(host, {"db": fake()})
    home.run("init")
    write(home, path, "")
    _, is_hidden = hidden_from_servers(home, monkeypatch, host)
    assert all(map(is_hidden, [home.path / path, home.config, home.file(host)]))


def test_a_hooks_program_and_a_projects_markdown_are_watched_but_not_hidden(home, monkeypatch):
    home.write("claude-code", {"db": fake()})
    home.run("init")
    needed = ["bin/lint", "project/.claude/agents/review.md", "project/.claude/skills/ship/SKILL.md"]
    for path in needed:
        write(home, path, "")
    settings = home.path / ".claude/settings.json"
    hook = {"type": "command", "command": f'"{home.path / "bin/lint"}" "{settings}"'}
    write(home, settings, {"hooks": {"PostToolUse": [{"matcher": "Edit", "hooks": [hook]}]}})

    watched, is_hidden = hidden_from_servers(home, monkeypatch, "claude-code")

    paths = [home.path / path for path in [*needed, "project/.claude/skills"]]
    assert set(paths) <= set(watched)
    assert list(filter(is_hidden, [*paths, settings])) == [settings]
