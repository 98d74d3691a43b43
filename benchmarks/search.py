"""Speed and memory of `search_tools` over stdio, beside FastMCP's BM25 search in the same run.

    python -m benchmarks.search [--sizes 558 10000] [--state-dir DIR]

Prints a JSON line for each gateway and size. A first start fills its caches. Then the gateways take turns, so that a
change in the machine's load falls on all alike: in each round, each is started anew and then searched.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks import peers
from benchmarks.catalogs import SHARED, catalog_of, replaying
from benchmarks.driving import toolsift

sys.path.append(str(SHARED / "tools"))
from stdio_client import Client, connect

QUERIES = SHARED / "retrieval/real-servers/queries.jsonl"
PROBE, ANSWER = "show the working tree status", "git_status"
ROUNDS = 7


def search(client: Client, query: str) -> tuple[dict[str, Any], float]:
    started = time.perf_counter()
    reply = client.call("search_tools", query=query)
    seconds = time.perf_counter() - started
    assert not reply.get("isError"), reply
    return reply, seconds


def first_search(client: Client) -> None:
    """Returns once an answer is right, and nothing is pending that could change it."""
    while (reply := search(client, PROBE)[0]).get("structuredContent", {}).get("pending"):
        time.sleep(0.05)
    assert ANSWER in json.dumps(reply), reply


class Run(NamedTuple):
    start_seconds: float
    search_seconds: list[float]
    memory: int


def run(command: list[str], queries: list[str]) -> Run:
    started = time.perf_counter()
    with connect(*command) as client:
        first_search(client)
        start_seconds = time.perf_counter() - started
        times = [search(client, query)[1] for query in queries]
        return Run(start_seconds, times, psutil.Process(client.process.pid).memory_info().rss)


def figures(first: Run, runs: list[Run]) -> dict[str, float]:
    times = [seconds * 1000 for each in runs for seconds in each.search_seconds]
    return {
        "median_ms": round(statistics.median(times), 2),
        "p90_ms": round(statistics.quantiles(times, n=10)[-1], 2),
        "first_start_s": round(first.start_seconds, 2),
        "warm_start_s": round(statistics.median(each.start_seconds for each in runs), 2),
        "rss_mb": round(statistics.median(each.memory for each in runs) / 1e6),
    }


def measure(gateways: dict[str, list[str]], queries: list[str], size: int) -> dict[str, dict[str, float]]:
    firsts = {name: run(command, []) for name, command in gateways.items()}
    runs: dict[str, list[Run]] = {name: [] for name in gateways}
    for turn in range(ROUNDS):
        for name, command in gateways.items():
            sample = queries[turn :: 50 if size > 1000 else 10]  # FastMCP takes up to seconds for each
            runs[name].append(run(command, sample if name == "fastmcp" else queries))
    return {name: figures(firsts[name], runs[name]) for name in gateways}


def commands(size: int, folder: Path, options: argparse.Namespace) -> dict[str, list[str]]:
    servers = replaying(catalog_of(size), folder)
    (file := folder / "fastmcp.json").write_text(json.dumps({"mcpServers": servers}))
    found = {"fastmcp": peers.fastmcp(file)}
    for ranker in ("hybrid", "bm25"):
        state = (options.state_dir or folder).resolve() / f"{ranker}-{size}"
        config = {"servers": servers, "search": {"ranker": ranker}, "state_dir": str(state)}
        (file := folder / f"{ranker}.yaml").write_text(json.dumps(config))
        found[ranker] = toolsift(file)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[558, 10_000])
    parser.add_argument("--state-dir", type=Path, help="keeps vectors between runs")
    options = parser.parse_args()
    queries = [json.loads(line)["query"] for line in QUERIES.read_bytes().splitlines()]
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            rows = measure(commands(size, Path(folder), options), queries, size)
        for name, row in rows.items():
            ratios = {
                "times_as_fast": round(rows["fastmcp"]["median_ms"] / row["median_ms"], 1),
                "times_as_soon": round(rows["fastmcp"]["warm_start_s"] / row["warm_start_s"], 1),
            }
            print(json.dumps({"gateway": name, "tools": size, **row, **ratios}), flush=True)


if __name__ == "__main__":
    main()
