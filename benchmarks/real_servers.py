"""Start-up and idle memory in front of 20 real servers: `python -m benchmarks.real_servers`."""

import asyncio
import os
import re
import shlex
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import peers
from benchmarks.catalogs import SHARED
from benchmarks.driving import TOOLSIFT, Json, report, running, toolsift, write_config

LEFT_OUT = ("gitlab", "mongodb", "chrome-devtools", "firecrawl", "supabase")
"""To make 20. FastMCP rejects gitlab's list, and the others are among the heaviest, which would flatter toolsift."""


def real_servers(folder: Path) -> Json:
    """All 25, with the commands that start them without an account."""
    servers = {}
    for name, line in re.findall(r"^\| ([\w-]+) \| \d.*`(.+)` \|$", (SHARED / "real-servers.md").read_text(), re.M):
        words = shlex.split(line.replace("$DEAD", "http://127.0.0.1:9").replace("$DIR", str(folder)))
        start = next(index for index, word in enumerate(words) if word in ("npx", "uvx"))
        env = dict(word.split("=", 1) for word in words[:start]) | {"npm_config_prefer_offline": "true"}
        env |= {name: os.environ[name] for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS") if name in os.environ}
        command = str(Path(TOOLSIFT).with_name("uvx")) if words[start] == "uvx" else "npx"  # FastMCP brings none
        servers[name] = {"command": command, "args": words[start + 1 :], "env": env}
    return servers


async def measure(command: list[str]) -> tuple[float, float]:
    async with running(command) as gateway:
        host = await gateway.host()
        if "create_issue" not in str(await host.call("search_tools", query="create github issue")):
            raise RuntimeError("the search missed")
        seconds = time.perf_counter() - gateway.started
        await asyncio.sleep(10)
        return seconds, sum(process.memory_info().rss for process in gateway.family) / 2**20


async def main() -> None:
    with TemporaryDirectory() as name:
        servers = {key: server for key, server in real_servers(Path(name)).items() if key not in LEFT_OUT}
        config = write_config(Path(name), servers)
        async with running(toolsift(config)) as gateway:
            await (await gateway.host()).until_indexed()
            await asyncio.sleep(2)
        for label, command in (("toolsift, warm cache", toolsift(config)), ("FastMCP", peers.fastmcp(config))):
            seconds, megabytes = map(statistics.median, zip(*[await measure(command) for _ in range(3)], strict=True))
            report(label, first_search_s=round(seconds, 2), idle_mb=round(megabytes))


if __name__ == "__main__":
    asyncio.run(main())
