"""Runs the HTTP server: opens the port, serves, and shuts down."""

import asyncio
import logging
import socket
import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, cast

import anyio
import uvicorn

from gateway.config.markers import write_marker
from gateway.core import Gateway
from gateway.errors import ConfigError
from gateway.identity import Caller, user_of_token
from gateway.sandbox import Report, Sandbox
from gateway.serve.auth.tokens import IssuedTokens, TokenCache
from gateway.serve.budget import MemoryBudget
from gateway.serve.http.app import App
from gateway.serve.http.connections import Connections
from gateway.serve.http.drain import DrainingServer
from gateway.serve.http.protocol import ClientProtocol
from gateway.serve.http.trace_headers import continuing_traces
from gateway.serve.mcp.http import McpRoutes
from gateway.state import StoreError
from gateway.util.open_files import open_files_limit

logger = logging.getLogger(__name__)

MAX_CONNECTIONS = 20_000
SHARE_OF_FILES = 0.45
"""The part of the open files that clients get. Servers get half."""
MAX_HANDLES = 1 if sys.platform == "win32" else 64
CONNECTIONS_FOR_A_HANDLE = 32
NO_TEAM_BYTES = 16 * 2**20
KEEP_ALIVE_SECONDS = 75
"""Longer than the usual balancer's, which then is the one to hang up."""


async def serve_http(gateway: Gateway, host: str, port: int) -> None:
    """Serve until cancelled, then drain."""
    memory_for = cache(partial(_memory_for, gateway))
    gateway.on_reload.append(memory_for.cache_clear)
    budget = MemoryBudget("requests in flight and unread replies", memory_for)
    mcp = McpRoutes(MemoryBudget("sessions", lambda team: memory_for(team) // 2))
    tokens = await _follow_tokens(gateway)
    app = App(gateway, host, mcp, budget, tokens)
    capacity = min(int(open_files_limit() * SHARE_OF_FILES), MAX_CONNECTIONS)
    connections = Connections(capacity, budget)
    config = uvicorn.Config(
        continuing_traces(app) if gateway.config.settings.tracing.endpoint else app,
        interface="asgi3",
        lifespan="off",
        http=cast(Any, partial(ClientProtocol, connections)),
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
    )
    server = DrainingServer(config)
    with _listen(host, port) as listener:
        app.set_port(listener.getsockname()[1])
        confinement = _ConfinementLog(gateway.sandbox)
        confinement.update()
        _start_teams(gateway)
        gateway.on_reload.append(confinement.update)
        gateway.on_reload.append(lambda: _start_teams(gateway))
        logger.info(
            "Listening on http://%s:%d (MCP at /mcp, the dashboard at /)",
            f"[{host}]" if ":" in host else host,
            listener.getsockname()[1],
        )
        async with mcp.run():
            serving = asyncio.create_task(server.serve(_handles_on(listener, capacity)))
            try:
                await asyncio.shield(serving)
            finally:
                with anyio.CancelScope(shield=True):
                    app.probes.is_draining = True
                    logger.info("Stopping. Calls in flight: %d.", gateway.calls_in_flight)
                    seconds = gateway.config.settings.http.drain_seconds
                    await server.drain(listener, seconds, lambda: gateway.calls_in_flight)
                    mcp.sessions.end_all()
                    await server.hang_up(serving)
                    with suppress(StoreError):
                        await tokens.save_uses()


async def _follow_tokens(gateway: Gateway) -> TokenCache:
    """Follow the issued tokens. From the first one on, the config counts as one with credentials."""
    tokens = TokenCache(IssuedTokens(gateway.state.data))

    def require_tokens() -> None:
        if tokens.were_issued and not gateway.config.has_issued_tokens:
            write_marker(gateway.config.token_markers.in_state_dir)
            gateway.reconfigure(replace(gateway.config, has_issued_tokens=True))

    tokens.on_change.append(require_tokens)
    if not gateway.config.has_credentials:
        with suppress(StoreError):
            await tokens.refresh()
    gateway.tasks.start(tokens.follow())
    return tokens


def _memory_for(gateway: Gateway, team: str) -> int:
    settings = gateway.config.teams.get(team)
    megabytes = settings.limits.http_megabytes if settings else None
    return megabytes * 2**20 if megabytes else NO_TEAM_BYTES


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from None


def _handles_on(listener: socket.socket, capacity: int) -> list[socket.socket]:
    """Duplicate the listener. In each turn uvloop accepts one connection for each handle.

    With a single handle, a busy loop would take seconds to reach a client that came behind a burst of others.
    """
    count = min(1 + capacity // CONNECTIONS_FOR_A_HANDLE, MAX_HANDLES)
    return [listener.dup() for _ in range(count)]


class _ConfinementLog:
    """Logs whether the secrets are hidden from the servers, whenever that changes."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._logged: Report | None = None

    def update(self) -> None:
        report = self._sandbox.report()
        if report == self._logged:
            return
        self._logged = report
        if report.summary:
            logger.info("%s", report.summary)
        for warning in report.warnings:
            logger.warning("%s", warning)


def _start_teams(gateway: Gateway) -> None:
    """Open a view for one caller of each team, so that its lists are known before the first request."""
    for name, settings in gateway.config.teams.items():
        user = next((token.name for token in settings.tokens), None)
        gateway.view_for(Caller(name, user_of_token(user or ""))).expect_searches()
