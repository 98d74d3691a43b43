"""What one client can send or hold is limited, and other teams do not pay for it."""

import json
import select
import socket
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPResponse, IncompleteRead
from pathlib import Path

import psutil
import pytest

from tests.support.harness import PATIENCE, bearer, eventually, fake, json_of, served, stateless, write_config

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = (
    b"POST /v1/call HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer red\r\nTransfer-Encoding: chunked\r\n\r\n"
)
ACCEPT = {"Accept": "application/json, text/event-stream"}
MB = 2**20


def running(folder, constants):
    teams = {
        "red": {"tokens": ["red"], "servers": ["a"], "limits": {"http_megabytes": 16}},
        "blue": {"tokens": ["blue"], "servers": ["a"]},
        "tiny": {"tokens": ["tiny"], "servers": ["a"], "limits": {"http_megabytes": 1}},
    }
    config = write_config(folder, {"a": fake()}, teams=teams, http={"drain_seconds": 0})
    command = [sys.executable, Path(__file__).with_name("with_constants.py"), json.dumps(constants)]
    return served(config, command=command)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    constants = {"server.MAX_CONNECTIONS": 40, "connections.ANONYMOUS_BYTES": MB}
    with running(tmp_path_factory.mktemp("limits"), constants) as process:
        yield process


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    constants = {"protocol.REQUEST_SECONDS": 1, "protocol.UNREAD_SECONDS": 1, "server.KEEP_ALIVE_SECONDS": 1}
    with running(tmp_path_factory.mktemp("deadlines"), constants) as process:
        yield process


@pytest.fixture
def connect():
    """Open a socket that buffers little, and send the first bytes."""
    with ExitStack() as stack:

        def open_socket(gateway, data=b""):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
            client.settimeout(PATIENCE)
            client.connect(("127.0.0.1", int(gateway.url.rpartition(":")[2])))
            client.sendall(data)
            return client

        yield open_socket


def post(token, headers, body=b"", length=None, path="/mcp"):
    fields = {"Host": "localhost", "Content-Type": "application/json", "Content-Length": length or len(body)}
    lines = [f"{name}: {value}\r\n" for name, value in (fields | bearer(token) | headers).items()]
    return f"POST {path} HTTP/1.1\r\n{''.join(lines)}\r\n".encode() + body


def request(token, method, **params):
    body, headers = stateless(method, params)
    return post(token, headers, json.dumps(body).encode())


@contextmanager
def response_on(client):
    with HTTPResponse(client) as response:
        response.begin()
        yield response


def answer_on(client):
    with response_on(client) as response:
        return response.status, response.read().decode()


def rest_of(client):
    """Read until the gateway has closed the connection."""
    received = bytearray()
    with suppress(ConnectionResetError):
        while part := client.recv(MB):
            received += part
    return received


def has_news(client):
    return bool(select.select([client], [], [], 0)[0])


def echo(gateway, token, **arguments):
    return gateway.post("tools/call", {"name": "a_echo", "arguments": arguments}, token=token)


def assert_serves(gateway, token):
    assert json_of(gateway.call("a_echo", {"n": 1}, token=token)) == {"n": 1}


@pytest.mark.parametrize(
    ("data", "status", "words"),
    [
        pytest.param(HEALTH + b"X: " + b"a" * MB, 431, "64 kB", id="an endless header"),
        pytest.param(HEALTH + b"X: " + b"a" * 80_000 + b"\r\n\r\n", 431, "64 kB", id="a long header"),
        pytest.param(HEALTH + b"X: a\r\n" * 201 + b"\r\n", 431, "200 headers", id="many headers"),
        pytest.param(b"GET /" + b"a" * MB, 414, "16 kB", id="an endless URL"),
        pytest.param(b"\r\n" * MB, 431, "64 kB", id="empty lines"),
        pytest.param(CHUNKED + b"0\r\nX: " + b"a" * MB, 431, "64 kB", id="an endless trailer"),
        pytest.param(CHUNKED + b"1;" + b"a" * MB, 431, "64 kB", id="an endless extension"),
        pytest.param(CHUNKED + b"1\r\n \r\n" * 20_000, 400, "too many chunks", id="tiny chunks"),
        pytest.param(post("blue", {}, length=65 * MB), 413, "64 MB", id="a declared length"),
        pytest.param(b"hello\r\n\r\n", 400, "not a valid HTTP request", id="another protocol"),
    ],
)
def test_a_request_past_a_limit_is_told_which(gateway, connect, data, status, words):
    log = gateway.log
    found, text = answer_on(connect(gateway, data))
    assert (found, words in json.loads(text)["error"]["message"]) == (status, True)
    assert gateway.log == log


def test_an_early_refusal_reaches_a_client_that_asked_to_close(gateway, connect):
    client = connect(gateway, post(None, {"Connection": "close"}, b" " * 20 * MB))
    assert rest_of(client).startswith(b"HTTP/1.1 401")


def test_large_headers_pass_again_and_again(gateway, connect):
    client = connect(gateway)
    for _ in range(20):
        client.sendall(HEALTH + b"Cookie: " + b"a" * 60_000 + b"\r\n\r\n")
        assert answer_on(client)[0] == 200


def test_a_few_pipelined_requests_are_answered_and_a_flood_is_cut_short(gateway, connect):
    last = HEALTH + b"Connection: close\r\n\r\n"
    assert rest_of(connect(gateway, (HEALTH + b"\r\n") * 4 + last)).count(b"200 OK") == 5
    assert rest_of(connect(gateway, (HEALTH + b"\r\n") * 1000 + last)).count(b"200 OK") <= 1


@pytest.mark.parametrize(
    ("data", "status"),
    [
        pytest.param(b"", b"", id="nothing"),
        pytest.param(HEALTH, b"408", id="half a head"),
        pytest.param(post("red", {}, b"{", length=100), b"408", id="half a body"),
        pytest.param(post(None, {}, b"t", length=100, path="/sign-in/teams/red/a"), b"408", id="half a form"),
        pytest.param(post(None, {}, b"{", length=100), b"401", id="half a refused body"),
    ],
)
def test_an_unfinished_request_has_a_deadline(impatient, connect, data, status):
    assert rest_of(connect(impatient, data))[9:12] == status


@pytest.mark.parametrize("start", [HEALTH + b"X: ", post("red", {}, length=10_000)], ids=["head", "body"])
def test_dripping_does_not_put_off_the_deadline(impatient, connect, start):
    client = connect(impatient, start)
    eventually(lambda: client.send(b" ") and has_news(client))
    assert answer_on(client)[0] == 408


def test_a_slow_call_has_no_such_deadline(impatient):
    assert impatient.call("a_sleep", {"seconds": 2.5}, token="red")["content"][0]["text"] == "awake"


def test_a_reply_that_nobody_reads_is_dropped_and_its_memory_freed(impatient, connect):
    client = connect(impatient, request("red", "tools/call", name="a_big", arguments={"size": 30 * MB}))
    eventually(lambda: echo(impatient, "red", text="x" * 2 * MB).status_code == 429)
    eventually(lambda: echo(impatient, "red", text="x" * 2 * MB).status_code == 200)
    assert len(rest_of(client)) < 30 * MB


def test_unused_connections_make_room_and_a_teams_own_are_spared(gateway, connect):
    call = request("blue", "tools/call", name="a_echo")
    own = connect(gateway, call)
    assert answer_on(own)[0] == 200
    unused = [connect(gateway, HEALTH * (number % 2)) for number in range(100)]
    assert_serves(gateway, "blue")
    assert all(map(has_news, unused[:60]))
    own.sendall(call)
    assert answer_on(own)[0] == 200


def test_the_team_with_most_idle_connections_loses_them_first(gateway, connect):
    call = request("blue", "tools/call", name="a_echo")
    own = connect(gateway, call)
    assert answer_on(own)[0] == 200
    for _ in range(60):
        assert answer_on(connect(gateway, request("red", "tools/call", name="a_echo")))[0] == 200
    own.sendall(call)
    assert answer_on(own)[0] == 200


def test_unfinished_heads_share_a_budget(gateway, connect):
    clients = [connect(gateway, HEALTH + b"X: " + b"a" * 60_000) for _ in range(25)]
    eventually(lambda: sum(map(has_news, clients)) >= 10, seconds=20)


def test_one_team_cannot_keep_all_connections_busy(gateway, connect):
    statuses = []
    for _ in range(40):
        client = connect(gateway, request("red", "subscriptions/listen", notifications={"toolsListChanged": True}))
        with response_on(client) as response:
            statuses.append(response.status)
    assert statuses == [200] * 28 + [429] * 12
    assert_serves(gateway, "blue")


@pytest.mark.parametrize("path", ["/mcp", "/v1/call"])
def test_stalled_uploads_are_charged_to_their_team(gateway, connect, path):
    stalled = connect(gateway, post("red", {"Expect": "100-continue"}, length=4 * MB, path=path))
    assert b"100 Continue" in stalled.recv(100)
    refusal = echo(gateway, "red", text="x" * 2 * MB)
    assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
    assert "limit of 16 MB" in refusal.text
    assert_serves(gateway, "red")
    assert echo(gateway, "blue", text="x" * 2 * MB).status_code == 200
    stalled.close()
    eventually(lambda: echo(gateway, "red", text="x" * 2 * MB).status_code == 200)


@pytest.mark.parametrize(
    ("data", "status"),
    [
        pytest.param(CHUNKED + b"200000\r\n" + b" " * 2 * MB, 429, id="without a length"),
        pytest.param(request("red", "tools/call", name="a_echo", arguments={"rows": [0] * 50_000}), 429, id="values"),
        pytest.param(request("red", "tools/call", name="a_echo", arguments={"csv": "0," * 75_000}), 200, id="text"),
    ],
)
def test_a_body_is_charged_for_the_memory_that_it_takes(gateway, connect, data, status):
    def stall():
        stalled = connect(gateway, post("red", {"Expect": "100-continue"}, length=4 * MB))
        return b"100 Continue" in stalled.recv(100)

    eventually(stall)
    assert answer_on(connect(gateway, data))[0] == status


@pytest.mark.parametrize("path", ["/mcp", "/v1/call", "/v1/anthropic/tool_results"])
def test_too_many_values_are_refused(gateway, connect, path):
    status, text = answer_on(connect(gateway, post("blue", ACCEPT, b"[" + b"[]," * 600_000 + b"0]", path=path)))
    assert (status, "limit of 1,000,000 values" in text) == (400, True)


def test_unread_replies_past_the_budget_cost_their_connections(gateway, connect):
    call = request("red", "tools/call", name="a_big", arguments={"size": 15 * MB})
    clients = [connect(gateway, call) for _ in range(3)]
    eventually(lambda: "Replies to team `red` were dropped" in gateway.log)
    assert_serves(gateway, "blue")
    lengths = []
    for client in clients:
        with response_on(client) as response, suppress(ConnectionResetError, IncompleteRead):
            lengths.append(len(response.read()))
    assert len(lengths) in (1, 2)
    assert min(lengths) > 15 * MB


def initialize(http, capabilities=None):
    about = {"name": "test", "version": "1"}
    params = {"protocolVersion": "2025-11-25", "capabilities": capabilities or {}, "clientInfo": about}
    return http.post("/mcp", json={"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}, headers=ACCEPT)


def is_known(http, session):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    return http.post("/mcp", json=ping, headers=ACCEPT | {"Mcp-Session-Id": session}).status_code == 200


def open_stream(gateway, connect, session):
    head = f"Host: localhost\r\nAuthorization: Bearer tiny\r\nAccept: text/event-stream\r\nMcp-Session-Id: {session}"
    with response_on(connect(gateway, f"GET /mcp HTTP/1.1\r\n{head}\r\n\r\n".encode())) as response:
        assert response.status == 200


def test_a_new_session_replaces_the_teams_longest_idle_one(gateway):
    with gateway.http("tiny") as http, gateway.http("blue") as other_team:
        others = initialize(other_team).headers["mcp-session-id"]
        used, unused = (initialize(http).headers["mcp-session-id"] for _ in range(2))
        for _ in range(12):
            assert initialize(http).status_code == 200
            assert is_known(http, used)
        assert not is_known(http, unused)
        assert is_known(other_team, others)


def test_sessions_in_use_stay_and_are_charged_for_their_handshakes(gateway, connect):
    capabilities = {"experimental": {"padding": {"text": "x" * 60_000}}}
    with gateway.http("tiny") as http:
        sessions = []
        for _ in range(2):
            sessions.append(initialize(http, capabilities).headers["mcp-session-id"])
            open_stream(gateway, connect, sessions[-1])
        refusal = initialize(http, capabilities)
        assert (refusal.status_code, "limit of 0.5 MB for sessions" in refusal.text) == (429, True)
        assert all(is_known(http, session) for session in sessions)


def test_a_session_has_one_stream_at_a_time_which_ends_with_it(gateway):
    with gateway.http("blue") as http:
        session = {"Mcp-Session-Id": initialize(http).headers["mcp-session-id"]}
        with http.stream("GET", "/mcp", headers=ACCEPT | session) as first:
            assert (first.status_code, http.get("/mcp", headers=ACCEPT | session).status_code) == (200, 409)

        def reopen():
            with http.stream("GET", "/mcp", headers=ACCEPT | session) as stream:
                if stream.status_code == 409:
                    return False
                assert http.delete("/mcp", headers=session).status_code == 200
                return b"data:" not in stream.read()

        eventually(reopen)
        assert not is_known(http, session["Mcp-Session-Id"])


def test_an_idle_session_ends_and_one_with_a_stream_does_not(tmp_path, connect):
    constants = {".mcp.sessions.IDLE_SECONDS": 1, ".mcp.sessions.SWEEP_SECONDS": 0.1}
    with running(tmp_path, constants) as gateway, gateway.http("tiny") as http:
        listening = initialize(http).headers["mcp-session-id"]
        open_stream(gateway, connect, listening)
        idle = initialize(http).headers["mcp-session-id"]
        eventually(lambda: time.sleep(1.5) or not is_known(http, idle))
        assert is_known(http, listening)


def test_a_sign_in_takes_no_long_names_and_no_crowded_form(gateway):
    with gateway.http() as http:
        assert http.post("/sign-in/teams/red/" + "a" * 600).status_code == 404
        assert http.post("/sign-in/teams/red/a", content="a&" * 1000).status_code == 413


def test_large_capabilities_do_not_pile_up_in_memory(gateway):
    capabilities = {"experimental": {"padding": {"text": "x" * 10 * MB}}}
    process = psutil.Process(gateway.process.pid)
    before = process.memory_info().rss
    with gateway.http("blue") as http:
        for _ in range(20):
            http.delete("/mcp", headers={"Mcp-Session-Id": initialize(http, capabilities).headers["mcp-session-id"]})
    assert process.memory_info().rss - before < 150 * MB
    for _ in range(20):
        assert gateway.post("tools/list", token="blue", capabilities=capabilities).status_code == 200
    assert process.memory_info().rss - before < 150 * MB


CHATTY = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
    result |= {"tools": [{"name": "talk"}], "content": []}
    if request.get("method") == "tools/call":
        progress = {"progressToken": request["params"]["_meta"]["progressToken"], "message": "x" * 2**19}
        for step in range(160):
            params = progress | {"progress": step}
            print(json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}), flush=True)
        open(sys.argv[1], "w").close()
    reply = {"result": result}
    if request.get("method") == "server/discover":
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


@pytest.mark.parametrize("params", [{}, {"inputResponses": {}}], ids=["fast path", "SDK"])
def test_a_client_that_is_far_behind_loses_notifications_and_gets_its_result(tmp_path, connect, params):
    done = tmp_path / "done"
    server = {"command": sys.executable, "args": ["-S", "-c", CHATTY, str(done)]}
    with served(write_config(tmp_path, {"a": server})) as gateway:
        client = connect(gateway, request(None, "tools/call", name="a_talk", _meta={"progressToken": 1}, **params))
        eventually(done.exists)
        status, events = answer_on(client)
        client.close()
    assert (status, '"result"' in events[-1000:]) == (200, True)
    assert 16 * MB < len(events) < 50 * MB


def test_a_silent_call_is_pinged_and_hanging_up_cancels_it(connect, tmp_path):
    arguments = {"file": str(tmp_path / "end"), "mark": str(tmp_path / "begun")}
    audit = tmp_path / "state/audit.jsonl"
    cancelled = '"tool":"a_wait_for","server":"a","outcome":"cancelled"'
    with running(tmp_path, {".mcp.reply.PING_SECONDS": 1}) as gateway:
        client = connect(gateway, request("blue", "tools/call", name="a_wait_for", arguments=arguments))
        with response_on(client) as response:
            assert response.readline() == b": ping\r\n"
        eventually((tmp_path / "begun").exists)
        client.close()
        eventually(lambda: audit.exists() and cancelled in audit.read_text())
        (tmp_path / "end").touch()


def test_a_connection_that_stays_idle_after_a_reply_is_closed(impatient, connect):
    client = connect(impatient, HEALTH + b"\r\n")
    with client.makefile("rb") as stream:
        assert stream.read().startswith(b"HTTP/1.1 200")
