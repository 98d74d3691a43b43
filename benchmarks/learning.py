"""What search gains by learning from use, and what that costs.

    python -m benchmarks.learning [SET...] [--ranker bm25] [--splits 10] [--callers 1] [--state-dir DIR]
    python -m benchmarks.learning --speed

For accuracy, a set's queries are split in two at random. One half teaches a team, the other is scored, and then the
halves swap. A query teaches as an agent would: it searches, and calls the right tool if that is among the five hits.
The agents differ in what they do otherwise:

    gives up    goes straight on to the next query, so that the miss looks like a failed try at that one's tool
    retries     searches for the tool's name, and calls it
    errs        gives up, and makes a fifth of its calls to a random hit

For speed, searches and calls over stdio are timed with learning off, and with a team's store as full as it gets.
"""

import argparse
import asyncio
import json
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from benchmarks.catalogs import SHARED, recorded, replaying
from benchmarks.driving import toolsift
from benchmarks.search import QUERIES, connect, first_search
from gateway.cli.search import search_unrecorded, wait_until_settled
from gateway.config import load_config
from gateway.core import CallerView, Gateway
from gateway.identity import Caller
from gateway.search import SearchRequest
from gateway.search.learning.lessons import Lesson
from gateway.search.learning.store import MAX_ASSOCIATIONS

SETS = ["bfcl-live", "metatool", "livemcp-agent", "real-servers", "seal-tools"]
AGENTS = ["gives up", "retries", "errs"]
TEAM = "default"
Case = tuple[str, list[str]]
"""A query, and the namespaced names of its right answers."""


async def names_for(view: CallerView, query: str) -> list[str]:
    return [hit.tool.name for hit in (await view.search(SearchRequest(query))).hits]


async def teach(view: CallerView, case: Case, agent: str, chance: random.Random) -> None:
    query, relevant = case
    names = await names_for(view, query)
    wanted = next((name for name in names if name in relevant), None)
    if agent == "errs" and names and chance.random() < 0.2:
        wanted = chance.choice(names)
    if agent == "retries" and wanted is None:
        wanted = relevant[0]
        await names_for(view, wanted)
    if wanted:
        async with view.request("tools/call", wanted) as record:  # the sets have no arguments to call with
            record.result = {}


async def score(view: CallerView, cases: list[Case]) -> list[int]:
    """Count the cases with a right tool first, and among the five."""
    counts = [0, 0]
    for query, relevant in cases:
        right = [hit.tool.name in relevant for hit in (await search_unrecorded(view, SearchRequest(query))).hits]
        counts[0] += any(right[:1])
        counts[1] += any(right)
    return counts


async def cases_of(folder: Path, gateway: Gateway) -> list[Case]:
    view = gateway.view_for(Caller(TEAM))
    catalog = await view.complete_catalog()
    await wait_until_settled(gateway, view, catalog)
    names = {f"{tool.server}/{tool.own_name}": name for name, tool in catalog.tools.items()}
    lines = map(json.loads, (folder / "queries.jsonl").read_bytes().splitlines())
    return [(line["query"][:500], [names[label] for label in line["relevant"] if label in names]) for line in lines]


async def accuracy(name: str, scratch: Path, options: argparse.Namespace) -> dict[str, Any]:
    folder = SHARED / "retrieval" / name
    servers = replaying(recorded(*folder.glob("catalog.json")), scratch)
    state_dir = (options.state_dir or scratch).resolve() / name
    content = {"servers": servers, "state_dir": str(state_dir), "search": {"ranker": options.ranker}}
    (file := state_dir.with_suffix(".yaml")).write_text(json.dumps(content))
    async with Gateway.open(load_config(file)) as gateway:
        cases = await cases_of(folder, gateway)
        learning = gateway.learning.of_team(TEAM)
        view = gateway.view_for(Caller(TEAM))
        before = [count / len(cases) for count in await score(view, cases)]
        row: dict[str, Any] = {"set": name, "before": [round(share, 3) for share in before]}
        for agent in options.agents:
            counts = []
            for turn in range(2 * options.splits):
                chance = random.Random(turn // 2)
                shuffled = chance.sample(cases, len(cases))
                users = [Caller(TEAM, f"{agent} {turn} {number}") for number in range(options.callers)]
                for case in shuffled[turn % 2 :: 2]:
                    await teach(gateway.view_for(chance.choice(users)), case, agent, chance)
                await learning.current(is_patient=True)
                counts.append(await score(view, shuffled[1 - turn % 2 :: 2]))
                await learning.delete(list(await learning.stored()))
            after = [sum(column) / options.splits / len(cases) for column in zip(*counts, strict=True)]
            row[f"gain, {agent}"] = [round(one - other, 3) for one, other in zip(after, before, strict=True)]
    return row


async def fill(file: Path) -> None:
    """Teach the team as many associations as it may keep."""
    async with Gateway.open(load_config(file)) as gateway:
        view = gateway.view_for(Caller(TEAM))
        found = [
            await search_unrecorded(view, SearchRequest(query)) for query, _ in await cases_of(QUERIES.parent, gateway)
        ]
        rankings = {each.hits[0].tool.name: each.rankings[0] for each in found if each.hits}
        for user in range(MAX_ASSOCIATIONS // len(rankings) - 2):
            for ranking in rankings.values():
                gateway.learning.add(Lesson(Caller(TEAM, str(user)), ranking.encoded, ranking.hits[0].tool))
            await gateway.learning.of_team(TEAM).current(is_patient=True)


def costs(file: Path) -> dict[str, float]:
    """Time searches alone, searches that each lead to a call, and calls alone."""
    queries = [json.loads(line)["query"] for line in QUERIES.read_bytes().splitlines()]
    with connect(*toolsift(file)) as client:
        first_search(client)
        process = psutil.Process(client.process.pid)

        def search_and_call(_: str) -> None:
            client.call("search_tools", query="what time is it")
            client.call("time_get_current_time", timezone="UTC")

        steps = {
            "search": lambda query: client.call("search_tools", query=query),
            "search_of_5": lambda _: client.call("search_tools", queries=queries[:5]),
            "search_and_call": search_and_call,
            "call": lambda _: client.call("time_get_current_time", timezone="UTC"),
        }
        figures = {}
        for name, step in steps.items():
            times = []
            cpu = sum(process.cpu_times()[:2])
            for query in queries * (50 if name == "call" else 2):
                started = time.perf_counter()
                step(query)
                times.append(time.perf_counter() - started)
            figures[f"{name}_median_ms"] = round(1000 * statistics.median(times), 3)
            figures[f"{name}_cpu_ms"] = round(1000 * (sum(process.cpu_times()[:2]) - cpu) / len(times), 3)
        return figures


def speed(scratch: Path, options: argparse.Namespace) -> None:
    file = scratch / "toolsift.yaml"
    content = {"servers": replaying(recorded(), scratch), "state_dir": str(scratch)}
    for name in ("off", "empty", "full"):
        file.write_text(json.dumps(content | {"search": {"ranker": options.ranker, "learn": name != "off"}}))
        if name == "full":
            asyncio.run(fill(file))
        print(json.dumps({"learnt": name, **costs(file)}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--ranker", default="hybrid")
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=AGENTS)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--callers", type=int, default=1, help="how many users share the teaching")
    parser.add_argument("--state-dir", type=Path, help="keeps vectors between runs")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.speed:
            speed(Path(scratch), options)
        else:
            for name in options.sets:
                print(json.dumps(asyncio.run(accuracy(name, Path(scratch), options))), flush=True)


if __name__ == "__main__":
    main()
