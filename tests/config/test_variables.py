import json
import sys

import pytest

from gateway.identity import Caller
from gateway.redaction import Redactor
from tests.support.harness import eventually, fake, json_of, served, toolsift, write_config

DEFAULT = Caller("default")


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    monkeypatch.setenv("SET", "value")
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("NESTED", "${SET}")
    monkeypatch.delenv("UNSET", raising=False)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("a${SET}b${env:SET}", "avaluebvalue"),
        ("${EMPTY}", ""),
        ("${EMPTY:-other}", "other"),
        ("${UNSET:-}", ""),
        ("${UNSET:-${SET}}", "value"),
        ("${SET:-${UNSET}}", "value"),
        ('${UNSET:-{"a": 1}}', '{"a": 1}'),
        ("${UNSET:-${UNSET:-${UNSET:-${SET}}}}", "value"),
        ('${UNSET:-{"a": {"b": 1}}}', '{"a": {"b": 1}}'),
        ("$${1%.txt} ${1%.txt} $${GH_${CALLER}}", "${1%.txt} ${1%.txt} ${GH_default}"),
        ("${NESTED}", "${SET}"),
        ("$${SET} $SET pa$$word", "${SET} $SET pa$$word"),
        ("${TEAM}.db", "default.db"),
        ("$${TEAM} ${TEAM} $${CALLER}", "${TEAM} default ${CALLER}"),
    ],
)
def test_references(load, written, meant):
    spec = load(json.dumps({"servers": {"a": {"command": "x", "args": [written]}}})).spec_for("a", DEFAULT)
    assert (spec.args, spec.problem) == ((meant,), None)


@pytest.mark.parametrize(
    "setting",
    ['env: {A: "${UNSET}"}', 'args: ["${UNSET:?needed}"]', "timeout_seconds: ${UNSET}", 'args: ["${input:UNSET}"]'],
)
def test_an_unset_variable_keeps_that_one_server_off(load, setting):
    config = load(f"servers:\n  good: {{command: x}}\n  bad:\n    command: x\n    {setting}\n")
    assert config.spec_for("good", DEFAULT).problem is None
    problem = config.spec_for("bad", DEFAULT).problem
    assert f"toolsift.yaml:5: servers.bad.{setting.split(':')[0]}" in problem
    assert "UNSET" in problem


@pytest.mark.parametrize(
    "written",
    ["${GH_${CALLER}}", "${${SET}}", "${env:A_${TEAM}_B:-x}", "${GH_$CALLER}", "${UNSET:-${A_${SET}}}", "${A:-${SET}"],
)
def test_a_variable_in_a_variables_name_keeps_its_server_off(load, written):
    spec = load(json.dumps({"servers": {"a": {"command": "x", "env": {"A": written}}}})).spec_for("a", DEFAULT)
    assert "servers.a.env.A: a variable's name cannot hold another variable" in spec.problem


def test_every_command_names_the_unset_variable(tmp_path):
    config = write_config(tmp_path, {"good": fake(), "bad": fake(env={"TOKEN": "${UNSET}"})})
    for command in (["tools"], ["doctor"], ["call", "bad_echo"]):
        done = toolsift(*command, "-c", config)
        assert done.returncode == 1
        assert "servers.bad.env.TOKEN: the variable UNSET is not set" in done.stdout + done.stderr
    assert json_of(json.loads(toolsift("call", "good_echo", '{"a": 1}', "--json", "-c", config).stdout)) == {"a": 1}


def test_a_program_may_fill_in_its_own_variables(load):
    server = {"command": "mcp-remote", "args": ["--header", "Authorization:${UNSET}"], "env": {"UNSET": "Bearer x"}}
    spec = load(json.dumps({"mcpServers": {"a": server}})).spec_for("a", DEFAULT)
    assert (spec.args[1], spec.problem) == ("Authorization:${UNSET}", None)


def test_no_value_gets_into_what_a_model_reads(load):
    text = "servers:\n  a:\n    command: x\n    description: ${SET}\n    env:\n      description: ${SET}\n"
    server = load(text).settings.servers["a"]
    assert (server.description, server.env) == ("${SET}", {"description": "value"})


@pytest.mark.parametrize("token", ['"${UNSET}"', '"${EMPTY}"', '""', '" "', "$SET", '"${TEAM}"', '"${ SET }"', "null"])
def test_a_token_that_is_missing_or_guessable_stops_the_start(refusal, token):
    assert refusal(f"teams:\n  a:\n    tokens: [{token}]\n").startswith("toolsift.yaml:3: teams.a.tokens.0: ")


WITH_FILE = 'env_file: my.env\nservers: {a: {command: x, args: ["${ONE}", "${TWO}", "${SET}"]}}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_env_file_gives_way_to_the_environment(load, encoding):
    lines = ["ONE = é $x#1 # a comment", "", "# another", "export TWO='a", "b'", "SET=file"]
    assert load(WITH_FILE, my_env="\r\n".join(lines).encode(encoding)).spec_for("a", DEFAULT).args == (
        "é $x#1",
        "a\nb",
        "value",
    )


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("ONE=2", "already given on line 1"),
        ('TWO="MARKER', "close any quotes"),
        ("TWO: MARKER", "write NAME=value"),
        ("MARKER", "write NAME=value"),
        ("TWO=“MARKER”", "straight quotes"),
        ('TWO="C:\\temp"', "Write each one twice"),
    ],
)
def test_a_mistake_in_the_env_file(refusal, line, fix):
    message = refusal(WITH_FILE, my_env=f"ONE=1\n\n{line}\n")
    assert message.startswith("my.env:3: ")
    assert fix in message
    assert "MARKER" not in message


def test_a_changed_env_file_restarts_only_the_server_that_uses_it(tmp_path):
    (env_file := tmp_path / "my.env").write_text("ONE=old")
    config = write_config(tmp_path, {"user": fake(env={"KEY": "${ONE}"}), "other": fake()}, env_file="my.env")
    with served(config) as gateway:
        assert json_of(gateway.call("user_whoami"))["env"]["KEY"] == "old"
        pid = json_of(gateway.call("other_whoami"))["pid"]
        env_file.write_text("ONE=newer")
        eventually(lambda: "Reloaded" in gateway.log)
        assert json_of(gateway.call("user_whoami"))["env"]["KEY"] == "newer"
        assert json_of(gateway.call("other_whoami"))["pid"] == pid


def test_secrets_are_hidden_wherever_they_were_given(load):
    servers = {
        "a": {"command": "x", "args": ["--api-key", "first-1", "db://me:second%2F2@host"], "env": {"K": 'third"3'}},
        "b": {"url": "https://example.com/mcp?key=fourth-4", "headers": {"Authorization": "Bearer fifth-5"}},
    }
    redactor = load(json.dumps({"servers": servers, "teams": {"t": {"tokens": "sixth-6"}}})).redactor
    for secret in ("first-1", "second/2", 'third"3', 'third\\"3', "fourth-4", "fifth-5", "sixth-6"):
        assert secret not in redactor.redact(f"it said {secret}.")
    assert redactor.redact("--api-key at example.com") == "--api-key at example.com"


def test_rotating_tokens_are_forgotten_after_two_turns():
    redactor = Redactor()
    for token in ("token-1", "token-2", "token-3"):
        redactor.hold("a server", "zoe", [token])
    assert redactor.redact("token-1 token-2 token-3") == "token-1 <token> <token>"


LEAKING_SERVER = """
import os
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("db")

@server.tool()
def connect() -> str:
    raise ToolError("bad login " + os.environ["DB_PASSWORD"])

server.run()
"""


def test_a_password_that_json_escapes_is_redacted_from_a_servers_failure(tmp_path):
    server = {"command": sys.executable, "args": ["-c", LEAKING_SERVER], "env": {"DB_PASSWORD": 'Pa"ss\\w0rd-12345'}}
    done = toolsift("call", "db_connect", "-c", write_config(tmp_path, {"db": server}))
    assert "bad login ${DB_PASSWORD}" in done.stdout + done.stderr


@pytest.mark.parametrize("setting", ['httpUrl: "${UNSET}"', 'transport: {url: "${UNSET}"}'])
def test_an_unset_variable_in_a_hosts_key_for_the_address_keeps_that_one_server_off(load, setting):
    config = load(f"servers:\n  good: {{command: x}}\n  bad:\n    {setting}\n")
    assert list(config.problems) == [("servers", "bad")]
