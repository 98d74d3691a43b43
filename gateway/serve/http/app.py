"""The ASGI app. It authenticates each request, ties it to a team, and routes it."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from contextlib import suppress
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from gateway import urls
from gateway.adapters.service import AgentState
from gateway.core import CallerView, Gateway
from gateway.errors import ConfigError
from gateway.identity import Caller
from gateway.serve import dashboard, rest
from gateway.serve.asgi import CHARGE, CONNECTION, REQUEST_BYTES, HttpConnection, headers_of, refusal_body
from gateway.serve.auth import sign_in
from gateway.serve.auth.authenticator import Authenticator, basic_as_bearer
from gateway.serve.auth.result import AuthenticationError, TeamRequired
from gateway.serve.auth.tokens import TokenCache
from gateway.serve.budget import Charge, MemoryBudget
from gateway.serve.dashboard.errors import error_page, wants_page
from gateway.serve.dashboard.viewer import identify_viewer
from gateway.serve.http import probes
from gateway.serve.http.connections import NO_TEAM
from gateway.serve.http.cors import with_cors
from gateway.serve.http.streams import is_stream, open_until
from gateway.serve.mcp.http import Headers, McpRoutes
from gateway.serve.mcp.surfaces import FullSurface, SearchSurface, ServerSurface, Surface
from gateway.util.tasks import wait_for
from gateway.util.teams import TeamTime, current_team

logger = logging.getLogger(__name__)

TEAM_ROUTES = [*rest.ROUTES, *dashboard.ROUTES, *probes.ROUTES]
"""The routes that need a team. Their handlers find `view`, `gateway` and `authenticator` in `request.state`."""
REFUSALS_PER_SECOND = 200
MAX_REFUSAL_DELAY_SECONDS = 1


class App:
    def __init__(self, gateway: Gateway, host: str, mcp: McpRoutes, budget: MemoryBudget, tokens: TokenCache) -> None:
        self._budget = budget
        self._refusals = TeamTime(burst=1, share=1)
        self._gateway = gateway
        self._host = host
        self._port = 0
        self._mcp = mcp
        self._agents = AgentState(gateway.state.data)
        self._tokens = tokens
        self._authenticator = Authenticator(gateway.config, host, tokens)
        self._authenticator.check_reachable()
        self._app = with_cors(self._answer, self._authenticator.listed_origins)
        self.probes = probes.Probes(gateway)
        self._reloaded = asyncio.Event()
        self._open_paths = {route.path for route in probes.OPEN_ROUTES}
        self._open = Starlette(
            routes=[*probes.OPEN_ROUTES, *sign_in.ROUTES, *dashboard.OPEN_ROUTES],
            exception_handlers={HTTPException: self._refuse},
        )
        self._others = Starlette(routes=TEAM_ROUTES, exception_handlers={HTTPException: self._refuse})
        gateway.on_reload.append(self._reload)
        tokens.on_change.append(self._end_withdrawn)

    def set_port(self, port: int) -> None:
        self._port = port
        self._gateway.sign_ins.serve_at(self._authenticator.address_for_browsers(port))

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        return self._app(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["state"] = {
            "gateway": self._gateway,
            "authenticator": self._authenticator,
            "probes": self.probes,
            "agents": self._agents,
        }
        try:
            await self._route(scope, receive, send)
        except HTTPException as refusal:
            if refusal.status_code in (401, 403, 421):
                self._gateway.audit.note_unauthorized(scope["path"])
            await (await self._refuse(Request(scope), refusal))(scope, receive, send)
        except ClientDisconnect:
            pass

    def _route(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if scope["path"] in self._open_paths:
            return self._open(scope, receive, send)
        headers = headers_of(scope)
        self._authenticator.check_address(headers.get("host", ""), headers.get("origin"))
        if scope["path"].startswith(urls.SIGN_IN_PREFIXES):
            return self._open(scope, receive, send)
        return self._for_team(headers, scope, receive, send)

    async def _for_team(self, headers: Headers, scope: Scope, receive: Receive, send: Send) -> None:
        path = urls.TeamPath.parse(scope["path"])
        if path.team is not None:
            if not path.rest:  # relative, so that it keeps a proxy's own prefix
                return await RedirectResponse(f"./{quote(path.team, safe='')}/")(scope, receive, send)
            scope["root_path"] = urls.TEAMS + path.team
        # A browser sends a password that it has kept on any page's behalf, so one must never make anything happen.
        for_browser = scope["method"] in ("GET", "HEAD") and not path.is_api
        authorization = basic_as_bearer(headers.get("authorization")) if for_browser else headers.get("authorization")
        try:
            if path.is_page:
                caller = await identify_viewer(Request(scope), authorization, path.team)
            else:
                caller = await self._identify(authorization, path.team)
        except AuthenticationError as fault:
            raise self._authenticator.challenge(fault, headers, scope["path"], for_browser) from None
        current_team.set(caller.team)
        connection: HttpConnection = scope[CONNECTION]
        charge = scope[CHARGE] = Charge(self._budget, caller.team)
        try:
            connection.claim(caller.team)
            charge.add(REQUEST_BYTES)
            return await self._serve(self._gateway.view_for(caller), path, headers, scope, receive, send)
        finally:
            charge.release()

    def _serve(
        self, view: CallerView, path: urls.TeamPath, headers: Headers, scope: Scope, receive: Receive, send: Send
    ) -> Awaitable[None]:
        if not path.is_mcp:
            scope["state"]["view"] = view
            return self._others(scope, receive, send)
        surface = _surface_at(view, path.rest.rstrip("/"))
        if is_stream(scope, headers):
            return self._serve_stream(surface, headers, scope, receive, send)
        return self._mcp.handle(surface, headers, scope, receive, send)

    async def _serve_stream(
        self, surface: Surface, headers: Headers, scope: Scope, receive: Receive, send: Send
    ) -> None:
        invalid = self._wait_until_invalid(headers.get("authorization"), surface.view.caller)
        async with open_until(invalid, receive, send) as channel:
            await self._mcp.handle(surface, headers, scope, *channel)

    async def _identify(self, authorization: str | None, team: str | None) -> Caller:
        """Identify the caller by the current config, which may be reloaded while an issuer's keys are fetched."""
        while True:
            authenticator = self._authenticator
            caller = await authenticator.identify(authorization, team)
            if authenticator is self._authenticator:
                return caller

    async def _wait_until_invalid(self, authorization: str | None, caller: Caller) -> None:
        """Wait until the credential has expired or was withdrawn."""
        with suppress(AuthenticationError, HTTPException):
            while True:
                reloaded = self._reloaded
                found = await self._authenticator.check(authorization)
                if caller not in found.callers or found.role != "agent":
                    return
                await wait_for(reloaded, min(max(found.until - time.time(), 0.1), 3600))

    async def _refuse(self, request: Request, refusal: Exception) -> Response:
        assert isinstance(refusal, HTTPException)
        charge: Charge | None = request.scope.get(CHARGE)
        await self._wait_to_refuse(charge.team if charge else NO_TEAM)
        if wants_page(request):
            return await error_page(request, refusal)
        body = refusal_body(refusal)
        if isinstance(refusal, TeamRequired):
            body["error"]["type"] = urls.TEAM_REQUIRED
        return JSONResponse(body, refusal.status_code, refusal.headers)

    async def _wait_to_refuse(self, team: str) -> None:
        """Space a team's refusals out evenly, so that clients which retry at once cannot fill the event loop."""
        delay = self._refusals.seconds_to_wait(team)
        if delay < MAX_REFUSAL_DELAY_SECONDS:
            self._refusals.charge(team, 1 / REFUSALS_PER_SECOND)
        if delay:
            await asyncio.sleep(delay)

    def _reload(self) -> None:
        self._authenticator = Authenticator(self._gateway.config, self._host, self._tokens, self._authenticator)
        self._app = with_cors(self._answer, self._authenticator.listed_origins)
        try:
            self._authenticator.check_reachable()
        except ConfigError as error:
            logger.error("Callers are refused. %s", error)
        self.set_port(self._port)
        self._end_withdrawn()

    def _end_withdrawn(self) -> None:
        """End the sessions and streams whose credential is no longer valid."""
        self._mcp.sessions.end(lambda caller: not self._authenticator.admits(caller))
        self._reloaded.set()
        self._reloaded = asyncio.Event()


def _surface_at(view: CallerView, path: str) -> Surface:
    if path == urls.SURFACES["search"]:
        return SearchSurface(view)
    if path == urls.SURFACES["full"]:
        return FullSurface(view)
    name = urls.server_in(path)
    if name in view.bindings:
        return ServerSurface(view, name)
    for binding in view.bindings.values():
        if binding.prefix == name:
            return ServerSurface(view, binding.key)
    raise HTTPException(404, "There is nothing at this path. Use /mcp, /mcp/full or /mcp/servers/{server}.")
