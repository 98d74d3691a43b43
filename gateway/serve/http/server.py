"""Listening, and leaving without dropping a call."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
import uvicorn

from gateway.config import Caller
from gateway.core import Gateway
from gateway.errors import ConfigError
from gateway.serve.http.app import App
from gateway.serve.http.mcp import McpRoutes

logger = logging.getLogger(__name__)


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The command handles signals, by cancelling `serve_http`."""
        yield


async def serve_http(gateway: Gateway, host: str, port: int, *, short_route: bool = True) -> None:
    """Until cancelled."""
    mcp = McpRoutes(short_route)
    app = App(gateway, host, mcp)
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than the usual balancer's, which then is the one to hang up
    )
    server = _Uvicorn(config)
    with _listen(host, port) as listener:
        _start_teams(gateway)
        gateway.on_reload.append(lambda: _start_teams(gateway))
        logger.info("Listening on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
        async with mcp.run():
            serving = asyncio.create_task(server.serve([listener]))
            try:
                await asyncio.shield(serving)
            finally:
                with anyio.CancelScope(shield=True):
                    server.should_exit = True
                    await _drain(gateway)
                    await mcp.sessions.aclose()
                    await _hang_up(server, serving)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None


def _start_teams(gateway: Gateway) -> None:
    """One caller of each team, so that its lists are known before the first request."""
    for name, settings in gateway.config.teams.items():
        user = next((token.name for token in settings.tokens), None)
        gateway.team(Caller(name, user or "")).expects_searches = True


async def _drain(gateway: Gateway) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(gateway.config.settings.http.drain_seconds):
            await asyncio.sleep(0.15)  # until the listener has closed
            while gateway.calls_in_flight:
                await asyncio.sleep(0.05)


async def _hang_up(server: uvicorn.Server, serving: asyncio.Task[None]) -> None:
    """Streams of notifications never end by themselves."""
    await asyncio.wait([serving], timeout=0.5)
    for connection in list(server.server_state.connections):
        connection.transport.close()
    await asyncio.wait([serving], timeout=5)
    serving.cancel()
