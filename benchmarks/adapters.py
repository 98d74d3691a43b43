"""What the adapters cost at 500 and 10,000 tools: `python -m benchmarks.adapters`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from benchmarks.catalogs import catalog_of, replaying
from gateway import Toolsift
from gateway.adapters.options import Api, ClaudeOptions, OpenAIOptions
from gateway.adapters.service import AgentService, AgentState
from gateway.calls.records import RequestRecord
from gateway.config import load_config
from gateway.core import Gateway
from gateway.identity import Caller
from gateway.jsonrpc.codec import decode, encode
from tests.support.harness import served, write_config

SIZES = (500, 10_000)
ROUNDS = 300
Row = tuple[str, str]


def message(api: Api, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    if api == "anthropic":
        return {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": name, "input": arguments}]}
    if name == "search_tools":
        return {"output": [{"type": "tool_search_call", "execution": "client", "call_id": "1", "arguments": arguments}]}
    return {
        "output": [{"type": "function_call", "call_id": "1", "name": name, "arguments": encode(arguments).decode()}]
    }


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{0 if seconds >= 0.01 else 2}f} ms"


async def timed(work: Callable[[], Awaitable[Any]]) -> tuple[Any, float, float]:
    """Its result, its time, and the longest that the event loop stood still meanwhile."""
    started, stall, task = perf_counter(), 0.0, asyncio.ensure_future(work())
    while not task.done():
        before = perf_counter()
        await asyncio.wait([task], timeout=0.001)
        stall = max(stall, perf_counter() - before - 0.001)
    return task.result(), perf_counter() - started, stall


async def inside(config: Path) -> list[Row]:
    async with Gateway.open(load_config(config)) as gateway:
        view = gateway.view_for(Caller("default"))
        tool = next(iter((await view.complete_catalog()).tools))
        service, records = AgentService(view, AgentState(gateway.state.data), gateway.config), list[RequestRecord]()
        gateway.add_observer(records.append)
        first, seconds, stall = await timed(lambda: service.tools(ClaudeOptions()))
        again = [await timed(lambda: service.tools(ClaudeOptions())) for _ in range(ROUNDS)]
        rows = [
            ("Size of the `tools` array", f"{len(first['tools']) / 1e6:.1f} MB"),
            ("Building and storing it", ms(seconds)),
            ("Longest pause of the event loop meanwhile", ms(stall)),
            (
                f"Builds in {ROUNDS} more requests",
                str(sum(reply["tools"] is not first["tools"] for reply, *_ in again)),
            ),
        ]
        for options in (ClaudeOptions(), OpenAIOptions("client")):
            snapshot = (await service.tools(options))["snapshot"]
            for kind, name, arguments in (("search", "search_tools", {"query": "create an issue"}), ("call", tool, {})):
                body = encode(message(options.api, name, arguments))
                beyond = []
                for _ in range(ROUNDS):
                    started = perf_counter()
                    encode(await service.answer(options.api, decode(body), snapshot))
                    beyond.append(perf_counter() - started - records[-1].seconds)
                assert records[-1].outcome == "ok"
                rows.append((f"A turn beyond its {kind}, `{options.api}`", ms(median(beyond))))
    return rows


def outside(config: Path) -> Iterator[Row]:
    with served(config) as sidecar:
        for place, client in (("in process", Toolsift(config)), ("over REST", Toolsift(url=sidecar.url))):
            with client as sift:
                kit = sift.anthropic("bm25", partial=False)
                call, times = message("anthropic", kit.tools[1]["name"], {}), []
                for _ in range(ROUNDS):
                    started = perf_counter()
                    kit.answer(call)
                    times.append(perf_counter() - started)
            yield f"A whole turn with one call, blocking client, {place}", ms(median(times))


def main() -> None:
    columns = []
    for size in SIZES:
        with TemporaryDirectory() as folder:
            config = write_config(folder, replaying(catalog_of(size), Path(folder)))
            columns.append([*asyncio.run(inside(config)), *outside(config)])
    print("| |", " | ".join(f"{size:,} tools" for size in SIZES), "|\n|---|---|---|")
    for (label, small), (_, large) in zip(*columns, strict=True):
        print(f"| {label} | {small} | {large} |")


if __name__ == "__main__":
    main()
