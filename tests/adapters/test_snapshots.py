"""A conversation keeps its tools, and its caller's policy keeps applying."""

import json
import sqlite3
import zlib

import pytest

from gateway import BadRequest, Toolsift, ToolsiftError, UnknownSnapshot
from gateway.adapters import archive
from gateway.adapters.snapshot import Snapshot
from tests.adapters.messages import referenced, uses
from tests.support.harness import eventually, fake, listing, served, write_config

EVERYTHING = uses(("search_tools", {"pattern": ".", "limit": 100}))


def sent_part(response):
    return response.content.partition(b',"left_out"')[0]


def test_it_outlives_changes_and_a_restart(tmp_path):
    old = [{"name": "plan", "inputSchema": {"properties": {"task name": {}}}}]
    servers = {"fake": fake(env={"API_KEY": "a-secret-value"}), "odd": listing(tmp_path, old)}
    with served(write_config(tmp_path, servers)) as gateway, gateway.http() as http:
        first = http.get("/v1/anthropic/tools?partial=false")
        named = {"snapshot": first.json()["snapshot"]}
        gateway.call("fake_add_tool", {"name": "late"})
        eventually(lambda: "fake_late" in http.get("/v1/anthropic/tools").text)
        assert sent_part(http.get("/v1/anthropic/tools", params=named)) == sent_part(first)
        assert "fake_late" in referenced(http.post("/v1/anthropic/tool_results", json=EVERYTHING).json())
        assert "fake_late" not in referenced(http.post("/v1/anthropic/tool_results", json=EVERYTHING | named).json())

    new = [{"name": "plan", "inputSchema": {"properties": {"task name": {}, "task_name": {}}}}]
    servers = {"fake": fake(configs={"note": {"enabled": False}}), "odd": listing(tmp_path, new), "more": fake()}
    with served(write_config(tmp_path, servers)) as gateway, gateway.http() as http:
        assert sent_part(http.get("/v1/anthropic/tools", params=named)) == sent_part(first)
        message = uses(
            ("search_tools", {"pattern": ".", "limit": 100}), ("fake_note", {}), ("odd_plan", {"task_name": 1})
        )
        answer = http.post("/v1/anthropic/tool_results", params=named, json=message).json()
    sent = {tool["name"] for tool in first.json()["tools"]}
    assert set(referenced(answer)) == sent - {"search_tools", "fake_note"}
    _, denied, mapped = answer["content"]
    assert denied["is_error"]
    assert json.loads(mapped["content"][0]["text"])["arguments"] == {"task name": 1}
    with sqlite3.connect(tmp_path / "state/data.sqlite") as database:
        stored = database.execute("SELECT value FROM entries WHERE space = 'snapshots:default'").fetchall()
    assert [b"a-secret-value" in zlib.decompress(value) for (value,) in stored] == [False, False]


@pytest.mark.parametrize("token", ["ann-secret", "web-secret"])
def test_another_caller_cannot_tell_it_from_an_unknown_one(sidecar, remote, token):
    snapshot = remote.anthropic().snapshot
    with sidecar.http(token) as http:
        assert http.get("/v1/anthropic/tools").json()["snapshot"] != snapshot
        theirs, unknown = (http.get("/v1/anthropic/tools", params={"snapshot": each}) for each in (snapshot, "snap_0"))
        assert (theirs.status_code, theirs.text) == (404, unknown.text)
        assert http.post("/v1/anthropic/tool_results", json=EVERYTHING | {"snapshot": snapshot}).status_code == 404


def test_the_library_resumes_one(sift):
    kit = sift.anthropic("regex")
    assert sift.anthropic(snapshot=kit.snapshot).tools == kit.tools
    with pytest.raises(BadRequest, match="for anthropic, not for openai"):
        sift.openai(snapshot=kit.snapshot)
    with pytest.raises(UnknownSnapshot, match="start a new conversation"):
        sift.anthropic(snapshot="snap_0")


def test_use_extends_its_life_and_the_unused_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "RENEW_SECONDS", 0)
    monkeypatch.setattr(archive, "LOADED_BYTES", 0)
    with Toolsift(write_config(tmp_path, {"fake": fake()})) as sift:
        used, unused = sift.anthropic("regex"), sift.anthropic("bm25")
        used.answer(uses(("fake_echo", {})))
        with sqlite3.connect(tmp_path / "state/data.sqlite") as database:
            [(size,)] = database.execute("SELECT sum(length(value)) FROM entries WHERE space = 'snapshots:default'")
        monkeypatch.setattr(archive, "STORED_BYTES", size * 1.25)
        sift.anthropic("both")
        assert sift.anthropic(snapshot=used.snapshot).tools == used.tools
        with pytest.raises(UnknownSnapshot):
            sift.anthropic(snapshot=unused.snapshot)


def test_the_first_stored_format_stays_readable():
    stored = (
        b'{"version":1,"options":{"kind":"anthropic","search":"toolsift"},"tools":[{"name": "as sent"}],"system":"S",'
        b'"left_out":{},"offers":[{"name":"a_b","description":"","schema":{"required":["x"]},"own_keys":{"x":"$x"}}]}'
    )
    snapshot = Snapshot.unpack(zlib.compress(stored))
    assert bytes(snapshot.sent.tools) == b'[{"name": "as sent"}]'
    assert snapshot.offers["a_b"].own_arguments({"x": 1}) == {"$x": 1}
    for unreadable in (b"damaged", zlib.compress(stored.replace(b'"version":1', b'"version":2'))):
        with pytest.raises(ToolsiftError, match="damaged, or a newer toolsift"):
            Snapshot.unpack(unreadable)
