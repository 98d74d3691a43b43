"""Each guard holds at each way in, judged by what real servers did."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest

from gateway import Toolsift
from tests.support.harness import served, text_of, toolsift, write_config
from tests.support.needs import GIT_SERVER, program

pytestmark = pytest.mark.timeout(400)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guards")
    for name in "app", "other":
        subprocess.run([program("git"), "init", "-q", "-b", f"branch-of-{name}", folder / name], check=True)
    with closing(sqlite3.connect(folder / "app.db")) as db:
        db.executescript("CREATE TABLE events (what)")
    servers = {
        "git": {
            "command": "uvx",
            "args": GIT_SERVER,
            "default_config": {"fixed": {"repo_path": str(folder / "app")}},
        },
        "db": {
            "command": "uvx",
            "args": ["--with", "mcp<2", "mcp-server-sqlite@2025.4.25", "--db-path", "app.db"],
            "configs": {"write_query": {"arguments": {"query": {"pattern": "^INSERT "}}}},
        },
        "files": {
            "command": program("npx"),
            "args": ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", str(folder / "app")],
            "configs": {"write_file": {"confirm": True}},
        },
    }
    config = write_config(folder, servers)
    with served(config) as gateway, gateway.http() as http, Toolsift(config) as sift:
        for path in "/v1/anthropic/tools", "/v1/openai/tools":
            assert http.get(path, params={"partial": False}).is_success
        yield SimpleNamespace(folder=folder, config=config, gateway=gateway, http=http, sift=sift)


def claude_reply(name, arguments):
    return {"content": [{"type": "tool_use", "id": "1", "name": name, "input": arguments}], "stop_reason": "tool_use"}


def on_own_path(world, name, arguments):
    server, _, own = name.partition("_")
    return world.gateway.call(name if server == "git" else own, arguments, path=f"/mcp/servers/{server}")


def by_openai(world, name, arguments):
    call = {"type": "function_call", "call_id": "1", "name": name, "arguments": json.dumps(arguments)}
    return world.http.post("/v1/openai/tool_results", json={"output": [call]}).json()


def by_command(world, name, arguments):
    run = toolsift("call", name, json.dumps(arguments), "-c", world.config)
    return run.stdout + run.stderr


WAYS_IN = {
    "call_tool": lambda world, name, arguments: world.gateway.call("call_tool", {"name": name, "arguments": arguments}),
    "unlisted": lambda world, name, arguments: world.gateway.call(name, arguments),
    "full": lambda world, name, arguments: world.gateway.call(name, arguments, path="/mcp/full"),
    "own_path": on_own_path,
    "rest": lambda world, name, arguments: (
        world.http.post("/v1/call", json={"name": name, "arguments": arguments}).text
    ),
    "openai": by_openai,
    "library": lambda world, name, arguments: world.sift.call(name, arguments),
    "kit": lambda world, name, arguments: world.sift.anthropic().answer(claude_reply(name, arguments)),
    "command": by_command,
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_each_guard_holds(world, way):
    def call(name, **arguments):
        return str(WAYS_IN[way](world, name, arguments))

    assert "branch-of-app" in call("git_status")
    assert "branch-of-other" not in call("git_status", repo_path=str(world.folder / "other"))

    call("db_write_query", query=f"INSERT INTO events VALUES ('{way}')")
    assert "`query` breaks the operator" in call("db_write_query", query="DELETE FROM events")
    with closing(sqlite3.connect(world.folder / "app.db")) as db:
        assert (way,) in db.execute("SELECT what FROM events").fetchall()

    file = world.folder / "app" / f"{way}.txt"
    call_id = re.search(r"toolsift approve (\w+)", call("files_write_file", path=str(file), content="hello"))[1]
    assert not file.exists()
    assert toolsift("approve", call_id, "-c", world.config).returncode == 0
    call("files_write_file", path=str(file), content="hello")
    assert file.read_text() == "hello"


def test_the_model_sees_the_narrowed_schemas(world):
    listed = world.gateway.post("tools/list", path="/mcp/full").json()["result"]["tools"]
    schemas = {tool["name"]: tool["inputSchema"] for tool in listed}
    assert schemas["db_write_query"]["properties"]["query"]["pattern"] == "^INSERT "
    for shown in listed, world.http.get("/v1/anthropic/tools").text, world.sift.search(server="git", limit=20):
        assert "git_status" in str(shown)
        assert "'repo_path'" not in str(shown).replace('"', "'")
    assert "must be given" in text_of(world.gateway.call("db_write_query"))
