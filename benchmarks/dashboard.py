"""What recording costs, and the dashboard at 10,000 tools: `python -m benchmarks.dashboard`."""

import asyncio
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from benchmarks.catalogs import catalog_of, replaying
from benchmarks.driving import percentile, report
from gateway.calls.records import RequestRecord
from gateway.config import load_config
from gateway.core import Gateway
from gateway.identity import Caller
from gateway.search import SearchRequest
from gateway.usage.counts import DAY, HOUR, MAX_MISSES, Miss, Period, ToolUse, Usage
from gateway.usage.recorder import UsageRecorder
from gateway.usage.storage import key_of, write_usage
from tests.support.harness import served, write_config

PAGES = ("", "?span=month", "tools", "tools?q=issue&sort=tokens", "search?q=create+an+issue", "insights", "changes")
CALLER = Caller("default")
chance = random.Random(0)


async def recording(config: Path) -> None:
    """The observer and the saving together. It leaves a month of busy days behind, for the pages to read."""
    async with Gateway.open(load_config(config)) as gateway:
        view, recorder = (
            gateway.view_for(CALLER),
            UsageRecorder(lambda: gateway.config.settings.usage, gateway.state.data, gateway.redactor),
        )
        names = list((await view.complete_catalog()).tools)
        while (found := await view.search(SearchRequest("create an issue"))).pending:
            await asyncio.sleep(0.1)  # indexing would count as CPU time
        search = RequestRecord(CALLER, "search", "", found=found)
        calls = [
            RequestRecord(CALLER, "tools/call", chance.choice(names[:100]), server="any", seconds=chance.random() / 10)
            for _ in range(100_000)
        ]
        for name, records in (("search", [search] * 1000), ("call", calls)):
            started = time.process_time()
            for record in records:
                recorder.observe(record)
            await asyncio.sleep(0)
            await recorder.save()
            report(f"recording a {name}", microseconds=round((time.process_time() - started) / len(records) * 1e6, 2))
        for day in range(int(time.time() // DAY) - 30, int(time.time() // DAY)):
            usage, settings = busy_day(day, names), gateway.config.settings.usage
            await write_usage(gateway.state.data, CALLER.team, key_of(day, "benchmark"), usage, settings)


def busy_day(day: int, names: list[str]) -> Usage:
    latency = dict.fromkeys(range(1000, 41_000, 1000), 25)
    return Usage(
        {day * DAY + hour * HOUR: Period(1000, 10, latency, 300, 30, 270, 200_000) for hour in range(24)},
        {name: ToolUse(chance.randrange(5), 0, 9, 1, 1) for name in chance.sample(names, 1000)},
        {f"query {day} {number}": Miss(1, tuple(chance.sample(names, 3))) for number in range(MAX_MISSES)},
    )


def pages(config: Path) -> None:
    """Each page's median load in Chromium, and the slowest answer of `/healthz` meanwhile."""
    with served(config) as gateway, gateway.http() as http, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        waits: list[float] = []

        def probe() -> None:
            while not page.is_closed():
                waits.append(http.get("/healthz").elapsed.total_seconds())
                time.sleep(0.005)

        def load(path: str) -> float:
            started = time.perf_counter()
            assert (response := page.goto(f"{gateway.url}/{path}")) and response.ok
            return time.perf_counter() - started

        for path in PAGES:
            load(path)
        with ThreadPoolExecutor() as threads, page:
            threads.submit(probe)
            for path in PAGES:
                waits.clear()
                times = [load(path) for _ in range(5)]
                report(f"/{path}", load_ms=round(percentile(times, 0.5)), slowest_probe_ms=round(max(waits) * 1e3))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        config = write_config(folder, replaying(catalog_of(10_000), Path(folder)))
        asyncio.run(recording(config))
        pages(config)
