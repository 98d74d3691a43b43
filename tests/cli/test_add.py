"""`add` and `remove`. The `server.json` files are model-written."""

import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gateway.cli import app
from gateway.config import load_config
from gateway.errors import ConfigError
from gateway.hosts.add.change import adding, removing
from gateway.hosts.add.new_server import NewServer, command_settings
from gateway.hosts.add.server_json import Translator, parse_server_json
from gateway.identity import Caller
from tests.support.harness import fake, toolsift
from tests.support.issuer import running_issuer

SECRET = "ghp_7Hq2Lm94ZxVb01RtYy36"
COMMAND = [fake()["command"], *fake()["args"]]
OLD_SERVER = "servers: {old: {command: x}}\n"
CONFIG = """\
# ours
state_dir: state
search: {ranker: bm25}
servers:
  old: {command: old}  # stays
teams:
  red:
    tokens: ["${UNSET_TOKEN}"]
    servers: [old]
  blue: {servers: [old]}
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "toolsift.yaml").write_text(CONFIG)
    return tmp_path / "toolsift.yaml"


def test_a_command_is_tried_added_and_removed(config):
    added = toolsift("add", "a", "-c", config, "--team", "red", "-e", f"API_KEY={SECRET}", "--", *COMMAND)
    assert (added.returncode, "a_whoami" in added.stdout) == (0, True), added.stderr
    assert SECRET not in config.read_text() + added.stdout + added.stderr
    assert config.with_suffix(".env").stat().st_mode & 0o077 == 0
    loaded = load_config(config, without_secrets=True)
    assert loaded.spec_for("a", Caller("red")).env == (("API_KEY", SECRET),)
    assert [list(team.servers) for team in loaded.teams.values()] == [["old", "a"], ["old"]]

    removed = toolsift("remove", "a", "-c", config)
    assert "MCP_A_API_KEY" in removed.stdout
    assert config.read_text() == f"{CONFIG}env_file: toolsift.env\n"


def test_the_first_server_is_added_before_the_configs_folder_exists(tmp_path):
    config = tmp_path / "new/toolsift/toolsift.yaml"
    variable = "NOTES=/srv/notes-${CALLER}.json"
    added = toolsift("add", "a", "-c", config, "-e", variable, "--", *COMMAND, env={"XDG_STATE_HOME": str(tmp_path)})
    assert added.returncode == 0, added.stderr
    assert "NOTES: /srv/notes-${CALLER}.json" in config.read_text()


def test_a_command_without_two_dashes_before_it_says_so(config):
    run = toolsift("add", "new", "-c", config, "npx", "-y", "a-server")
    assert run.returncode == 2 and "-y" in run.stderr and "Put `--` before" in run.stderr


def test_a_server_that_does_not_start_changes_nothing(config):
    failed = toolsift("add", "a", "-c", config, "--", "sh", "-c", "echo no luck with $0 >&2; exit 3", SECRET)
    assert (failed.returncode, "no luck" in failed.stderr, SECRET in failed.stderr) == (1, True, False)
    assert (config.read_text(), config.with_suffix(".env").exists()) == (CONFIG, False)


def test_an_address_that_wants_oauth_gets_it(config):
    with running_issuer() as issuer:
        added = toolsift("add", "crm", issuer.mcp_url, "-c", config)
    assert "toolsift login crm" in added.stdout, added.stderr
    assert load_config(config, without_secrets=True).settings.servers["crm"].auth


def test_a_team_file_that_may_not_have_it_undoes_all(tmp_path):
    (tmp_path / "teams").mkdir()
    files = {
        tmp_path / "c.yaml": "teams: teams\nteam_files: {red: {servers: [old]}}\nservers: {old: {command: x}}\n",
        tmp_path / "teams/red.yaml": "servers:\n  - old # ours\n",
    }
    for path, text in files.items():
        path.write_text(text)
    config = load_config(tmp_path / "c.yaml")
    server = NewServer("a", {}, lambda *_: None)
    server.define({"command": "x", "env": {"API_KEY": SECRET}})
    with pytest.raises(ConfigError, match="not one of this team's servers"):
        adding(config, server, ["red"]).save()
    assert {path: path.read_text() for path in tmp_path.rglob("*.*")} == files
    removing(config, "old").save()
    assert load_config(config.path).teams["red"].servers == {}


@pytest.mark.parametrize(
    "text",
    [
        "teams: {red: {servers: [old], tokens: [hunter2]}}",
        "teams: {red: {servers: [old], tokens: hunter2}}",
        'teams: {red: {servers: [old], tokens: [{name: ann, token: "hunter\\x32"}]}}',
        'teams: {red: {servers: [old], tokens: "${PATH:-hunter2}"}}',
        "x-red: &red {servers: [old], tokens: [&one hunter2]}\nteams: {red: {<<: *red}}",
        "teams: {red: {servers: {old: {env: {API_KEY: hunter2}}}}}",
        "teams: {red: {servers: [old]}}  # was token: hunter2",
        '{"servers": {"old": {"command": "x"}}, "teams": {"red": {"servers": ["old"], "tokens": ["hunter2"]}}}',
        '{servers: {old: {command: x}}, state: {url: "redis://:hunter2@${UNSET_HOST}"}}',
        'servers: {old: {url: "https://x.example", auth: {client_id: "${UNSET_ID}", client_secret: hunter2}}}',
        'servers: {old: {command: x, args: [--api-key, "${PATH:-hunter2}"]}}',
    ],
)
def test_a_dry_run_shows_no_secret_on_a_line_that_changes(config, text):
    text = text if text.startswith(("{", "servers")) else f"{OLD_SERVER}{text}\n"
    config.write_text(text)
    for words in (["remove", "old"], ["add", "new", "program"]):
        run = CliRunner().invoke(app, [*words, "-c", str(config), "--dry-run"])
        assert run.exit_code == 0, run.exception
        assert words[1] in run.output and "hunter" not in run.output
    assert config.read_text() == text


def test_a_dry_run_hides_a_team_files_token_and_shows_the_rest(config):
    config.write_text(OLD_SERVER + "teams: teams\nteam_files: {red: {variables: RED}}\n")
    (config.parent / "teams").mkdir()
    team = '{servers: [old], tokens: [{name: ann, token: %s}, "${RED}"]}'
    (config.parent / "teams/red.yaml").write_text(team % "abc")
    assert f"-{team % '<secret>'}\n" in toolsift("remove", "old", "-c", config, "--dry-run").stdout


def test_a_command_keeps_its_relative_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("server.py").touch()
    settings = command_settings(["MODE=fast python 'server.py'"], tmp_path / "elsewhere")
    assert settings == {"command": "python", "args": ["server.py"], "env": {"MODE": "fast"}, "cwd": str(Path.cwd())}


def translated(content, **given):
    server = NewServer("a", {}, lambda *_: None)
    parsed = parse_server_json(json.dumps(content).encode(), Path("server.json"))
    server.define(Translator(given, server.resolve).settings_for(parsed, prefers_remote=False))
    return server


def package(kind, identifier="notes", **fields):
    return {"packages": [{"registryType": kind, "identifier": identifier, "version": "1.10", **fields}]}


KEY = {"name": "KEY", "isRequired": True, "isSecret": True}
ARGUMENTS = [
    {"type": "positional", "value": "serve"},
    {"type": "named", "name": "--port", "default": 80},
    {"type": "named", "name": "--verbose", "format": "boolean", "default": "true"},
    {"type": "named", "name": "--optional"},
    {"type": "positional", "valueHint": "folder", "isRequired": True},
]
MOUNT = {"type": "named", "name": "-v", "value": "{from}:/data", "variables": {"from": {"default": "/srv"}}}


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (package("npm", packageArguments=ARGUMENTS), "npx -y notes@1.10 serve --port 80 --verbose ${MCP_A_FOLDER}"),
        (package("pypi", runtimeHint="sh", runtimeArguments=[{"value": "-c"}]), "uvx notes@1.10"),
        (package("pypi", registryBaseUrl="https://x.example"), "uvx --default-index https://x.example notes@1.10"),
        (
            package("oci", runtimeArguments=[MOUNT], environmentVariables=[KEY]),
            "docker run -i --rm -v /srv:/data -e KEY notes:1.10",
        ),
        (package("oci", "x.example:5000/notes:2"), "docker run -i --rm x.example:5000/notes:2"),
        (package("oci", f"notes@sha256:{'7f3a' * 16}"), f"docker run -i --rm notes@sha256:{'7f3a' * 16}"),
        (package("nuget", packageArguments=ARGUMENTS[:1]), "dnx --yes notes@1.10 -- serve"),
        ({"server": {"packages": [{"registry_type": "npm", "identifier": "notes", "version": None}]}}, "npx -y notes"),
    ],
)
def test_a_package_becomes_a_pinned_command(content, line):
    settings = translated(content).settings
    assert [settings["command"], *settings["args"]] == shlex.split(line)


def test_a_secret_is_moved_even_if_it_looks_plain():
    header = {"name": "Authorization", "value": "Bearer {key}", "variables": {"key": KEY}}
    remote = {"url": "https://{site}.example.com/mcp", "variables": {"site": {}}, "headers": [header]}
    server = translated({"remotes": [{"type": "sse", "url": "https://old.example.com"}, remote]}, site="eu", key="7")
    assert server.settings == {"url": "https://eu.example.com/mcp", "headers": {"Authorization": "Bearer ${MCP_A_KEY}"}}
    assert server.env_lines() == ["MCP_A_KEY=7"]


def test_a_server_json_reads_no_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", SECRET)
    words = [{"value": "${MINE}"}, {"value": "$${MINE}"}, {"default": "${MINE}"}]
    settings = translated(package("npm", packageArguments=words)).settings
    loaded = load_config(tmp_path / "c.yaml", {"servers": {"a": settings}})
    assert loaded.spec_for("a", Caller("default")).args[2:] == ("${MINE}", "$${MINE}", "${MINE}")
    pieces = {"value": "{a}{MINE}", "variables": {"a": {"default": "$"}}}
    with pytest.raises(ConfigError, match="may not read"):
        translated(package("npm", packageArguments=[pieces]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], "at its top"),
        ({"name": "a/b"}, "neither `packages` nor `remotes`"),
        ({"mcpServers": {}}, "toolsift init"),
        (package("mcpb"), "start the server yourself"),
        (package("npm", "--call=x"), "packages.0.identifier"),
        (package("npm") | {"status": "deleted"}, "has deleted"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(content, message):
    with pytest.raises(ConfigError, match=message):
        translated(content)
