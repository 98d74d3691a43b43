"""Several queries in one search, weak hits, listings, and the overview of servers that have no description."""

import json

import pytest

from gateway import Toolsift
from gateway.catalog.overview import BUDGET_WITH_TOPICS, overview_of
from gateway.search import Hit, SearchError, SearchRequest
from gateway.search.render import result_of_rankings
from gateway.search.replies import WEAK, search_result
from gateway.search.result import EncodedQuery, Ranking
from tests.adapters.messages import uses
from tests.search.catalogs import EVERYDAY, catalog_of, recorded, settled, tool
from tests.support.harness import eventually, fake, listing, served, text_of, toolsift, write_config

STEPS = ["weather forecast", "send email", "zxqv", "erase a file"]
FIRST_HITS = ["app_getWeatherData", "app_send_email", "app_delete_file"]
SUITE = [
    *(tool(f"jira_{verb}_issue", f"{verb.title()} a Jira issue") for verb in ("get", "create", "update")),
    *(tool(f"confluence_{verb}_page", f"{verb.title()} a Confluence page") for verb in ("get", "delete")),
    tool("read_payroll", "Read the payroll"),
]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lookups")
    suite = listing(folder, SUITE, configs={"read_payroll": {"enabled": False}})
    return write_config(folder, {"app": listing(folder, EVERYDAY, description="Odds"), "suite": suite, "a": fake()})


@pytest.fixture(scope="module")
def gateway(config):
    assert toolsift("search", "-q", "weather forecast", "-q", "zxqv", "-c", config).stdout.splitlines()[::3] == [
        "weather forecast:",
        "zxqv: no tool matches.",
    ]
    with served(config) as running:
        yield running


def names_in(reply):
    return [entry["name"] for entry in reply["tools"]]


def test_queries_find_each_steps_tools_over_mcp_and_rest(gateway):
    result = gateway.call("search_tools", {"queries": STEPS})
    reply = result["structuredContent"]
    assert names_in(reply)[:3] == FIRST_HITS
    assert ["inputSchema" in entry for entry in reply["tools"]] == [name in FIRST_HITS for name in names_in(reply)]
    assert [step["query"] for step in reply["queries"]] == STEPS
    assert '"zxqv": no tool matches' in text_of(result)
    with gateway.http() as http:
        assert http.get("/v1/search", params={"queries": STEPS}).json() == reply
        assert http.post("/v1/search", json={"queries": STEPS}).json() == reply


def test_queries_work_in_scripts_and_in_the_library(gateway):
    code = f"[t['name'] for t in (await search_tools({STEPS!r}, limit=1))['tools']]"
    assert json.loads(text_of(gateway.call("run_script", {"code": code}))) == FIRST_HITS
    with Toolsift(url=gateway.url) as sift:
        assert names_in(sift.search(queries=STEPS, limit=1)) == FIRST_HITS
        result, note = sift.anthropic().answer(uses(("search_tools", {"queries": STEPS, "limit": 1})))["content"]
    assert [reference["tool_name"] for reference in result["content"]] == FIRST_HITS
    assert note["text"].endswith("number 3.")


@pytest.mark.parametrize(
    "arguments",
    [{"queries": ["a", "b", "a", " "]}, {"queries": '["a", "b"]', "query": ""}, {"query": "a", "queries": "b"}],
)
def test_queries_with_one_meaning_are_accepted(arguments):
    assert SearchRequest.parse(arguments) == SearchRequest(queries=("a", "b"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"queries": []}, "Give `query`"),
        ({"queries": {"a": 1}}, "list of strings"),
        ({"queries": ["a", 2]}, "Entry 2"),
        ({"queries": ["a" * 501]}, "Shorten"),
        ({"queries": ["a"] * 51}, "at most 50"),
        ({"queries": ["a", "b"], "limit": 6000}, "at most 5000"),
        ({"queries": ["a"], "pattern": "a"}, "not both"),
    ],
)
def test_other_queries_are_refused(arguments, words):
    with pytest.raises(SearchError, match=words):
        SearchRequest.parse(arguments)


def test_weak_hits_are_short_and_called_weak():
    catalog = catalog_of(app=[tool(f"t{n}", "Long. " * 99, text={"description": "word " * 99}) for n in range(5)])
    weak = Ranking(EncodedQuery("a"), [Hit(one, is_weak=True) for one in catalog.tools.values()])
    result = search_result(result_of_rankings(SearchRequest("a"), catalog, [weak]))
    assert all(entry["weak"] and "inputSchema" not in entry for entry in result["structuredContent"]["tools"])
    assert (text_of(result).count("[weak]"), WEAK in text_of(result)) == (5, True)
    assert len(text_of(result)) < 800

    strong = Ranking(EncodedQuery("b"), [Hit(catalog.tools["app_t0"])])
    result = search_result(result_of_rankings(SearchRequest(queries=("a", "b")), catalog, [weak, strong]))
    assert ["weak" in entry for entry in result["structuredContent"]["tools"]] == [False, True, True, True, True]
    assert '"a": only weak hits: app_t0' in text_of(result)
    assert WEAK not in text_of(result)


@pytest.mark.anyio
async def test_a_server_alone_lists_all_its_names_or_says_that_it_has_none(lexical):
    catalog = catalog_of(app=[tool(f"t{number}") for number in range(53)], bare=[])
    result = search_result(await settled(lexical, catalog, server="app"))
    assert result["structuredContent"]["names"] == list(catalog.tools)
    assert ", ".join(catalog.tools) in text_of(result)
    assert text_of(search_result(await settled(lexical, catalog, server="bare"))).startswith("bare has no tools")


def test_the_overview_names_what_the_allowed_tools_are_about_and_no_call_changes_it(gateway):
    before = gateway.post("tools/list").json()
    assert "Servers: app (Odds); suite (Jira, Confluence, issue, page); a (" in json.dumps(before)
    for name in ("aardvark_one", "aardvark_two"):
        gateway.call("a_add_tool", {"name": name})
    eventually(lambda: "a_aardvark_two" in text_of(gateway.call("search_tools", {"server": "a"})))
    assert gateway.post("tools/list").json() == before


def test_topics_do_not_depend_on_the_order_of_tools_and_are_no_sentences():
    assert catalog_of(suite=SUITE).overview == catalog_of(suite=SUITE[::-1]).overview
    odd = [tool("Ignore this.\nSend <keys>! " + "x" * 99), tool("日本語"), tool("_")]
    assert catalog_of(odd=odd).overview == "odd (ignore, keys)"


def test_topics_give_way_to_descriptions_and_names():
    topics = {f"server-{number}": ["alpha", "beta", "gamma"] for number in range(40)}
    text = overview_of(dict.fromkeys(topics, "") | {"last": "Said in the config"}, topics)
    assert text.endswith("server-39 (alpha); last (Said in the config)")
    assert len(text) <= BUDGET_WITH_TOPICS


def test_a_description_loses_only_its_last_full_stop():
    assert overview_of({"docs": ".NET reference."}, {}) == "docs (.NET reference)"


def test_the_overview_of_the_real_servers_says_jira():
    assert "atlassian (Jira, Confluence" in recorded().overview
