import json
import os
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.catalog.policy import resolve, unmatched_keys
from gateway.config import jsonc
from gateway.config.hosts import known_hosts
from gateway.errors import ConfigError, ToolsiftError
from gateway.hosts.files.host_file import HostFile
from gateway.hosts.files.json_editor import JsonEditor
from gateway.hosts.files.toml_editor import TomlEditor
from gateway.hosts.install import edits
from gateway.hosts.install.planning import Plan
from gateway.hosts.records import InstallRecord, save_record

A, B = {"command": "x", "args": ["a"]}, {"command": "x", "args": ["b"]}


@pytest.fixture
def cursor(home):
    home.write("cursor", {"a": A, "b": B})
    home.run("init")
    return home.file("cursor")


def files_in(home):
    return {path: path.read_bytes() for path in home.path.rglob("*") if path.is_file()}


def test_a_dry_run_and_a_second_run_write_nothing(home, cursor):
    for command in (["install", "cursor"], ["install", "cursor", "--undo"]):
        before = files_in(home)
        assert home.report(*command, "--dry-run")["changed"]
        assert files_in(home) == before
        assert Path(home.report(*command)["backup"]).read_bytes() == before[cursor]
        before = files_in(home)
        assert "Nothing to change" in home.run(*command)
        assert files_in(home) == before


def test_only_what_the_gateway_fronts_is_taken_out(home, cursor):
    home.write(
        "cursor", {"renamed": A, "b": B | {"args": ["other"]}, "new": {"command": "y"}, "off": A | {"disabled": True}}
    )
    report = home.report("install", "cursor")
    assert (report["removed"], list(report["kept"])) == (["renamed"], ["b", "new", "off"])
    assert home.report("install", "cursor", "--take", "b")["removed"] == ["b"]
    with pytest.raises(ConfigError, match="Did you mean `new`"):
        home.run("install", "cursor", "--take", "neww")


def test_undo_after_several_installs_and_without_the_config(home, cursor):
    original = cursor.read_bytes()
    home.run("install", "cursor")
    home.run("install", "cursor", "--surface", "full")
    assert "--full" in home.servers("cursor")["toolsift"]["args"]
    home.run("install", "cursor", "--url", "https://example.com")
    home.config.unlink()
    home.run("install", "cursor", "--undo")
    assert cursor.read_bytes() == original


def test_edits_between_two_installs_are_kept(home, cursor):
    home.run("install", "cursor")
    servers = home.servers("cursor")
    servers["toolsift"]["env"]["MINE"] = "1"
    home.write("cursor", servers | {"a": {"command": "newer"}})
    home.run("install", "cursor", "--surface", "full")
    assert home.servers("cursor")["toolsift"]["env"]["MINE"] == "1"
    assert list(home.report("install", "cursor", "--undo")["kept"]) == ["a"]
    assert home.servers("cursor") == {"a": {"command": "newer"}, "b": B}


def test_undo_needs_no_backup(home, cursor):
    Path(home.report("install", "cursor")["backup"]).unlink()
    home.run("install", "cursor", "--undo")
    assert home.servers("cursor") == {"a": A, "b": B}


def test_an_entry_of_our_name_that_the_user_wrote_comes_back(home, cursor):
    home.write("cursor", {"toolsift": {"url": "http://localhost/mcp"}})
    assert not home.report("install", "cursor", "--undo")["changed"]
    home.run("install", "cursor")
    cursor.write_text(cursor.read_text() + "\n")
    home.run("install", "cursor", "--undo")
    assert home.servers("cursor") == {"toolsift": {"url": "http://localhost/mcp"}}


@pytest.mark.parametrize("host", ["claude-desktop", "claude-code", "vscode", "codex"])
@pytest.mark.parametrize("text", [None, "", "\n"])
def test_a_host_without_servers(home, cursor, host, text):
    if text is not None:
        home.write(host, text)
    home.run("install", host)
    entry = home.servers(host)["toolsift"]
    assert Path(entry["command"]).is_absolute()
    assert entry["args"] == ["serve", "-c", str(home.config), *["--full"] * (host in ("claude-code", "codex"))]
    home.run("install", host, "--undo")
    assert (home.file(host).read_text() if home.file(host).exists() else None) == text


def test_a_link_and_a_mode_survive(home, cursor):
    cursor.symlink_to(target := cursor.rename(home.path / "dotfiles.json"))
    target.chmod(0o640)
    backup = Path(home.report("install", "cursor")["backup"])
    assert (cursor.is_symlink(), target.stat().st_mode & 0o777, backup.stat().st_mode & 0o777) == (True, 0o640, 0o600)
    assert "toolsift" in target.read_text()


def test_files_keep_their_owner_under_sudo(home, cursor):
    if os.geteuid() != 0:
        pytest.skip("only root can write a file for another user")
    for path in (home.path, *home.path.rglob("*")):
        os.chown(path, 12345, 12345)
    home.run("install", "cursor", starts_servers=True)
    assert {path.stat().st_uid for path in home.path.rglob("*")} == {12345}


def test_a_kept_server_comes_back_and_stays_until_it_is_taken(home, cursor):
    home.run("install", "cursor")
    assert "a" in home.report("install", "cursor", "--keep", "a")["added"]
    assert not home.report("install", "cursor")["changed"]
    assert home.servers("cursor")["a"] == A
    assert home.report("install", "cursor", "--take", "a")["removed"] == ["a"]


@settings(max_examples=100)
@given(st.lists(st.text(max_size=3), min_size=1, max_size=3), st.sampled_from([None, 2, "\t"]))
def test_adding_to_a_list_is_undone_byte_for_byte(items, indent):
    original = JsonEditor(Path(), "s", json.dumps({"a": {"b": items}, "c": 1}, indent=indent))
    longer = original.with_items(["first", "second"], "a", "b")
    assert longer.parse_whole()["a"]["b"] == [*items, "first", "second"]
    assert longer.without_items(["first", "second"], "a", "b").text == original.text


def test_a_file_that_changes_meanwhile_is_left_alone(home, cursor):
    change = edits.install(known_hosts()["cursor"], HostFile.read(cursor, "mcpServers"), InstallRecord(), A, Plan([]))
    home.write("cursor", {"c": A})
    with pytest.raises(ToolsiftError, match="has just changed"):
        change.apply()
    home.run("install", "cursor", "--undo")
    assert home.servers("cursor") == {"c": A}


def test_variables_of_the_shell_are_passed_on_or_pointed_out(home, monkeypatch):
    monkeypatch.setenv("FROM_SHELL", "1")
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "/etc/company.pem")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:secret@localhost")
    home.write("claude-code", {"a": {"command": "x", "env": {"KEY": "secret", "B": "${FROM_SHELL}"}}})
    home.run("init")
    assert home.report("install", "codex")["entry"]["env_vars"] == ["FROM_SHELL"]
    assert "FROM_SHELL" in home.report("install", "claude-desktop")["notes"][0]
    env = home.servers("claude-desktop")["toolsift"]["env"]
    assert (env["NODE_EXTRA_CA_CERTS"], env.get("HTTPS_PROXY")) == ("/etc/company.pem", None)


@pytest.mark.parametrize(
    ("host", "options", "url"),
    [
        ("cursor", ["https://example.com/"], "https://example.com/mcp"),
        ("codex", ["https://example.com/tools", "--team", "a b"], "https://example.com/tools/teams/a%20b/mcp/full"),
        ("codex", ["https://example.com/mcp"], "https://example.com/mcp"),
        ("cursor", ["https://example.com/mcp/full", "--team", "a"], "https://example.com/teams/a/mcp/full"),
        ("cursor", ["https://example.com/teams/a", "--surface", "full"], "https://example.com/teams/a/mcp/full"),
    ],
)
def test_a_sidecars_address(home, host, options, url):
    assert home.report("install", host, "--url", *options)["entry"]["url"] == url


@pytest.mark.parametrize("url", ["", "example.com", "http://[", "http://a:b", "https://me:secret@example.com"])
def test_a_bad_address_is_refused(home, cursor, url):
    with pytest.raises(ConfigError, match="gateway's address as in"):
        home.run("install", "cursor", "--url", url)


def test_a_surface_that_contradicts_the_address_is_refused(home):
    with pytest.raises(ConfigError, match="names the surface"):
        home.run("install", "cursor", "--url", "https://example.com/mcp", "--surface", "full")


@pytest.mark.parametrize(
    ("denial", "rules", "stays"),
    [
        ('disabled_tools = ["rm"]', {}, True),
        ('disabled_tools = ["rm"]', {"configs": {"rm": {"enabled": False}}}, False),
        ('disabled_tools = ["rm"]', {"configs": {"gh_r*": {"enabled": False}}}, False),
        ('disabled_tools = ["r*"]', {"configs": {"r*": {"enabled": False}, "gh_rm": {"enabled": True}}}, True),
        ('enabled_tools = ["ls"]', {"configs": {"rm": {"enabled": False}}}, True),
        ('enabled_tools = ["ls"]', {"default_config": {"enabled": False}, "configs": {"*s": {"enabled": True}}}, True),
        (
            'enabled_tools = ["ls"]',
            {"default_config": {"enabled": False}, "configs": {"gh_ls": {"enabled": True}}},
            False,
        ),
    ],
)
@pytest.mark.parametrize("layer", ["server", "team"])
def test_a_server_stays_unless_the_gateway_denies_what_its_host_does(home, denial, rules, stays, layer):
    home.write("codex", f'[mcp_servers.gh]\ncommand = "x"\nargs = ["a"]\n{denial}\n')
    layers = {"server": {}, "team": {}, layer: rules}
    content = {"servers": {"gh": A | layers["server"]}, "teams": {"t": {"servers": {"gh": layers["team"]}}}}
    (config := home.path / "config.json").write_text(json.dumps(content))
    report = home.report("install", "codex", "-c", config)
    assert ("Codex denies" in report["kept"].get("gh", ""), report["removed"]) == (stays, [] if stays else ["gh"])


@pytest.mark.parametrize("rule", ["mcp__a__rm", "mcp__a*__rm"])
def test_claude_codes_deny_rules_count_for_a_gateway_elsewhere(home, rule):
    home.write("claude-code", {"a": A, "b": B})
    home.run("init")
    (home.path / ".claude").mkdir()
    (home.path / ".claude/settings.json").write_text(json.dumps({"permissions": {"deny": [rule, "Bash"]}}))
    command = "install", "claude-code", "--url", "https://example.com", "-c", home.config
    report = home.report(*command)
    assert (report["removed"], "`rm`" in report["kept"]["a"]) == (["b"], True)
    home.run("init", "--force")
    assert home.report(*command)["removed"] == ["a"]


def test_a_deny_rule_for_many_servers_is_no_typo_under_any(home):
    home.write("claude-code", {"a": A, "b": B})
    (home.path / ".claude").mkdir()
    rules = ["mcp__*__git_commit", "mcp__*__drop_*"]
    (home.path / ".claude/settings.json").write_text(json.dumps({"permissions": {"deny": rules}}))
    home.run("init")
    server = home.imported()["a"]
    assert unmatched_keys(server, "a", {"ls": "a_ls"}) == {}
    tools = resolve([server], "a", {name: f"a_{name}" for name in ("git_commit", "git_commits", "drop_all")})
    assert [name for name, rule in tools.items() if rule.enabled] == ["git_commits"]
    assert home.report("install", "claude-code")["removed"] == ["a", "b"]


def test_the_address_of_one_server_takes_out_no_other(home, cursor):
    command = "install", "cursor", "-c", home.config, "--url"
    with pytest.raises(ConfigError, match="no such server"):
        home.run(*command, "https://example.com/mcp/servers/c")
    report = home.report(*command, "https://example.com/mcp/servers/b")
    assert (report["removed"], report["kept"]) == (["b"], {"a": "the address serves only `b`"})


def test_one_server_of_the_gateway_stands_in_for_one_entry(home, cursor):
    home.write("cursor", {"second": A, "a": A})
    assert home.report("install", "cursor")["removed"] == ["a"]
    assert list(home.report("install", "cursor")["kept"]) == ["second"]


def test_what_the_user_adds_to_our_entry_outlasts_an_install(home, cursor, monkeypatch):
    def entry():
        return tomllib.loads(home.file("codex").read_text())["mcp_servers"]["toolsift"]

    monkeypatch.delenv("HF_HOME", raising=False)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    home.run("install", "codex")
    text = home.file("codex").read_text().replace("= 60", '= 90.5\ndisabled_tools = ["a_rm"]')
    home.write("codex", text + 'HF_HOME = "/mine"\n[mcp_servers.toolsift.tools.a_ls]\nlimit = 3\n')
    added = {"startup_timeout_sec": 90.5, "disabled_tools": ["a_rm"], "tools": {"a_ls": {"limit": 3}}}
    assert not home.report("install", "codex")["changed"]
    monkeypatch.delenv("HF_HUB_OFFLINE")
    home.run("install", "codex")
    assert entry().items() >= added.items()
    assert (entry()["env"]["HF_HOME"], entry()["env"].get("HF_HUB_OFFLINE")) == ("/mine", None)
    assert "`env`" in home.report("install", "codex", "--url", "https://example.com", "--token-env", "T")["notes"][-1]
    home.run("install", "codex", "--url", "https://example.com")
    assert entry() == added | {"url": "https://example.com/mcp/full", "tool_timeout_sec": 3600}


def test_the_users_header_does_not_follow_to_another_machine(home):
    added = {"headers": {"X-Key": "secret"}, "disabled": False, "timeout": 5}
    home.write("cursor", {"toolsift": {"url": "https://example.com/mcp"} | added})
    home.run("install", "cursor", "--url", "https://example.com/mcp/full")
    assert json.loads(home.file("cursor").read_text())["mcpServers"]["toolsift"].items() >= added.items()
    home.run("install", "cursor", "--url", "https://example.org")
    assert list(home.servers("cursor")["toolsift"]) == ["url", "disabled", "timeout"]


def test_the_users_variable_does_not_follow_a_relay_to_another_machine(home):
    relay = {"command": "toolsift", "args": ["connect", "https://example.com/mcp"], "env": {"KEY": "secret"}}
    home.write("claude-desktop", {"toolsift": relay})
    home.run("install", "claude-desktop", "--url", "https://example.com")
    assert "secret" in home.file("claude-desktop").read_text()
    home.run("install", "claude-desktop", "--url", "https://example.org")
    assert "secret" not in home.file("claude-desktop").read_text()


def test_a_record_of_a_newer_version_is_refused(home, cursor):
    home.run("install", "cursor")
    next(home.path.rglob("hosts/cursor-*.json")).write_text('{"version": 2, "taken": []}')
    with pytest.raises(ToolsiftError, match="newer toolsift"):
        home.run("install", "cursor", "--undo")


def test_more_servers_do_not_mean_more_readings_of_the_file(home, monkeypatch):
    readings, strict = [], jsonc.strict
    monkeypatch.setattr(jsonc, "strict", lambda text: readings.append("history" in text) or strict(text))

    def cost(count):
        readings.clear()
        home.write("cursor", json.dumps({"history": [], "mcpServers": {f"s{number}": A for number in range(count)}}))
        home.run("init", "--force")
        assert len(home.report("install", "cursor")["removed"]) == count
        home.run("install", "cursor", "--undo")
        return sum(readings)

    assert cost(2) == cost(20) > 0


gaps = st.lists(st.sampled_from([" ", "\n", "\r\n", "\t", '// a, "b" }\n', "/* , */"]), max_size=3).map("".join)


@settings(max_examples=200)
@given(st.data())
@pytest.mark.slow
def test_splicing_json_keeps_the_rest_whatever_the_layout(data):
    servers = {name: {"args": ["//", "},"]} for name in "abc"[: data.draw(st.integers(0, 3))]}
    members = [
        f'{data.draw(gaps)}"{name}"{data.draw(gaps)}:{json.dumps(servers[name])}{data.draw(gaps)}' for name in servers
    ]
    ending = data.draw(st.sampled_from(["", ","] if servers else [""])) + data.draw(gaps)
    original = content = JsonEditor(Path(), "s", f'{{"x": 1.0, "s": {{{",".join(members)}{ending}}}, "y": []}}')
    taken = {name: content.source_of(name) for name in servers if data.draw(st.booleans())}
    content = content.without(*taken).with_entry("ours", A)
    assert content.servers == {name: servers[name] for name in servers.keys() - taken} | {"ours": A}
    content = content.without("ours").with_sources(taken)
    assert content.parse_whole() == original.parse_whole()
    assert [content.text.count(mark) for mark in ("// a", "/*")] == [
        original.text.count(mark) for mark in ("// a", "/*")
    ]
    if "/" not in original.text.replace('"//"', "") and "," not in ending:
        assert json.loads(content.text)["s"] == servers


@pytest.mark.parametrize(
    "text",
    [
        '[s.a]\nx = """\n[s.b]\n"""\n[other]\ny = 1\n[s.a.env]\nK = "v"\n[s.b]\nx = 2',
        "[s]\r\na = {x = 1.10} # inline\r\nb.x = 2\r\n",
        "s.a.x = 1\ns.b.x = 2\n[other]\n",
        "[s.b]\nx = 2\n[ s . 'a' ]  # quoted\nx = [\n  [1], # ]\n]\n",
    ],
)
def test_splicing_toml_keeps_the_rest_whatever_the_layout(text):
    original = TomlEditor(Path(), "s", text)
    content = original.without("a").with_entry("ours", A)
    assert content.servers == {"b": {"x": "2"}, "ours": A}
    assert content.without("ours").with_sources({"a": original.source_of("a")}).servers == original.servers


def test_toml_that_cannot_be_spliced_is_refused(home):
    home.write("codex", text := 'mcp_servers = {a = {command = "x"}, b = {command = "y", environment_id = "far"}}\n')
    home.run("init")
    with pytest.raises(ToolsiftError):
        home.run("install", "codex")
    assert home.file("codex").read_text() == text


def test_undo_keeps_a_file_that_the_first_install_did_not_change(home, cursor):
    home.run("install", "cursor", "--keep", "a", "--keep", "b")
    save_record(known_hosts()["cursor"], None)
    assert not home.report("install", "cursor", "--keep", "a", "--keep", "b")["changed"]
    before = cursor.read_bytes()
    home.run("install", "cursor", "--undo")
    assert cursor.read_bytes() == before
