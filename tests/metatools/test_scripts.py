"""`run_script`: its calls are ordinary calls, and its answer is enough to go on with."""

import json
import re

import anyio
import pytest
from mcp_types import ElicitResult

from gateway import Toolsift
from gateway.errors import ToolsiftError
from gateway.metatools.script_report import report
from gateway.scripts.types import Outcome
from tests.adapters.messages import uses
from tests.support.harness import (
    ERAS,
    eventually,
    fake,
    json_of,
    listing,
    served,
    soon,
    text_of,
    toolsift,
    write_config,
)

pytestmark = pytest.mark.anyio

KEY = "Zq7Lw2Xv5Rt8Bn3Mc6k9"
GUARDS = {
    "note": {"confirm": True},
    "crash": {"enabled": False},
    "typed": {"arguments": {"count": {"maximum": 5}}, "fixed": {"label": "fixed"}},
}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    servers = {"a": fake(), "help-desk": fake("--modern"), "guarded": fake(configs=GUARDS, env={"API_KEY": KEY})}
    teams = {
        "red": {"tokens": "red", "servers": list(servers)},
        "narrow": {"tokens": "narrow", "servers": ["a"], "limits": {"concurrent_calls": 1}},
        "slow": {"tokens": "slow", "servers": ["a"], "limits": {"calls_per_minute": 3}},
        "off": {"tokens": "off", "servers": ["a"], "scripts": {"enabled": False}},
        **{era: {"tokens": era, "servers": ["a"]} for era in ERAS},
    }
    return write_config(tmp_path_factory.mktemp("scripts"), servers, teams=teams)


@pytest.fixture(scope="module")
def gateway(config):
    with served(config) as running:
        yield running


@pytest.fixture
def run(gateway):
    return lambda code, team="red", tool="run_script": gateway.call(tool, {"code": code}, token=team)


def audit(config):
    return [json.loads(line) for line in (config.parent / "state/audit.jsonl").read_text().splitlines()]


def listed(gateway, team, path="/mcp"):
    return {tool["name"] for tool in gateway.post("tools/list", path=path, token=team).json()["result"]["tools"]}


@pytest.mark.quick
def test_a_script_calls_tools_in_every_spelling_and_answers_with_its_output(run):
    code = """
one = await call_tool("a_echo", {"n": 1})
print(one["n"], await help_desk_echo(n=2), await a_echo({"n": 3}))
print(await call_tool(name="help-desk_echo", arguments={"n": 4}), await call_tool("a_echo"))
found = await search_tools("repeat the arguments", server="a")
{"first": found["tools"][0]["name"]}
"""
    assert text_of(run(code)) == "1 {'n': 2} {'n': 3}\n{'n': 4} {}\n" + '{"first":"a_echo"}'


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("await guarded_crash()", "Unknown tool: guarded_crash"),
        ("await guarded_typed(count=6)", "guarded_typed was not called"),
        ("await a_typed(count=1, lable='x')", "It has no argument `lable`"),
        ("await a_typed()", "a_typed failed: count is wrong"),
        ("await a_reply(error={'code': -32000, 'message': 'no luck'})", "a_reply failed: no luck"),
        ("await a_echo(1)", "Give its arguments by name"),
        ("await call_tool('run_script', {'code': '1'})", "Unknown tool: run_script"),
        ("await call_read_tool('a_note')", "not known to be read-only"),
    ],
)
def test_a_call_that_is_refused_or_fails_raises(run, code, said):
    assert said in text_of(run(f"try:\n    {code}\nexcept Exception as error:\n    print(error)"))


def test_fixed_arguments_and_redaction_hold(run):
    result = run("print(await guarded_typed(count=1), (await guarded_whoami())['env']['API_KEY'][::-1])")
    assert "'label': 'fixed'" in text_of(result)
    assert KEY[::-1] not in text_of(result)
    assert "Do not write the placeholder back" in result["content"][1]["text"]


def test_the_read_only_form_calls_only_read_only_tools(run):
    assert json_of(run("await a_echo(n=1)", tool="run_read_script")) == {"n": 1}
    assert "was not called. Use run_script." in text_of(run("await a_note(add='x')", tool="run_read_script"))


def test_calls_wait_for_a_slot_and_count_towards_the_rate(run, config):
    code = "import asyncio\nlen(await asyncio.gather(*[a_echo(n=n) for n in range(40)]))"
    assert text_of(run(code, "narrow")) == "40"
    assert "at its limit of 3 calls a minute" in text_of(run("for n in range(5):\n    await a_echo()", "slow"))

    def of_team():
        lines = [line for line in audit(config) if line["team"] == "slow"]
        return len(lines) == 4 and lines

    lines = eventually(of_team)
    assert [line["outcome"] for line in lines] == ["ok", "ok", "limited", "error"]
    assert lines[-1]["tool"] == "run_script"
    assert len({line["script"] for line in lines}) == 1


def test_a_failure_says_where_and_which_calls_had_run(run):
    result = run("print('begun')\nrow = await a_echo(id=7)\nrow['name']")
    assert result["isError"]
    assert text_of(result).splitlines()[0] == "The script failed at line 3: row['name']"
    for part in ("KeyError", '1. a_echo {"id":7} succeeded', "a_echo last returned {id: int}", "It printed:\nbegun"):
        assert part in text_of(result)


@pytest.mark.parametrize("name", ["echo", "mcp__toolsift__a_echo"])
def test_a_tool_under_another_name_is_pointed_out(run, name):
    assert 'await call_tool("a_echo", {...})' in text_of(run(f"await a_echo()\nawait {name}()"))


def test_after_a_failure_among_many_calls_each_ones_fate_is_known(run):
    code = "import asyncio\nawait asyncio.gather(*[a_typed(count=n) if n != 50 else a_typed() for n in range(200)])"
    said = text_of(run(code))
    assert "a_typed: 1 failed, {}" in said
    calls = json_of(run(re.search(r"`(await read_result.*)`", said)[1]))
    assert {call["status"] for call in calls} == {"succeeded", "failed"}
    assert calls[50] == {"tool": "a_typed", "arguments": "{}", "status": "failed"}


@pytest.mark.parametrize("era", ERAS)
async def test_a_script_waits_while_the_user_is_asked(gateway, era):
    asked = []

    async def answer(context, params):
        asked.append(params.message)
        return ElicitResult(action="decline" if "never" in params.message else "accept", content={"name": "Ann"})

    code = f"""
import asyncio
before = await a_note(add="once {era}")
await guarded_note(add="{era}")
try:
    await guarded_note(add="never")
except Exception as error:
    print(error)
answers = await asyncio.gather(a_ask(), a_ask(), help_desk_ask())
print([one["result"]["content"]["name"] for one in answers], (await a_note()).count("once {era}"))
"""
    async with gateway.client(token="red", era=era, elicitation_callback=answer) as client:
        declined, names = text_of(await client.call_tool("run_script", {"code": code})).splitlines()
    assert asked[:2] == [f'Run guarded_note?\nadd: "{era}"', 'Run guarded_note?\nadd: "never"']
    assert "the user declined it" in declined
    assert names == "['Ann', 'Ann', 'Ann'] 1"


def test_only_the_same_caller_and_script_can_go_on_after_a_question(gateway):
    def post(team, **params):
        request = {"name": "run_script", "arguments": {"code": "await a_ask()"}} | params
        return gateway.post("tools/call", request, token=team, capabilities={"elicitation": {}}).json()

    asked = post("red")["result"]
    answers = {key: {"action": "decline"} for key in asked["inputRequests"]}
    again = {"requestState": asked["requestState"], "inputResponses": answers}
    assert "error" in post("narrow", **again)
    assert "error" in post("red", **again, arguments={"code": "1"})
    assert json_of(post("red", **again)["result"]) == {"result": {"action": "decline"}}
    assert "error" in post("red", **again)


def test_where_nobody_can_be_asked_the_call_fails_with_its_approval(run, config):
    code = "try:\n    print(await guarded_note(add='paid'))\nexcept Exception:\n    pass"
    call_id = re.search(r"toolsift approve (\w+)", str(run(code)))[1]
    assert toolsift("approve", call_id, "-c", config).returncode == 0
    assert "'paid'" in text_of(run(code))


@pytest.mark.parametrize("printed", [1, 30_000])
def test_caught_approvals_are_all_told_or_counted(run, printed):
    code = f"""
for n in range(12):
    try:
        await guarded_note(add=f"{printed}-{{n}}")
    except Exception:
        pass
print("x\\n" * {printed})
"""
    answer = str(run(code)["content"])
    assert len(set(re.findall(r"toolsift approve (\w+)", answer))) == 10
    assert "2 more" in answer


async def test_other_notices_do_not_crowd_out_an_approval():
    notices = [f"Notice {n}." for n in range(7)]
    result = await report(None, Outcome(printed="done"), [], ["Approve it."], notices)
    said = [block["text"] for block in result["content"]]
    assert len(said) == 8 and "Approve it." in said[1] and "Left out: 2 more notices." in said[-1]


@pytest.mark.parametrize("era", ERAS)
async def test_progress_rises_and_cancelling_ends_the_calls(gateway, config, tmp_path, era):
    progress = []

    async def note(done, total, message):
        progress.append(done)

    def cancelled():
        return [line["tool"] for line in audit(config) if line["outcome"] == "cancelled" and line["team"] == era]

    mark = tmp_path / "mark"
    code = f"await a_sleep(seconds=0.4, steps=2)\nawait a_wait_for(file={str(tmp_path / 'go')!r}, mark={str(mark)!r})"
    async with gateway.client(token=era, era=era) as client:
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: client.call_tool("run_script", {"code": code}, progress_callback=note))
            await soon(mark.exists)
            group.cancel_scope.cancel()
        await soon(lambda: cancelled() == ["a_wait_for", "run_script"])
    (tmp_path / "go").touch()
    assert progress[:2] == [1, 2]


def test_a_script_reads_all_of_a_result_that_was_cut(gateway, run):
    cut = gateway.call("call_tool", {"name": "a_big", "arguments": {"size": 600_000, "unit": "x"}}, token="red")
    reading = re.search(r"In run_script, `(.*)` gives all", cut["content"][1]["text"])[1]
    assert text_of(run(f"len({reading})")) == "600000"
    assert "expired" in text_of(run(reading, "narrow"))
    cut = gateway.call("call_tool", {"name": "a_big", "arguments": {"size": 50_000}}, token="off")
    assert "run_script" not in cut["content"][1]["text"]


def test_describe_tools_shows_the_teams_own_shapes_without_values(gateway):
    def described(team):
        return gateway.call("describe_tools", {"names": ["a_reply"]}, token=team)

    rows = [{"id": 1, "by": {"ann@example.com": 2.5}}, {"id": 2, "by": None, "tags": ["private"]}]
    gateway.call("a_reply", {"result": {"content": [{"type": "text", "text": str(rows)}]}}, token="red")
    assert "last_returned: [{id: int, by: {<key>: float}|None, tags?: [str]}]" in text_of(described("red"))
    assert "last_returned" not in str(described("narrow"))


def test_a_hit_names_the_fields_that_its_tool_declares(tmp_path):
    schema = {"type": "object", "properties": {"content": {"type": "string"}}, "required": ["content"]}
    tools = [{"name": "read", "inputSchema": {"type": "object"}, "outputSchema": schema}]
    with served(write_config(tmp_path, {"a": listing(tmp_path, tools)})) as other:
        assert "\nreturns: {content: string}" in text_of(other.call("search_tools", {"query": "a_read"}))


def test_who_is_offered_scripts(gateway, run, config, tmp_path):
    both = {"run_script", "run_read_script"}
    assert both <= listed(gateway, "red")
    assert not both & (listed(gateway, "off") | listed(gateway, "narrow", "/mcp/full"))
    assert "turned off for this team" in text_of(run("1", "off"))
    assert "`scripts.full_surface`" in text_of(gateway.call("run_script", {"code": "1"}, path="/mcp/full", token="red"))
    with served(write_config(tmp_path, {"a": fake()}, scripts={"full_surface": True})) as other:
        assert both <= listed(other, None, "/mcp/full")
        assert json_of(other.call("run_script", {"code": "await a_echo(n=1)"}, path="/mcp/full")) == {"n": 1}


def test_rest_has_it_as_an_option(gateway):
    with gateway.http("red") as http:
        assert "run_script" not in http.get("/v1/openai/tools").text
        assert "run_script" in http.get("/v1/openai/tools?run_script=true").text
    with gateway.http("off") as http:
        assert "turned off" in http.get("/v1/openai/tools?run_script=true").text


def test_an_agents_script_does_not_lose_time_while_its_program_asks(tmp_path):
    async def confirm(call):
        await anyio.sleep(2.2)
        return True

    config = write_config(tmp_path, {"a": fake(configs=GUARDS)}, scripts={"timeout_seconds": 2})
    with Toolsift(config, confirm=confirm) as sift:
        kit = sift.anthropic(run_script=True)
        sift.call("a_echo")
        answer = kit.answer(uses(("run_script", {"code": "(await a_note(add='paid'))[0].upper()"})))
        assert "PAID" in str(answer)
        assert text_of(sift.call("run_script", {"code": "6 * 7"})) == "42"


def test_without_the_sandbox_the_reason_is_given(tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.core.scripts.is_sandbox_installed", lambda: False)
    with Toolsift(write_config(tmp_path, {})) as sift, pytest.raises(ToolsiftError, match="pydantic-monty"):
        sift.openai(run_script=True)
