"""What SIGTERM does to requests that are under way."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx2
import pytest

from tests.support.harness import (
    PATIENCE,
    eventually,
    fake,
    is_alive,
    is_listening,
    json_of,
    served,
    stateless,
    text_of,
    write_config,
)


def test_calls_finish_while_the_port_is_closed_and_streams_hold_nothing_up(tmp_path):
    begun, release = tmp_path / "begun", tmp_path / "release"
    config = write_config(tmp_path, {"fake": fake()}, http={"drain_seconds": 600})
    with served(config) as gateway, ThreadPoolExecutor() as threads, gateway.http() as idle, gateway.http() as other:
        port, server = urlsplit(gateway.url).port, json_of(gateway.call("fake_whoami"))["pid"]
        assert idle.get("/metrics/all").status_code == 404
        body, headers = stateless("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
        with other.stream("POST", "/mcp", json=body, headers=headers) as stream:
            assert stream.headers["content-type"].startswith("text/event-stream")
            call = threads.submit(gateway.call, "fake_wait_for", {"file": str(release), "mark": str(begun)})
            eventually(begun.exists)
            gateway.process.terminate()
            eventually(lambda: not is_listening(port))
            last = idle.get("/readyz")
            assert (last.status_code, last.json(), last.headers["connection"]) == (503, {"status": "draining"}, "close")
            release.touch()
            assert text_of(call.result()) == "released"
            assert gateway.process.wait(PATIENCE) == 0
    assert not is_alive(server)


def test_a_request_whose_body_is_still_coming_is_answered(tmp_path):
    body, headers = stateless("tools/call", {"name": "fake_echo", "arguments": {"late": True}})
    content = json.dumps(body).encode()
    headers |= {"Host": "localhost", "Content-Type": "application/json", "Content-Length": len(content)}
    lines = ["POST /mcp HTTP/1.1", "Expect: 100-continue", *(f"{name}: {value}" for name, value in headers.items())]
    with served(write_config(tmp_path, {"fake": fake()}, http={"drain_seconds": 600})) as gateway:
        port = urlsplit(gateway.url).port
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
            connection.sendall("\r\n".join([*lines, "", ""]).encode())
            assert b"100 Continue" in connection.recv(100)
            gateway.process.terminate()
            eventually(lambda: not is_listening(port))
            connection.sendall(content)
            reply = connection.makefile("rb").read()
    assert json_of(json.loads(reply.partition(b"\r\n\r\n")[2])["result"]) == {"late": True}


def test_connections_that_wait_to_be_accepted_are_answered(tmp_path):
    with served(write_config(tmp_path, {})) as gateway:
        gateway.post("tools/list")
        gateway.process.send_signal(signal.SIGSTOP)
        waiting = [socket.create_connection(("127.0.0.1", urlsplit(gateway.url).port), PATIENCE) for _ in range(100)]
        for connection in waiting:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        gateway.process.terminate()
        gateway.process.send_signal(signal.SIGCONT)
        for connection in waiting:
            with connection:
                assert connection.recv(12) == b"HTTP/1.1 200"


def test_a_call_that_outlasts_the_drain_is_cut_off(tmp_path):
    begun = tmp_path / "begun"
    config = write_config(tmp_path, {"fake": fake()}, http={"drain_seconds": 0.1})
    with served(config) as gateway, ThreadPoolExecutor() as threads:
        call = threads.submit(gateway.call, "fake_sleep", {"seconds": 600, "mark": str(begun)})
        eventually(begun.exists)
        gateway.process.terminate()
        assert gateway.process.wait(PATIENCE) == 0
        with pytest.raises(httpx2.TransportError):
            call.result()
        assert "cut off" in gateway.log
