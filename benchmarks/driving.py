"""Driving any gateway from outside, with the reference load generator's client. Linux only."""

import asyncio
import json
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.catalogs import SHARED

sys.path.append(str(SHARED / "tools"))
import loadgen

Json = dict[str, Any]
TOOLSIFT = str(Path(sys.executable).with_name("toolsift"))
REPLAY = [sys.executable, str(SHARED / "tools/replay_server.py")]
ECHO = {"command": REPLAY[0], "args": REPLAY[1:]}


def write_config(folder: Path, servers: Json, name: str = "servers.json", **sections: Any) -> Path:
    """A host's JSON file, which toolsift and FastMCP both read. Only `state_dir` differs from the defaults."""
    (folder / "new").write_text(json.dumps({"mcpServers": servers, "state_dir": "state", **sections}))
    return (folder / "new").replace(folder / name)


def toolsift(config: Path, *options: str, port: int | None = None) -> list[str]:
    return [TOOLSIFT, "serve", "-c", str(config), *options, *(["--http", "--port", str(port)] if port else [])]


class Host(loadgen.Client):
    """Like a real host, it declares elicitation and asks for progress."""

    async def request(self, method: str, params: Json) -> Json:
        reply = await self.exchange(method, params)
        if "error" in reply or reply["result"].get("isError"):
            raise RuntimeError(f"{method} failed: {str(reply)[:400]}")
        return reply["result"]

    async def exchange(self, method: str, params: Json) -> Json:
        number, capabilities = next(self.ids), {"elicitation": {"form": {}}}
        meta: Json = {"progressToken": number} if method == "tools/call" else {}
        if self.version == loadgen.STATELESS:
            envelope = {
                "protocolVersion": self.version,
                "clientInfo": loadgen.CLIENT,
                "clientCapabilities": capabilities,
            }
            meta |= {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()}
        params = params | ({"capabilities": capabilities} if method == "initialize" else {"_meta": meta})
        reply = await self.wire.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        if reply["id"] != number:
            raise RuntimeError(f"request {number} got the reply to {reply['id']}")
        return reply

    async def greet(self) -> None:
        if self.version == loadgen.HANDSHAKE:
            await self.request("initialize", {"protocolVersion": self.version, "clientInfo": loadgen.CLIENT})
            await self.wire.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    async def call(self, name: str, /, **arguments: Any) -> Json:
        return await self.request("tools/call", {"name": name, "arguments": arguments})

    async def until_indexed(self) -> None:
        while (await self.call("search_tools", query="list")).get("structuredContent", {}).get("pending"):
            await asyncio.sleep(0.2)


@dataclass
class Running:
    process: asyncio.subprocess.Process
    port: int | None
    started: float

    async def host(self, stateless: bool = False, path: str = "/mcp", token: str | None = None) -> Host:
        version = loadgen.STATELESS if stateless else loadgen.HANDSHAKE
        headers = [f"Authorization: Bearer {token}"] if token else []
        host = Host(
            loadgen.Http(self.port, path, headers, version) if self.port else loadgen.Stdio(self.process), version
        )
        while self.port and not await _accepts(self.port):
            if self.process.returncode is not None:
                raise RuntimeError("the gateway exited")
            await asyncio.sleep(0.01)
        await host.greet()
        return host

    @property
    def family(self) -> list[psutil.Process]:
        own = psutil.Process(self.process.pid)
        return [own, *own.children(recursive=True)]

    @property
    def megabytes(self) -> float:
        return loadgen.rss_mb(self.process.pid)

    @property
    def cpu_seconds(self) -> float:
        return loadgen.cpu_seconds(self.process.pid)


@asynccontextmanager
async def running(command: list[str], port: int | None = None) -> AsyncIterator[Running]:
    pipe, null, started = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL, time.perf_counter()
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=pipe,
        stdout=null if port else pipe,
        stderr=null,
        limit=loadgen.LINE_LIMIT,
        start_new_session=True,
    )
    try:
        yield Running(process, port, started)
    finally:
        process.stdin.close()
        for ending, patience in ((0, 0 if port else 10), (signal.SIGTERM, 10), (signal.SIGKILL, 10)):
            with suppress(ProcessLookupError, TimeoutError):
                os.killpg(process.pid, ending)
                await asyncio.wait_for(process.wait(), patience)


async def timed(work: Awaitable[Any]) -> float:
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


async def repeat(work: Callable[[], Awaitable[Any]], seconds: float) -> list[float]:
    """How long each turn took, in order of length."""
    end, times = time.perf_counter() + seconds, []
    while time.perf_counter() < end:
        times.append(await timed(work()))
    return sorted(times)


def percentile(times: list[float], share: float) -> float:
    """In milliseconds."""
    return round(sorted(times)[int(len(times) * share)] * 1e3, 3)


def report(name: str, **figures: Any) -> Json:
    print(f"{name:44}", "  ".join(f"{key} {value:,}" for key, value in figures.items()), flush=True)
    return {"name": name, **figures}


async def _accepts(port: int) -> bool:
    try:
        (await asyncio.open_connection("127.0.0.1", port))[1].close()
    except ConnectionRefusedError:
        return False
    return True
