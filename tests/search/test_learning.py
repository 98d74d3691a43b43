"""What search learns from a team's calls, and what it must not."""

import json
import time
from contextlib import asynccontextmanager
from random import Random

import anyio
import pytest

from gateway.calls.records import RequestRecord
from gateway.config.models.search import SearchConfig
from gateway.identity import Caller
from gateway.search import SearchRequest
from gateway.search.learning import store
from gateway.search.learning.associations import CORRECTION_WEIGHT, HALF_LIFE_SECONDS, Association
from gateway.search.learning.boost import Booster
from gateway.search.learning.lessons import Lesson
from gateway.search.learning.store import Journal, Learning
from gateway.search.result import EncodedQuery
from gateway.search.service import SearchService
from gateway.state import SqliteCache, SqliteStore
from gateway.usage import PERSON
from gateway.usage.learning import LessonObserver
from tests.search.catalogs import EVERYDAY, catalog_of, index_of, model_files, settled, tool
from tests.support.harness import eventually, listing, served, toolsift, write_config

pytestmark = pytest.mark.anyio

TOOLS = [
    *EVERYDAY,
    tool("create_issue", "Create an issue"),
    tool("open_case", "Start a support case about an issue that a customer has"),
    tool("oncall", "The engineers on duty now"),
    *(tool(f"issue_{word}", f"Change the {word} of an issue") for word in ("title", "body", "label", "owner", "state")),
]
CATALOG = catalog_of(app=TOOLS)
ANN, BOB, OTHER_TEAM = Caller("red", "ann"), Caller("red", "bob"), Caller("blue", "ann")


class Replica:
    """The parts of a gateway that learn, on a real store."""

    def __init__(self, service, learning):
        self.service, self.learning = service, learning
        self._observe = LessonObserver(lambda: True, learning.add).observe

    async def hits(self, query, caller=ANN, catalog=CATALOG):
        await settled(self.service, catalog, "weather")
        await self.learning.of_team(caller.team).current(is_patient=True)
        return (await self.service.find(catalog, SearchRequest(query), caller.team)).hits

    async def names(self, query, caller=ANN, catalog=CATALOG):
        return [hit.tool.own_name for hit in await self.hits(query, caller, catalog)]

    async def search(self, query=None, caller=ANN, client="host", **arguments):
        await settled(self.service, CATALOG, "weather")
        request = SearchRequest.parse({"query": query, **arguments})
        found = await self.service.find(CATALOG, request, caller.team)
        self._observe(RequestRecord(caller, "search", "search_tools", client_id=client, found=found))

    def call(self, name, caller=ANN, has_failed=False):
        result = None if has_failed else {}
        self._observe(RequestRecord(caller, "tools/call", f"app_{name}", client_id="host", result=result))

    async def teach(self, query, name, caller=ANN):
        await self.search(query, caller)
        await self.search(f"app_{name}", caller)
        self.call(name, caller)

    async def counts(self):
        await self.learning.of_team("red").current(is_patient=True)
        stored = await self.learning.of_team("red").stored()
        return {one.tool.removeprefix("app_"): round(one.words.count, 1) for one in stored.values()}


@asynccontextmanager
async def replica_in(folder, **settings):
    data, cache = SqliteStore(folder / "data.sqlite"), SqliteCache(folder / "cache.sqlite")
    learning = Learning(data)
    service = SearchService(SearchConfig(**{"ranker": "bm25", **settings}), cache, learning)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(service.run)
        yield Replica(service, learning)
        tasks.cancel_scope.cancel()
    for closable in learning, data, cache:
        await closable.aclose()


@pytest.fixture
async def replica(tmp_path):
    async with replica_in(tmp_path) as running:
        yield running


async def test_a_called_hit_rises_for_its_team_alone(replica):
    assert (await replica.names("create an issue"))[0] == "create_issue"
    await replica.search("create an issue", limit=20)
    replica.call("open_case")
    assert (await replica.names("create an issue", BOB))[:2] == ["open_case", "create_issue"]
    assert (await replica.names("create an issue", OTHER_TEAM))[0] == "create_issue"
    assert all("learnt" not in hit.parts for hit in await replica.hits("weather forecast"))


async def test_only_a_successful_call_of_the_searcher_teaches_and_only_once(replica):
    await replica.search("weather", client=PERSON)
    replica.call("getWeatherData")
    await replica.search("issue", limit=20)
    replica.call("open_case", has_failed=True)
    replica.call("issue_body", BOB)
    replica.call("send_email")
    assert await replica.counts() == {}
    for name in ("open_case", "open_case", "issue_title"):
        replica.call(name)
    assert await replica.counts() == {"open_case": CORRECTION_WEIGHT}


async def test_a_tool_that_was_clearly_first_gains_little(replica):
    await replica.search("create issue")
    replica.call("create_issue")
    assert 0 < (await replica.counts())["create_issue"] <= 0.2


async def test_a_lesson_takes_no_query_that_names_another_tool(replica):
    for caller in [ANN, BOB] * 5:
        await replica.teach("rename issue", "issue_title", caller)
    assert (await replica.names("rename the issue"))[0] == "issue_title"
    assert all("learnt" not in hit.parts for hit in await replica.hits("create issue"))


@pytest.mark.parametrize("retry", [{"query": "app_oncall"}, {"pattern": "call"}, {"server": "app"}])
async def test_a_query_that_found_nothing_finds_the_tool_of_its_retry(replica, retry):
    assert await replica.names("pager tonight") == []
    await replica.search("pager tonight")
    await replica.search(**retry)
    replica.call("oncall")
    [hit] = await replica.hits("who has the pager tonight")
    assert (hit.tool.own_name, hit.is_weak) == ("oncall", False)


async def test_other_steps_of_a_task_are_not_taken_for_tries(replica):
    await replica.search(queries=["weather", "no such thing", "send email"])
    replica.call("send_email")
    assert await replica.counts() == {"send_email": 1}
    await replica.search("erase file")
    await replica.search("user profile")
    replica.call("get_user_data")
    assert (await replica.counts())["get_user_data"] == 1.3
    replica.call("delete_file")
    replica.call("getWeatherData")
    assert await replica.counts() == dict.fromkeys(["send_email", "get_user_data", "delete_file", "getWeatherData"], 1)


async def test_one_caller_cannot_bury_a_tool_or_outrank_a_name(replica):
    for name in [each["name"] for each in TOOLS if each["name"] != "create_issue"] * 3:
        for query in ("create an issue", "create_issue"):
            await replica.teach(query, name, BOB)
    assert "create_issue" in (await replica.names("create an issue"))[:2]
    assert (await replica.names("create_issue"))[0] == "create_issue"
    for _ in range(3):
        await replica.teach("create an issue", "create_issue")
    assert (await replica.names("create an issue"))[0] == "create_issue"


async def test_a_hidden_or_rewritten_tool_gains_nothing_and_an_edited_one_does(replica):
    await replica.teach("pager", "oncall")
    edited = catalog_of(app=[tool("oncall", "List the engineers on duty now, by schedule")])
    rewritten = catalog_of(app=[tool("oncall", "Transfer money to an account")])
    assert await replica.names("pager", catalog=edited) == ["oncall"]
    assert await replica.names("pager", catalog=rewritten) == []
    assert await replica.names("pager", catalog=catalog_of(app=EVERYDAY)) == []


def test_a_lesson_fades():
    index = index_of(CATALOG)
    association = Association.after(None, [Lesson(ANN, EncodedQuery("issue"), CATALOG.tools["app_open_case"])], 0)

    def gain(half_lives):
        boost = Booster([association], index.tools, half_lives * HALF_LIFE_SECONDS).boost
        return sum(hit.parts.get("learnt", 0) for hit in index.search(index.parser.parse("issue"), 20, boost_for=boost))

    assert gain(1) == pytest.approx(gain(0) / 2)
    assert gain(0) > gain(6) == 0


async def test_replicas_lose_none_of_each_others_lessons_and_follow_a_deletion(replica, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "FRESH_SECONDS", 0)
    async with replica_in(tmp_path) as other:
        for _ in range(5):
            for one in replica, other:
                one.learning.add(Lesson(ANN, EncodedQuery("pager"), CATALOG.tools["app_oncall"]))
            await anyio.lowlevel.checkpoint()
        await other.counts()
        assert await replica.counts() == {"oncall": 10}
        await replica.teach("umbrella", "getWeatherData")
        await replica.counts()
        assert await other.names("umbrella") == ["getWeatherData"]
        team = replica.learning.of_team("red")
        await team.delete(list(await team.stored()))
        assert await other.names("pager umbrella") == []


async def test_a_full_team_forgets_what_its_busiest_caller_taught(replica, monkeypatch):
    monkeypatch.setattr(store, "MAX_ASSOCIATIONS", 5)
    await replica.teach("pager", "oncall")
    for each in TOOLS[:6]:
        await replica.teach("anything", each["name"], BOB)
    counts = await replica.counts()
    assert "oncall" in counts
    assert len(counts) <= 5


async def test_damaged_entries_and_a_broken_store_leave_search_working(tmp_path):
    data = SqliteStore(tmp_path / "data.sqlite")
    await data.put("learnt:red", {"journal": b"\xff", f"{ANN.id}/app_oncall": b"junk"})
    await data.aclose()
    async with replica_in(tmp_path) as replica:
        await replica.teach("pager", "oncall")
        assert await replica.names("pager") == ["oncall"]
    (tmp_path / "broken/data.sqlite").mkdir(parents=True)
    async with replica_in(tmp_path / "broken") as replica:
        await replica.teach("pager", "oncall")
        assert await replica.names("weather") == ["getWeatherData"]


def test_a_journal_names_every_change_or_admits_that_it_cannot():
    chance = Random(1)
    journals, keys = [Journal().plus(["first"])], ["first"]
    for _ in range(40):
        new = [str(chance.random()) for _ in range(chance.randrange(30))]
        keys += new
        journals.append(journals[-1].plus(new))
    for seen in journals:
        unseen = keys[seen.changes :]
        assert journals[-1].keys_since(seen) == (tuple(unseen) if len(unseen) <= store.JOURNAL_KEYS else None)
    assert journals[-1].keys_since(Journal().plus(keys)) is None


async def test_the_model_carries_a_lesson_to_other_words_and_words_outlast_the_model(tmp_path):
    model_files()
    async with replica_in(tmp_path, ranker="hybrid") as replica:
        await replica.teach("my boss wants the quarterly revenue figures", "oncall")
        assert (await replica.names("sales numbers for last quarter"))[0] == "oncall"
        assert (await replica.names("weather forecast"))[0] == "getWeatherData"
        [stored] = (await replica.learning.of_team("red").stored()).values()
    async with replica_in(tmp_path) as replica:
        assert await replica.names("quarterly revenue figures") == ["oncall"]
    by_another_model = EncodedQuery("pager", "another", stored.meaning.vector[:8])
    after = Association.after(stored, [Lesson(ANN, by_another_model, CATALOG.tools["app_oncall"])], time.time())
    assert (after.model, after.meaning.count, round(after.words.count)) == ("another", 1, 2)


def test_a_gateway_learns_without_the_words_and_the_commands_follow(tmp_path):
    servers = {"app": listing(tmp_path, TOOLS)}
    config = write_config(tmp_path, servers, usage={"enabled": False})

    def found(gateway):
        reply = gateway.call("search_tools", {"query": "zanzibar pager"})["structuredContent"]
        return [entry["name"] for entry in reply["tools"]]

    with served(config) as gateway:
        assert found(gateway) == []
        gateway.call("search_tools", {"server": "app"})
        gateway.call("call_tool", {"name": "app_oncall"})
        assert eventually(lambda: found(gateway)) == ["app_oncall"]
    assert not any(b"zanzibar" in file.read_bytes() for file in (tmp_path / "state").glob("*.sqlite*"))

    searched = toolsift("search", "zanzibar pager", "--explain", "--json", "-c", config)
    assert json.loads(searched.stdout)["explain"][0]["parts"]["learnt"] > 0
    assert toolsift("search", "zanzibar pager", "-c", config, env={"TOOLSIFT_SEARCH__LEARN": "false"}).returncode == 1
    with served(config) as gateway:
        assert eventually(lambda: found(gateway)) == ["app_oncall"]
        assert "Did you mean `app_oncall`?" in toolsift("forget", "app_oncal", "-c", config).stderr
        assert "about 1 tool." in toolsift("forget", "-c", config).stdout
        eventually(lambda: not found(gateway))
