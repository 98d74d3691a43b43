"""Speed and memory of `search_tools` over stdio, beside FastMCP's BM25 search in the same run.

    python -m benchmarks.search [--sizes 558 10000] [--state-dir DIR]

Prints a JSON line for each gateway and size. Each gateway is started once unmeasured, which fills its caches.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from benchmarks import peers
from benchmarks.catalogs import SHARED, catalog_of, replaying

sys.path.append(str(SHARED / "tools"))
from stdio_client import Client, connect

QUERIES = SHARED / "retrieval/real-servers/queries.jsonl"
PROBE, ANSWER = "show the working tree status", "git_status"
STARTS = 3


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


def measure(command: list[str], queries: list[str]) -> dict[str, float]:
    starts = []
    for _ in range(1 + STARTS):
        started = time.perf_counter()
        with connect(*command) as client:
            first_search(client)
            starts.append(time.perf_counter() - started)
            if len(starts) > STARTS:
                gateway = psutil.Process(client.process.pid)
                start_cpu = sum(gateway.cpu_times()[:2])
                times = [search(client, query)[1] * 1000 for query in queries]
                search_cpu, memory = sum(gateway.cpu_times()[:2]) - start_cpu, gateway.memory_info().rss
    return {
        "median_ms": round(statistics.median(times), 2),
        "p90_ms": round(statistics.quantiles(times, n=10)[-1], 2),
        "mean_cpu_ms": round(search_cpu * 1000 / len(queries), 2),
        "first_start_s": round(starts[0], 2),
        "warm_start_s": round(statistics.median(starts[1:]), 2),
        "warm_start_cpu_s": round(start_cpu, 2),
        "rss_mb": round(memory / 1e6),
    }


def commands(size: int, folder: Path, options: argparse.Namespace) -> dict[str, list[str]]:
    servers = replaying(catalog_of(size), folder)
    (file := folder / "fastmcp.json").write_text(json.dumps({"mcpServers": servers}))
    found = {"fastmcp": peers.fastmcp(file)}
    for ranker in ("hybrid", "bm25"):
        state = (options.state_dir or folder).resolve() / f"{ranker}-{size}"
        config = {"servers": servers, "search": {"ranker": ranker}, "state_dir": str(state)}
        (file := folder / f"{ranker}.yaml").write_text(json.dumps(config))
        found[ranker] = [sys.executable, "-m", "gateway", "serve", "-c", str(file)]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[558, 10_000])
    parser.add_argument("--state-dir", type=Path, help="keeps vectors between runs")
    options = parser.parse_args()
    queries = [json.loads(line)["query"] for line in QUERIES.read_bytes().splitlines()]
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            peer = None
            for name, command in commands(size, Path(folder), options).items():
                row = measure(command, queries[::10] if name == "fastmcp" and size > 1000 else queries)
                if name == "fastmcp":
                    peer = row
                elif peer:
                    row["times_as_fast"] = round(peer["median_ms"] / row["median_ms"], 1)
                    row["times_as_soon"] = round(peer["warm_start_s"] / row["warm_start_s"], 1)
                print(json.dumps({"gateway": name, "tools": size, **row}), flush=True)


if __name__ == "__main__":
    main()
