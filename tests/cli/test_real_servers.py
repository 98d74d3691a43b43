"""Real servers, which `uvx` and `npx` download at their first start, and the recorded lists of more."""

import json
import statistics
import subprocess

import pytest
from platformdirs import user_cache_path

from gateway.config import load_config
from gateway.util.values import compact
from tests.support.harness import json_of, replayed, served, stdio_client, text_of, toolsift, write_config
from tests.support.needs import GIT_SERVER, ROOT, program, shared

pytestmark = [pytest.mark.anyio, pytest.mark.timeout(400)]


async def test_a_client_finds_tools_by_search_and_does_real_work(tmp_path):
    async def do(query, /, **arguments):
        while (found := (await client.call_tool("search_tools", {"query": query})).structured_content).get("pending"):
            pass
        tool = found["tools"][0]
        call = {"name": tool["name"], "arguments": arguments}
        result = await client.call_tool("call_read_tool" if tool["read_only"] else "call_tool", call)
        assert not result.is_error, text_of(result)
        return text_of(result)

    program("npx")
    (repo := tmp_path / "repo").mkdir()
    (repo / "notes.txt").write_text("Grüße")
    subprocess.run([program("git"), "init", "-q", repo], check=True)
    servers = {
        "files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", str(repo)]},
        "git": {"command": "uvx", "args": GIT_SERVER},
        "sqlite": {
            "command": "uvx",
            "args": ["--with", "mcp<2", "mcp-server-sqlite@2025.4.25", "--db-path", "test.db"],
        },
    }
    async with stdio_client("serve", "-c", write_config(tmp_path, servers)) as client:
        assert await do("read text file", path=str(repo / "notes.txt")) == "Grüße"
        await do("git add files to staging", repo_path=str(repo), files=["notes.txt"])
        await do("git commit", repo_path=str(repo), message="Keep notes")
        assert "42" in await do("sqlite select query", query="SELECT 6 * 7")
    assert "Keep notes" in subprocess.run(["git", "log"], cwd=repo, capture_output=True, text=True).stdout


def test_the_demo(tmp_path):
    caches = {"XDG_CACHE_HOME": str(tmp_path), "UV_CACHE_DIR": str(user_cache_path("uv"))}
    run = toolsift("demo", env=caches | {"TOOLSIFT_SEARCH__RANKER": "bm25"})
    assert run.returncode == 0, run.stderr
    assert all(words in run.stdout for words in ("All 251 tools", "needs an account", "'6 * 7': 42", "% saved"))
    assert '{"shop 1":' in run.stdout


@pytest.mark.parametrize(("file", "teams"), [("starter.yaml", 1), ("teams.yaml", 3)])
def test_the_example_configs_load(monkeypatch, file, teams):
    for team in ("PLATFORM", "SUPPORT", "DATA"):
        monkeypatch.setenv(f"{team}_TOKEN", f"token-of-{team}")
    config = load_config(ROOT / "config" / file)
    assert (len(config.teams), config.problems) == (teams, {})


async def test_558_recorded_tools_behind_one_small_surface(tmp_path):
    with served(write_config(tmp_path, replayed())) as gateway:
        async with gateway.client() as client, gateway.client("/mcp/full") as full:
            while (await client.call_tool("search_tools", {"query": "list"})).structured_content.get("pending"):
                pass
            assert len((await full.list_tools()).tools) == 1 + 558
            surface, whole = (gateway.post("tools/list", path=path).text for path in ("/mcp", "/mcp/full"))
            assert len(surface) <= min(5000, len(whole) / 100)

            sizes = []
            for line in shared("retrieval/real-servers/queries.jsonl").read_text().splitlines():
                reply = await client.call_tool("search_tools", {"query": json.loads(line)["query"]})
                sizes.append((len(text_of(reply)), len(compact(reply.structured_content))))
            assert all(statistics.median(form) <= 3500 for form in zip(*sizes, strict=True))

            for name in [tool["name"] for tool in json.loads(whole)["result"]["tools"][1:]]:
                first = (await client.call_tool("search_tools", {"query": name})).structured_content["tools"][0]
                assert first["name"] == name
                assert json_of(await client.call_tool("call_tool", {"name": name}))["tool"] == first["tool"]
