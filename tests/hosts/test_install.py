import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.errors import ConfigError, ToolsiftError
from gateway.hosts import installing
from gateway.hosts.json_text import JsonText
from gateway.hosts.known import known_hosts
from gateway.hosts.toml_text import TomlText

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


def test_a_file_that_changes_meanwhile_is_left_alone(home, cursor):
    change = installing.install(known_hosts()["cursor"], A, lambda *_: None)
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
    ],
)
def test_a_sidecars_address(home, host, options, url):
    assert home.report("install", host, "--url", *options)["entry"]["url"] == url


@pytest.mark.parametrize("url", ["", "example.com", "http://[", "http://a:b", "https://me:secret@example.com"])
def test_a_bad_address_is_refused(home, cursor, url):
    with pytest.raises(ConfigError, match="--url takes"):
        home.run("install", "cursor", "--url", url)


gaps = st.lists(st.sampled_from([" ", "\n", "\r\n", "\t", '// a, "b" }\n', "/* , */"]), max_size=3).map("".join)


@settings(max_examples=200)
@given(st.data())
def test_splicing_json_keeps_the_rest_whatever_the_layout(data):
    servers = {name: {"args": ["//", "},"]} for name in "abc"[: data.draw(st.integers(0, 3))]}
    members = [
        f'{data.draw(gaps)}"{name}"{data.draw(gaps)}:{json.dumps(servers[name])}{data.draw(gaps)}' for name in servers
    ]
    ending = data.draw(st.sampled_from(["", ","] if servers else [""])) + data.draw(gaps)
    original = content = JsonText(Path(), "s", f'{{"x": 1.0, "s": {{{",".join(members)}{ending}}}, "y": []}}')
    taken = {name: content.source_of(name) for name in servers if data.draw(st.booleans())}
    for name in taken:
        content = content.without(name)
    content = content.with_entry("ours", A)
    assert content.servers == {name: servers[name] for name in servers.keys() - taken} | {"ours": A}
    content = content.without("ours")
    for name, source in taken.items():
        content = content.with_source(name, source)
    assert content.loosely() == original.loosely()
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
    original = TomlText(Path(), "s", text)
    content = original.without("a").with_entry("ours", A)
    assert content.servers == {"b": {"x": "2"}, "ours": A}
    assert content.without("ours").with_source("a", original.source_of("a")).servers == original.servers


def test_toml_that_cannot_be_spliced_is_refused(home):
    home.write("codex", text := 'mcp_servers = {a = {command = "x"}, b = {command = "./y"}}\n')
    home.run("init")
    with pytest.raises(ToolsiftError):
        home.run("install", "codex")
    assert home.file("codex").read_text() == text
