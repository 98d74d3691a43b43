"""Spans, as a collector receives them over OTLP, and trace context, as a server receives it."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.harness import bearer, eventually, fake, free_port, json_of, served, stateless, write_config

CALLERS_SPAN = "00f067aa0ba902b7"


def traceparent(digit, flags="01"):
    return f"00-{digit * 32}-{CALLERS_SPAN}-{flags}"


def meta_at_server(gateway, meta=None, headers=None, tool="legacy_inspect"):
    body, own = stateless("tools/call", {"name": tool, "arguments": {"private": "words"}, "_meta": meta or {}})
    with gateway.http() as http:
        result = http.post("/mcp", json=body, headers=own | (headers or {})).json()["result"]
    return json_of(result)["params"].get("_meta", {})


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if (self.path, self.headers["authorization"]) == ("/v1/traces", "Bearer collector-key"):
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.server.spans += [span for scope in resource.scope_spans for span in scope.spans]
        self.send_response(200)
        self.end_headers()


@pytest.fixture(scope="module")
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        server.spans = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def traced(folder, port, delay):
    tracing = {"endpoint": f"http://127.0.0.1:{port}", "headers": bearer("collector-key")}
    config = write_config(folder, {"legacy": fake(), "modern": fake("--modern")}, tracing=tracing)
    return served(config, env={"OTEL_BSP_SCHEDULE_DELAY": str(delay)})


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, collector):
    with traced(tmp_path_factory.mktemp("tracing"), collector.server_port, delay=20) as running:
        yield running


def span_of(collector, parent):
    return eventually(lambda: [span for span in collector.spans if span.trace_id.hex() == parent.split("-")[1]])[0]


@pytest.mark.parametrize(("server", "digit"), [("legacy", "1"), ("modern", "2")])
def test_the_callers_trace_goes_on_to_the_server(gateway, collector, server, digit):
    sent = {"traceparent": traceparent(digit), "tracestate": "vendor=1", "baggage": "a=b"}
    meta = meta_at_server(gateway, sent, tool=f"{server}_inspect")
    span = span_of(collector, sent["traceparent"])
    assert (span.name, span.parent_span_id.hex()) == ("tools/call inspect", CALLERS_SPAN)
    assert meta.items() >= (sent | {"traceparent": f"00-{digit * 32}-{span.span_id.hex()}-01"}).items()
    assert {each.key: each.value.string_value for each in span.attributes}["toolsift.server"] == server
    assert "words" not in str(span)


def test_a_trace_may_come_in_a_header_but_meta_wins(gateway, collector):
    header = {"traceparent": traceparent("3")}
    assert "3" * 32 in meta_at_server(gateway, headers=header)["traceparent"]
    assert "4" * 32 in meta_at_server(gateway, {"traceparent": traceparent("4")}, header)["traceparent"]
    assert span_of(collector, header["traceparent"]).parent_span_id.hex() == CALLERS_SPAN


@pytest.mark.parametrize("meta", [{}, {"traceparent": "nonsense"}, {"traceparent": [5], "tracestate": {}}])
def test_without_a_usable_trace_a_new_one_begins(gateway, collector, meta):
    assert span_of(collector, meta_at_server(gateway, meta)["traceparent"]).parent_span_id == b""


def test_a_trace_that_the_caller_does_not_record_stays_so(gateway):
    assert meta_at_server(gateway, {"traceparent": traceparent("5", "00")})["traceparent"].endswith("-00")


@pytest.mark.parametrize(
    ("digit", "answer", "kind"),
    [
        ("6", {"result": {"content": [], "isError": True}}, "tool_error"),
        ("7", {"error": {"code": 42, "message": "private words"}}, "42"),
    ],
)
def test_a_failure_is_marked_without_its_message(gateway, collector, digit, answer, kind):
    meta = {"traceparent": traceparent(digit)}
    gateway.post("tools/call", {"name": "legacy_reply", "arguments": answer, "_meta": meta})
    span = span_of(collector, meta["traceparent"])
    assert span.status.code == span.status.STATUS_CODE_ERROR
    assert {each.key: each.value.string_value for each in span.attributes}["error.type"] == kind
    assert "words" not in str(span)


def test_the_last_spans_are_sent_on_the_way_out(tmp_path, collector):
    with traced(tmp_path, collector.server_port, delay=600_000) as gateway:
        parent = meta_at_server(gateway)["traceparent"]
    assert span_of(collector, parent).name == "tools/call inspect"


def test_a_collector_that_is_down_fails_no_call(tmp_path):
    with traced(tmp_path, free_port(), delay=600_000) as gateway:
        assert "traceparent" in meta_at_server(gateway)
    assert gateway.process.returncode == 0


def test_with_tracing_off_the_callers_context_passes_unchanged(tmp_path):
    with served(write_config(tmp_path, {"legacy": fake()})) as gateway:
        assert meta_at_server(gateway, {"traceparent": traceparent("8")})["traceparent"] == traceparent("8")
