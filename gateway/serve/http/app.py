"""The HTTP app: every request is checked and tied to a team here, then routed."""

import asyncio
import logging
import time
from contextlib import suppress
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from gateway.config import Caller
from gateway.core import Gateway, Team
from gateway.errors import ConfigError
from gateway.serve import dashboard
from gateway.serve.http import operations, rest, sign_in
from gateway.serve.http.asgi import headers_of
from gateway.serve.http.gatekeeper import Gatekeeper, basic_as_bearer
from gateway.serve.http.mcp import Headers, McpRoutes
from gateway.serve.http.passes import Unproven
from gateway.serve.http.streams import is_stream, open_until
from gateway.serve.surfaces import FullSurface, SearchSurface, ServerSurface, Surface
from gateway.tasks import wait_for

logger = logging.getLogger(__name__)

TEAM_ROUTES = [*rest.ROUTES, *dashboard.ROUTES, *operations.ROUTES]
"""Their handlers find the caller's `Team` in `request.state.team`, and the `Gateway` in `request.state.gateway`."""


class App:
    def __init__(self, gateway: Gateway, host: str, mcp: McpRoutes) -> None:
        self._gateway, self._host, self._port, self._mcp = gateway, host, 0, mcp
        self._gatekeeper = Gatekeeper(gateway.config, host)
        self._gatekeeper.check_reachable()
        self.operations = operations.Operations(gateway)
        self._reloaded = asyncio.Event()
        self._open_paths = {route.path for route in operations.OPEN_ROUTES}
        self._open = Starlette(
            routes=[*operations.OPEN_ROUTES, *sign_in.ROUTES], exception_handlers={HTTPException: _refuse}
        )
        self._others = Starlette(routes=TEAM_ROUTES, exception_handlers={HTTPException: _refuse})
        gateway.on_reload.append(self._reload)

    def listens_on(self, port: int) -> None:
        self._port = port
        self._gateway.sign_ins.serves_http = True
        self._gateway.sign_ins.address = self._gatekeeper.address_for_browsers(port)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["state"] = {"gateway": self._gateway, "gatekeeper": self._gatekeeper, "operations": self.operations}
        try:
            await self._route(scope, receive, send)
        except HTTPException as refusal:
            if refusal.status_code in (401, 403, 421):
                self._gateway.audit.note_stranger(scope["path"])
            await (await _refuse(Request(scope), refusal))(scope, receive, send)
        except ClientDisconnect:
            pass

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in self._open_paths:
            return await self._open(scope, receive, send)
        headers = headers_of(scope)
        self._gatekeeper.check_address(headers.get("host", ""), headers.get("origin"))
        if scope["path"].startswith(sign_in.PREFIXES):
            return await self._open(scope, receive, send)
        return await self._for_team(headers, scope, receive, send)

    async def _for_team(self, headers: Headers, scope: Scope, receive: Receive, send: Send) -> None:
        path, named = scope["path"], None
        if path.startswith("/teams/"):
            named, slash, rest = path.removeprefix("/teams/").partition("/")
            if not slash:  # relative, so that it keeps a proxy's own prefix
                return await RedirectResponse(f"./{quote(named, safe='')}/")(scope, receive, send)
            scope["root_path"], path = f"/teams/{named}", slash + rest
        # A browser sends a password that it has kept on any page's behalf, so one must never make anything happen.
        for_browser = scope["method"] in ("GET", "HEAD") and not path.startswith(("/mcp", "/v1"))
        authorization = basic_as_bearer(headers.get("authorization")) if for_browser else headers.get("authorization")
        try:
            team = self._gateway.team(await self._identify(authorization, named))
        except Unproven as fault:
            raise self._gatekeeper.challenge(fault, headers, scope["path"], for_browser) from None
        if not path.startswith("/mcp"):
            scope["state"]["team"] = team
            return await self._others(scope, receive, send)
        surface = _surface_at(team, path.rstrip("/"))
        if not is_stream(scope, headers):
            return await self._mcp.handle(surface, headers, scope, receive, send)
        async with open_until(self._lapse_of(authorization, team.caller), receive, send) as channel:
            return await self._mcp.handle(surface, headers, scope, *channel)

    async def _identify(self, authorization: str | None, team: str | None) -> Caller:
        """By the present config, though it may be reloaded while an issuer's keys are fetched."""
        while True:
            gatekeeper = self._gatekeeper
            caller = await gatekeeper.identify(authorization, team)
            if gatekeeper is self._gatekeeper:
                return caller

    async def _lapse_of(self, authorization: str | None, caller: Caller) -> None:
        """Returns when the credential has expired or was withdrawn."""
        with suppress(Unproven, HTTPException):
            while True:
                reloaded = self._reloaded
                found = await self._gatekeeper.check(authorization)
                if caller not in found.callers:
                    return
                await wait_for(reloaded, min(max(found.until - time.time(), 0.1), 3600))

    def _reload(self) -> None:
        self._gatekeeper = Gatekeeper(self._gateway.config, self._host, self._gatekeeper)
        try:
            self._gatekeeper.check_reachable()
        except ConfigError as error:
            logger.error("Callers are refused. %s", error)
        self.listens_on(self._port)
        self._mcp.sessions.end(lambda caller: not self._gatekeeper.admits(caller))
        self._reloaded.set()
        self._reloaded = asyncio.Event()


def _surface_at(team: Team, path: str) -> Surface:
    if path == "/mcp":
        return SearchSurface(team)
    if path == "/mcp/full":
        return FullSurface(team)
    name = path.removeprefix("/mcp/servers/")
    if link := team.links.get(name) or next((link for link in team.links.values() if link.prefix == name), None):
        return ServerSurface(team, link.key)
    raise HTTPException(404, "There is nothing at this path. Use /mcp, /mcp/full or /mcp/servers/{server}.")


async def _refuse(request: Request, refusal: Exception) -> Response:
    """In a form that both JSON-RPC clients and people can read."""
    assert isinstance(refusal, HTTPException)
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": refusal.detail}}
    return JSONResponse(body, refusal.status_code, refusal.headers)
