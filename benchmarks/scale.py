"""How toolsift grows with its input: `python -m benchmarks.scale [PART...]`. Each part runs small and large."""

import asyncio
import gc
import resource
import subprocess
import sys
import time
from collections.abc import Awaitable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import peers
from benchmarks.catalogs import catalog_of, replaying
from benchmarks.driving import (
    ECHO,
    REPLAY,
    TOOLSIFT,
    Host,
    Json,
    percentile,
    report,
    running,
    timed,
    toolsift,
    write_config,
)
from tests.support.harness import free_port

LEXICAL = {"ranker": "bm25"}
SIZES = (558, 10_000)


def replayed(size: int, folder: Path) -> Json:
    """Each size has files of its own: the cache would take other tools in the same files for the same server."""
    (folder / str(size)).mkdir(exist_ok=True)
    return replaying(catalog_of(size), folder / str(size))


def peak_megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


async def lists(folder: Path) -> None:
    """A full `tools/list`, as the median of nine, including the client's own reading of it."""
    for size in SIZES:
        servers = replayed(size, folder)
        del servers["gitlab"]  # FastMCP rejects its list
        config, port = write_config(folder, servers), free_port()
        for name, command, on, stateless in [
            ("stdio: toolsift", toolsift(config, "--full"), None, False),
            ("stdio: FastMCP", peers.fastmcp(config, "--no-search"), None, False),
            ("HTTP 2025-11-25: toolsift", toolsift(config, port=port), port, False),
            ("HTTP 2026-07-28: toolsift", toolsift(config, port=port), port, True),
            ("HTTP 2026-07-28: FastMCP", peers.fastmcp(config, "--no-search", "--port", str(port)), port, True),
        ]:
            async with running(command, on) as gateway:
                if on and "toolsift" in name:
                    await (await gateway.host()).until_indexed()
                host = await gateway.host(stateless, "/mcp/full" if "toolsift" in name else "/mcp")
                tools = len((await host.request("tools/list", {}))["tools"])
                gc.disable()  # as `timeit` does: the client's collector would take longer than the list
                times = [await timed(host.request("tools/list", {})) for _ in range(9)]
                gc.enable()
                report(f"list, {name}", tools=tools, ms=percentile(times, 0.5))


async def fastest_ms(host: Host, tool: str, **arguments: object) -> int:
    return round(min([await timed(host.call(tool, **arguments)) for _ in range(3)]) * 1e3)


async def messages(folder: Path) -> None:
    config = write_config(folder, {"r": ECHO}, search=LEXICAL)
    async with running(REPLAY) as server:
        host = await server.host()
        report("no gateway: 50 MB result", result_ms=await fastest_ms(host, "echo", reply_bytes=50 * 10**6))
    for port in (None, free_port()):
        for megabytes in (5, 50):
            async with running(toolsift(config, port=port), port) as gateway:
                host = await gateway.host()
                await host.call("r_echo")
                before, text = gateway.megabytes, "x" * (megabytes * 200_000)
                report(
                    f"{'HTTP' if port else 'stdio'}: {megabytes} MB result, {megabytes // 5} MB argument",
                    result_ms=await fastest_ms(host, "r_echo", reply_bytes=megabytes * 10**6),
                    argument_ms=await fastest_ms(host, "r_echo", text=text, reply_bytes=1),
                    extra_mb=round(peak_megabytes(gateway.process.pid) - before),
                )


async def blocking(folder: Path) -> None:
    """One call every 5 ms, each timed from when it was due, while something heavy goes on."""

    async def beside(name: str, heavy: Awaitable[object]) -> None:
        async def call(due: float) -> float:
            await host.call("r_echo")
            return time.perf_counter() - due

        work, calls, due = asyncio.ensure_future(heavy), [], time.perf_counter()
        while not work.done():
            calls.append(asyncio.create_task(call(due)))
            await asyncio.sleep((due := due + 0.005) - time.perf_counter())
        await work
        times = await asyncio.gather(*calls)
        report(f"calls while {name}", calls=len(times), p99_ms=percentile(times, 0.99), max_ms=round(max(times) * 1e3))

    async def rebuild() -> None:
        for turn in range(3):
            policy = {"default_config": {"keywords": [f"turn{turn}"]}}
            write_config(
                folder, {key: server | policy for key, server in servers.items()} | {"r": ECHO}, search=LEXICAL
            )
            while not (await other.call("search_tools", pattern=f"turn{turn}"))["structuredContent"]["tools"]:
                await asyncio.sleep(0.1)
            await other.until_indexed()

    async def search() -> None:
        for turn in range(300):
            asked = (
                {"pattern": f"get.*{turn}"} if turn % 20 == 0 else {"query": f"list the files changed in week {turn}"}
            )
            await asyncio.gather(*(other.call("search_tools", **asked) for _ in range(2)))

    async def fetch(what: str) -> None:
        """In a process of its own, so that reading the reply does not hold up the client that keeps time."""
        process = await asyncio.create_subprocess_exec(sys.executable, "-m", __spec__.name, "--fetch", what, str(port))
        if await process.wait():
            raise RuntimeError(f"the large {what} failed")

    servers, port = replayed(10_000, folder), free_port()
    async with running(toolsift(write_config(folder, servers | {"r": ECHO}), port=port), port) as gateway:
        await (other := await gateway.host()).until_indexed()
        host = await gateway.host()
        await beside("nothing else runs", asyncio.sleep(3))
        await beside("searches run", search())
        await beside("searches return 10,000 hits", fetch("search"))
        await beside("50 MB results pass", fetch("result"))
        await beside("10,000 tools are indexed", rebuild())


async def fetch_large(what: str, port: int) -> None:
    from benchmarks.driving import loadgen

    host = Host(loadgen.Http(port, "/mcp", [], loadgen.STATELESS), loadgen.STATELESS)
    for _ in range(3):
        if what == "search":
            await host.call("search_tools", pattern=".", limit=10_000)
        else:
            await host.call("time_convert_time", reply_bytes=50 * 10**6)


async def teams(folder: Path) -> None:
    servers, port = replayed(558, folder), free_port()
    for count in (10, 100):
        # Each team has a selection of its own, so that no two share an index.
        everyone = {
            f"t{n}": {
                "tokens": [f"token-{n}"],
                "servers": {key: {} for key in servers} | {"git": {"default_config": {"keywords": [f"k{n}"]}}},
            }
            for n in range(count)
        }
        async with running(toolsift(write_config(folder, servers, teams=everyone), port=port), port) as gateway:
            for n in range(count):
                await (host := await gateway.host(token=f"token-{n}")).until_indexed()
            ready = time.perf_counter() - gateway.started
            write_config(
                folder, servers | {"r": ECHO}, teams=everyone | {f"t{n}": {"tokens": [f"token-{n}"], "servers": ["r"]}}
            )
            began = time.perf_counter()
            while "result" not in await host.exchange("tools/call", {"name": "r_echo"}):
                await asyncio.sleep(0.02)
            reload = time.perf_counter() - began
            report(
                f"{count} teams of 558 tools",
                ready_s=round(ready, 1),
                reload_s=round(reload, 2),
                mb=round(gateway.megabytes),
            )


async def clients(folder: Path) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    config, port = write_config(folder, {"r": ECHO}, search=LEXICAL), free_port()
    for count in (100, 1000):
        async with running(toolsift(config, port=port), port) as gateway:
            await (await gateway.host()).call("r_echo")
            before, began = gateway.megabytes, time.perf_counter()
            hosts = [await gateway.host() for _ in range(count)]
            opened = time.perf_counter() - began
            calling = await timed(asyncio.gather(*(host.call("r_echo") for host in hosts)))
            report(
                f"{count} sessions",
                open_ms_each=round(opened / count * 1e3, 2),
                one_call_each_ms=round(calling * 1e3),
                kb_each=round((gateway.megabytes - before) * 1024 / count),
            )


async def commands(folder: Path) -> None:
    """The best of three, with a warm cache."""

    def seconds(*args: str) -> float:
        began = time.perf_counter()
        subprocess.run([TOOLSIFT, *args], check=True, capture_output=True)
        return round(time.perf_counter() - began, 2)

    report("toolsift --help", seconds=min(seconds("--help") for _ in range(3)))
    for size in SIZES:
        config = write_config(
            folder,
            replayed(size, folder),
            teams={"t": {"tokens": ["token"], "servers": list(catalog_of(size))}},
        )
        for line in (
            "search issue",
            "tools",
            "call time_convert_time",
            "export anthropic",
            "export openai",
            "export toolset --url https://example.com",
        ):
            best = min(seconds(*line.split(), "-c", str(config)) for _ in range(3))
            report(f"toolsift {line.partition(' --')[0]}", tools=size, seconds=best)


async def start(folder: Path) -> None:
    """From the start of the process to its answer to `initialize`, with a warm cache. Medians of seven, in turns."""

    async def seconds(command: list[str]) -> float:
        async with running(command) as server:
            await server.host()
            return time.perf_counter() - server.started

    ours = toolsift(write_config(folder, replayed(558, folder)))
    async with running(ours) as gateway:
        await (await gateway.host()).until_indexed()
    commands = {"toolsift": ours, "Node.js's server-memory": peers.server_memory()}
    rounds = [[await seconds(command) for command in commands.values()] for _ in range(7)]
    for name, *times in zip(commands, *rounds, strict=True):
        report(f"start, {name}", ms=round(percentile(times, 0.5)))


PARTS = {part.__name__: part for part in (start, lists, messages, blocking, teams, clients, commands)}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--fetch"]:
        sys.exit(asyncio.run(fetch_large(sys.argv[2], int(sys.argv[3]))))
    with TemporaryDirectory() as scratch:
        for chosen in sys.argv[1:] or PARTS:
            asyncio.run(PARTS[chosen](Path(scratch)))
