"""Files as people save them work like clean ones, or are refused with the line and the fix."""

import json

import pytest

from gateway.identity import Caller
from tests.support.harness import fake, json_of, toolsift

YAML = """\
servers:
  Zoë's café:
    command: /opt/my tools/sérver
    args: [--port, 8080, yes, 007, 1.10, 1e3, 0x1F, 12:30, 2024-01-02, ~, ""]
    env:
      DEBUG: yes
      VERSION: 1.10
      EMPTY:
"""
JSON = """\
{
  "globalShortcut": "",
  "mcpServers": {
    "Zoë's café": {
      "command": "/opt/my tools/sérver",
      "args": ["--port", 8080, "yes", "007", 1.10, 1e3, "0x1F", "12:30", "2024-01-02", "~", ""],
      "env": {"DEBUG": "yes", "VERSION": 1.10, "EMPTY": ""},
      "autoApprove": []
    }
  }
}
"""
SAVINGS = {
    "clean": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "trailing space": lambda text: text.replace("\n", "  \n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}
STYLES = {
    "YAML": YAML,
    "YAML between dashes": f"---\n{YAML}---\n",
    "JSON": JSON,
    "JSON with tabs": JSON.replace("  ", "\t"),
    "JSON with comments": "// mine\n" + JSON.replace("{\n", '{ // it\'s "so" {\n').replace("[],", "[] /* a, */ ,"),
    "JSON with trailing commas": JSON.replace("[]\n", "[],\n").replace('""]', '"",]'),
    "JSON with remarks": JSON.replace(
        '"mcpServers": {', '"mcpServers": {"_comment": "${NOT_SET}", "//": "", "//": "",'
    ),
    "JSON in ASCII": JSON.replace("ë", "\\u00eb").replace("/opt/", "\\/opt\\/"),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("style", STYLES)
def test_values_stay_as_typed(load, style, saving):
    spec = load(SAVINGS[saving](STYLES[style])).spec_for("Zoë's café", Caller("default"))
    assert (spec.command, spec.problem) == ("/opt/my tools/sérver", None)
    assert spec.args == ("--port", "8080", "yes", "007", "1.10", "1e3", "0x1F", "12:30", "2024-01-02", "~", "")
    assert dict(spec.env) == {"DEBUG": "yes", "VERSION": "1.10", "EMPTY": ""}


def test_values_reach_the_server_as_typed(tmp_path):
    server, folder = fake(), tmp_path / "Mes données"
    folder.mkdir()
    lines = ["state_dir: state", "search: {ranker: bm25}", "servers:", "  café:", f"    command: {server['command']}"]
    lines += [f"    args: [{', '.join(server['args'])}, yes, 007, é è]", "    env: {ON: on, V: 1.10}"]
    (folder / "t.yaml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    seen = json_of(json.loads(toolsift("call", "caf-_whoami", "--json", "-c", folder / "t.yaml").stdout))
    assert (seen["args"], seen["cwd"]) == (["yes", "007", "é è"], str(folder))
    assert (seen["env"]["ON"], seen["env"]["V"]) == ("on", "1.10")


SERVER = "servers:\n  a:\n    command: x\n"
MISTAKES = [
    (SERVER + "    arg: [y]\n", 4, "Did you mean `args`?"),
    ("server:\n  a: {command: x}\n", 1, "Did you mean `servers`?"),
    (SERVER + "    configs:\n      t: {defer-loading: false}\n", 5, "Did you mean `defer_loading`?"),
    (SERVER + "    command: y\n", 4, "`command` is already given on line 3"),
    (SERVER + "  a:\n    command: y\n", 4, "`a` is already given on line 2"),
    ('{"mcpServers": {\n"a": {"command": "x"},\n"a": {"command": "y"}}}', 3, "already given on line 2"),
    (SERVER + "mcpServers: {}\n", 4, "Keep one"),
    (SERVER + "    args: -y pkg\n", 4, "write a list"),
    (SERVER + "    env: [A=b]\n", 4, "write `key: value` pairs"),
    (SERVER + "    env:\n      A: null\n", 5, "null is ambiguous"),
    (SERVER + "    env:\n      A: #fff\n", 5, "Put it in quotes"),
    (SERVER + "    env:\n      A: &x9\n", 5, "Put it in quotes"),
    (SERVER + "    env:\n      A: !x9\n", 5, "in quotes"),
    (SERVER + "    env:\n      A: “b”\n", 5, "straight quotes"),
    (SERVER + "    env: {A: ${B}}\n", 4, "put ${VARIABLE} in quotes"),
    (SERVER + "    args: [-y, @scope/pkg]\n", 4, "in quotes"),
    (SERVER + "    args:\n      - a\n        - b\n", 5, "indentation"),
    (SERVER + "    configs:\n      *_all: {enabled: false}\n", 5, "Put a glob"),
    (SERVER + "    description: Issues: and more\n", 4, "holds a colon"),
    (SERVER + '    cwd: "C:\\temp"\n', 4, "Write each one twice"),
    (SERVER + '    cwd: "C:\\new"\n', 4, "Write each one twice"),
    (SERVER + '    cwd: "C:\\Users"\n', 4, "backslash twice"),
    (SERVER + '    cwd: "open\n    args: []\n', 4, "quotes"),
    (SERVER + "\targs: []\n", 4, "not tabs"),
    (SERVER + "\xa0\xa0b:\n    command: y\n", 4, "space"),
    (SERVER + "    timeout_seconds: 30s\n", 4, "without a unit"),
    (SERVER + "    configs:\n      t:\n        enabled:\n", 6, "true or false"),
    ("servers:\n  a:\n    command:\xa0x\n    args: []\n", 4, "no-break"),
    (SERVER + "    disabled: maybe\n", 4, "true or false"),
    (SERVER + "    url: http://localhost\n", 2, "either `command` or `url`"),
    (SERVER + "  A:\n    command: y\n", 4, "`prefix:`"),
    (SERVER + "---\nteams: {}\n", 5, "second document"),
    (SERVER + "<<<<<<< HEAD\n    args: []\n", 4, "merge"),
    (SERVER + "    cwd: \x1b[0m\n", 4, "control character"),
    (SERVER + "teams:\n  t:\n    servers: [aa]\n", 6, "Did you mean `a`?"),
    (SERVER + "env_file: nowhere.env\n", 4, "there is no file"),
    (SERVER + "teams: nowhere\n", 4, "folder"),
    (SERVER.encode() + b"    description: caf\xe9\n", 4, "Save the file as UTF-8"),
    ('{"mcpServers": {\n"a": {"command": "x"}\n"b": {"command": "y"}}}', 3, "commas"),
    ('{"mcpServers": {\n"a": {"command": "C:\\Users"}}}', 2, "backslash twice"),
    ('{"mcpServers": {\n"a": {"command": "C:\\\\x\\tools"}}}', 2, "Write each one twice"),
    ('{"mcpServers": {\n"a": {"command": “x”}}}', 2, "straight quotes"),
    ('{"mcpServers": {\n"a": {"command": "\\ud83d"}}}', 2, "half of a character"),
    ('{"mcpServers": {\n"a": {"command": "x"}}', 2, "brackets"),
    ('{"mcpServers": {},\n"team": {}}', 2, "Did you mean `teams`?"),
    ("- a\n", 1, "`key: value` pairs"),
]


@pytest.mark.parametrize(("text", "line", "fix"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_named_with_its_line_and_fix(refusal, text, line, fix):
    message = refusal(text)
    assert message.startswith(f"toolsift.yaml:{line}: ")
    assert fix in message


@pytest.mark.parametrize("command", [["serve"], ["doctor"], ["install", "cursor"]])
def test_commands_report_a_mistake_without_a_traceback(tmp_path, command):
    (path := tmp_path / "c.yaml").write_text(SERVER + "    arg: [y]\n")
    done = toolsift(*command, "-c", path, input="", env={"HOME": str(tmp_path)})
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == f"{path}:4: servers.a.arg: unknown key `arg`. Did you mean `args`?\n"


def test_a_config_in_the_current_folder_is_not_read_unasked(tmp_path):
    (tmp_path / "toolsift.yaml").write_text(SERVER)
    done = toolsift("tools", cwd=tmp_path, env={"HOME": str(tmp_path / "home"), "XDG_CONFIG_HOME": ""})
    assert done.returncode == 2
    assert "toolsift init" in done.stderr


@pytest.mark.parametrize(
    "line", ['env: {A: "MARKER}', "env: {A: MARKER: b}", "env: MARKER", "timeout_seconds: MARKER", "env: {A: *MARKER}"]
)
def test_an_error_never_repeats_a_value(refusal, line):
    assert "MARKER" not in refusal(f"{SERVER}    {line}\n")


def test_anchors_merge_with_own_keys_first(load):
    text = "x-one: &one {command: one, cwd: /1}\nx-two: &two {<<: *one, cwd: /2, description: two}\n"
    server = load(text + "servers:\n  a: {command: own, <<: [*one, *two]}\n").settings.servers["a"]
    assert (server.command, server.cwd, server.description) == ("own", "/1", "two")


def doubling(shape):
    return "x-0: &a0 {k: v}\n" + "".join(f"x-{n + 1}: &a{n + 1} {shape.replace('@', f'*a{n}')}\n" for n in range(60))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(doubling("[@, @]"), id="aliases"),
        pytest.param(doubling("{<<: [@, @]}"), id="merges"),
        pytest.param("x-a: &a [*a]", id="cycle"),
        pytest.param("x-a: &a {<<: *a}", id="merged cycle"),
        pytest.param("x-a: " + "[" * 200 + "]" * 200, id="deep YAML"),
        pytest.param('{"x-a": ' + "[" * 100_000, id="deep JSON"),
        pytest.param("#" * (16 * 2**20 + 1), id="large"),
    ],
)
def test_size_and_depth_are_bounded(refusal, monkeypatch, text):
    monkeypatch.setattr("gateway.config.document.MAX_VALUES", 10_000)
    message = refusal(text)
    assert "limit" in message or "more than 100 levels" in message


def test_paths_start_at_the_config(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/zoe")
    config = load("state_dir: ~nobody-at-all/s\nservers: {a: {command: x, cwd: sub}, b: {command: x, cwd: ~}}")
    assert config.settings.state_dir == tmp_path / "~nobody-at-all/s"
    assert [config.spec_for(key, Caller("default")).cwd for key in "ab"] == [str(tmp_path / "sub"), "/home/zoe"]


def test_an_entry_that_starts_this_gateway_is_skipped(load):
    servers = {
        "me": {"command": "/bin/toolsift", "args": ["serve", "-c", "toolsift.yaml"]},
        "me in a shell": {"command": "sh", "args": ["-c", "uvx toolsift==0.1.0 serve"]},
        "me on Windows": {"command": "C:/bin/toolsift.EXE", "args": ["serve"]},
        "another": {"command": "/bin/toolsift", "args": ["serve", "--config=other.yaml"]},
    }
    assert list(load(json.dumps({"mcpServers": servers})).teams["default"].servers) == ["another"]


def test_scalars_are_overridden_from_the_environment(load, refusal, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_HTTP__PORT", "9000")
    http = load("http: {port: 1, host: localhost}").settings.http
    assert (http.port, http.host) == (9000, "localhost")
    monkeypatch.setenv("TOOLSIFT_HTTP__PORT", "many")
    assert refusal("").startswith("TOOLSIFT_HTTP__PORT: write a whole number")


def test_a_hosts_list_of_allowed_tools_keeps_their_rules(load):
    rules = "{pay: {confirm: true}, wipe: {enabled: false}}"
    config = load(f"servers:\n  a: {{command: x, includeTools: [pay, wipe, read], configs: {rules}}}\n")
    found = {tool: (rule.enabled, rule.confirm) for tool, rule in config.settings.servers["a"].configs.items()}
    assert found == {"pay": (True, True), "wipe": (False, None), "read": (True, None)}


def test_both_of_the_hosts_lists_of_denied_tools_count(load):
    config = load("servers:\n  a: {command: x, disabledTools: [one], excludeTools: [two]}\n")
    found = {tool: rule.enabled for tool, rule in config.settings.servers["a"].configs.items()}
    assert found == {"one": False, "two": False}


def test_a_cwd_in_the_home_of_an_unknown_user_is_a_plain_path(load, tmp_path):
    config = load("servers:\n  a: {command: x, cwd: ~no-such-user/src}\n")
    assert config.spec_for("a", Caller("default")).cwd == str(tmp_path / "~no-such-user/src")
