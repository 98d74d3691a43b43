"""The session of a legacy client over HTTP, while several of its requests are open."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.util.json_limits import FROM_SERVER
from tests.support.harness import eventually, fake, served, text_of, write_config
from tests.support.wire import HttpWire, messages_in, request

CANCELLED = {"code": -32800, "message": "Request cancelled"}
ROUTES = {"the fast path": {}, "the SDK": {"Accept": "application/json"}}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    config = write_config(tmp_path_factory.mktemp("sessions"), {"a": fake("--modern")}, http={"drain_seconds": 0})
    with served(config) as process:
        yield process


@pytest.fixture
def wire(gateway):
    with gateway.http() as http:
        yield HttpWire(http, "legacy", "/mcp/full")


def outcomes_of(gateway, tool):
    audit = gateway.log_file.with_name("state") / "audit.jsonl"
    lines = audit.read_text().splitlines() if audit.exists() else []
    return [entry["outcome"] for entry in map(json.loads, lines) if entry.get("tool") == tool]


def test_ending_a_session_cancels_a_call_that_waits_for_an_answer(gateway, wire):
    messages = wire.exchange("tools/call", {"name": "a_ask"})
    assert next(messages)["method"] == "elicitation/create"
    wire.http.delete(wire.path, headers=wire.headers)
    assert [message["error"] for message in messages] == [CANCELLED]
    assert eventually(lambda: outcomes_of(gateway, "a_ask")) == ["cancelled"]


@pytest.mark.parametrize("route", ROUTES)
def test_open_requests_with_one_id_each_get_their_own_reply(wire, route, tmp_path):
    def post(name, **arguments):
        body = request("tools/call", {"name": name, "arguments": arguments}, id=7)
        return wire.http.post(wire.path, json=body, headers=wire.headers | ROUTES[route]).json()["result"]

    release, started = tmp_path / "release", tmp_path / "started"
    with ThreadPoolExecutor() as threads:
        first = threads.submit(post, "a_wait_for", file=str(release), mark=str(started))
        eventually(started.exists)
        second = post("a_echo")
        release.touch()
        assert (text_of(first.result()), text_of(second)) == ("released", "{}")


def test_a_client_that_tries_to_resume_a_stream_gets_a_new_one(wire):
    wire.result("resources/subscribe", {"uri": "fake://readme"})
    with wire.http.stream("GET", wire.path, headers=wire.headers | {"Last-Event-ID": "3"}) as stream:
        assert stream.status_code == 200
        wire.call("a_touch", uri="fake://readme")
        assert any(message["method"] == "notifications/resources/updated" for message in messages_in(stream))


@pytest.mark.parametrize("route", ROUTES)
def test_a_result_crosses_at_the_limit_of_nesting_and_is_refused_past_it(wire, route):
    def result_with(levels):
        nested = "[" * (levels - 3) + "]" * (levels - 3)
        raw = '{"jsonrpc":"2.0","id":ID,"result":{"content":[],"structuredContent":{"x":' + nested + "}}}\n"
        body = request("tools/call", {"name": "a_reply", "arguments": {"raw": raw}}, id=8)
        (reply,) = messages_in(wire.http.post(wire.path, json=body, headers=wire.headers | ROUTES[route]))
        return reply["result"]

    assert "x" in result_with(FROM_SERVER.levels)["structuredContent"]
    assert "nested too deeply" in text_of(result_with(FROM_SERVER.levels + 1))
