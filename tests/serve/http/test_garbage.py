"""A call that fails frees its data at once. In a reference cycle, that would pile up outside any budget."""

import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from tests.serve.http.test_limits import ACCEPT, initialize
from tests.support.harness import eventually, fake, served, stateless, write_config

TEXT = "x" * 2 * 10**6
ASKABLE = {"elicitation": {}}
FAILURES = {
    "an unknown tool": ("a_nothing", {"text": TEXT}),
    "a server's error": ("a_reply", {"error": {"code": 1, "message": "no", "data": TEXT}}),
    "a crash": ("a_crash", {"words": TEXT}),
    "a deadline": ("impatient_sleep", {"seconds": 5, "text": TEXT}),
}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    servers = {"a": fake(), "impatient": fake(timeout_seconds=0.3)}
    config = write_config(tmp_path_factory.mktemp("garbage"), servers, http={"drain_seconds": 0})
    with served(config, command=[sys.executable, Path(__file__).with_name("without_collector.py")]) as process:
        yield process


def texts_in_cycles(gateway):
    def reports():
        return re.findall(r"Large texts in cycles: (\d+)", gateway.log)

    earlier = len(reports())
    gateway.process.send_signal(signal.SIGUSR1)
    return int(eventually(lambda: reports()[earlier:])[0])


def call_statelessly(http, name, arguments):
    body, headers = stateless("tools/call", {"name": name, "arguments": arguments}, ASKABLE)
    return http.post("/mcp", json=body, headers=headers)


def call_through_call_tool(http, name, arguments):
    return call_statelessly(http, "call_tool", {"name": name, "arguments": arguments})


def call_in_a_session(http, name, arguments):
    headers = ACCEPT | {"Mcp-Session-Id": initialize(http, ASKABLE).headers["mcp-session-id"]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return http.post("/mcp", json=body, headers=headers)


def call_by_rest(http, name, arguments):
    return http.post("/v1/call", json={"name": name, "arguments": arguments})


@pytest.mark.parametrize("call", [call_statelessly, call_through_call_tool, call_in_a_session, call_by_rest])
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_call_leaves_nothing_large_in_a_cycle(gateway, call, failure):
    with gateway.http() as http:
        assert re.search('"isError":true|"error":', call(http, *FAILURES[failure]).text)
    assert texts_in_cycles(gateway) == 0


def test_a_call_whose_client_hangs_up_leaves_nothing_large_in_a_cycle(gateway, tmp_path):
    mark = tmp_path / "started"
    with gateway.http() as http, suppress(httpx2.ReadTimeout):
        http.timeout = httpx2.Timeout(60, read=2)
        call_statelessly(http, "a_sleep", {"seconds": 30, "steps": 0, "mark": str(mark), "text": TEXT})
    assert mark.exists()
    eventually(lambda: '"cancelled"' in gateway.log_file.with_name("state").joinpath("audit.jsonl").read_text())
    assert texts_in_cycles(gateway) == 0
