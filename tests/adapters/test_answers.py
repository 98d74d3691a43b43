"""What a kit sends and answers, in detail."""

import base64
import json
import struct

import pytest

from gateway import BadRequest
from tests.adapters import rules
from tests.adapters.messages import referenced, uses


def encoded(raw):
    return base64.b64encode(raw).decode()


def png(height):
    return encoded(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 10, height))


def blob(data, kind):
    return {"type": "resource", "resource": {"uri": "file:///a", "blob": data, "mimeType": kind}}


def text(words):
    return {"type": "text", "text": words}


IMAGE = {"type": "image", "data": png(10)}
TALL_JPEG = encoded(b"\xff\xd8\xff\xe0\0\x04..\xff\xc0\0\x11\x08" + struct.pack(">HH", 9000, 10) + b"rest")


@pytest.fixture(scope="module")
def kit(local):
    return local.anthropic()


def checked(kit, message):
    answer = kit.answer(message)
    rules.check_claude({"model": "claude-sonnet-5-5", "tools": kit.tools, "messages": [message, answer]})
    return answer


def test_the_tools_array(kit):
    by_name = {tool["name"]: tool for tool in kit.tools}
    assert [tool["name"] for tool in kit.tools if not tool.get("defer_loading")] == ["search_tools", "fake_echo"]
    assert [tool["name"] for tool in kit.tools if "cache_control" in tool] == ["fake_echo"]
    assert by_name["fake_typed"]["input_examples"] == [{"count": 1}]
    assert "abacus" in by_name["fake_typed"]["description"]
    assert not by_name.keys() & {"fake_crash", "odd_hopeless"}
    assert kit.left_out.keys() == {"fake_typed", "odd_hopeless"}
    assert "time (Clocks and time zones)" in kit.system


def test_both_places_give_the_same(local, remote):
    assert local.anthropic("both", cache=False).tools == remote.anthropic("both", cache=False).tools
    assert local.openai().tools == remote.openai().tools
    assert "cache_control" not in json.dumps(remote.anthropic(cache=False).tools)


def test_a_search_refers_only_to_what_was_sent_and_still_fills_its_limit(kit):
    assert referenced(checked(kit, uses(("search_tools", {"query": "odd_hopeless", "limit": 1})))) != ["odd_hopeless"]
    answer = checked(kit, uses(("search_tools", {"server": "odd", "limit": 3})))
    assert referenced(answer) == ["odd_spaced", "odd_either", "odd_dotted_name"]
    assert len(answer["content"]) == 1


def test_a_note_follows_the_results_unless_the_agent_must_add_its_own(kit):
    search = ("search_tools", {"pattern": "fake_", "limit": 2})
    assert "higher `limit`" in checked(kit, uses(search))["content"][1]["text"]
    assert [block["tool_use_id"] for block in kit.answer(uses(("fake_mine", {}), search))["content"]] == ["toolu_1"]


def test_a_search_without_hits_is_text(kit):
    empty, failed = checked(kit, uses(*[("search_tools", {"pattern": p}) for p in ("zzzz", "(abc")]))["content"]
    assert "No tool matches" in empty["content"][0]["text"]
    assert "is_error" not in empty
    assert "invalid_tool_input" in failed["content"][0]["text"]
    assert failed["is_error"]


def test_what_is_not_the_gateways_is_left_alone(kit, local):
    hosted = {"type": "tool_use", "id": "srvtoolu_1", "name": "fake_echo", "input": {}}
    assert kit.answer({"content": [text("Hi"), hosted, hosted | {"type": "server_tool_use"}]}) is None
    assert kit.answer(uses(("get_weather", {}), ("fake_crash", {}), ("read_result", {}))) is None
    assert kit.answer({"role": "assistant", "content": "Hello"}) is None
    assert local.anthropic("bm25").answer(uses(("search_tools", {"query": "mine"}))) is None
    foreign = {"type": "function_call", "call_id": "1", "name": "fake_echo", "namespace": "crm", "arguments": "{}"}
    assert local.openai().answer([foreign]) == []


def test_calls_run_side_by_side(kit, tmp_path):
    first, second = str(tmp_path / "first"), str(tmp_path / "second")
    message = uses(
        ("fake_wait_for", {"file": first, "mark": second}), ("fake_wait_for", {"file": second, "mark": first})
    )
    assert [result["content"] for result in checked(kit, message)["content"]] == [[text("released")]] * 2


def test_a_call_that_was_cut_off_is_not_made(kit, local):
    whole, cut = kit.answer(uses(("fake_echo", {}), ("fake_note", {"add": "ha"})) | {"stop_reason": "max_tokens"})[
        "content"
    ]
    assert ("is_error" in whole, "is_error" in cut) == (False, True)
    call = {"type": "function_call", "call_id": "1", "name": "fake_note", "arguments": '{"add": "ha'}
    outputs = local.openai().answer([call, call | {"call_id": "2", "arguments": "", "status": "incomplete"}])
    assert [output["output"][:6] for output in outputs] == ["Error:", "Error:"]
    assert kit.answer(uses(("fake_note", {})))["content"][0]["content"] == [text("[]")]


@pytest.mark.parametrize(
    ("result", "kinds", "words"),
    [
        ({"content": [text(""), text("a")]}, ["text"], "a"),
        ({"content": []}, ["text"], "returned nothing"),
        ({"content": [], "structuredContent": {"n": 1}}, ["text"], '{"n":1}'),
        ({"content": [text('{"n": 1}')], "structuredContent": {"n": 1}}, ["text"], '{"n": 1}'),
        ({"content": [text("1"), text("2")], "structuredContent": {"result": [1, 2]}}, ["text", "text"], "1"),
        ({"content": [text("Found one")], "structuredContent": {"id": 7}}, ["text", "text"], '{"id":7}'),
        ({"content": [text("Done")], "structuredContent": {}}, ["text"], "Done"),
        ({"content": [IMAGE], "structuredContent": {"total": 42}}, ["image", "text"], '{"total":42}'),
        ({"content": [IMAGE], "structuredContent": {"content": [IMAGE]}}, ["image"], ""),
        ({"content": [IMAGE], "structuredContent": {"result": png(10)}}, ["image"], ""),
        ({"content": [IMAGE], "structuredContent": {"n": 1, "src": f"![](,{png(10)})"}}, ["image", "text"], "above]"),
        ({"content": [IMAGE | {"mimeType": "image/jpeg"}]}, ["image"], ""),
        ({"content": [{"type": "image", "data": png(10)}], "isError": True}, ["text"], "image/png"),
        ({"content": [{"type": "image", "data": png(9000)}]}, ["text"], "too large"),
        ({"content": [{"type": "image", "data": TALL_JPEG}]}, ["text"], "too large"),
        ({"content": [{"type": "image", "data": "é"}]}, ["text"], "not valid base64"),
        ({"content": [{"type": "image", "data": encoded(b"<svg/>"), "mimeType": "image/svg+xml"}]}, ["text"], "<svg/>"),
        ({"content": [{"type": "audio", "data": encoded(b"RIFF"), "mimeType": "audio/wav"}]}, ["text"], "audio/wav, 4"),
        ({"content": [{"type": "resource_link", "uri": "file:///a", "name": "a"}]}, ["text"], "file:///a"),
        ({"content": [{"type": "resource", "resource": {"uri": "file:///a", "text": "inside"}}]}, ["text"], "inside"),
        ({"content": [blob(encoded(b"%PDF-1.7"), "application/pdf")]}, ["text", "document"], "file:///a"),
        ({"content": [blob(encoded(b"[1]"), "application/json")]}, ["text", "text"], "[1]"),
        ({"content": [blob(encoded(b"PK\0"), "application/zip")]}, ["text", "text"], "cannot be shown"),
        ({"content": [{"type": "tool_reference", "tool_name": "fake_crash"}]}, ["text"], "fake_crash"),
    ],
)
def test_every_kind_of_content_becomes_what_the_apis_take(kit, local, result, kinds, words):
    [block] = checked(kit, uses(("fake_reply", {"result": result})))["content"]
    assert [each["type"] for each in block["content"]] == kinds
    assert words in " ".join(each.get("text", "") for each in block["content"])
    call = {"type": "function_call", "call_id": "1", "name": "fake_reply", "arguments": json.dumps({"result": result})}
    [item] = local.openai().answer({"output": [call]})
    rules.check_openai({"input": [call, item]})
    assert words in str(item["output"])
    assert isinstance(item["output"], str) == (set(kinds) == {"text"} and not result.get("isError"))


def test_failures_reach_the_model(kit):
    message = uses(
        ("fake_typed", {"count": "x"}), ("fake_reply", {"error": {"code": 1, "message": "No."}}), ("fake_echo", 3)
    )
    wrong, refused, malformed = checked(kit, message)["content"]
    assert all(result["is_error"] for result in (wrong, refused, malformed))
    assert "input schema" in wrong["content"][-1]["text"]
    assert refused["content"] == [text("No.")]


def test_long_results_can_be_read_in_parts(local, kit):
    big = uses(("fake_big", {"size": 100_000}))
    assert len(kit.answer(big)["content"][0]["content"][0]["text"]) == 100_000
    cutting = local.anthropic(read_result=True)
    notice = checked(cutting, big)["content"][0]["content"][1]["text"]
    rest = checked(cutting, uses(("read_result", {"id": notice.split('"')[1], "offset": 99_995})))
    assert rest["content"][0]["content"][0] == text("56789")


@pytest.mark.parametrize(
    "message",
    ["Hi", object(), {"output": []}, {"content": [1]}, {"content": [{"type": "tool_use", "name": "fake_echo"}]}],
)
def test_what_is_no_message_is_refused(sift, message):
    with pytest.raises(BadRequest, match="model's"):
        sift.anthropic().answer(message)
